//! The cost of everyday work with AWS's provider on moto, beside the bare CLI.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::TempDir;

use super::cost::Cost;
use super::harness::{Bench, LOCK_FILE, print_heading};
use crate::paths::root;

const ROUNDS: usize = 3;

const STATE: &str = "terraform.tfstate";

const MODULE: &str = r#"variable "name" { default = "first" }
resource "aws_vpc" "it" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = var.name }
}
resource "aws_subnet" "it" {
  count      = 4
  vpc_id     = aws_vpc.it.id
  cidr_block = cidrsubnet(aws_vpc.it.cidr_block, 8, count.index)
}
"#;

const GUARD: &str = r#"[[step]]
name = "keep-network"
use = "builtin:guard"
config = { deny = [{ actions = ["delete"], address = "aws_vpc.*" }] }
"#;

/// Dropping it stops the server.
struct Moto(Child);

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let (_moto, url) = start_moto(bench)?;
    bench.environment = vec![
        ("AWS_ENDPOINT_URL", url.clone()),
        ("AWS_REGION", "eu-west-1".into()),
        ("AWS_ACCESS_KEY_ID", "test".into()),
        ("AWS_SECRET_ACCESS_KEY", "test".into()),
        ("AWS_EC2_METADATA_DISABLED", "true".into()),
    ];

    print_heading();
    for cli in ["terraform", "tofu"] {
        compare_with_cli(bench, cli)?;
    }
    compare_enforcement(bench, &url)?;
    compare_single_resource(bench)?;
    bench.environment.clear();
    Ok(())
}

fn compare_with_cli(bench: &mut Bench, cli: &str) -> Result<()> {
    let configuration = format!("cli = \"{cli}\"\n{GUARD}");
    let files = [("main.tf", MODULE), ("tfbox.toml", &configuration)];
    let first = bench.dir_with(&files)?;
    bench.cost(&first, &["tfbox apply --auto-approve --parallelism 1"])?;

    for (work, limit, theirs, ours) in [
        (
            "plan",
            0.35,
            "plan -input=false -var=name=NEW",
            "tfbox plan --var name=NEW",
        ),
        (
            "apply",
            0.5,
            "apply -auto-approve -var=name=NEW",
            "tfbox apply --auto-approve --var name=NEW",
        ),
    ] {
        // Each run has a new checkout, and gives the VPC a name that it has never had.
        let measure = |run: &dyn Fn(&TempDir, &str) -> Result<Cost>| {
            let checkout = bench.dir_with(&files)?;
            for name in [LOCK_FILE, STATE] {
                fs::copy(first.path().join(name), checkout.path().join(name))?;
            }
            let name = checkout
                .path()
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string();
            let cost = run(&checkout, &name)?;
            let is_applied = fs::read_to_string(checkout.path().join(STATE))?.contains(&name);
            ensure!(
                is_applied == (work == "apply"),
                "the {work} did not do its work"
            );
            Ok(cost)
        };
        let bare = |dir: &TempDir, name: &str| {
            let lines = ["init -input=false", &theirs.replace("NEW", name)];
            bench.cost(dir, &lines.map(|args| format!("{cli} {args}")))
        };
        let warm = |dir: &TempDir, name: &str| bench.cost(dir, &[ours.replace("NEW", name)]);
        let cold = |dir: &TempDir, name: &str| {
            bench.cost_with_empty_cache(dir, &ours.replace("NEW", name))
        };
        let [bare, warm, cold] = Cost::in_turns(
            ROUNDS,
            [&|| measure(&bare), &|| measure(&warm), &|| measure(&cold)],
        )?;

        for (name, cost) in [
            ("bare", bare),
            ("tfbox", warm),
            ("tfbox with an empty cache", cold),
        ] {
            cost.print(&format!("{cli} {work}, {name}"));
        }
        let name = format!("AWS, {work}, in times the CPU of bare {cli}");
        bench.at_most(limit, &name, warm.times(bare));
        bench.at_most(
            1.2,
            format!("{name}, with an empty cache"),
            cold.times(bare),
        );
    }
    Ok(())
}

/// Measures a tenant's plan whose network tfbox bounds, beside one whose policy leaves that to a firewall.
fn compare_enforcement(bench: &mut Bench, moto_url: &str) -> Result<()> {
    // The difference is small beside the spread of the runs.
    const ROUNDS: usize = 101;

    let stack = bench.dir_with(&[("main.tf", MODULE), ("tfbox.toml", GUARD)])?;
    bench.cost(&stack, &["tfbox apply --auto-approve --parallelism 1"])?;

    let policy = |network: &str| {
        format!(
            "sources.providers = [\"hashicorp/aws\"]\ncli.inherit = [\"AWS_*\"]\nnetwork.{network}\n"
        )
    };
    let moto = moto_url.trim_start_matches("http://");
    let policies = bench.dir_with(&[
        ("open.toml", &policy("unconfined = true")),
        ("bounded.toml", &policy(&format!("allow = [{moto:?}]"))),
    ])?;
    let measure = |name| {
        let mut command = bench.command(&stack, "tfbox plan --var name=NEW --policy");
        Cost::measure(command.arg(policies.path().join(name)), 0)
    };
    let [open, bounded] = Cost::in_turns(
        ROUNDS,
        [&|| measure("open.toml"), &|| measure("bounded.toml")],
    )?;

    open.print("plan under a policy, with `network.unconfined`");
    bounded.print("plan under a policy");
    let name = "AWS, plan under a policy, in times the CPU of one whose network is open";
    bench.at_most(1.05, name, bounded.times(open));
    Ok(())
}

fn compare_single_resource(bench: &mut Bench) -> Result<()> {
    const PLAN: &str = "tfbox resource plan -f spec.json --detailed-exitcode";
    const HAS_CHANGES: i32 = 2;

    let resource = json!({
        "id": "hashicorp:aws:aws_vpc:it",
        "attributes": { "cidr_block": "10.0.0.0/16" },
        "extensions": { "provider": "hashicorp/aws/6.46.0" },
    });
    let spec = json!({ "resources": [resource] }).to_string();
    let measure = |switch| {
        let dir = bench.dir_with(&[("spec.json", &spec)])?;
        Cost::measure(
            bench.command(&dir, PLAN).env("TFBOX_RELAY", switch),
            HAS_CHANGES,
        )
    };
    let [asking, cached] = Cost::in_turns(ROUNDS, [&|| measure("0"), &|| measure("1")])?;

    asking.print("resource plan, asking for the schemas");
    cached.print("resource plan");
    let name = "AWS, resource plan, in times the CPU of one that asks for the schemas";
    bench.at_most(0.4, name, cached.times(asking));
    Ok(())
}

/// Returns the server once it listens, and its address.
fn start_moto(bench: &Bench) -> Result<(Moto, String)> {
    let mut command = Command::new(bench.tools.join("servers/bin/python3"));
    command
        .arg(root().join("tests/e2e/support/moto_server.py"))
        .arg("0");
    command
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut moto = Moto(command.spawn()?);

    let mut log = BufReader::new(moto.0.stderr.take().context("it is piped")?);
    let mut lines = (&mut log).lines().map_while(Result::ok);
    let url = lines.find_map(|line| Some(line.split_once("Running on ")?.1.trim().to_owned()));
    std::thread::spawn(move || io::copy(&mut log, &mut io::sink()));
    Ok((moto, url.context("moto did not start")?))
}
