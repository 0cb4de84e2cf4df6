//! The cost of a run through tfbox, beside the same work done with the bare CLI, and through Terragrunt.

use std::fs;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::cost::{Cost, own_peak};
use super::harness::{Bench, print_heading};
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

pub fn run(bench: &mut Bench) -> Result<()> {
    print_heading();
    for cli in ["terraform", "tofu"] {
        compare_with_cli(bench, cli)?;
    }
    compare_with_state_pull(bench)?;
    compare_peak_memory(bench)
}

fn compare_with_cli(bench: &mut Bench, cli: &str) -> Result<()> {
    let bare = BARE.map(|args| format!("{cli} {args}"));
    let wrapped =
        BARE.map(|args| format!("terragrunt run --non-interactive --tf-path {cli} -- {args}"));
    let [bare, boxed] = Cost::in_turns(
        31,
        [&|| measure(bench, cli, &bare), &|| {
            measure(bench, cli, &[APPLY])
        }],
    )?;
    let cold = || {
        let stack = fresh_stack(bench, cli)?;
        Cost::measure(
            bench
                .command(&stack, APPLY)
                .env("TFBOX_CACHE_DIR", stack.path().join("cache")),
            0,
        )
    };
    let [cold, terragrunt] = Cost::in_turns(5, [&cold, &|| measure(bench, cli, &wrapped)])?;

    for (name, cost) in [
        ("bare", bare),
        ("tfbox", boxed),
        ("tfbox with an empty cache", cold),
        ("Terragrunt", terragrunt),
    ] {
        cost.print(&format!("{cli}, {name}"));
    }
    bench.at_most(
        1.05,
        format!("An apply, in times the CPU of bare {cli}"),
        boxed.times(bare),
    );
    bench.at_most(
        3.0,
        format!("Seconds of CPU that an empty cache adds, with {cli}"),
        (cold.cpu - boxed.cpu).as_secs_f64(),
    );
    Ok(())
}

fn compare_with_state_pull(bench: &Bench) -> Result<()> {
    // With `TF_CLI_ARGS` set, even a local state is read through the CLI, as a remote one always is.
    let pulling = || {
        Cost::measure(
            bench
                .command(&fresh_stack(bench, "terraform")?, APPLY)
                .env("TF_CLI_ARGS", ""),
            0,
        )
    };
    let bare = || {
        measure(
            bench,
            "terraform",
            &BARE.map(|args| format!("terraform {args}")),
        )
    };
    let [bare, pulling] = Cost::in_turns(31, [&bare, &pulling])?;
    println!(
        "\nWith `state pull`, tfbox takes {:.2} times the CPU of bare terraform.",
        pulling.times(bare)
    );
    Ok(())
}

fn compare_peak_memory(bench: &mut Bench) -> Result<()> {
    let peak = |line| own_peak(&mut bench.command(&fresh_stack(bench, "terraform")?, line));
    let ours = peak(APPLY)?;
    let theirs = peak(&format!(
        "terragrunt run --tf-path terraform -- {}",
        BARE[1]
    ))?;
    println!("\nThe process itself peaks at {ours:.0} MiB, and Terragrunt's at {theirs:.0} MiB.");
    bench.at_most(40.0, "MiB of the tfbox process in that apply", ours);
    Ok(())
}

fn fresh_stack(bench: &Bench, cli: &str) -> Result<TempDir> {
    let stack = bench.dir_with(&[("terragrunt.hcl", "")])?;
    for file in fs::read_dir(root().join("benches/one-resource"))? {
        let file = file?;
        let text = fs::read_to_string(file.path())?
            .replace("cli = \"terraform\"", &format!("cli = \"{cli}\""));
        fs::write(stack.path().join(file.file_name()), text)?;
    }
    Ok(stack)
}

/// Measures `lines` in a new stack, and checks that they applied it.
fn measure(bench: &Bench, cli: &str, lines: &[impl AsRef<str>]) -> Result<Cost> {
    let stack = fresh_stack(bench, cli)?;
    let cost = bench.cost(&stack, lines)?;
    // Terragrunt works in a copy, below the stack.
    let search = bench
        .command(&stack, "grep -rq --include=kept.tfstate not-a-real-token")
        .status()?;
    ensure!(search.success(), "nothing was applied");
    Ok(cost)
}
