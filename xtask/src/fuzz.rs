//! Fuzzes the parsers with libFuzzer. `tests/fuzz/driver.rs` says what a target is.
//!
//! Only the project's own crates are instrumented, so the dependencies need no second build.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

use crate::paths::{root, target_dir};
use crate::process::{cargo, stdout};
use crate::tools;

const DEFAULT_SECONDS: &str = "150";

/// Each crate that has targets, with the directory of its workspace.
const CRATES: [(&str, &str); 4] = [
    (".", "tfbox"),
    ("guests", "builtin-guard"),
    ("guests", "builtin-rego"),
    ("guests", "builtin-template"),
];

/// Stands in for rustc. `@LIBRARY@` is libFuzzer.
const WRAPPER: &str = r#"#!/bin/sh
case "$*" in *--crate-name\ build_script* | *--print* | *-vV*) exec "$@" ;; esac
exec "$@" --cfg fuzzing -Cdebuginfo=line-tables-only -Cpasses=sancov-module \
  -Cllvm-args=-sanitizer-coverage-level=3 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
  -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares \
  -Clink-arg='@LIBRARY@' -Clink-arg=-lstdc++ -Clink-arg=-lc
"#;

struct Target {
    /// As in `tfbox-fuzz_plans`.
    name: String,
    program: PathBuf,
    test: String,
}

/// Runs each target whose name has `filter` in it, one for each core at a time.
pub fn run(filter: &str) -> Result<()> {
    let dir = target_dir().join("fuzz");
    fs::create_dir_all(&dir)?;
    let wrapper = dir.join("rustc");
    let library = tools::install_libfuzzer()?;
    fs::write(
        &wrapper,
        WRAPPER.replace("@LIBRARY@", &library.to_string_lossy()),
    )?;
    fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755))?;

    let mut targets = Vec::new();
    for (workspace, package) in CRATES {
        targets.extend(targets_of(workspace, package, &wrapper)?);
    }
    targets.retain(|target| target.name.contains(filter));
    ensure!(!targets.is_empty(), "no target has `{filter}` in its name");

    let waiting = Mutex::new(targets.iter());
    let next = || waiting.lock().ok()?.next();
    let work = || {
        let results = std::iter::from_fn(next).map(|target| target.fuzz(&dir));
        results.filter_map(Result::err).collect::<Vec<_>>()
    };
    let cores = thread::available_parallelism()?.get();
    let failures: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        let ended = workers
            .into_iter()
            .map(|worker| worker.join().expect("no worker panics"));
        ended
            .flatten()
            .map(|failure| format!("{failure:#}"))
            .collect()
    });
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// Builds a crate's unit tests with instrumentation, and lists the targets among them.
fn targets_of(workspace: &str, package: &str, wrapper: &Path) -> Result<Vec<Target>> {
    eprintln!("building {package}");
    let mut build = cargo();
    build.args([
        "test",
        "--locked",
        "--lib",
        "--no-run",
        "--message-format=json",
        "--package",
        package,
    ]);
    build.current_dir(root().join(workspace));
    let messages = stdout(build.env("RUSTC_WORKSPACE_WRAPPER", wrapper))?;
    let program = messages.lines().rev().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        Some(PathBuf::from(message["executable"].as_str()?))
    });
    let program = program.context("cargo has built no tests")?;

    let listed = stdout(Command::new(&program).args(["--list", "::fuzz_"]))?;
    let target = |line: &str| {
        let test = line.strip_suffix(": test")?;
        Some(Target {
            name: format!("{package}-{}", test.rsplit("::").next()?),
            program: program.clone(),
            test: test.to_owned(),
        })
    };
    Ok(listed.lines().filter_map(target).collect())
}

impl Target {
    /// The target's directory in `top` gets its corpus, its log and any input that it fails on.
    fn fuzz(&self, top: &Path) -> Result<()> {
        let dir = top.join(&self.name);
        let temporary = tempfile::tempdir()?;
        fs::create_dir_all(&dir)?;
        let log = dir.join("log");
        let seconds = env::var("TFBOX_FUZZ_SECONDS").unwrap_or(DEFAULT_SECONDS.to_owned());
        let flags = format!("-max_total_time={seconds} -timeout=10 -rss_limit_mb=2048");

        let mut fuzzer = Command::new(&self.program);
        fuzzer.args(["--exact", "--nocapture", &self.test]);
        fuzzer
            .env("TFBOX_FUZZ_DIR", &dir)
            .env("TFBOX_FUZZ_FLAGS", flags)
            .env("TMPDIR", temporary.path());
        let status = fuzzer.stderr(fs::File::create(&log)?).output()?.status;

        let printed = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let done = printed.lines().rfind(|line| line.starts_with("Done "));
        println!("{}: {}", self.name, done.unwrap_or("failed"));
        ensure!(status.success() && done.is_some(), "see {}", log.display());
        Ok(())
    }
}
