//! What one step adds to a run, in each language, the first time and after.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Cost;
use crate::{stdout, target_dir, tools};

const WARM_ROUNDS: usize = 21;
const COLD_ROUNDS: usize = 3;
const MAX_WARM_CPU: Duration = Duration::from_millis(200);

const MODULE: &str = "variable \"name\" { default = \"none\" }\nresource \"terraform_data\" \"a\" { input = var.name }\n";

pub fn run(tfbox: &Path) -> Result<()> {
    let (scratch, clis) = (tempfile::tempdir()?, tools::CLIS.install()?.join("bin"));
    let (toolchains, warm_cache) = (tools::install_toolchains()?, scratch.path().join("cache"));
    // `component` is the stack's only step, if it has one.
    let apply = |component: Option<&Path>, cache: &Path| {
        let stack = tempfile::tempdir_in(scratch.path())?;
        let step = component.map(|path| format!("[[step]]\nname = \"a\"\nuse = {path:?}\n"));
        fs::write(stack.path().join("tfbox.toml"), step.unwrap_or_default())?;
        fs::write(stack.path().join("main.tf"), MODULE)?;
        let mut command = Command::new(tfbox);
        command
            .args(["apply", "--auto-approve"])
            .current_dir(&stack)
            .env_clear()
            .env("PATH", &clis);
        command
            .env("HOME", scratch.path())
            .env("CHECKPOINT_DISABLE", "1")
            .env("TFBOX_CACHE_DIR", cache);
        let cost = Cost::of(&mut command, 0)?;
        let was_called =
            fs::read_to_string(stack.path().join("terraform.tfstate"))?.contains("app-");
        ensure!(was_called == component.is_some(), "the step's value is not in the state");
        Ok(cost)
    };
    println!(
        "\nMedians of {COLD_ROUNDS} cold and {WARM_ROUNDS} warm rounds, less an apply with no step.\n"
    );
    println!(
        "| Language | Size | Cold CPU | Cold wall | Cold peak memory | Warm CPU |\n|---|---|---|---|---|---|"
    );
    let mut worst = Duration::ZERO;
    for language in ["rust", "python", "js"] {
        for line in
            [format!("step new {language} --lang {language}"), format!("-C {language} step build")]
        {
            let mut command = Command::new(tfbox);
            command.args(line.split(' ')).current_dir(&scratch).env("PATH", &toolchains);
            stdout(
                command
                    .env("TFBOX_CACHE_DIR", &warm_cache)
                    .env("CARGO_TARGET_DIR", target_dir().join("steps")),
            )?;
        }
        let component = scratch.path().join(format!("{language}/{language}.wasm"));
        let warm = (0..WARM_ROUNDS)
            .map(|_| Ok((apply(None, &warm_cache)?, apply(Some(&component), &warm_cache)?)));
        let (without, warm): (Vec<_>, Vec<_>) = warm.collect::<Result<_>>()?;
        let cold = (0..COLD_ROUNDS)
            .map(|_| apply(Some(&component), tempfile::tempdir_in(&scratch)?.path()));
        let cold = Cost::median(&cold.collect::<Result<Vec<_>>>()?);
        let without = Cost::median(&without);
        let added = Cost::median(&warm).cpu.saturating_sub(without.cpu);
        println!(
            "| {language} | {:.1} MiB | {:.1?} | {:.1?} | {} MiB | {added:.0?} |",
            component.metadata()?.len() as f64 / f64::from(1 << 20),
            cold.cpu.saturating_sub(without.cpu),
            cold.wall.saturating_sub(without.wall),
            cold.peak_kib >> 10,
        );
        worst = worst.max(added);
    }
    ensure!(worst <= MAX_WARM_CPU, "a warm step added more than {MAX_WARM_CPU:?} of CPU");
    Ok(())
}
