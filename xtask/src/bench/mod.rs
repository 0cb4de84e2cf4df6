//! Benchmarks of a release build. Each prints its figures, and at the end all are held against their targets.

mod apply;
mod aws;
mod cost;
mod growth;
mod harness;
mod resources;
mod review;
mod stacks;
mod steps;

use std::{env, fs};

use anyhow::{Result, ensure};
use harness::{Bench, Target};

use crate::paths::target_dir;
use crate::process::{self, cargo};
use crate::{guests, tools};

type Benchmark = fn(&mut Bench) -> Result<()>;

const ALL: [(&str, Benchmark); 9] = [
    ("aws", aws::run),
    ("apply", apply::run),
    ("review", review::run),
    ("growth", growth::run),
    ("steps", steps::run),
    ("embedding", embedding),
    ("serve", serve),
    ("resources", resources::run),
    ("stacks", stacks::run),
];

pub fn run(only: Option<&str>) -> Result<()> {
    let chosen: Vec<_> = ALL
        .iter()
        .filter(|(name, _)| only.is_none_or(|wanted| wanted == *name))
        .collect();
    ensure!(!chosen.is_empty(), "there is no such benchmark");

    // Together, so that all share one build of the dependencies.
    process::run(cargo().args(["build", "--locked", "--release", "--bins", "--bench=*"]))?;
    tools::TERRAGRUNT.install()?;
    let tools = tools::install_all()?;
    let scratch = tempfile::tempdir()?;
    let mirror = format!(
        "provider_installation {{\n  filesystem_mirror {{ path = {:?} }}\n}}\n",
        tools.join("mirror")
    );
    fs::write(scratch.path().join(".terraformrc"), mirror)?;

    let mut bench = Bench {
        tfbox: target_dir().join("release/tfbox"),
        tools,
        scratch,
        environment: Vec::new(),
        targets: Vec::new(),
    };
    for (name, benchmark) in chosen {
        println!("\n## {name}\n");
        benchmark(&mut bench)?;
    }

    println!("\n| Target | Figure | At most | |\n|---|---|---|---|");
    for Target {
        name,
        figure,
        limit,
    } in &bench.targets
    {
        println!(
            "| {name} | {figure:.3} | {limit} | {} |",
            if figure <= limit { "met" } else { "MISSED" }
        );
    }
    ensure!(
        bench
            .targets
            .iter()
            .all(|target| target.figure <= target.limit),
        "a target was missed"
    );
    Ok(())
}

/// The embedding benchmark measures from inside the process, so it is a program of its own.
fn embedding(bench: &mut Bench) -> Result<()> {
    let mut cargo = cargo();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = [bench.tools.join("clis/bin")]
        .into_iter()
        .chain(env::split_paths(&inherited));
    cargo
        .env("PATH", env::join_paths(path)?)
        .env("CHECKPOINT_DISABLE", "1");
    cargo.env(
        "TFBOX_BENCH_PROBE",
        guests::build_for_tests()?.join("probe.wasm"),
    );
    cargo
        .env("TFBOX_CACHE_DIR", bench.scratch.path())
        .env("TFBOX_STATE_DIR", bench.scratch.path());
    bench.program("embedding", &mut cargo)
}

/// The `serve` benchmark plays the controller with the tests' own code.
fn serve(bench: &mut Bench) -> Result<()> {
    bench.program("serve", cargo().env("TFBOX_TEST_TOOLS", &bench.tools))
}
