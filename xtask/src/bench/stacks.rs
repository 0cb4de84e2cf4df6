//! The cost of `apply --all` on a chain of stacks, beside the bare CLI and Terragrunt.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use super::Cost;
use crate::tools;

const FEW: usize = 20;
const MAX_CPU_RATIO: f64 = 1.05;
const MAX_GROWTH: f64 = 12.0;

const MODULE: &str = r#"variable "from" { default = "start" }
resource "terraform_data" "it" { input = var.from }
output "id" { value = terraform_data.it.id }
"#;

struct Bench {
    tfbox: PathBuf,
    clis: PathBuf,
    terragrunt: PathBuf,
    scratch: tempfile::TempDir,
}

pub fn run(tfbox: &Path) -> Result<()> {
    let bench = Bench {
        tfbox: tfbox.to_owned(),
        clis: tools::CLIS.install()?.join("bin"),
        terragrunt: tools::TERRAGRUNT.install()?.join("bin/terragrunt"),
        scratch: tempfile::tempdir()?,
    };
    let mut rounds = [(); 3].map(|()| Vec::new());
    for _ in 0..5 {
        let costs = [bench.bare()?, bench.through_tfbox(FEW)?, bench.through_terragrunt()?];
        rounds.iter_mut().zip(costs).for_each(|(all, cost)| all.push(cost));
    }
    let ([bare, few, terragrunt], many) =
        (rounds.map(|it| Cost::median(&it)), bench.through_tfbox(10 * FEW)?);
    println!("\n| Stacks | Through | CPU | Wall | Times the bare CPU |\n|---|---|---|---|---|");
    for (count, name, cost) in [
        (FEW, "The bare CLI", bare),
        (FEW, "tfbox", few),
        (FEW, "Terragrunt", terragrunt),
        (10 * FEW, "tfbox", many),
    ] {
        let ratio = cost.cpu.div_duration_f64(bare.cpu);
        println!("| {count} | {name} | {:.1?} | {:.1?} | {ratio:.2} |", cost.cpu, cost.wall);
    }
    let (ratio, growth) = (few.cpu.div_duration_f64(bare.cpu), many.cpu.div_duration_f64(few.cpu));
    ensure!(ratio <= MAX_CPU_RATIO && growth <= MAX_GROWTH, "a target was missed");
    Ok(())
}

impl Bench {
    fn bare(&self) -> Result<Cost> {
        let calls = [
            "init -input=false",
            "plan -input=false -var=from=given -out=plan",
            "apply -input=false plan",
            "output -json",
        ];
        let lines = (0..FEW).flat_map(|index| calls.map(|it| format!("-chdir=s{index} {it}")));
        self.measure(&self.clis.join("terraform"), &Vec::from_iter(lines), FEW, "unused", |_| {
            String::new()
        })
    }

    fn through_tfbox(&self, count: usize) -> Result<Cost> {
        let input =
            |earlier| format!("[inputs.it]\nstack = \"../s{earlier}\"\nvars.from = \"id\"\n");
        self.measure(
            &self.tfbox,
            &["apply --all --auto-approve".to_owned()],
            count,
            "tfbox.toml",
            input,
        )
    }

    fn through_terragrunt(&self) -> Result<Cost> {
        let input = |earlier| {
            format!(
                "dependency \"it\" {{ config_path = \"../s{earlier}\" }}\ninputs = {{ from = dependency.it.outputs.id }}\n"
            )
        };
        let line = "run --all --non-interactive --tf-path terraform -- apply".to_owned();
        self.measure(&self.terragrunt, &[line], FEW, "terragrunt.hcl", input)
    }

    /// In a new chain of `count` stacks, whose `file` has the `input` from the one before.
    fn measure(
        &self,
        program: &Path,
        lines: &[String],
        count: usize,
        file: &str,
        input: impl Fn(usize) -> String,
    ) -> Result<Cost> {
        let top = tempfile::tempdir_in(self.scratch.path())?;
        let state = |index: usize| top.path().join(format!("{index}.tfstate"));
        for index in 0..count {
            let dir = top.path().join(format!("s{index}"));
            let backend =
                format!("terraform {{\n  backend \"local\" {{ path = {:?} }}\n}}\n", state(index));
            fs::create_dir(&dir)?;
            fs::write(dir.join("main.tf"), backend + MODULE)?;
            fs::write(dir.join(file), index.checked_sub(1).map(&input).unwrap_or_default())?;
        }
        let mut cost = Cost::default();
        for line in lines {
            let mut command = Command::new(program);
            command
                .args(line.split(' '))
                .current_dir(&top)
                .env_clear()
                .env("HOME", self.scratch.path());
            command
                .env("PATH", env::join_paths([&*self.clis, "/usr/bin".as_ref()])?)
                .env("CHECKPOINT_DISABLE", "1");
            cost = cost.then(Cost::of(command.env("TFBOX_OFFLINE", "1"), 0)?);
        }
        let last = fs::read_to_string(state(count - 1))?;
        ensure!(
            last.contains("terraform_data") && !last.contains("\"start\""),
            "the last stack got no input"
        );
        Ok(cost)
    }
}
