//! What one step adds to a run, in each language, the first time and after, and what it costs to
//! test an edit of it.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::cost::Cost;
use super::harness::Bench;
use crate::paths::target_dir;
use crate::process::stdout;
use crate::{guests, tools};

const MODULE: &str = "variable \"name\" { default = \"none\" }\nresource \"terraform_data\" \"a\" { input = var.name }\n";

/// Each language, its source, and the most seconds of CPU that testing an edit may take.
const LANGUAGES: [(&str, &str, f64); 3] = [
    ("rust", "src/lib.rs", 12.0),
    ("python", "src/step.py", 12.0),
    ("js", "src/step.js", 16.0),
];

pub fn run(bench: &mut Bench) -> Result<()> {
    guests::add_target()?;
    let projects = bench.dir_with(&[])?;
    let toolchains = tools::install_toolchains()?;
    println!(
        "| Language | Size | Cold CPU | Cold wall | Cold peak memory | Warm CPU | First test | Test after an edit |\n|---|---|---|---|---|---|---|---|"
    );
    for (language, source, max_edit) in LANGUAGES {
        let tfbox = |line: &str| author(bench, projects.path(), &toolchains, line);
        stdout(&mut tfbox(&format!(
            "step new {language} --lang {language}"
        )))?;
        let test = || Cost::measure(&mut tfbox(&format!("-C {language} step test")), 0);
        let first = test()?;
        let project = projects.path().join(language);
        let [edited] = Cost::in_turns(5, [&|| edit(&project, source, language, &test)])?;

        let component = project.join(format!("{language}.wasm"));
        let [without, warm] = Cost::in_turns(
            21,
            [&|| apply(bench, None, false), &|| {
                apply(bench, Some(&component), false)
            }],
        )?;
        let [cold] = Cost::in_turns(3, [&|| apply(bench, Some(&component), true)])?;

        let added = warm.cpu.saturating_sub(without.cpu);
        println!(
            "| {language} | {:.1} MiB | {:.1?} | {:.1?} | {} MiB | {added:.0?} | {:.1?} | {:.1?} |",
            component.metadata()?.len() as f64 / f64::from(1 << 20),
            cold.cpu.saturating_sub(without.cpu),
            cold.wall.saturating_sub(without.wall),
            cold.peak_kib >> 10,
            first.cpu,
            edited.cpu,
        );
        bench.at_most(
            0.2,
            format!("Seconds of CPU that a warm {language} step adds"),
            added.as_secs_f64(),
        );
        bench.at_most(
            max_edit,
            format!("Seconds of CPU to test an edit of a {language} step"),
            edited.cpu.as_secs_f64(),
        );
    }
    Ok(())
}

/// A command of tfbox in `dir`, with the toolchains.
fn author(bench: &Bench, dir: &Path, toolchains: &OsStr, line: &str) -> Command {
    let mut command = Command::new(&bench.tfbox);
    command
        .args(line.split(' '))
        .current_dir(dir)
        .env("PATH", toolchains)
        .env("TFBOX_CACHE_DIR", dir)
        .env("CARGO_TARGET_DIR", target_dir().join("steps"));
    command
}

/// Lengthens the step's default prefix, which its case does not use, and then measures `test`.
fn edit(project: &Path, source: &str, name: &str, test: &dyn Fn() -> Result<Cost>) -> Result<Cost> {
    let (source, component) = (project.join(source), project.join(format!("{name}.wasm")));
    let before = fs::read(&component)?;
    fs::write(
        &source,
        fs::read_to_string(&source)?.replace("\"app", "\"app-x"),
    )?;
    let cost = test()?;
    ensure!(
        fs::read(&component)? != before,
        "the edit has not changed the step"
    );
    Ok(cost)
}

/// Measures one apply. `component` is the stack's only step, if it has one.
fn apply(bench: &Bench, component: Option<&Path>, is_cold: bool) -> Result<Cost> {
    let step = component.map(|path| format!("[[step]]\nname = \"a\"\nuse = {path:?}\n"));
    let stack = bench.dir_with(&[
        ("tfbox.toml", &step.unwrap_or_default()),
        ("main.tf", MODULE),
    ])?;
    let mut command = bench.command(&stack, "tfbox apply --auto-approve");
    let cost = Cost::measure(
        command.envs(is_cold.then(|| ("TFBOX_CACHE_DIR", stack.path().join("cache")))),
        0,
    )?;

    let was_called = fs::read_to_string(stack.path().join("terraform.tfstate"))?.contains("app-");
    ensure!(
        was_called == component.is_some(),
        "the step's value is not in the state"
    );
    Ok(cost)
}
