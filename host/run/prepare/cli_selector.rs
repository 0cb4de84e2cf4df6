//! Which CLI a stack runs with: one on `PATH` that suits it, else one in the cache, else a new one.
//! A host that names its CLIs gets only those.

use std::path::{Path, PathBuf};

use crate::control::Reporter;
use crate::module::{LOCK_FILE, Module};
use crate::os::{HostSettings, disk};
use crate::program::{Program, Version, VersionDemands};
use crate::report::Result;
use crate::{Error, ErrorKind, Flavor, Stack};

/// Chooses a CLI by what the stack asks for.
pub(crate) struct CliSelector<'a> {
    host: &'a HostSettings,
    stack: &'a Stack,
    /// The flavors that may run the stack, in order of preference.
    flavors: Vec<Flavor>,
}

/// The result of looking for a CLI on this machine.
pub(crate) enum CliSearch {
    /// A program that suits, with its version if that had to be known.
    Ready(Program, Option<Version>),
    /// What to install, and why nothing here will do.
    Missing(VersionDemands, String),
}

impl<'a> CliSelector<'a> {
    pub async fn for_stack(host: &'a HostSettings, stack: &'a Stack) -> Result<Self> {
        if let Some(flavor) = stack.cli {
            return Ok(Self {
                host,
                stack,
                flavors: vec![flavor],
            });
        }

        let owned = stack.clone();
        if disk::off_executor(move || needs_opentofu(&owned)).await? {
            return Ok(Self {
                host,
                stack,
                flavors: vec![Flavor::Tofu],
            });
        }

        let is_named = |flavor: &Flavor| {
            chosen_version(host, *flavor).is_some()
                || version_file(host, stack, *flavor)
                    .is_some_and(|file| Some(file) != in_home(host, *flavor))
        };
        let named: Vec<_> = Flavor::ALL.into_iter().filter(is_named).collect();
        Ok(Self {
            host,
            stack,
            flavors: if named.is_empty() {
                Flavor::ALL.into()
            } else {
                named
            },
        })
    }

    /// Finds a CLI, or installs one if that is needed and allowed.
    pub async fn program(&self, reporter: &Reporter) -> Result<(Program, Option<Version>)> {
        match reporter.control.unless_stopped(self.find()).await?? {
            CliSearch::Ready(program, version) => Ok((program, version)),
            CliSearch::Missing(wanted, reason) => match self.refusal(&reason) {
                Some(error) => Err(error),
                None => install(self.host, &wanted, reporter).await,
            },
        }
    }

    pub async fn find(&self) -> Result<CliSearch> {
        let mut unsuitable = Vec::new();
        let mut candidates = Vec::new();
        for &flavor in &self.flavors {
            let found = Program::locate(self.host, flavor, Self::asking_dir(self.stack)).await;
            let wanted = self
                .wanted(found.as_ref().map_or(flavor, |(program, _)| program.flavor))
                .await?;
            let suits = |version: &Version| {
                version
                    .release()
                    .is_none_or(|release| wanted.tolerates(&release))
            };
            match found {
                Some((program, version))
                    if wanted.is_any() || version.as_ref().is_ok_and(suits) =>
                {
                    return Ok(CliSearch::Ready(program, version.ok()));
                }
                Some((program, Ok(version))) => unsuitable.push(format!(
                    "{} is version {version}, which does not suit {wanted}",
                    program.path.display()
                )),
                Some((_, Err(error))) => unsuitable.push(error.to_string()),
                None => {}
            }
            candidates.push(wanted);
            // OpenTofu would take over a stack that this Terraform has had.
            if !unsuitable.is_empty() && self.flavor_to_install() == flavor {
                break;
            }
        }

        let preferred = self.flavor_to_install();
        candidates.sort_by_key(|wanted| wanted.flavor != preferred);
        let cached = candidates
            .iter()
            .find_map(|wanted| Program::in_cache_for_runs(self.host, wanted));
        if let Some((program, release)) = cached {
            let version = program.accept(&release.to_string())?;
            return Ok(CliSearch::Ready(program, Some(version)));
        }

        let reason = if unsuitable.is_empty() {
            Program::absence(self.host, &self.flavors)
        } else {
            unsuitable.join("; ")
        };
        Ok(CliSearch::Missing(candidates.swap_remove(0), reason))
    }

    /// Where to ask a CLI what it is. A version manager's stand-in looks at its directory, which must
    /// not be a tenant's.
    pub fn asking_dir(stack: &Stack) -> &Path {
        if stack.trust.is_full() {
            &stack.dir
        } else {
            Path::new("/")
        }
    }

    /// The error to give if no CLI can be installed.
    pub fn refusal(&self, reason: &str) -> Option<Error> {
        if self.host.names_clis() {
            return Some(Error::new(ErrorKind::Cli, reason).with_help(Program::NAMING_HELP));
        }

        let hindrance = match self.stack.trust.policy() {
            _ if !cfg!(feature = "install") => "this tfbox was built without the feature `install`",
            _ if is_offline(self.host) => "TFBOX_OFFLINE keeps a run from doing that",
            Some(policy) if !policy.cli.install => {
                "with `install = true` under `[cli]` in the policy, a run would"
            }
            _ => return None,
        };
        Some(Error::new(ErrorKind::Cli, reason).with_help(format!(
            "install one that suits, or run `tfbox install`; {hindrance}"
        )))
    }

    /// A lock file tells which CLI has had the state so far.
    pub fn flavor_to_install(&self) -> Flavor {
        match self.flavors[..] {
            [only] => only,
            _ if lock_files_writer(self.stack) == Some(Flavor::Terraform) => Flavor::Terraform,
            _ => Flavor::Tofu,
        }
    }

    /// The versions of `flavor` that suit the stack. A module that cannot be read is passed over,
    /// since the run itself reports it.
    pub async fn wanted(&self, flavor: Flavor) -> Result<VersionDemands> {
        let host = self.host.clone();
        let stack = self.stack.clone();
        disk::off_executor(move || read_wanted(&host, &stack, flavor)).await?
    }
}

/// Reads the module's `required_version`s, and the choice in the environment or a version file.
fn read_wanted(host: &HostSettings, stack: &Stack, flavor: Flavor) -> Result<VersionDemands> {
    let dir = stack.module_dir();
    let mut code_bytes = 0;
    let mut wanted = VersionDemands::any(flavor);
    if stack.check_dir(dir, &mut code_bytes).is_ok()
        && let Ok(module) = Module::read(dir, flavor, &[])
    {
        let evaluated =
            module.evaluated(dir, flavor, |child| stack.check_dir(child, &mut code_bytes));
        for (file, text) in &evaluated.required_versions {
            wanted.require(text, &disk::relative(dir, file));
        }
        for (file, text) in evaluated
            .compatible_versions
            .iter()
            .filter(|_| flavor == Flavor::Tofu)
        {
            wanted.require_by_language(text, &disk::relative(dir, file));
        }
    }

    if let Some(text) = chosen_version(host, flavor) {
        wanted.choose(text.trim(), flavor.version_variable())?;
    } else if let Some(file) = version_file(host, stack, flavor) {
        let name = disk::relative(dir, &file);
        stack.check_given(&file)?;
        let text = disk::read_text(dir, &name)?;
        let mut lines = text
            .lines()
            .map(|line| line.split('#').next().unwrap_or(line).trim())
            .filter(|line| !line.is_empty());
        if let Some(line) = lines.next() {
            if lines.next().is_some() {
                return Err(Error::invalid(format!("{name} has more than one line"))
                    .with_help("keep one version"));
            }
            wanted.choose(line, &name)?;
        }
    }
    Ok(wanted)
}

/// Terraform passes over `.tofu` files without a word, and would delete what they declare.
fn needs_opentofu(stack: &Stack) -> bool {
    let mut code_bytes = 0;
    let mut admit = |dir: &Path| stack.check_dir(dir, &mut code_bytes);
    let dir = stack.module_dir();
    let has_its_code = admit(dir).is_ok()
        && match Module::read(dir, Flavor::Tofu, &[]) {
            Ok(module) => module.evaluated(dir, Flavor::Tofu, admit).needs_opentofu,
            // If Terraform can read its files, the broken one is among the others.
            Err(_) => Module::read(dir, Flavor::Terraform, &[]).is_ok(),
        };
    has_its_code || lock_files_writer(stack) == Some(Flavor::Tofu)
}

/// The CLI that wrote the lock file, by the comment at its top or else by its providers' registry.
fn lock_files_writer(stack: &Stack) -> Option<Flavor> {
    stack.check_given(LOCK_FILE).ok()?;
    let text = disk::read_lossy(&stack.dir, LOCK_FILE).ok()?;
    let signed = Flavor::ALL
        .into_iter()
        .find(|flavor| text.contains(&format!("by \"{} init\"", flavor.name())));
    signed.or_else(|| {
        Flavor::ALL
            .into_iter()
            .rfind(|flavor| text.contains(flavor.registry()))
    })
}

fn is_offline(host: &HostSettings) -> bool {
    host.environment
        .text("TFBOX_OFFLINE")
        .is_some_and(|value| !["", "0", "false"].contains(&&*value.trim().to_lowercase()))
}

/// The nearest version file, or else the user's own. A tenant's must be inside its root.
fn version_file(host: &HostSettings, stack: &Stack, flavor: Flavor) -> Option<PathBuf> {
    let dirs = stack.dir.ancestors().take_while(|dir| {
        stack
            .trust
            .policy()
            .is_none_or(|policy| dir.starts_with(&policy.root))
    });
    let files = dirs
        .map(|dir| dir.join(flavor.version_file()))
        .chain(in_home(host, flavor).filter(|_| stack.trust.is_full()));
    files.into_iter().find(|file| file.is_file())
}

fn chosen_version(host: &HostSettings, flavor: Flavor) -> Option<&str> {
    host.environment
        .text(flavor.version_variable())
        .filter(|version| !version.trim().is_empty())
}

fn in_home(host: &HostSettings, flavor: Flavor) -> Option<PathBuf> {
    Some(disk::resolve(host.environment.home()?).join(flavor.version_file()))
}

#[cfg(feature = "install")]
async fn install(
    host: &HostSettings,
    wanted: &VersionDemands,
    reporter: &Reporter,
) -> Result<(Program, Option<Version>)> {
    let publisher = crate::program::Publisher::new(host, wanted.flavor, None, None)?;
    let (program, release, _) = publisher.install(wanted, false, reporter).await?;
    program
        .accept(&release.to_string())
        .map(|version| (program, Some(version)))
}

#[cfg(not(feature = "install"))]
async fn install(
    _: &HostSettings,
    _: &VersionDemands,
    _: &Reporter,
) -> Result<(Program, Option<Version>)> {
    Err(Error::invalid(
        "this tfbox was built without the feature `install`",
    ))
}
