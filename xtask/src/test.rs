//! Sets up what the tests need and runs them. A test never skips itself: what cannot be set up is
//! left out here, by its module's name, and listed.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use crate::paths::root;
use crate::process::{self, cargo, is_on_path};
use crate::{guests, platforms, tools};

/// Makes the test harness print each test's time. That flag is unstable, and the variable that
/// unlocks it is given to the harness alone, since cargo would build everything again for it.
const TIMING_RUNNER: &str = r#"target.'cfg(unix)'.runner = ["sh", "-c", 'RUSTC_BOOTSTRAP=1 exec "$0" "$@" -Zunstable-options --report-time']"#;

/// The module of the tests that run a second build of the command.
const WITHOUT_LINUX: &str = "without_linux";

const SLOWEST_SHOWN: usize = 10;

/// A module of tests that cannot run here, with the reason.
type LeftOut = (&'static str, String);

pub fn run(filters: &[&str]) -> Result<()> {
    let mut tests = cargo();
    tests
        .args([
            "test",
            "--locked",
            "--no-fail-fast",
            "--config",
            TIMING_RUNNER,
            "--",
        ])
        .args(filters);

    let left_out = set_up(&mut tests)?;
    if may_select(filters, WITHOUT_LINUX) {
        tests.env(
            "TFBOX_TEST_WITHOUT_LINUX",
            platforms::build_without_linux()?,
        );
    } else {
        tests.args(["--skip", WITHOUT_LINUX]);
    }
    let list: String = left_out
        .iter()
        .map(|(module, reason)| format!("\n  {module} {reason}"))
        .collect();
    let is_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    ensure!(
        left_out.is_empty() || !is_ci,
        "with CI=true, no tests may be left out:{list}"
    );
    tests.args(left_out.iter().flat_map(|(module, _)| ["--skip", module]));

    let mut of_guests = cargo();
    of_guests.current_dir(root().join("guests")).args([
        "test",
        "--locked",
        "--package=tfbox-sdk",
        "--package=builtin-guard",
        "--package=builtin-rego",
        "--package=builtin-template",
        "--package=builtin-webhook",
        "--",
    ]);
    let mut of_xtask = cargo();
    of_xtask.args(["test", "--locked", "--package=xtask", "--"]);

    // A failure in one set does not keep the others from running.
    let results = [
        run_timed(&mut tests),
        process::run(of_guests.args(filters)),
        process::run(of_xtask.args(filters)),
    ];
    if !left_out.is_empty() {
        eprintln!("These tests were left out:{list}");
    }
    results.into_iter().collect()
}

/// Whether to build what only the tests of `module` need: there is no filter, or one names it.
fn may_select(filters: &[&str], module: &str) -> bool {
    filters.is_empty() || filters.iter().any(|filter| filter.contains(module))
}

/// Builds and installs what it can, and tells `tests` where each is.
fn set_up(tests: &mut Command) -> Result<Vec<LeftOut>> {
    let mut left_out = Vec::new();
    match guests::add_target() {
        Ok(()) => drop(tests.env("TFBOX_TEST_GUESTS", guests::build_for_tests()?)),
        Err(cause) => left_out.push(("probed::", format!("those with test components: {cause:#}"))),
    }
    match guests::add_target().and_then(|()| tools::install_toolchains()) {
        Ok(path) => drop(tests.env("TFBOX_TEST_PATH", path)),
        Err(cause) => left_out.push(("toolchains::", format!("those that build steps: {cause:#}"))),
    }

    let pinned = tools::install_all();
    let registry = match &pinned {
        Ok(_) => tools::install_registry(),
        Err(cause) => Err(anyhow!("{cause:#}")),
    };
    match registry {
        Ok(program) => drop(tests.env("TFBOX_TEST_REGISTRY", program)),
        Err(cause) => left_out.push(("registry::", format!("those with a registry: {cause:#}"))),
    }
    match pinned {
        Ok(dir) => drop(tests.env("TFBOX_TEST_TOOLS", dir)),
        Err(cause) => {
            left_out.push((
                "pinned::",
                format!("those with pinned CLIs, providers and servers: {cause:#}"),
            ));
            if !is_on_path("terraform") && !is_on_path("tofu") {
                left_out.push((
                    "with_cli::",
                    "all that run a CLI: neither terraform nor tofu is on PATH".to_owned(),
                ));
            }
        }
    }
    Ok(left_out)
}

/// Passes on what the tests print, and then names the slowest.
fn run_timed(tests: &mut Command) -> Result<()> {
    let mut child = tests
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run cargo")?;
    let output = BufReader::new(child.stdout.take().context("cargo has no output")?);

    let mut times = Vec::new();
    for line in output.split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        times.extend(time_of_test(&line));
    }
    let status = child.wait()?;

    times.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    println!("The slowest tests:");
    for (seconds, name) in times.iter().take(SLOWEST_SHOWN) {
        println!("{seconds:7.1} s  {name}");
    }
    ensure!(status.success(), "the tests failed: {status}");
    Ok(())
}

/// Reads the seconds and the name from a line such as `test a::b ... ok <1.250s>`.
fn time_of_test(line: &str) -> Option<(f64, String)> {
    let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
    let (_, seconds) = result.strip_suffix("s>")?.rsplit_once('<')?;
    Some((seconds.parse().ok()?, name.to_owned()))
}
