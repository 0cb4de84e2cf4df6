//! Builds a Rust step.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Build, quietly};
use crate::Error;
use crate::report::Result;
use crate::value::json;

const TARGET: &str = "wasm32-wasip2";

impl Build<'_> {
    /// Returns the path of the component.
    pub(super) async fn rust(&self) -> Result<PathBuf> {
        let mut rustc = self.command(&self.program.with_file_name("rustc"));
        let libraries = quietly(rustc.args(["--print", "target-libdir", "--target", TARGET])).await;
        if libraries.is_some_and(|dir| !Path::new(dir.trim()).is_dir()) {
            return Err(
                Error::invalid(format!("Rust's {TARGET} target is not installed"))
                    .with_help(format!("run: rustup target add {TARGET}")),
            );
        }

        // Panic messages name source files, which would give away the author's home directory.
        let home = self
            .environment
            .get("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| self.environment.in_home(".cargo"));
        let renaming =
            home.map(|home| json::quote(&format!("--remap-path-prefix={}=/cargo", home.display())));
        let mut cargo = self.command(&self.program);
        cargo.args([
            "build",
            "--release",
            "--target",
            TARGET,
            "--message-format=json-render-diagnostics",
        ]);
        cargo.arg("--config").arg(format!(
            "target.{TARGET}.rustflags=[{}]",
            renaming.unwrap_or_default()
        ));
        let printed = self.run(&mut cargo).await?;

        let artifact = printed.lines().rev().find_map(|line| {
            let message: Value = serde_json::from_str(line).ok()?;
            message["filenames"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str)
                .find(|file| file.ends_with(".wasm"))
                .map(PathBuf::from)
        });
        artifact.ok_or_else(|| {
            Error::invalid("cargo built no component")
                .with_help("Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`")
        })
    }
}
