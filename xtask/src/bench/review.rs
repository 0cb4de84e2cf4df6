//! How the cost of `tfbox review` with `builtin:guard` grows with the plan, under the default limits.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Cost;

const ROUNDS: usize = 7;
const SIZES: [usize; 2] = [5_000, 50_000];
const MAX_GROWTH: f64 = 12.0;
const DENIED: i32 = 3;

const RULES: [(&str, &str); 2] = [
    ("by action and address", r#"config.deny = [{ actions = ["delete"], address = "*.db" }]"#),
    ("required tags", "config.deny = [{ require = \"tags.team\" }]\nallow.plan_values = true"),
];

pub fn run(tfbox: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    SIZES
        .iter()
        .try_for_each(|&size| write_plan(&scratch.path().join(format!("{size}.json")), size))?;
    println!(
        "\n| Rule | Changes | CPU | Peak memory | Growth of CPU | Of memory |\n|---|---|---|---|---|---|"
    );
    let mut worst = 0.0_f64;
    for (name, rule) in RULES {
        fs::write(
            scratch.path().join("tfbox.toml"),
            format!("[[step]]\nname = \"g\"\nuse = \"builtin:guard\"\n{rule}"),
        )?;
        let review = |size: usize| {
            let mut command = Command::new(tfbox);
            command.args(["review", &format!("{size}.json")]).current_dir(scratch.path());
            Cost::of(command.env("TFBOX_CACHE_DIR", scratch.path().join("cache")), DENIED)
        };
        review(SIZES[0])?;
        let checked = Command::new(tfbox)
            .args(["review", &format!("{}.json", SIZES[1])])
            .current_dir(scratch.path())
            .env("TFBOX_CACHE_DIR", scratch.path().join("cache"))
            .output()?;
        let verdict = format!("Review: denied, {} denials.\n", SIZES[1] / 100);
        ensure!(
            checked.stdout.ends_with(verdict.as_bytes()),
            "the review did not find what it should"
        );

        let rounds = (0..ROUNDS).map(|_| Ok((review(SIZES[0])?, review(SIZES[1])?)));
        let (small, large): (Vec<_>, Vec<_>) = rounds.collect::<Result<_>>()?;
        let (small, large) = (Cost::median(&small), Cost::median(&large));
        let growth =
            [large.cpu.div_duration_f64(small.cpu), large.peak_kib as f64 / small.peak_kib as f64];
        let row = |size, cost: Cost| {
            format!(
                "| {name} | {size} | {} ms | {} MiB |",
                cost.cpu.as_millis(),
                cost.peak_kib >> 10
            )
        };
        println!(
            "{} | |\n{} {:.1} | {:.1} |",
            row(SIZES[0], small),
            row(SIZES[1], large),
            growth[0],
            growth[1]
        );
        worst = growth.into_iter().fold(worst, f64::max);
    }
    ensure!(worst <= MAX_GROWTH, "ten times the changes cost more than {MAX_GROWTH} times as much");
    Ok(())
}

/// Updates of about 700 bytes each. One in a hundred is a replacement that breaks both rules, and
/// one in a hundred has a secret of its own.
fn write_plan(path: &Path, size: usize) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    write!(
        file,
        r#"{{"format_version":"1.2","terraform_version":"1.15.5","planned_values":{{}},"resource_changes":["#
    )?;
    for index in 0..size {
        let (name, actions, tag) = if index % 100 == 0 {
            ("db", r#""delete","create""#, "note")
        } else {
            ("web", r#""update""#, "team")
        };
        let (password, marks) = if index % 100 == 1 {
            (format!(r#""secret-{index:08}""#), r#"{"password":true}"#)
        } else {
            ("null".into(), "{}")
        };
        let values = |size| {
            format!(
                r#"{{"id":"i-{index:017}","size":"{size}","password":{password},"tags":{{"{tag}":"shop","stage":"prod"}},"disks":[{{"gib":20,"encrypted":true}}],"groups":["sg-0a1b2c3d","sg-4e5f6a7b"],"subnet":"subnet-0123456789abcdef0"}}"#
            )
        };
        write!(
            file,
            r#"{}{{"address":"aws_instance.{name}[{index}]","mode":"managed","type":"aws_instance","name":"{name}","index":{index},"provider_name":"registry.terraform.io/hashicorp/aws","change":{{"actions":[{actions}],"before":{},"after":{},"after_unknown":{{}},"before_sensitive":{marks},"after_sensitive":{marks}}}}}"#,
            if index == 0 { "" } else { "," },
            values("small"),
            values("large"),
        )?;
    }
    Ok(write!(file, "]}}").and_then(|()| file.flush())?)
}
