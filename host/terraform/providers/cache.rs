//! The providers that runs under a policy share.
//!
//! The CLI's own plugin cache is not safe for parallel `init`s, and must be writable. Here a module
//! that tfbox writes is initialised under a lock, and its provider is renamed into place. So a
//! version's directory is complete or absent, and never changes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, io};

use crate::module::{LockFile, Provider, is_version};
use crate::os::lock::Lock;
use crate::os::{CachePart, RecordDirs, Scratch, disk};
use crate::report::Result;
use crate::terraform::child_environment::ChildEnvironment;
use crate::terraform::invocation::SharedFlags;
use crate::terraform::{Cli, InitOptions, VariablesFile, WorkDir};
use crate::value::hcl_text;
use crate::{Error, Event};

/// How long the newest version that suited some constraints is taken for the newest.
const CHOICE_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// In a version's directory, beside the platform's: one hash a line.
const HASHES: &str = "hashes";

/// Which version is wanted.
pub(super) enum Wanted<'a> {
    Locked(&'a str),
    Newest { constraints: String, afresh: bool },
}

/// One version of a provider in the cache.
pub(super) struct Package {
    pub version: String,
    /// Named after the platform.
    pub dir: PathBuf,
    /// All that the CLI recorded when it verified the package.
    pub hashes: Vec<String>,
}

/// One provider's part of the cache.
struct Shelf(PathBuf);

impl Cli {
    pub(super) async fn cached(&self, provider: &Provider, wanted: &Wanted<'_>) -> Result<Package> {
        let home = self
            .work_dir
            .host
            .open_cache(CachePart::Providers)
            .map_err(|cause| {
                Error::system("keep providers", cause)
                    .with_help("set TFBOX_CACHE_DIR to a directory of your own")
            })?;
        let shelf = Shelf(home.join(std::env::consts::ARCH).join(provider.as_str()));
        if let Some(package) = shelf.find(wanted) {
            return Ok(package);
        }
        let failed = |cause| Error::file("fill", &shelf.0, cause);
        disk::create_private_dir(&shelf.0).map_err(failed)?;
        let lock = self
            .reporter
            .control
            .unless_stopped(Lock::wait(shelf.0.join("lock")))
            .await??;
        if let Some(package) = shelf.find(wanted) {
            return Ok(package);
        }
        let constraints = match wanted {
            Wanted::Locked(version) => version,
            Wanted::Newest { constraints, .. } => &**constraints,
        };
        self.reporter.emit(Event::ProviderFetching {
            provider: provider.to_string(),
        });
        let work_dir = self
            .download(provider, constraints, Scratch::new_in(&shelf.0)?, lock)
            .await?;
        let locked = LockFile::read(&work_dir.dir, self.program.flavor)?
            .providers
            .remove(provider);
        let locked = locked.ok_or_else(|| failed(io::Error::other("the CLI installed nothing")))?;
        let installed = work_dir.data_dir.join("providers").join(provider.as_str());
        let (version, choice) = (shelf.0.join(&locked.version), shelf.choice(constraints));
        let keep = move || {
            if !version.exists() {
                // A mirror's files are only linked, and may change or go.
                let copy = work_dir.dir.join("copy");
                copy_tree(&installed.join(&locked.version), &copy)?;
                disk::write_private(&copy.join(HASHES), locked.hashes.join("\n").as_bytes())?;
                fs::rename(copy, version)?;
            }
            disk::write_private(&choice, locked.version.as_bytes()).map(|()| locked.version)
        };
        let version = disk::off_executor(keep).await?.map_err(failed)?;
        shelf.forget_old_choices();
        shelf
            .package(&version)
            .ok_or_else(|| failed(io::Error::other("the package is missing")))
    }

    /// Runs with the host's own environment and CLI configuration, and none of the stack's files.
    async fn download(
        &self,
        provider: &Provider,
        constraints: &str,
        scratch: Scratch,
        lock: Lock,
    ) -> Result<Arc<WorkDir>> {
        let dir = scratch.path().to_owned();
        let version = if constraints.is_empty() {
            ">= 0.0.0"
        } else {
            constraints
        };
        let module = format!(
            "terraform {{\n  required_providers {{\n    wanted = {{ source = {}, version = {} }}\n  }}\n}}\n",
            hcl_text::string(provider.as_str()),
            hcl_text::string(version),
        );
        fs::write(dir.join("main.tf"), module).map_err(|cause| Error::file("fill", &dir, cause))?;
        let host = &self.work_dir.host;
        let work_dir = WorkDir {
            data_dir: dir.join("data"),
            records: RecordDirs::only(host, dir.clone()),
            host: host.clone(),
            dir,
            unpacked: None,
            scratch: Some(scratch.into()),
            lock,
            activity: self.work_dir.activity.clone(),
        };
        let unwanted = [
            "TF_CLI_ARGS",
            "TF_CLI_ARGS_init",
            "TF_WORKSPACE",
            "TF_PLUGIN_CACHE_DIR",
        ];
        let mut changes = unwanted.map(|name| (name.to_owned(), None)).to_vec();
        changes.push((
            "TF_DATA_DIR".to_owned(),
            Some(work_dir.data_dir.clone().into()),
        ));
        let cli = Cli {
            program: self.program.clone(),
            work_dir: work_dir.into(),
            environment: ChildEnvironment {
                inherited: Some(host.environment.clone()),
                changes,
            },
            allowed_paths: None,
            workspace: None,
            variables: VariablesFile::new(host, Vec::new())?,
            shared_flags: SharedFlags::default(),
            reporter: self.reporter.clone(),
            version: OnceLock::new(),
        };
        cli.init(&InitOptions::default()).await?;
        Ok(cli.work_dir)
    }
}

impl Shelf {
    fn find(&self, wanted: &Wanted<'_>) -> Option<Package> {
        match wanted {
            Wanted::Locked(version) => self.package(version),
            Wanted::Newest { afresh: true, .. } => None,
            Wanted::Newest { constraints, .. } => {
                let choice = Some(self.choice(constraints)).filter(|it| is_fresh(it))?;
                self.package(
                    &fs::read_to_string(choice)
                        .ok()
                        .filter(|it| is_version(it))?,
                )
            }
        }
    }

    fn package(&self, version: &str) -> Option<Package> {
        let dir = self.0.join(version);
        let hashes = fs::read_to_string(dir.join(HASHES)).ok()?;
        Some(Package {
            version: version.to_owned(),
            dir: dir
                .read_dir()
                .ok()?
                .flatten()
                .map(|it| it.path())
                .find(|it| it.is_dir())?,
            hashes: hashes.lines().map(str::to_owned).collect(),
        })
    }

    /// Holds the version that the CLI last chose, so that one stack's lock file moves no other's.
    fn choice(&self, constraints: &str) -> PathBuf {
        self.0
            .join(format!("choice-{}", disk::digest(constraints.as_bytes())))
    }

    fn forget_old_choices(&self) {
        for entry in self.0.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with("choice-")
                && !is_fresh(&entry.path())
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn is_fresh(choice: &Path) -> bool {
    let made = choice.metadata().and_then(|it| it.modified());
    made.is_ok_and(|made| made.elapsed().unwrap_or_default() < CHOICE_LIFE)
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).and_then(|_| fs::File::open(to)?.sync_all());
    }
    fs::create_dir(to)?;
    for entry in from.read_dir()? {
        let name = entry?.file_name();
        copy_tree(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}
