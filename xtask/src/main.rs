//! `cargo xtask`: the project's own chores.

mod bench;
mod embed;
mod fuzz;
mod guests;
mod imports;
mod layers;
mod lint;
mod package;
mod paths;
mod platforms;
mod process;
mod test;
mod tools;

use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "usage: cargo xtask COMMAND

  guests          rebuild the built-in steps in host/builtin/
  guests --check  fail if those differ from their source
  lint            check the layers, and lint the templates, the examples, and all that is not Rust
  lint --layers   check only the layers
  test [FILTER]   set up what the tests need, and run them
  fuzz [FILTER]   fuzz each parser for a few minutes
  macos           compile and lint the code for macOS
  embed           build and run the first program as a crate outside the checkout
  package         check the licences, each feature alone, each platform, embedding, and installs from the package and from git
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
        ["fuzz"] => fuzz::run(""),
        ["fuzz", filter] => fuzz::run(filter),
        ["macos"] => platforms::check(&[platforms::MACOS]),
        ["embed"] => embed::run(),
        ["package"] => package::run(),
        ["package", "--quick"] => package::quick(),
        ["bench"] => bench::run(None),
        ["bench", name] => bench::run(Some(name)),
        _ => bail!(USAGE),
    }
}
