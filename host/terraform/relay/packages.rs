//! The CLI neither installs, verifies nor locks a provider that is attached. So `init` is told of one
//! only if that would have changed nothing, and the host verifies each package before it is run.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Relay, Relayed, hindrance, process, types, wrapper_hindrance};
use crate::control::Control;
use crate::module::survey::{self, Surveyed, Use};
use crate::module::{LockFile, Locked, Provider, Requirements};
use crate::os::{HostSettings, Lock, disk};
use crate::plugin::store::{self, Store};
use crate::plugin::{Description, Package};
use crate::program::{Constraint, Release};
use crate::report::Result;
use crate::terraform::cli_config::CliConfig;
use crate::terraform::{Allowance, Cli, ExtraFlag};

/// The directories of the packages that a run under a policy is offered.
pub(crate) type Offered = BTreeMap<Provider, PathBuf>;

/// What the relay must know of all the modules of a run.
pub(crate) struct Code {
    requirements: Requirements,
    files: Vec<PathBuf>,
    runs_commands: bool,
}

impl Code {
    /// Notes in `runs_commands` what a survey tells of provisioners.
    pub fn note(used: &Use<'_>, runs_commands: &Cell<bool>) {
        if matches!(used, Use::Provisioner("local-exec")) {
            runs_commands.set(true);
        }
    }

    pub fn new(surveyed: &Surveyed, runs_commands: bool) -> Self {
        Self {
            requirements: surveyed.providers.clone(),
            files: surveyed
                .digests
                .keys()
                .map(|(path, _)| path.clone())
                .collect(),
            runs_commands,
        }
    }

    /// Whether each of these versions surely meets the modules' constraints.
    pub fn admits(&self, versions: &BTreeMap<Provider, String>) -> bool {
        versions.iter().all(|(provider, version)| {
            let mut constraints = self.requirements.get(provider).into_iter().flatten();
            constraints.all(|text| {
                Release::parse(version)
                    .zip(Constraint::parse(text))
                    .is_some_and(|(release, constraint)| {
                        constraint.surely_admits_provider(&release)
                    })
            })
        })
    }
}

impl Cli {
    /// Says why the CLI must run this run's providers, if it must. `backend` is the type of its backend.
    pub fn hindrance(&self, backend: Option<&str>) -> Option<String> {
        hindrance(&self.work_dir.host, &self.environment.resolved(), backend)
            .or_else(|| wrapper_hindrance(&self.program, self.allowance.is_some()))
    }

    /// Fails, after `init`, if a provider that is left to the CLI must not have the CLI's environment.
    pub fn require_relay_where_needed(&self, hindrance: Option<&str>) -> Result<()> {
        if self.environment.scoped.is_empty() {
            return Ok(());
        }
        let locked = LockFile::read(&self.work_dir.module_dir, self.program.flavor)?.providers;
        let left = locked
            .keys()
            .filter(|provider| !self.relay.providers.contains_key(provider));
        self.require_same_environment(
            left,
            hindrance.unwrap_or("its package cannot be verified or described"),
        )
    }

    /// Links each locked provider that is at hand and verified into the data directory, and returns
    /// their versions. They come from `offered` if there is a policy, and else from the CLI's own
    /// directories or the store. With `is_wanted` false, the CLI is to install them all.
    pub async fn link_packages(
        &self,
        is_wanted: bool,
        offered: Option<&Offered>,
    ) -> Result<BTreeMap<Provider, String>> {
        // These flags change what `init` installs.
        let environment = self.environment.resolved();
        let flags = ExtraFlag::all_for(&environment, "init");
        let is_steered = flags
            .iter()
            .any(|flag| matches!(&*flag.name, "upgrade" | "plugin-dir"));
        let mut locked = self.locked_providers();
        locked.retain(|_, _| is_wanted && !is_steered);

        let (work_dir, offered) = (self.work_dir.clone(), offered.cloned());
        let flavor = self.program.flavor;
        let link = move || {
            let (host, data_dir) = (&work_dir.host, &work_dir.data_dir);
            let Some(store) = Store::open(host) else {
                return BTreeMap::new();
            };
            let module_dir = &work_dir.module_dir;
            let config = offered
                .is_none()
                .then(|| CliConfig::read(&environment, Some(flavor), Some(module_dir)));
            let config = config.and_then(Result::ok).unwrap_or_default();
            let installed = |provider: &Provider, locked: &Locked| {
                store::installed_path(data_dir, provider, &locked.version)
            };
            let is_linked = |&(provider, locked): &(&Provider, &Locked)| {
                let path = installed(provider, locked);
                let shared = match &offered {
                    Some(offered) => offered
                        .get(provider)
                        .and_then(|dir| store::verified(host, dir, locked)),
                    None if store::verified(host, &path, locked).is_some() => return true,
                    None => config
                        .dirs_for(provider)
                        .map(|top| {
                            store::release_path(&module_dir.join(top), provider, &locked.version)
                        })
                        .find_map(|dir| store::verified(host, &dir, locked))
                        .or_else(|| store.find(provider, locked)),
                };
                shared.is_some_and(|package| store::link(&package.dir, &path).is_ok())
            };

            let linked: Vec<_> = locked.iter().filter(is_linked).collect();
            let kept: Vec<_> = linked
                .iter()
                .map(|&(provider, locked)| installed(provider, locked))
                .collect();
            store.unlink(data_dir, |path| kept.iter().any(|kept| kept == path));
            let versions = linked
                .iter()
                .map(|&(provider, locked)| (provider.clone(), locked.version.clone()));
            versions.collect()
        };
        self.reporter
            .control
            .unless_stopped(disk::off_executor(link))
            .await?
    }

    /// Whether `init` will have to install some provider of the lock file, beside these.
    pub fn lacks_packages(&self, linked: &BTreeMap<Provider, String>) -> bool {
        self.locked_providers().len() != linked.len()
    }

    /// Reads the modules that `init` has installed. `None` if there is no need, or some cannot be read.
    pub async fn read_code(&self) -> Result<Option<Code>> {
        if self.locked_providers().is_empty() {
            return Ok(None);
        }
        let Ok(installed) = self.installed_modules() else {
            return Ok(None);
        };
        let dirs = installed
            .into_iter()
            .map(|module| module.dir)
            .filter(|dir| dir.is_dir());
        let dirs = dirs.collect();
        let (dir, flavor) = (self.work_dir.module_dir.clone(), self.program.flavor);
        disk::off_executor(move || {
            let runs_commands = Cell::new(false);
            let surveyed = survey::survey(&dir, flavor, dirs, &|used| {
                Code::note(&used, &runs_commands);
                Ok(())
            });
            Some(Code::new(&surveyed.ok()?, runs_commands.get()))
        })
        .await
    }

    /// Takes over each provider of the lock file that can be verified and described. The CLI goes on
    /// running any other, and refuses it if it must.
    pub async fn relay_providers(
        &mut self,
        code: Option<Code>,
        offered: Option<&Offered>,
    ) -> Result<()> {
        let (host, control) = (&self.work_dir.host, &self.reporter.control);
        let mut relay = Relay {
            runs_commands: code.as_ref().is_none_or(|code| code.runs_commands),
            ..Relay::default()
        };
        for (provider, locked) in self.locked_providers() {
            let found = match offered {
                Some(offered) => {
                    self.offered_package(offered.get(&provider).cloned(), locked)
                        .await?
                }
                None => self.shared_package(provider.clone(), locked).await?,
            };
            if let Some(package) = found
                && let Some(program) = package.program(provider.r#type())
                && let Some((path, description)) =
                    describe(host, &package, &provider, self.allowance.as_ref(), control).await?
            {
                let relayed = Relayed {
                    package,
                    program,
                    protocol: description.protocol,
                    description: path,
                    is_large: description.is_large(),
                    holds_anywhere: description.holds_anywhere(),
                };
                relay.providers.insert(provider, relayed);
            }
        }

        let has_large = relay.providers.values().any(|relayed| relayed.is_large);
        if let Some(code) = code.filter(|_| has_large) {
            relay.words = disk::off_executor(move || types::words_in(&code.files)).await?;
        }
        self.relay = relay;
        Ok(())
    }

    /// A lock file that cannot be read is left to the CLI to report.
    fn locked_providers(&self) -> BTreeMap<Provider, Locked> {
        let lock_file = LockFile::read(&self.work_dir.module_dir, self.program.flavor);
        lock_file.unwrap_or_default().providers
    }

    async fn offered_package(
        &self,
        dir: Option<PathBuf>,
        locked: Locked,
    ) -> Result<Option<Package>> {
        let host = self.work_dir.host.clone();
        disk::off_executor(move || store::verified(&host, &dir?, &locked)).await
    }

    /// Verifies what `init` has installed, and shares a download with later runs.
    async fn shared_package(&self, provider: Provider, locked: Locked) -> Result<Option<Package>> {
        let work_dir = self.work_dir.clone();
        disk::off_executor(move || {
            let installed = store::installed_path(&work_dir.data_dir, &provider, &locked.version);
            let package = store::verified(&work_dir.host, &installed, &locked)?;
            // A link leads to the user's own mirror or plugin cache, unless tfbox has made that one.
            let is_download = !installed.is_symlink()
                || package
                    .dir
                    .starts_with(disk::resolve(&work_dir.own_plugin_cache()));
            if !is_download || !package.dir.starts_with(disk::resolve(&work_dir.data_dir)) {
                return Some(package);
            }
            Store::open(&work_dir.host)?
                .adopt(&provider, &locked, &package, &installed)
                .ok()
        })
        .await
    }
}

/// Returns the description of `package` and its file, after asking the provider if need be. `None` if
/// the provider gives none that can be kept. `confinement` is that of a tenant's provider.
pub(crate) async fn describe(
    host: &HostSettings,
    package: &Package,
    provider: &Provider,
    confinement: Option<&Allowance>,
    control: &Control,
) -> Result<Option<(PathBuf, Description)>> {
    let (Some(path), Some(program)) = (
        Description::path(host, package),
        package.program(provider.r#type()),
    ) else {
        return Ok(None);
    };
    let read = async || {
        let path = path.clone();
        disk::off_executor(move || Description::read(&path).map(|description| (path, description)))
            .await
    };
    if let Some(kept) = read().await? {
        return Ok(Some(kept));
    }

    // Runs that start together wait for one answer. It is no harm if they cannot.
    let _ = disk::create_private_dir(path.parent().unwrap_or(&path));
    let _lock = control
        .unless_stopped(Lock::wait(path.with_extension("lock")))
        .await?;
    if let Some(kept) = read().await? {
        return Ok(Some(kept));
    }
    let asking = process::describe(host, package, &program, &path, confinement);
    let _ = control.unless_stopped(asking).await?;
    read().await
}
