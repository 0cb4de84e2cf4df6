//! What one step adds to a run, in each language, the first time and after.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::cost::Cost;
use super::harness::Bench;
use crate::paths::target_dir;
use crate::process::stdout;
use crate::{guests, tools};

const MODULE: &str = "variable \"name\" { default = \"none\" }\nresource \"terraform_data\" \"a\" { input = var.name }\n";

pub fn run(bench: &mut Bench) -> Result<()> {
    guests::add_target()?;
    let projects = bench.dir_with(&[])?;
    let toolchains = tools::install_toolchains()?;
    println!(
        "| Language | Size | Cold CPU | Cold wall | Cold peak memory | Warm CPU |\n|---|---|---|---|---|---|"
    );
    for language in ["rust", "python", "js"] {
        for line in [
            format!("step new {language} --lang {language}"),
            format!("-C {language} step build"),
        ] {
            let mut command = std::process::Command::new(&bench.tfbox);
            command
                .args(line.split(' '))
                .current_dir(&projects)
                .env("PATH", &toolchains);
            stdout(
                command
                    .env("TFBOX_CACHE_DIR", projects.path())
                    .env("CARGO_TARGET_DIR", target_dir().join("steps")),
            )?;
        }

        let component = projects.path().join(format!("{language}/{language}.wasm"));
        let [without, warm] = Cost::in_turns(
            21,
            [&|| apply(bench, None, false), &|| {
                apply(bench, Some(&component), false)
            }],
        )?;
        let [cold] = Cost::in_turns(3, [&|| apply(bench, Some(&component), true)])?;

        let added = warm.cpu.saturating_sub(without.cpu);
        println!(
            "| {language} | {:.1} MiB | {:.1?} | {:.1?} | {} MiB | {added:.0?} |",
            component.metadata()?.len() as f64 / f64::from(1 << 20),
            cold.cpu.saturating_sub(without.cpu),
            cold.wall.saturating_sub(without.wall),
            cold.peak_kib >> 10,
        );
        bench.at_most(
            0.2,
            format!("Seconds of CPU that a warm {language} step adds"),
            added.as_secs_f64(),
        );
    }
    Ok(())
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
