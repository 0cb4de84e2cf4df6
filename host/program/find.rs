//! Finds an installed CLI, and asks it for its version.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::release::{OLDEST, Release};
use crate::os::{Environment, HostSettings};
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

    /// The program that the embedder has named for `name`. If it has named none at all, the one of
    /// that name on `PATH`.
    pub fn path_of(host: &HostSettings, name: Flavor) -> Option<PathBuf> {
        if host.names_clis() {
            return host.cli_paths.get(name.name()).cloned();
        }
        host.environment.find_program(name.name(), Path::new("/"))
    }

    /// The program to use for `flavor`, with the version that it tells in `dir`. OpenTofu serves under
    /// either name, and Terraform cannot stand in for it.
    pub async fn locate(
        host: &HostSettings,
        flavor: Flavor,
        dir: &Path,
    ) -> Option<(Self, Result<Version>)> {
        for name in [flavor, Flavor::Terraform] {
            if let Some(found) = Self::identify(host, name, dir).await
                && (flavor == Flavor::Terraform || found.0.flavor == flavor)
            {
                return Some(found);
            }
        }
        None
    }

    /// The CLI at [`path_of`](Self::path_of), with the version that it tells in `dir`. Many images
    /// have OpenTofu under the name `terraform`, so the name counts only if the program does not answer.
    async fn identify(
        host: &HostSettings,
        name: Flavor,
        dir: &Path,
    ) -> Option<(Self, Result<Version>)> {
        let path = Self::path_of(host, name)?;
        let mut program = Self { flavor: name, path };
        let told = program.remembered_identity(host, dir).await;
        let version = told.and_then(|Identity { flavor, version }| {
            program.flavor = flavor;
            program.accept(&version)
        });
        Some((program, version))
    }

    /// Finds a CLI of any version, among the named ones, or else on `PATH` or in the cache. It comes
    /// with its version, if that is one that tfbox works with.
    pub async fn find(
        host: &HostSettings,
        wanted: Option<Flavor>,
        dir: &Path,
    ) -> Result<(Self, Option<Version>)> {
        let flavors = wanted.map_or(Flavor::ALL.into(), |flavor| vec![flavor]);
        for &flavor in &flavors {
            if let Some((program, version)) = Self::locate(host, flavor, dir).await {
                return Ok((program, version.ok()));
            }
        }

        let installed = flavors
            .iter()
            .rev()
            .find_map(|&flavor| Self::in_cache_for_runs(host, &VersionDemands::any(flavor)));
        installed
            .map(|(program, _)| (program, None))
            .ok_or_else(|| {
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

    /// Returns what `version` prints in `dir`.
    pub(super) async fn ask_version(
        &self,
        environment: &Environment,
        dir: &Path,
    ) -> Result<String> {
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
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Parses the version that this CLI has told, and refuses one that is too old.
    pub fn accept(&self, text: &str) -> Result<Version> {
        match Version::parse(text) {
            Some(version) if version.release >= OLDEST => Ok(version),
            Some(version) => Err(self.unfit(&format!("is version {version}, which is too old"))),
            None => Err(self.unrecognised()),
        }
    }

    pub(super) fn unrecognised(&self) -> Error {
        self.unfit("does not tell its version as Terraform and OpenTofu do")
    }

    fn unfit(&self, problem: &str) -> Error {
        Error::new(ErrorKind::Cli, format!("{} {problem}", self.path.display()))
            .with_help("install Terraform 1.5 or later, or OpenTofu")
    }

    pub(crate) fn cannot_run(&self, cause: &std::io::Error) -> Error {
        Error::new(
            ErrorKind::Cli,
            format!("cannot run {}: {cause}", self.path.display()),
        )
    }
}

/// What a program says that it is.
pub(super) struct Identity {
    pub flavor: Flavor,
    pub version: String,
}

impl Identity {
    /// Reads the output of `version`.
    pub fn parse(printed: &str) -> Option<Self> {
        const HEADINGS: [(&str, Flavor); 2] = [
            ("Terraform v", Flavor::Terraform),
            ("OpenTofu v", Flavor::Tofu),
        ];
        printed.lines().find_map(|line| {
            HEADINGS.into_iter().find_map(|(heading, flavor)| {
                let version = line.strip_prefix(heading)?.to_owned();
                Some(Self { flavor, version })
            })
        })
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
