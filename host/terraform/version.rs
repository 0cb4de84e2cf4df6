//! Which CLI, and what its version can do.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::Cli;
use crate::error::Result;
use crate::{Error, ErrorKind, disk};

const OLDEST: (u32, u32) = (1, 5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavor {
    Terraform,
    Tofu,
}

impl Flavor {
    /// In order of preference.
    pub const ALL: [Self; 2] = [Self::Terraform, Self::Tofu];

    /// The one that a run would use, for work that needs none to be installed.
    pub fn likely(wanted: Option<Self>) -> Self {
        wanted.or_else(|| Some(Program::find(None).ok()?.flavor)).unwrap_or(Self::Terraform)
    }

    /// The host that a provider's `source` means when it names none.
    pub fn registry(self) -> &'static str {
        match self {
            Self::Terraform => "registry.terraform.io",
            Self::Tofu => "registry.opentofu.org",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
        }
    }
}

/// A CLI that is installed.
#[derive(Debug, Clone)]
pub(crate) struct Program {
    pub flavor: Flavor,
    pub path: PathBuf,
}

impl Program {
    pub fn find(wanted: Option<Flavor>) -> Result<Self> {
        let find = |flavor: Flavor| {
            let path = disk::find_program(flavor.name(), Path::new("/"))?;
            // Images often have `terraform` as a link to `tofu`.
            let is_tofu = disk::resolve(&path).ends_with(Flavor::Tofu.name());
            Some(Self { flavor: if is_tofu { Flavor::Tofu } else { flavor }, path })
        };
        let (found, missing, help) = match wanted {
            Some(flavor) => (
                find(flavor),
                format!("`{}` is not on PATH", flavor.name()),
                "install it, or change `cli` in tfbox.toml",
            ),
            None => (
                Flavor::ALL.into_iter().find_map(find),
                "neither `terraform` nor `tofu` is on PATH".to_owned(),
                "install Terraform 1.5 or later, or OpenTofu",
            ),
        };
        found.ok_or_else(|| Error::new(ErrorKind::Cli, missing).with_hint(help))
    }

    /// Asks for the version, and refuses one that is too old.
    pub async fn version(&self) -> Result<Version> {
        let mut command = tokio::process::Command::new(&self.path);
        command
            .arg("version")
            .env("CHECKPOINT_DISABLE", "1")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = command.output().await.map_err(|cause| self.cannot_run(&cause))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let named = text
            .lines()
            .find_map(|line| line.strip_prefix("Terraform v").or(line.strip_prefix("OpenTofu v")));
        self.accept(named.unwrap_or_default())
    }

    pub(super) fn accept(&self, text: &str) -> Result<Version> {
        let path = self.path.display();
        let problem = match Version::parse(text) {
            Some(version) if version.release >= OLDEST => return Ok(version),
            Some(version) => format!("{path} is version {version}, which is too old"),
            None => format!("{path} does not tell its version as Terraform and OpenTofu do"),
        };
        Err(Error::new(ErrorKind::Cli, problem)
            .with_hint("install Terraform 1.5 or later, or OpenTofu"))
    }

    pub(super) fn cannot_run(&self, cause: &std::io::Error) -> Error {
        Error::new(ErrorKind::Cli, format!("cannot run {}: {cause}", self.path.display()))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Version {
    /// Major and minor.
    release: (u32, u32),
    text: String,
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|part| part.parse().ok());
        Some(Self { release: (numbers.next()??, numbers.next()??), text: text.trim().to_owned() })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Cli {
    pub async fn version(&self) -> Result<&Version> {
        if let Some(version) = self.version.get() {
            return Ok(version);
        }
        let version = self.reporter.control.unless_stopped(self.program.version()).await??;
        Ok(self.version.get_or_init(|| version))
    }

    pub(super) async fn is_at_least(&self, release: (u32, u32)) -> Result<bool> {
        Ok(self.version().await?.release >= release)
    }
}
