//! `get`, which downloads modules so that they can be looked at before `init`, and a stack's source.

use std::path::PathBuf;

use serde::Deserialize;

use super::Cli;
use crate::module::is_local;
use crate::os::disk;
use crate::report::Result;
use crate::value::hcl_text;
use crate::{Error, ErrorKind};

/// A module that the CLI will load.
pub(crate) struct InstalledModule {
    /// The module's resolved directory.
    pub dir: PathBuf,
    pub is_downloaded: bool,
    /// Whether only a test calls it.
    pub is_test: bool,
}

/// A package that the CLI has downloaded.
pub(crate) struct Downloaded {
    pub top: PathBuf,
    /// The directory in it that a registry has named as the module.
    pub base: PathBuf,
}

impl Cli {
    /// Downloads the package at `address`, as the one module of an empty working directory.
    pub async fn download_package(
        &self,
        address: &str,
        version: Option<&str>,
    ) -> Result<Downloaded> {
        let version = version.map(|version| format!("  version = {}\n", hcl_text::string(version)));
        let call = format!(
            "module \"source\" {{\n  source = {}\n{}}}\n",
            hcl_text::string(address),
            version.unwrap_or_default()
        );
        disk::save_private(&self.work_dir.module_dir.join("main.tf"), call.as_bytes())?;

        let mut invocation = self.invocation(&["get", "-no-color"], &[]).await?;
        invocation.needs_programs = true;
        invocation.is_trial = true;
        let mut running = self.start(invocation)?;
        let mut printed = Vec::new();
        while let Some(bytes) = running.stdout().await {
            printed.extend(bytes);
        }
        let ended = running.finish(&[0]).await;

        // The CLI says where a package is once it has all of it. It then loads that as a child, and what
        // it has against that, such as a variable with no value, is no fault in a root module.
        let top = self.work_dir.modules_dir().join("source");
        let printed = String::from_utf8_lossy(&printed);
        let dir = printed
            .lines()
            .find_map(|line| line.strip_prefix("- source in "));
        let dir = dir.map(|dir| disk::locate(&self.work_dir.module_dir, dir));
        match (
            ended,
            dir.as_ref().and_then(|dir| dir.strip_prefix(&top).ok()),
        ) {
            (Err(error), _) if *error.kind() == ErrorKind::Stopped => Err(error),
            (_, Some(base)) => Ok(Downloaded {
                base: base.to_owned(),
                top,
            }),
            (Err(error), None) => Err(with_cause_alone(error)),
            (Ok(_), None) => Err(Error::invalid(
                "it names a directory here, so write it as a path",
            )),
        }
    }

    pub async fn get(&self) -> Result<()> {
        let mut invocation = self.invocation(&["get", "-no-color"], &[]).await?;
        invocation.needs_programs = true;

        self.capture(invocation).await.map(drop)
    }

    /// The modules that `get` or `init` has installed, as the CLI's own record lists them.
    pub fn installed_modules(&self) -> Result<Vec<InstalledModule>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Record {
            modules: Vec<Entry>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Entry {
            key: String,
            source: String,
            dir: String,
        }
        const NAME: &str = "modules/modules.json";

        if !self.work_dir.data_dir.join(NAME).exists() {
            return Ok(Vec::new());
        }
        let record: Record = serde_json::from_str(&disk::read_text(&self.work_dir.data_dir, NAME)?)
            .map_err(|cause| {
                Error::new(
                    ErrorKind::Cli,
                    format!("cannot read the CLI's {NAME}: {cause}"),
                )
            })?;

        // The children of a module called `test` have the same keys as tests' modules.
        let can_tell = record.modules.iter().all(|entry| entry.key != "test");
        let installed = |Entry { key, source, dir }| InstalledModule {
            is_test: can_tell && key.starts_with("test."),
            dir: disk::locate(&self.work_dir.module_dir, dir),
            is_downloaded: !source.is_empty() && !is_local(&source),
        };
        Ok(record.modules.into_iter().map(installed).collect())
    }
}

/// Words the CLI's error without the `module` block, which the user has not written.
fn with_cause_alone(error: Error) -> Error {
    let printed = error.cli_errors().unwrap_or_default();
    let lines = printed
        .lines()
        .map(|line| line.trim_start_matches(['│', '╷', '╵', ' ']));
    let is_quoted_code = |line: &str| {
        line.starts_with("on main.tf")
            || line
                .split_once(':')
                .is_some_and(|(number, _)| number.parse::<u8>().is_ok())
    };
    let words: Vec<_> = lines
        .filter(|line| !is_quoted_code(line))
        .flat_map(str::split_whitespace)
        .collect();
    let text = words.join(" ");
    let cause = text
        .split_once("source code from")
        .and_then(|(_, rest)| rest.split_once("\": "));
    match cause.map_or(text.trim_start_matches("Error: "), |(_, cause)| cause) {
        "" => error,
        cause => error.reword(ErrorKind::Cli, |_| cause.to_owned()),
    }
}
