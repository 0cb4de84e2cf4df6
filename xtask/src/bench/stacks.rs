//! The cost of `apply --all` on a chain of stacks, beside the bare CLI and Terragrunt.

use std::fs;

use anyhow::{Result, ensure};

use super::cost::Cost;
use super::harness::{Bench, LOCK_FILE, MAX_GROWTH, print_heading};

const FEW: usize = 20;

const MODULE: &str = r#"variable "from" { default = "start" }
resource "random_pet" "it" { keepers = { from = var.from } }
output "id" { value = random_pet.it.id }
"#;

const BARE: [&str; 4] = [
    "init -input=false",
    "plan -input=false -var=from=given -out=plan",
    "apply -input=false plan",
    "output -json",
];

pub fn run(bench: &mut Bench) -> Result<()> {
    let bare: Vec<_> = (0..FEW)
        .flat_map(|index| BARE.map(|args| format!("terraform -chdir=s{index} {args}")))
        .collect();
    let ours = |count| measure(bench, &["tfbox apply --all --auto-approve"], count);
    let terragrunt = || {
        measure(
            bench,
            &["terragrunt run --all --non-interactive --tf-path terraform -- apply"],
            FEW,
        )
    };
    let [bare, few, terragrunt] = Cost::in_turns(
        5,
        [&|| measure(bench, &bare, FEW), &|| ours(FEW), &terragrunt],
    )?;
    let many = ours(10 * FEW)?;

    print_heading();
    for (name, cost) in [
        ("20, bare", bare),
        ("20, tfbox", few),
        ("20, Terragrunt", terragrunt),
        ("200, tfbox", many),
    ] {
        cost.print(name);
    }
    bench.at_most(
        1.0,
        "20 stacks, in times the CPU of Terragrunt",
        few.times(terragrunt),
    );
    bench.at_most(MAX_GROWTH, "Ten times the stacks", many.growth_from(few));
    Ok(())
}

/// Measures `lines` in a new chain of `count` stacks, each with an input from the one before.
fn measure(bench: &Bench, lines: &[impl AsRef<str>], count: usize) -> Result<Cost> {
    let lock_file = bench.lock_file("terraform", MODULE)?;
    let top = bench.dir_with(&[])?;
    let state = |index: usize| top.path().join(format!("{index}.tfstate"));
    for index in 0..count {
        let dir = top.path().join(format!("s{index}"));
        let earlier = index.checked_sub(1);
        let backend = format!(
            "terraform {{\n  backend \"local\" {{ path = {:?} }}\n}}\n",
            state(index)
        );
        let ours = earlier
            .map(|earlier| format!("[inputs.it]\nstack = '../s{earlier}'\nvars.from = 'id'"));
        let theirs = earlier.map(|earlier| format!("dependency \"it\" {{ config_path = \"../s{earlier}\" }}\ninputs = {{ from = dependency.it.outputs.id }}"));
        fs::create_dir(&dir)?;
        for (name, text) in [
            ("main.tf", Some(backend + MODULE)),
            (LOCK_FILE, Some(lock_file.clone())),
            ("tfbox.toml", ours),
            ("terragrunt.hcl", theirs),
        ] {
            fs::write(dir.join(name), text.unwrap_or_default())?;
        }
    }

    let cost = bench.cost(&top, lines)?;
    let last = fs::read_to_string(state(count - 1))?;
    ensure!(
        last.contains("random_pet") && !last.contains("\"start\""),
        "the last stack got no input"
    );
    Ok(cost)
}
