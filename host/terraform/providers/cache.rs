//! The providers that runs under a policy share.
//!
//! The CLI's own plugin cache is not safe for parallel `init`s, and must be writable. Here a module
//! that tfbox writes is initialised under a lock, and its provider is renamed into place. So a
//! version's directory is complete or absent, and never changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use crate::module::{LockFile, Provider, is_version};
use crate::os::lock::Lock;
use crate::os::{CachePart, HostSettings, Scratch, disk};
use crate::plugin::store::copy_tree;
use crate::plugin::{Lease, evict};
use crate::report::Result;
use crate::terraform::child_environment::ChildEnvironment;
use crate::terraform::{Cli, InitOptions, ScratchCli, WorkDir};
use crate::value::hcl_text;
use crate::{Error, Event};

/// How long the newest version that suited some constraints is taken for the newest.
const CHOICE_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// The file with a package's hashes, one a line. It is in the version's directory.
const HASHES: &str = "hashes";

/// Which version is wanted.
pub(super) enum Wanted<'a> {
    Locked(&'a str),
    Newest { constraints: String, upgrade: bool },
}

/// One version of a provider in the cache.
pub(super) struct Package {
    pub version: String,
    /// The package's directory, which is named after the platform.
    pub dir: PathBuf,
    /// All the hashes that the CLI recorded when it verified the package.
    pub hashes: Vec<String>,
    pub lease: Option<Lease>,
}

/// One provider's part of the cache.
struct ProviderCache<'a> {
    host: &'a HostSettings,
    dir: PathBuf,
}

impl Cli {
    /// Returns the wanted package from the cache, after downloading it if need be.
    pub(super) async fn cached(&self, provider: &Provider, wanted: &Wanted<'_>) -> Result<Package> {
        let home = self
            .work_dir
            .host
            .open_cache(CachePart::Providers)
            .map_err(|cause| {
                Error::system("keep providers", cause)
                    .with_help("set TFBOX_CACHE_DIR to a directory of your own")
            })?;
        let cache = ProviderCache {
            host: &self.work_dir.host,
            dir: home.join(std::env::consts::ARCH).join(provider.as_str()),
        };
        if let Some(package) = cache.find(wanted) {
            return Ok(package);
        }

        let failed = |cause| Error::file("fill", &cache.dir, cause);
        disk::create_private_dir(&cache.dir).map_err(failed)?;
        let lock = self
            .reporter
            .control
            .unless_stopped(Lock::wait(cache.dir.join("lock")))
            .await??;
        // Another run may have downloaded the package while this one waited for the lock.
        if let Some(package) = cache.find(wanted) {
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
            .download(provider, constraints, Scratch::new_in(&cache.dir)?, lock)
            .await?;
        let locked = LockFile::read(&work_dir.dir, self.program.flavor)?
            .providers
            .remove(provider);
        let locked = locked.ok_or_else(|| failed(io::Error::other("the CLI installed nothing")))?;

        let installed = work_dir.data_dir.join("providers").join(provider.as_str());
        let version_dir = cache.dir.join(&locked.version);
        let choice = cache.choice(constraints);
        let keep = move || {
            if !version_dir.exists() {
                // A mirror's files are only linked, and may change or go.
                let copy = work_dir.dir.join("copy");
                copy_tree(&installed.join(&locked.version), &copy)?;
                disk::write_private(&copy.join(HASHES), locked.hashes.join("\n").as_bytes())?;
                fs::rename(copy, version_dir)?;
            }
            disk::write_private(&choice, locked.version.as_bytes()).map(|()| locked.version)
        };
        let version = disk::off_executor(keep).await?.map_err(failed)?;

        cache.forget_old_choices();
        let package = cache.package(&version);
        let host = self.work_dir.host.clone();
        disk::off_executor(move || evict(&host)).await?;
        package.ok_or_else(|| failed(io::Error::other("the package is missing")))
    }

    /// Installs one provider in `scratch`, and returns the directory, which holds `lock`. The CLI runs
    /// with the host's own environment and CLI configuration, and none of the stack's files.
    async fn download(
        &self,
        provider: &Provider,
        constraints: &str,
        scratch: Scratch,
        lock: Lock,
    ) -> Result<Arc<WorkDir>> {
        let dir = scratch.path().to_owned();
        let module = module_requiring(provider, constraints);
        fs::write(dir.join("main.tf"), module).map_err(|cause| Error::file("fill", &dir, cause))?;

        let host = &self.work_dir.host;
        let job = ScratchCli {
            host,
            program: self.program.clone(),
            version: None,
            scratch: scratch.into(),
            environment: ChildEnvironment {
                inherited: Some(host.environment.clone()),
                changes: vec![("TF_PLUGIN_CACHE_DIR".to_owned(), None)],
                scoped: Vec::new(),
            },
            allowance: None,
            limits: None,
            reporter: self.reporter.clone(),
            activity: self.work_dir.activity.clone(),
        };
        let cli = Cli::in_scratch_holding(job, lock)?;
        cli.init(&InitOptions::default()).await?;
        Ok(cli.work_dir)
    }
}

/// The text of a module that needs nothing but `provider`.
fn module_requiring(provider: &Provider, constraints: &str) -> String {
    let version = if constraints.is_empty() {
        ">= 0.0.0"
    } else {
        constraints
    };
    format!(
        "terraform {{\n  required_providers {{\n    wanted = {{ source = {}, version = {} }}\n  }}\n}}\n",
        hcl_text::string(provider.as_str()),
        hcl_text::string(version),
    )
}

impl ProviderCache<'_> {
    fn find(&self, wanted: &Wanted<'_>) -> Option<Package> {
        match wanted {
            Wanted::Locked(version) => self.package(version),
            Wanted::Newest { upgrade: true, .. } => None,
            Wanted::Newest { constraints, .. } => {
                let choice = self.choice(constraints);
                if !is_fresh(&choice) {
                    return None;
                }
                let version = fs::read_to_string(choice)
                    .ok()
                    .filter(|text| is_version(text))?;
                self.package(&version)
            }
        }
    }

    fn package(&self, version: &str) -> Option<Package> {
        let dir = self.dir.join(version);
        let lease = Lease::on(self.host, &dir);
        let hashes = fs::read_to_string(dir.join(HASHES)).ok()?;
        Some(Package {
            version: version.to_owned(),
            dir: dir
                .read_dir()
                .ok()?
                .flatten()
                .map(|entry| entry.path())
                .find(|path| path.is_dir())?,
            lease,
            hashes: hashes.lines().map(str::to_owned).collect(),
        })
    }

    /// The file with the version that the CLI last chose for `constraints`. It keeps one stack's lock
    /// file from changing the version that another stack gets.
    fn choice(&self, constraints: &str) -> PathBuf {
        self.dir
            .join(format!("choice-{}", disk::digest(constraints.as_bytes())))
    }

    fn forget_old_choices(&self) {
        let Ok(entries) = self.dir.read_dir() else {
            return;
        };
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with("choice-")
                && !is_fresh(&entry.path())
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn is_fresh(choice: &Path) -> bool {
    let made = choice.metadata().and_then(|metadata| metadata.modified());
    made.is_ok_and(|made| made.elapsed().unwrap_or_default() < CHOICE_LIFE)
}
