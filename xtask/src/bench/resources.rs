//! The cost of single resources, beside the commands that Kusion runs for one.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::cost::Cost;
use super::harness::{Bench, MAX_GROWTH, print_heading};

/// Kusion's commands for a new resource: `init`, the dry run, and the apply with its refresh.
const KUSION: [&str; 6] = [
    "terraform init",
    "terraform plan -out=plan.out",
    "terraform show -json plan.out",
    "terraform apply -auto-approve -json",
    "terraform apply -auto-approve -json --refresh-only",
    "terraform show -json terraform.tfstate",
];

pub fn run(bench: &mut Bench) -> Result<()> {
    let [theirs, ours] = Cost::in_turns(15, [&|| as_kusion(bench), &|| through_tfbox(bench, 1)])?;
    let [few, many] = Cost::in_turns(
        5,
        [&|| through_tfbox(bench, 100), &|| {
            through_tfbox(bench, 1000)
        }],
    )?;

    print_heading();
    for (name, cost) in [
        ("One, with Kusion's commands", theirs),
        ("One", ours),
        ("100", few),
        ("1,000", many),
    ] {
        cost.print(name);
    }
    bench.at_most(
        0.1,
        "One resource, in times the CPU of Kusion's commands",
        ours.times(theirs),
    );
    bench.at_most(
        MAX_GROWTH,
        "Ten times the resources, in wall time",
        many.wall.div_duration_f64(few.wall),
    );
    Ok(())
}

fn as_kusion(bench: &Bench) -> Result<Cost> {
    let module = json!({
        "terraform": { "required_providers": { "local": { "source": "hashicorp/local", "version": "2.5.3" } } },
        "resource": { "local_file": { "it": attributes(0) } },
    });
    measure(bench, ("main.tf.json", &module.to_string()), &KUSION, 1)
}

fn through_tfbox(bench: &Bench, count: usize) -> Result<Cost> {
    let resource = |index| {
        json!({
            "id": format!("hashicorp:local:local_file:n{index}"),
            "attributes": attributes(index),
            "extensions": { "provider": "hashicorp/local/2.5.3" },
        })
    };
    let resources: Vec<_> = (0..count).map(resource).collect();
    let spec = json!({ "resources": resources }).to_string();
    measure(
        bench,
        ("spec.yaml", &spec),
        &["tfbox resource apply -f spec.yaml --auto-approve"],
        count,
    )
}

/// Measures `lines` in a new directory, where they must leave `count` files.
fn measure(bench: &Bench, file: (&str, &str), lines: &[&str], count: usize) -> Result<Cost> {
    let dir = bench.dir_with(&[file])?;
    let cost = bench.cost(&dir, lines)?;
    ensure!(
        dir.path().join("out").read_dir()?.count() == count,
        "not all was applied"
    );
    Ok(cost)
}

fn attributes(index: usize) -> Value {
    json!({ "filename": format!("out/{index}"), "content": format!("file {index}") })
}
