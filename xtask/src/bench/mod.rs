//! Benchmarks of a release build. Each prints a table, and fails if it misses its target.

mod apply;
mod resources;
mod review;
mod stacks;
mod steps;

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::{cargo, guests, target_dir, tools};

/// Takes the binary.
type Benchmark = fn(&Path) -> Result<()>;

const ALL: [(&str, Benchmark); 7] = [
    ("apply", apply::run),
    ("review", review::run),
    ("steps", steps::run),
    ("embedding", embedding),
    ("serve", serve),
    ("resources", resources::run),
    ("stacks", stacks::run),
];

pub fn run(only: Option<&str>) -> Result<()> {
    let chosen: Vec<_> = ALL.iter().filter(|(name, _)| only.is_none_or(|it| it == *name)).collect();
    ensure!(!chosen.is_empty(), "there is no such benchmark");
    // Together, so that all share one build of the dependencies.
    crate::run(cargo().args(["build", "--locked", "--release", "--bins", "--bench=*"]))?;
    let tfbox = target_dir().join("release/tfbox");
    let results: Vec<_> = chosen.iter().map(|(_, benchmark)| benchmark(&tfbox)).collect();
    results.into_iter().collect()
}

/// It measures from inside the process, so it is a program of its own.
fn embedding(_: &Path) -> Result<()> {
    let (scratch, inherited) = (tempfile::tempdir()?, env::var_os("PATH").unwrap_or_default());
    let path = [tools::CLIS.install()?.join("bin")].into_iter().chain(env::split_paths(&inherited));
    let mut bench = cargo();
    bench.args(["bench", "--locked", "--bench=embedding"]).env("PATH", env::join_paths(path)?);
    bench.env("TFBOX_BENCH_PROBE", guests::build_for_tests()?.join("probe.wasm"));
    bench.env("TFBOX_CACHE_DIR", scratch.path()).env("TFBOX_STATE_DIR", scratch.path());
    crate::run(bench.env("CHECKPOINT_DISABLE", "1"))
}

/// It plays the controller with the tests' own code.
fn serve(_: &Path) -> Result<()> {
    let mut bench = cargo();
    crate::run(
        bench
            .args(["bench", "--locked", "--bench=serve"])
            .env("TFBOX_TEST_TOOLS", tools::install_all()?),
    )
}

/// Of a process and the descendants that it waited for.
#[derive(Clone, Copy, Default)]
struct Cost {
    /// User and system time.
    cpu: Duration,
    wall: Duration,
    peak_kib: u64,
}

impl Cost {
    /// Fails unless `command` exits with `code`.
    #[expect(unsafe_code, reason = "std does not tell what a child used")]
    fn of(command: &mut Command, code: i32) -> Result<Self> {
        let start = Instant::now();
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?
            .id()
            .cast_signed();
        // SAFETY: all zeros is a valid `rusage`, and both pointers are valid for the call.
        let (waited, status, usage) = unsafe {
            let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
            (libc::wait4(child, &raw mut status, 0, &raw mut usage), status, usage)
        };
        ensure!(waited == child && status == code << 8, "{command:?} did not exit with {code}");
        let duration =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        let cpu = duration(usage.ru_utime) + duration(usage.ru_stime);
        Ok(Self { cpu, wall: start.elapsed(), peak_kib: usage.ru_maxrss as u64 })
    }

    fn then(self, next: Self) -> Self {
        Self {
            cpu: self.cpu + next.cpu,
            wall: self.wall + next.wall,
            peak_kib: self.peak_kib.max(next.peak_kib),
        }
    }

    fn median(costs: &[Self]) -> Self {
        fn middle<T: Ord>(all: impl Iterator<Item = T>) -> T {
            let mut all: Vec<_> = all.collect();
            all.sort();
            all.swap_remove(all.len() / 2)
        }
        Self {
            cpu: middle(costs.iter().map(|cost| cost.cpu)),
            wall: middle(costs.iter().map(|cost| cost.wall)),
            peak_kib: middle(costs.iter().map(|cost| cost.peak_kib)),
        }
    }
}
