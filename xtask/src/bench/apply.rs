//! The cost of a run through tfbox, beside the same work done with the bare CLI, and through Terragrunt.

use std::fs;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::cost::{Cost, own_peak};
use super::harness::{Bench, LOCK_FILE, print_heading};
use crate::paths::root;

const APPLY: &str = "tfbox apply --auto-approve";

/// The bare CLI's commands, with the variables and backend that `tfbox.toml` gives to tfbox.
const BARE: [&str; 5] = [
    "init -input=false -backend-config=path=kept.tfstate",
    "plan -input=false -var-file=dev.tfvars -var-file=secret.tfvars -out=plan",
    "show -json plan",
    "apply -input=false plan",
    "output -json",
];

/// `benches/one-resource` for one CLI.
struct Checkout<'a> {
    cli: &'a str,
    lock_file: String,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let module = fs::read_to_string(root().join("benches/one-resource/main.tf"))?;
    let [terraform, tofu] = ["terraform", "tofu"].map(|cli| {
        let lock_file = bench.lock_file(cli, &module)?;
        anyhow::Ok(Checkout { cli, lock_file })
    });
    let terraform = terraform?;

    print_heading();
    compare_with_cli(bench, &terraform)?;
    compare_with_cli(bench, &tofu?)?;
    compare_with_state_pull(bench, &terraform)?;
    compare_peak_memory(bench, &terraform)
}

fn compare_with_cli(bench: &mut Bench, checkout: &Checkout<'_>) -> Result<()> {
    let cli = checkout.cli;
    let bare = BARE.map(|args| format!("{cli} {args}"));
    let wrapped =
        BARE.map(|args| format!("terragrunt run --non-interactive --tf-path {cli} -- {args}"));
    let [bare, boxed, cold] = Cost::in_turns(
        21,
        [
            &|| checkout.measure(bench, &bare),
            &|| checkout.measure(bench, &[APPLY]),
            &|| bench.cost_with_empty_cache(&checkout.fresh(bench)?, APPLY),
        ],
    )?;
    let [terragrunt] = Cost::in_turns(5, [&|| checkout.measure(bench, &wrapped)])?;

    for (name, cost) in [
        ("bare", bare),
        ("tfbox", boxed),
        ("tfbox with an empty cache", cold),
        ("Terragrunt", terragrunt),
    ] {
        cost.print(&format!("{cli}, {name}"));
    }
    let name = format!("An apply of a random_pet, in times the CPU of bare {cli}");
    bench.at_most(0.8, &name, boxed.times(bare));
    bench.at_most(
        1.2,
        format!("{name}, with an empty cache"),
        cold.times(bare),
    );
    Ok(())
}

fn compare_with_state_pull(bench: &Bench, checkout: &Checkout<'_>) -> Result<()> {
    // With `TF_CLI_ARGS` set, even a local state is read through the CLI, as a remote one always is.
    let pulling = || {
        Cost::measure(
            bench
                .command(&checkout.fresh(bench)?, APPLY)
                .env("TF_CLI_ARGS", ""),
            0,
        )
    };
    let bare = || checkout.measure(bench, &BARE.map(|args| format!("terraform {args}")));
    let [bare, pulling] = Cost::in_turns(11, [&bare, &pulling])?;
    println!(
        "\nWith `state pull`, tfbox takes {:.2} times the CPU of bare terraform.",
        pulling.times(bare)
    );
    Ok(())
}

fn compare_peak_memory(bench: &mut Bench, checkout: &Checkout<'_>) -> Result<()> {
    let peak = |line| own_peak(&mut bench.command(&checkout.fresh(bench)?, line));
    let ours = peak(APPLY)?;
    let theirs = peak(&format!(
        "terragrunt run --tf-path terraform -- {}",
        BARE[1]
    ))?;
    println!("\nThe process itself peaks at {ours:.0} MiB, and Terragrunt's at {theirs:.0} MiB.");
    bench.at_most(40.0, "MiB of the tfbox process in that apply", ours);
    Ok(())
}

impl Checkout<'_> {
    fn fresh(&self, bench: &Bench) -> Result<TempDir> {
        let stack = bench.dir_with(&[("terragrunt.hcl", ""), (LOCK_FILE, &self.lock_file)])?;
        for file in fs::read_dir(root().join("benches/one-resource"))? {
            let file = file?;
            let text = fs::read_to_string(file.path())?
                .replace("cli = \"terraform\"", &format!("cli = \"{}\"", self.cli));
            fs::write(stack.path().join(file.file_name()), text)?;
        }
        Ok(stack)
    }

    /// Measures `lines` in a fresh checkout, and checks that they applied it.
    fn measure(&self, bench: &Bench, lines: &[impl AsRef<str>]) -> Result<Cost> {
        let stack = self.fresh(bench)?;
        let cost = bench.cost(&stack, lines)?;
        // Terragrunt works in a copy, below the stack.
        let search = bench
            .command(&stack, "grep -rq --include=kept.tfstate not-a-real-token")
            .status()?;
        ensure!(search.success(), "nothing was applied");
        Ok(cost)
    }
}
