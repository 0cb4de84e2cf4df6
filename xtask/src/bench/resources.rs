//! The cost of single resources, beside the commands that Kusion runs for one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Cost;
use crate::tools;

const MAX_CPU_RATIO: f64 = 0.1;
const MAX_GROWTH: f64 = 12.0;

/// A new resource: `init`, the dry run, and the apply with its refresh.
const KUSION: [&[&str]; 6] = [
    &["init"],
    &["plan", "-out=plan.out"],
    &["show", "-json", "plan.out"],
    &["apply", "-auto-approve", "-json"],
    &["apply", "-auto-approve", "-json", "--refresh-only"],
    &["show", "-json", "terraform.tfstate"],
];

struct Bench {
    tfbox: PathBuf,
    tools: PathBuf,
    scratch: tempfile::TempDir,
}

pub fn run(tfbox: &Path) -> Result<()> {
    let bench = Bench {
        tfbox: tfbox.to_owned(),
        tools: tools::install_all()?,
        scratch: tempfile::tempdir()?,
    };
    let mirror = bench.tools.join("mirror");
    fs::write(
        bench.scratch.path().join(".terraformrc"),
        format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
    )?;

    let rounds = (0..15).map(|_| Ok((bench.as_kusion()?, bench.through_tfbox(1)?)));
    let (theirs, ours): (Vec<_>, Vec<_>) = rounds.collect::<Result<_>>()?;
    let rounds = (0..5).map(|_| Ok((bench.through_tfbox(100)?, bench.through_tfbox(1000)?)));
    let (few, many): (Vec<_>, Vec<_>) = rounds.collect::<Result<_>>()?;
    let [theirs, ours, few, many] = [theirs, ours, few, many].map(|it| Cost::median(&it));
    println!("\n| Work | CPU | Wall |\n|---|---|---|");
    for (name, cost) in
        [("One, with Kusion's commands", theirs), ("One", ours), ("100", few), ("1,000", many)]
    {
        println!("| {name} | {:.0?} | {:.0?} |", cost.cpu, cost.wall);
    }
    let (ratio, growth) =
        (ours.cpu.div_duration_f64(theirs.cpu), many.wall.div_duration_f64(few.wall));
    println!(
        "\nOne takes {ratio:.3} of Kusion's CPU, and 1,000 take {growth:.1} times as long as 100."
    );
    ensure!(ratio <= MAX_CPU_RATIO && growth <= MAX_GROWTH, "a target was missed");
    Ok(())
}

impl Bench {
    fn as_kusion(&self) -> Result<Cost> {
        let module = json!({
            "terraform": { "required_providers": { "local": { "source": "hashicorp/local", "version": "2.5.3" } } },
            "resource": { "local_file": { "it": attributes(0) } },
        });
        self.measure(&self.tools.join("clis/bin/terraform"), ("main.tf.json", module), &KUSION, 1)
    }

    fn through_tfbox(&self, count: usize) -> Result<Cost> {
        let resource = |index| {
            json!({
                "id": format!("hashicorp:local:local_file:n{index}"),
                "attributes": attributes(index),
                "extensions": { "provider": "hashicorp/local/2.5.3" },
            })
        };
        let spec = json!({ "resources": Vec::from_iter((0..count).map(resource)) });
        self.measure(
            &self.tfbox,
            ("spec.yaml", spec),
            &[&["resource", "apply", "-f", "spec.yaml", "--auto-approve"]],
            count,
        )
    }

    /// In a new directory, where `calls` must leave `count` files.
    fn measure(
        &self,
        program: &Path,
        (name, content): (&str, Value),
        calls: &[&[&str]],
        count: usize,
    ) -> Result<Cost> {
        let dir = tempfile::tempdir_in(self.scratch.path())?;
        fs::write(dir.path().join(name), content.to_string())?;
        let mut cost = Cost::default();
        for &args in calls {
            let mut command = Command::new(program);
            command.args(args).current_dir(&dir).env_clear().env("HOME", self.scratch.path());
            cost = cost.then(Cost::of(command.env("CHECKPOINT_DISABLE", "1"), 0)?);
        }
        ensure!(fs::read_dir(dir.path().join("out"))?.count() == count, "not all was applied");
        Ok(cost)
    }
}

fn attributes(index: usize) -> Value {
    json!({ "filename": format!("out/{index}"), "content": format!("file {index}") })
}
