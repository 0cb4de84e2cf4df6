//! The cost of `tfbox review` on a large plan, under the default limits, beside conftest with the same rule.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};

use super::cost::Cost;
use super::harness::{Bench, MAX_GROWTH, print_heading};

const FEW: usize = 5_000;

const POLICY: &str = r#"package main

deny contains msg if {
    some change in input.resource_changes
    "delete" in change.change.actions
    change.name == "db"
    msg := sprintf("%s would be deleted", [change.address])
}
"#;

const GUARD: &str = r#"use = "builtin:guard"
config.deny = [{ actions = ["delete"], address = "*.db" }]"#;
const TAGS: &str = r#"use = "builtin:guard"
config.deny = [{ require = "tags.team" }]
allow.plan_values = true"#;
const REGO: &str = r#"use = "builtin:rego"
config.policy = ["policy.rego"]
allow.read = ["policy.rego"]"#;

pub fn run(bench: &mut Bench) -> Result<()> {
    let dir = bench.dir_with(&[("policy.rego", POLICY)])?;
    for size in [FEW, 10 * FEW] {
        write_plan(&dir.path().join(format!("{size}.json")), size)?;
    }

    // The run that checks the verdict is not the one that is timed.
    let denied = |line: &str, code, verdict: &str| {
        let printed = bench.command(&dir, line).output()?.stdout;
        ensure!(
            String::from_utf8(printed)?.contains(verdict),
            "`{line}` did not find what it should"
        );
        Cost::measure(&mut bench.command(&dir, line), code)
    };
    let review = |step: &str, size: usize| {
        fs::write(
            dir.path().join("tfbox.toml"),
            format!("[[step]]\nname = \"it\"\n{step}"),
        )?;
        denied(
            &format!("tfbox review {size}.json"),
            3,
            &format!("denied, {} denials", size / 100),
        )
    };
    let conftest = || {
        denied(
            &format!("conftest test --no-color -p policy.rego {FEW}.json"),
            1,
            &format!(" {} failures", FEW / 100),
        )
    };

    let [conftest, guard, rego] = Cost::in_turns(
        15,
        [&conftest, &|| review(GUARD, FEW), &|| review(REGO, FEW)],
    )?;
    let [many, tags, many_tags] = Cost::in_turns(
        5,
        [&|| review(GUARD, 10 * FEW), &|| review(TAGS, FEW), &|| {
            review(TAGS, 10 * FEW)
        }],
    )?;
    report(bench, conftest, rego, [guard, many], [tags, many_tags]);
    Ok(())
}

/// Prints the costs and records the targets. Each pair is for the small plan and the large one.
fn report(
    bench: &mut Bench,
    conftest: Cost,
    rego: Cost,
    [guard, many]: [Cost; 2],
    [tags, many_tags]: [Cost; 2],
) {
    print_heading();
    conftest.print("conftest, 5,000 changes");
    rego.print("`rego`, 5,000");
    bench.at_most(
        0.1,
        "`guard`, in times the CPU of conftest",
        guard.times(conftest),
    );
    bench.at_most(
        1.0,
        "`rego`, in times the CPU of conftest",
        rego.times(conftest),
    );
    for (name, few, many) in [
        ("`guard`", guard, many),
        ("`guard` with `plan_values`", tags, many_tags),
    ] {
        few.print(&format!("{name}, 5,000"));
        many.print(&format!("{name}, 50,000"));
        bench.at_most(
            MAX_GROWTH,
            format!("Ten times the changes, for {name}"),
            many.growth_from(few),
        );
    }
}

/// Writes a plan of `size` updates of about 700 bytes each. One in a hundred is a replacement that
/// breaks both rules, and one in a hundred has a secret of its own.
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
