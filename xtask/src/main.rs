//! `cargo xtask`: the project's own chores.

mod bench;
mod embed;
mod guests;
mod imports;
mod layers;
mod lint;
mod package;
mod test;
mod tools;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};

const USAGE: &str = "usage: cargo xtask COMMAND

  guests          rebuild the built-in steps in host/builtin/
  guests --check  fail if those differ from their source
  lint            check the layers, and lint the templates, the examples, and all that is not Rust
  lint --layers   check only the layers
  test [FILTER]   set up what the tests need, and run them
  embed           build and run the first program as a crate outside the checkout
  package         check the licences, each feature alone, embedding, and installs from the package and from git
  package --quick check only the licences and the install from the package
  bench [NAME]    measure a release build: apply, review, growth, steps, embedding, serve, resources or stacks";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let Err(error) = dispatch(&args.iter().map(String::as_str).collect::<Vec<_>>()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn dispatch(args: &[&str]) -> Result<()> {
    match *args {
        ["guests"] => guests::update(),
        ["guests", "--check"] => guests::check(),
        ["test", ref filters @ ..] => test::run(filters),
        ["lint"] => lint::run(),
        ["lint", "--layers"] => layers::check(),
        ["embed"] => embed::run(),
        ["package"] => package::run(),
        ["package", "--quick"] => package::quick(),
        ["bench"] => bench::run(None),
        ["bench", name] => bench::run(Some(name)),
        _ => bail!(USAGE),
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask lies in the checkout")
}

fn target_dir() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // Build scripts watch some of what `cargo run` sets for xtask, and would run again.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    cargo
        .current_dir(root())
        .env("CARGO_TARGET_DIR", target_dir());
    cargo
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command
        .status()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}

fn stdout(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

fn is_on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|dir| dir.join(program).is_file())
}
