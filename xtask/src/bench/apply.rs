//! The cost of a run through tfbox, beside the same work done with the bare CLI.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::Cost;
use crate::{root, tools};

const ROUNDS: usize = 31;
const MAX_CPU_RATIO: f64 = 1.15;

/// Each command in turn, with the variables and backend that `tfbox.toml` gives to tfbox.
const BARE: [&[&str]; 5] = [
    &["init", "-input=false", "-backend-config=path=kept.tfstate"],
    &["plan", "-input=false", "-var-file=dev.tfvars", "-var-file=secret.tfvars", "-out=plan"],
    &["show", "-json", "plan"],
    &["apply", "-input=false", "plan"],
    &["output", "-json"],
];

struct Bench {
    tfbox: PathBuf,
    clis: PathBuf,
    scratch: tempfile::TempDir,
}

pub fn run(tfbox: &Path) -> Result<()> {
    let clis = tools::CLIS.install()?.join("bin");

    let bench = Bench { tfbox: tfbox.to_owned(), clis, scratch: tempfile::tempdir()? };
    println!("Medians of {ROUNDS} rounds, each side in turn, with a warm cache.\n");
    println!(
        "| CLI | Bare CPU | tfbox CPU | Ratio | Bare wall | tfbox wall |\n|---|---|---|---|---|---|"
    );
    let mut worst = 0.0_f64;
    for cli in ["terraform", "tofu"] {
        bench.through_tfbox(cli)?;
        let rounds = (0..ROUNDS).map(|_| Ok((bench.bare(cli)?, bench.through_tfbox(cli)?)));
        let (bare, boxed): (Vec<_>, Vec<_>) = rounds.collect::<Result<_>>()?;
        let (bare, boxed) = (Cost::median(&bare), Cost::median(&boxed));
        let ratio = boxed.cpu.div_duration_f64(bare.cpu);
        println!(
            "| {cli} | {:.0?} | {:.0?} | {ratio:.2} | {:.0?} | {:.0?} |",
            bare.cpu, boxed.cpu, bare.wall, boxed.wall
        );
        worst = worst.max(ratio);
    }
    ensure!(
        worst <= MAX_CPU_RATIO,
        "tfbox took more than {MAX_CPU_RATIO} times the bare CLI's CPU"
    );
    Ok(())
}

impl Bench {
    fn bare(&self, cli: &str) -> Result<Cost> {
        self.measure(cli, &self.clis.join(cli), &BARE)
    }

    fn through_tfbox(&self, cli: &str) -> Result<Cost> {
        self.measure(cli, &self.tfbox, &[&["apply", "--auto-approve"]])
    }

    /// Runs `program` with each of `calls`, in a fresh copy of the stack.
    fn measure(&self, cli: &str, program: &Path, calls: &[&[&str]]) -> Result<Cost> {
        let stack = tempfile::tempdir_in(self.scratch.path())?;
        for file in fs::read_dir(root().join("benches/one-resource"))? {
            let file = file?;
            let text = fs::read_to_string(file.path())?
                .replace("cli = \"terraform\"", &format!("cli = \"{cli}\""));
            fs::write(stack.path().join(file.file_name()), text)?;
        }
        let mut cost = Cost::default();
        for &args in calls {
            let mut command = Command::new(program);
            command.args(args).current_dir(stack.path()).env_clear().env("PATH", &self.clis);
            command
                .env("HOME", self.scratch.path())
                .env("CHECKPOINT_DISABLE", "1")
                .env("TOKEN", "not-a-real-token");
            cost = cost.then(Cost::of(&mut command, 0)?);
        }

        ensure!(
            fs::read_to_string(stack.path().join("kept.tfstate"))?.contains("not-a-real-token"),
            "nothing was applied"
        );
        Ok(cost)
    }
}
