//! Sets up what the tests need and runs them. A test never skips itself: what cannot be set up is
//! left out here, by its module's name, and listed.

use anyhow::{Result, anyhow, ensure};

use crate::{cargo, guests, is_on_path, root, tools};

pub fn run(filters: &[&str]) -> Result<()> {
    let mut tests = cargo();
    tests
        .args(["test", "--locked", "--no-fail-fast", "--"])
        .args(filters);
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
    let registry = pinned
        .as_ref()
        .map_err(|cause| anyhow!("{cause:#}"))
        .and_then(|_| tools::install_registry());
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
    let list: String = left_out
        .iter()
        .map(|(module, reason)| format!("\n  {module} {reason}"))
        .collect();
    let is_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    ensure!(
        left_out.is_empty() || !is_ci,
        "with CI=true, no tests may be left out:{list}"
    );

    let passed = crate::run(tests.args(left_out.iter().flat_map(|(module, _)| ["--skip", module])));
    let mut native = cargo();
    native.current_dir(root().join("guests")).args([
        "test",
        "--locked",
        "--package=tfbox-sdk",
        "--package=builtin-guard",
        "--package=builtin-template",
        "--",
    ]);
    let passed = passed.and(crate::run(native.args(filters)));
    if !left_out.is_empty() {
        eprintln!("These tests were left out:{list}");
    }
    passed
}
