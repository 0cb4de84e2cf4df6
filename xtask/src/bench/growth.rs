//! How the cost grows with variables, outputs, what the CLI prints, the values in a plan and changed stacks. Each job leaves the CLI little
//! to do, so that its cost does not hide tfbox's.

use std::fs;

use anyhow::Result;
use serde_json::{Map, json};

use super::cost::Cost;
use super::harness::{Bench, MAX_GROWTH, print_heading};

type Job = fn(&Bench, usize) -> Result<Cost>;

const JOBS: [(&str, usize, Job); 5] = [
    ("variables", 1000, variables),
    ("outputs", 1000, outputs),
    ("lines of log", 5000, log),
    ("members of a diff", 5000, diff),
    ("changed stacks", 200, selection),
];

pub fn run(bench: &mut Bench) -> Result<()> {
    print_heading();
    for (name, size, job) in JOBS {
        let [few, many] = Cost::in_turns(5, [&|| job(bench, size), &|| job(bench, 10 * size)])?;
        few.print(&format!("{size} {name}"));
        many.print(&format!("{} {name}", 10 * size));
        bench.at_most(
            MAX_GROWTH,
            format!("Ten times the {name}"),
            many.growth_from(few),
        );
    }
    Ok(())
}

/// Renders `count` variables, of which one in a hundred is sensitive.
fn variables(bench: &Bench, count: usize) -> Result<Cost> {
    let module: String = (0..count)
        .map(|index| {
            format!(
                "variable \"v{index}\" {{ sensitive = {} }}\n",
                index % 100 == 0
            )
        })
        .collect();
    let values: String = (0..count)
        .map(|index| format!("v{index} = \"value number {index:06}\"\n"))
        .collect();
    let dir = bench.dir_with(&[
        ("main.tf", &module),
        ("all.tfvars", &values),
        ("tfbox.toml", "var_files = ['all.tfvars']"),
    ])?;
    bench.cost(&dir, &["tfbox render"])
}

fn outputs(bench: &Bench, count: usize) -> Result<Cost> {
    let output = |index| {
        (
            format!("o{index}"),
            json!({ "value": format!("value number {index:06}"), "type": "string", "sensitive": index % 100 == 0 }),
        )
    };
    let outputs: Map<_, _> = (0..count).map(output).collect();
    let state = json!({ "version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "a", "outputs": outputs, "resources": [] });
    let export = "[[step]]\nname = 'it'\nuse = 'builtin:export'\nconfig = { format = 'json', path = 'out.json' }\nallow.write = ['out.json']";
    let dir = bench.dir_with(&[
        ("main.tf", ""),
        ("terraform.tfstate", &state.to_string()),
        ("tfbox.toml", export),
    ])?;
    bench.cost(&dir, &["tfbox output"])
}

/// Applies a module that prints `lines` lines, each of which passes the search for a secret.
fn log(bench: &Bench, lines: usize) -> Result<Cost> {
    let module = format!(
        "resource \"terraform_data\" \"it\" {{\n provisioner \"local-exec\" {{ command = \"seq -f 'line %.0f of the log' {lines}\" }}\n}}"
    );
    let dir = bench.dir_with(&[
        ("main.tf", &module),
        ("tfbox.toml", "secrets.token.from.env = 'TOKEN'"),
    ])?;
    bench.cost(&dir, &["tfbox apply --auto-approve"])
}

/// Shows a change to a list, a policy and a text of `count` members each. A third of those change,
/// and the rest are shuffled, which is the hardest case for matching them.
fn diff(bench: &Bench, count: usize) -> Result<Cost> {
    let values = |is_new: bool| {
        let member = |index: usize| {
            let number = if is_new { index * 7919 % count } else { index };
            let port = if is_new && number % 3 == 0 { 22 } else { 443 };
            json!({ "cidr": format!("range-{number}"), "port": port, "protocol": "tcp" })
        };
        let members: Vec<_> = (0..count).map(member).collect();
        let text: String = members
            .iter()
            .map(|member| format!("- {member}\n"))
            .collect();
        json!({ "policy": json!(members).to_string(), "rules": members, "text": text })
    };
    let change = json!({ "actions": ["update"], "before": values(false), "after": values(true) });
    let resource =
        json!({ "address": "a.b", "mode": "managed", "type": "a", "name": "b", "change": change });
    let plan =
        json!({ "format_version": "1.2", "planned_values": {}, "resource_changes": [resource] });
    let dir = bench.dir_with(&[("plan.json", &plan.to_string())])?;
    bench.cost(&dir, &["tfbox show plan.json"])
}

/// Selects among `count` stacks that share a module, and have each changed since the last commit.
fn selection(bench: &Bench, count: usize) -> Result<Cost> {
    let dir = bench.dir_with(&[("base.toml", "")])?;
    let commit = "git -c user.name=a -c user.email=a@example.com commit --quiet --allow-empty -m a";
    bench.cost(&dir, &["git init --quiet", commit])?;

    fs::create_dir(dir.path().join("module"))?;
    fs::write(
        dir.path().join("module/main.tf"),
        "variable \"a\" { default = 1 }",
    )?;
    for index in 0..count {
        let stack = dir.path().join(format!("stack-{index}"));
        fs::create_dir(&stack)?;
        fs::write(
            stack.join("main.tf"),
            "module \"a\" { source = \"../module\" }",
        )?;
        fs::write(stack.join("tfbox.toml"), "extends = '../base.toml'")?;
    }
    bench.cost(&dir, &["tfbox graph --changed-since HEAD"])
}
