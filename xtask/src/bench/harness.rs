//! What every benchmark uses to run commands and to record its targets.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::cost::Cost;
use crate::process::stdout;

/// What ten times the work may cost.
pub(super) const MAX_GROWTH: f64 = 12.0;

pub(super) const LOCK_FILE: &str = ".terraform.lock.hcl";

pub(super) struct Bench {
    pub(super) tfbox: PathBuf,
    pub(super) tools: PathBuf,
    /// The home of every command, and so their warm cache.
    pub(super) scratch: TempDir,
    /// What every command gets besides its fixed environment.
    pub(super) environment: Vec<(&'static str, String)>,
    pub(super) targets: Vec<Target>,
}

/// A measured figure, and the most that it may be.
pub(super) struct Target {
    pub(super) name: String,
    pub(super) figure: f64,
    pub(super) limit: f64,
}

impl Bench {
    /// Records the target that `figure` be at most `limit`.
    pub(super) fn at_most(&mut self, limit: f64, name: impl Into<String>, figure: f64) {
        self.targets.push(Target {
            name: name.into(),
            figure,
            limit,
        });
    }

    /// A new directory with these files.
    pub(super) fn dir_with(&self, files: &[(&str, &str)]) -> Result<TempDir> {
        let dir = tempfile::tempdir_in(&self.scratch)?;
        for (name, text) in files {
            fs::write(dir.path().join(name), text)?;
        }
        Ok(dir)
    }

    /// The lock file that `cli` makes for `module`, as a checkout would have it.
    pub(super) fn lock_file(&self, cli: &str, module: &str) -> Result<String> {
        let dir = self.dir_with(&[("main.tf", module)])?;
        self.cost(&dir, &[format!("{cli} init")])?;
        Ok(fs::read_to_string(dir.path().join(LOCK_FILE))?)
    }

    /// `line` is split at spaces, and begins with `tfbox` or a pinned tool.
    pub(super) fn command(&self, dir: impl AsRef<Path>, line: &str) -> Command {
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
        command.envs(self.environment.iter().cloned());
        command
    }

    /// The cost of `line` in `dir`, if tfbox has nothing in its cache.
    pub(super) fn cost_with_empty_cache(&self, dir: impl AsRef<Path>, line: &str) -> Result<Cost> {
        let cache = self.dir_with(&[])?;
        Cost::measure(
            self.command(dir, line).env("TFBOX_CACHE_DIR", cache.path()),
            0,
        )
    }

    /// The total cost of running each line in turn. All must succeed.
    pub(super) fn cost(&self, dir: impl AsRef<Path>, lines: &[impl AsRef<str>]) -> Result<Cost> {
        let mut costs = lines
            .iter()
            .map(|line| Cost::measure(&mut self.command(&dir, line.as_ref()), 0));
        costs.try_fold(Cost::default(), |all, cost| Ok(all.then(cost?)))
    }

    /// Runs one of `benches/`, which prints its figures, and each target as `target: LIMIT FIGURE NAME`.
    pub(super) fn program(&mut self, name: &str, cargo: &mut Command) -> Result<()> {
        for line in stdout(cargo.args(["bench", "--locked", "--bench", name]))?.lines() {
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

pub(super) fn print_heading() {
    println!("| Work | CPU | Wall | Peak memory |\n|---|---|---|---|");
}
