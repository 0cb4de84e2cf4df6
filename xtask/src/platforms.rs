//! The platforms on which no test runs. Their code is compiled and linted, and what macOS runs in
//! place of Linux's own means is tested on Linux.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::paths::target_dir;
use crate::process::{self, cargo};
use crate::tools;

pub const MACOS: &str = "aarch64-apple-darwin";
pub const OTHER_LINUX: [&str; 2] = ["aarch64-unknown-linux-gnu", "x86_64-unknown-linux-musl"];

/// Lints the library and the command for each of the `targets`. zig compiles the dependencies' C.
pub fn check(targets: &[&str]) -> Result<()> {
    let zig = tools::install_zig()?;
    for target in targets {
        process::run(Command::new("rustup").args(["target", "add", target]))?;

        let mut clippy = process::as_cargo(zig.join("cargo-zigbuild"));
        clippy.env("CARGO_ZIGBUILD_PYTHON_PATH", zig.join("python3"));
        process::run(clippy.args([
            "clippy", "--locked", "--target", target, "--", "-D", "warnings",
        ]))?;
    }
    Ok(())
}

/// Builds the command as for macOS but for this machine, and returns its path.
pub fn build_without_linux() -> Result<PathBuf> {
    // With a setting of its own, this build and the usual one do not replace each other.
    let apart = "profile.dev.package.tfbox.debug = false";
    let mut build = cargo();
    build.args(["build", "--locked", "--bin", "tfbox", "--config", apart]);
    process::run(build.env("TFBOX_BUILD_WITHOUT_LINUX", "1"))?;

    // The next build puts the usual command back.
    let program = target_dir().join("debug/tfbox-without-linux");
    fs::rename(target_dir().join("debug/tfbox"), &program)?;
    Ok(program)
}
