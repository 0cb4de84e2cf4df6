//! Builds the first program as a crate of its own outside the checkout, as an embedder would.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::paths::{root, target_dir};
use crate::process::{self, cargo, stdout};
use crate::tools;

/// Crates that an embedder without the default features must not have to build.
const UNWANTED: [&str; 3] = ["clap", "tonic", "kube"];

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let project = scratch.path().join("project");
    let stack = scratch.path().join("stack");
    let manifest = format!(
        "[package]\nname = \"embedder\"\nedition = \"2024\"\n\n[dependencies]\n\
         tfbox = {{ path = {:?}, default-features = false }}\n\
         tokio = {{ version = \"1\", features = [\"macros\", \"rt\"] }}\n\n[profile.dev]\ndebug = false\n",
        root()
    );
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::copy(
        root().join("examples/first/main.rs"),
        project.join("src/main.rs"),
    )?;
    // The lock file gives the embedder the versions that are tested.
    fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock"))?;

    process::run(cargo().arg("build").current_dir(&project))?;
    let tree = stdout(
        cargo()
            .args(["tree", "--prefix=none"])
            .current_dir(&project),
    )?;
    for line in tree.lines() {
        ensure!(
            !UNWANTED.iter().any(|name| line.starts_with(name)),
            "an embedder has to build {line}"
        );
    }

    fs::create_dir(&stack)?;
    fs::write(
        stack.join("main.tf"),
        "variable \"v\" {}\noutput \"v\" { value = var.v }\n",
    )?;
    fs::write(stack.join("tfbox.toml"), "vars.v = \"from a step\"\n")?;
    let mut program = Command::new(target_dir().join("debug/embedder"));
    program
        .arg(&stack)
        .env_clear()
        .env("PATH", tools::CLIS.install()?.join("bin"));
    let printed = stdout(
        program
            .env("HOME", scratch.path())
            .env("CHECKPOINT_DISABLE", "1"),
    )?;
    ensure!(
        printed.contains("from a step"),
        "the program printed:\n{printed}"
    );
    Ok(())
}
