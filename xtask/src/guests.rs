//! Builds the components in `guests/`, to the same bytes in any checkout.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use wasm_encoder::{ComponentSection, CustomSection};

use crate::paths::{root, target_dir};
use crate::process::{cargo, run, stdout};

const TARGET: &str = "wasm32-wasip2";
const BUILTINS: [&str; 8] = [
    "vars", "backend", "export", "check", "guard", "rego", "template", "webhook",
];

/// The compiler of the built-in steps. Another version gives other bytes.
const RUSTC: &str = "1.95.0";

pub fn update() -> Result<()> {
    for (built, committed) in build_builtins()? {
        if fs::read(&committed).ok().as_ref() != Some(&built) {
            fs::write(&committed, built)?;
            eprintln!("updated {}", committed.display());
        }
    }
    Ok(())
}

pub fn check() -> Result<()> {
    for (built, committed) in build_builtins()? {
        let is_current = fs::read(&committed)? == built;
        ensure!(
            is_current,
            "{} differs from its source; run `cargo xtask guests`",
            committed.display()
        );
    }
    Ok(())
}

/// Builds the components that only tests use, and returns their directory.
pub fn build_for_tests() -> Result<PathBuf> {
    build(&["probe".to_owned(), "reviewer".to_owned()])
}

pub fn add_target() -> Result<()> {
    let libraries =
        stdout(Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]))?;
    if Path::new(&libraries).is_dir() {
        return Ok(());
    }
    run(Command::new("rustup").args(["target", "add", TARGET]))
        .with_context(|| format!("cannot add the {TARGET} target"))
}

/// Builds the built-in steps. Returns the bytes of each, and the path where it is committed.
fn build_builtins() -> Result<Vec<(Vec<u8>, PathBuf)>> {
    let version = rustc_fact("release")?;
    ensure!(
        version == RUSTC,
        "the built-in steps are built with Rust {RUSTC}, and this is {version}"
    );
    add_target()?;

    let dir = build(&BUILTINS.map(|name| format!("builtin-{name}")))?;
    let locate = |name: &&str| {
        let mut built = fs::read(dir.join(format!("builtin_{name}.wasm")))?;
        embed_manifest(name, &mut built)?;
        Ok((built, root().join(format!("host/builtin/{name}.wasm"))))
    };
    BUILTINS.iter().map(locate).collect()
}

/// Appends the step's manifest as `tfbox step build` does. That command cannot be used here, since
/// tfbox is built from the result.
fn embed_manifest(name: &str, component: &mut Vec<u8>) -> Result<()> {
    let manifest: serde_json::Value = toml::from_str(&fs::read_to_string(
        root().join(format!("guests/{name}/step.toml")),
    )?)?;
    let data = serde_json::to_vec(&manifest)?.into();
    CustomSection {
        name: "tfbox-step".into(),
        data,
    }
    .append_to_component(component);
    Ok(())
}

fn build(packages: &[String]) -> Result<PathBuf> {
    let in_guests = || {
        let mut command = cargo();
        command.current_dir(root().join("guests"));
        command
    };
    // This unpacks the dependencies, whose directory must exist to be renamed.
    stdout(in_guests().args(["metadata", "--locked", "--format-version=1"]))?;

    let mut build = in_guests();
    build.args([
        "build",
        "--locked",
        "--profile",
        "guest",
        "--target",
        TARGET,
    ]);
    build.args(packages.iter().map(|name| format!("--package={name}")));
    run(build.env("CARGO_ENCODED_RUSTFLAGS", path_renamings()?.join("\x1f")))?;
    Ok(target_dir().join(TARGET).join("guest"))
}

/// Panic messages name source files, so each place that differs between machines gets a fixed name.
fn path_renamings() -> Result<Vec<String>> {
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = fs::read_dir(
        cargo_home
            .context("there is no home directory")?
            .join("registry/src"),
    )?;
    let sysroot = PathBuf::from(stdout(Command::new("rustc").args(["--print", "sysroot"]))?);

    let mut renamings = vec![(root().to_owned(), "/tfbox".to_owned())];
    renamings.push((
        sysroot.join("lib/rustlib/src/rust"),
        format!("/rustc/{}", rustc_fact("commit-hash")?),
    ));
    for registry in registries {
        renamings.push((registry?.path(), "/crates".to_owned()));
    }
    Ok(renamings
        .iter()
        .map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display()))
        .collect())
}

/// Returns the field `name` of `rustc -vV`.
fn rustc_fact(name: &str) -> Result<String> {
    let facts = stdout(Command::new("rustc").arg("-vV"))?;
    let fact = facts
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    Ok(fact
        .with_context(|| format!("rustc does not tell its {name}"))?
        .to_owned())
}
