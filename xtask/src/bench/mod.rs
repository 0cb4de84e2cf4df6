//! Benchmarks of a release build. Each prints its figures, and at the end all are held against their targets.

mod apply;
mod cost;
mod growth;
mod resources;
mod review;
mod stacks;
mod steps;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use cost::Cost;
use tempfile::TempDir;

use crate::{cargo, guests, target_dir, tools};

/// What ten times the work may cost.
const MAX_GROWTH: f64 = 12.0;

type Benchmark = fn(&mut Bench) -> Result<()>;

const ALL: [(&str, Benchmark); 8] = [
    ("apply", apply::run),
    ("review", review::run),
    ("growth", growth::run),
    ("steps", steps::run),
    ("embedding", embedding),
    ("serve", serve),
    ("resources", resources::run),
    ("stacks", stacks::run),
];

struct Bench {
    tfbox: PathBuf,
    tools: PathBuf,
    /// The home of every command, and so their warm cache.
    scratch: TempDir,
    targets: Vec<Target>,
}

/// A measured figure, and the most that it may be.
struct Target {
    name: String,
    figure: f64,
    limit: f64,
}

pub fn run(only: Option<&str>) -> Result<()> {
    let chosen: Vec<_> = ALL
        .iter()
        .filter(|(name, _)| only.is_none_or(|wanted| wanted == *name))
        .collect();
    ensure!(!chosen.is_empty(), "there is no such benchmark");

    // Together, so that all share one build of the dependencies.
    crate::run(cargo().args(["build", "--locked", "--release", "--bins", "--bench=*"]))?;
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

impl Bench {
    /// Records the target that `figure` be at most `limit`.
    fn at_most(&mut self, limit: f64, name: impl Into<String>, figure: f64) {
        self.targets.push(Target {
            name: name.into(),
            figure,
            limit,
        });
    }

    /// A new directory with these files.
    fn dir_with(&self, files: &[(&str, &str)]) -> Result<TempDir> {
        let dir = tempfile::tempdir_in(&self.scratch)?;
        for (name, text) in files {
            fs::write(dir.path().join(name), text)?;
        }
        Ok(dir)
    }

    /// `line` is split at spaces, and begins with `tfbox` or a pinned tool.
    fn command(&self, dir: impl AsRef<Path>, line: &str) -> Command {
        let mut words = line.split(' ');
        let program = words
            .next()
            .filter(|&word| word != "tfbox")
            .map_or(self.tfbox.as_os_str(), OsStr::new);
        let mut command = Command::new(program);
        let path = ["clis", "peers", "terragrunt"]
            .map(|set| format!("{}/{set}/bin:", self.tools.display()))
            .concat();
        command
            .args(words)
            .current_dir(dir)
            .env_clear()
            .env("PATH", path + "/usr/bin:/bin");
        command
            .env("HOME", self.scratch.path())
            .env("CHECKPOINT_DISABLE", "1")
            .env("TFBOX_OFFLINE", "1");
        command.env("TOKEN", "not-a-real-token");
        command
    }

    /// The total cost of running each line in turn. All must succeed.
    fn cost(&self, dir: impl AsRef<Path>, lines: &[impl AsRef<str>]) -> Result<Cost> {
        let mut costs = lines
            .iter()
            .map(|line| Cost::measure(&mut self.command(&dir, line.as_ref()), 0));
        costs.try_fold(Cost::default(), |all, cost| Ok(all.then(cost?)))
    }

    /// Runs one of `benches/`, which prints its figures, and each target as `target: LIMIT FIGURE NAME`.
    fn program(&mut self, name: &str, cargo: &mut Command) -> Result<()> {
        for line in crate::stdout(cargo.args(["bench", "--locked", "--bench", name]))?.lines() {
            match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
                ["target:", limit, figure, name] => {
                    self.at_most(limit.parse()?, name, figure.parse()?)
                }
                _ => println!("{line}"),
            }
        }
        Ok(())
    }
}

fn print_heading() {
    println!("| Work | CPU | Wall | Peak memory |\n|---|---|---|---|");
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
