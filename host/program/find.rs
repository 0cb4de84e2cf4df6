//! Finds an installed CLI, and asks it for its version.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::release::{OLDEST, Release};
use crate::os::{Environment, HostSettings, disk};
use crate::program::VersionDemands;
use crate::report::Result;
use crate::{Error, ErrorKind, Flavor};

/// A CLI that is installed.
#[derive(Debug, Clone)]
pub(crate) struct Program {
    pub flavor: Flavor,
    pub path: PathBuf,
}

impl Program {
    /// The remedy when none of the CLIs that the embedder has named will do.
    pub const NAMING_HELP: &str = "name one that suits with `Runtime::builder().cli_path(FLAVOR, PATH)`; this runtime uses no other";

    /// The CLI that the embedder has named for `flavor`. If it has named none at all, the one on `PATH`.
    pub fn locate(host: &HostSettings, flavor: Flavor) -> Option<Self> {
        let path = if host.names_clis() {
            host.cli_paths.get(flavor.name())?.clone()
        } else {
            host.environment
                .find_program(flavor.name(), Path::new("/"))?
        };
        // Images often have `terraform` as a link to `tofu`.
        let is_tofu = disk::resolve(&path).ends_with(Flavor::Tofu.name());
        Some(Self {
            flavor: if is_tofu { Flavor::Tofu } else { flavor },
            path,
        })
    }

    /// Finds a CLI of any version, among the named ones, or else on `PATH` or in the cache.
    pub fn find(host: &HostSettings, wanted: Option<Flavor>) -> Result<Self> {
        let flavors = wanted.map_or(Flavor::ALL.into(), |flavor| vec![flavor]);
        let installed = || {
            flavors
                .iter()
                .rev()
                .find_map(|&flavor| Self::in_cache_for_runs(host, &VersionDemands::any(flavor)))
                .map(|(program, _)| program)
        };
        let found = flavors
            .iter()
            .find_map(|&flavor| Self::locate(host, flavor))
            .or_else(installed);
        found.ok_or_else(|| {
            let help = if host.names_clis() {
                Self::NAMING_HELP
            } else {
                "install one, or run `tfbox install`"
            };
            Error::new(ErrorKind::Cli, Self::absence(host, &flavors)).with_help(help)
        })
    }

    /// Says that none of the `flavors` is named, or on `PATH`.
    pub fn absence(host: &HostSettings, flavors: &[Flavor]) -> String {
        match flavors {
            [only] if host.names_clis() => format!(
                "the stack needs `{}`, and `cli_path` names none",
                only.name()
            ),
            [only] => format!("`{}` is not on PATH", only.name()),
            _ => "neither `terraform` nor `tofu` is on PATH".to_owned(),
        }
    }

    /// Asks for the version in `dir`, and refuses one that is too old.
    pub async fn version(&self, environment: &Environment, dir: &Path) -> Result<Version> {
        let mut command = tokio::process::Command::from(environment.command(&self.path));
        command
            .arg("version")
            .current_dir(dir)
            .env("CHECKPOINT_DISABLE", "1")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = command
            .output()
            .await
            .map_err(|cause| self.cannot_run(&cause))?;

        let text = String::from_utf8_lossy(&output.stdout);
        let named = text.lines().find_map(|line| {
            line.strip_prefix("Terraform v")
                .or(line.strip_prefix("OpenTofu v"))
        });
        self.accept(named.unwrap_or_default())
    }

    /// Parses the version that this CLI has told, and refuses one that is too old.
    pub fn accept(&self, text: &str) -> Result<Version> {
        let path = self.path.display();
        let problem = match Version::parse(text) {
            Some(version) if version.release >= OLDEST => return Ok(version),
            Some(version) => format!("{path} is version {version}, which is too old"),
            None => format!("{path} does not tell its version as Terraform and OpenTofu do"),
        };
        Err(Error::new(ErrorKind::Cli, problem)
            .with_help("install Terraform 1.5 or later, or OpenTofu"))
    }

    pub(crate) fn cannot_run(&self, cause: &std::io::Error) -> Error {
        Error::new(
            ErrorKind::Cli,
            format!("cannot run {}: {cause}", self.path.display()),
        )
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Version {
    /// The major and the minor version.
    pub release: (u32, u32),
    text: String,
}

impl Version {
    pub fn release(&self) -> Option<Release> {
        Release::parse(&self.text)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|part| part.parse().ok());
        Some(Self {
            release: (numbers.next()??, numbers.next()??),
            text: text.trim().to_owned(),
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
