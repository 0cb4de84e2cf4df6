//! Checks that this machine, and a stack, are ready for a run.

use std::path::Path;

use serde::Serialize;

use super::steps::Loaded;
use super::{PRIVATE_DIR, Runtime};
use crate::control::Reporter;
use crate::error::Result;
use crate::sandbox::confinement;
use crate::terraform::{self, Flavor, Module, Program};
use crate::{Control, Stack, printable};

/// One finding about the set-up.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was looked at, such as `cli`.
    pub subject: String,
    /// Whether a run can go ahead.
    pub status: CheckStatus,
    /// What was found.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
}

/// How a [`Check`] came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CheckStatus {
    /// All is well.
    Ok,
    /// Runs work, but something is missing.
    Warning,
    /// A run would fail.
    Failed,
}

impl Check {
    fn new(subject: &str, status: CheckStatus, message: &str, help: Option<&str>) -> Self {
        Self {
            subject: printable(subject),
            status,
            message: printable(message),
            help: help.map(printable),
        }
    }

    fn of(subject: &str, result: Result<String>) -> Self {
        match result {
            Ok(message) => Self::new(subject, CheckStatus::Ok, &message, None),
            Err(error) => Self::new(subject, CheckStatus::Failed, &error.to_string(), error.help()),
        }
    }
}

impl Runtime {
    /// Checks the machine and the stack in `dir`. It calls no step and fetches no secret.
    pub async fn doctor(&self, dir: &Path, control: &Control) -> Result<Vec<Check>> {
        let stack = Stack::open_trusted(dir);
        let checks = async {
            let mut checks = self.check_machine(stack.as_ref().ok()).await;
            match &stack {
                Ok(stack) => checks.extend(self.check_stack(stack, &Reporter::new(control)).await),
                Err(error) => checks.push(Check::of("configuration", Err(error.clone()))),
            }
            checks
        };
        control.unless_stopped(checks).await
    }

    async fn check_machine(&self, stack: Option<&Stack>) -> Vec<Check> {
        let cli = async {
            let program = Program::find(stack.and_then(|stack| stack.cli))?;
            Ok(format!(
                "{} {} at {}",
                program.flavor.name(),
                program.version().await?,
                program.path.display()
            ))
        };
        let cache = match self.sandbox.cache_dir() {
            Ok(dir) => {
                Check::of("cache", Ok(format!("compiled steps are kept in {}", dir.display())))
            }
            Err(reason) => {
                let message = format!("steps are compiled on every run: {reason}");
                Check::new(
                    "cache",
                    CheckStatus::Warning,
                    &message,
                    Some("set TFBOX_CACHE_DIR to a directory of your own"),
                )
            }
        };
        let exec = match confinement::probe() {
            Ok(()) => {
                Check::of("exec", Ok("programs are confined with Landlock and seccomp".to_owned()))
            }
            Err(reason) => {
                let is_needed =
                    stack.iter().flat_map(|it| &it.steps).any(|step| !step.grants.exec.is_empty());
                let status = if is_needed { CheckStatus::Failed } else { CheckStatus::Warning };
                let help = "use a newer kernel, or `exec_unconfined` for programs that you trust";
                Check::new(
                    "exec",
                    status,
                    &format!("`exec` grants are refused: {reason}"),
                    Some(help),
                )
            }
        };
        vec![Check::of("cli", cli.await), cache, exec]
    }

    async fn check_stack(&self, stack: &Stack, reporter: &Reporter) -> Vec<Check> {
        let dir = &stack.dir;
        let configuration = if stack.has_file() {
            "tfbox.toml is valid"
        } else {
            "there is no tfbox.toml, which is optional"
        };
        let mut checks = vec![Check::of("configuration", Ok(configuration.to_owned()))];
        checks.push(match Module::read(dir, Flavor::likely(stack.cli), &[]) {
            Ok(module) if !module.has_files => Check::new(
                "module",
                CheckStatus::Warning,
                "there are no Terraform files here",
                None,
            ),
            read => Check::of("module", read.map(|_| "its files can be read".to_owned())),
        });
        for secret in &stack.secrets {
            let found = secret
                .source
                .check(&secret.name, dir)
                .map(|()| format!("comes from {}", secret.source.describe(dir)));
            checks.push(Check::of(&format!("secret {}", secret.name), found));
        }
        for spec in stack.steps.iter().filter(|spec| spec.implied_by.is_none()) {
            let subject = format!("step {}", spec.name);
            let loaded = Loaded::load(&self.sandbox, dir, spec, false, reporter).await;
            let is_trusted = spec.grants.terraform_code || !spec.grants.exec_unconfined.is_empty();
            checks.push(if is_trusted && loaded.is_ok() {
                let message =
                    "it loads, and can reach secrets through `terraform_code` or `exec_unconfined`";
                Check::new(&subject, CheckStatus::Warning, message, None)
            } else {
                Check::of(&subject, loaded.map(|_| "it loads".to_owned()))
            });
        }
        let rescued = terraform::rescued_states(dir, &dir.join(PRIVATE_DIR));
        checks.extend(rescued.into_iter().map(|waiting| Check::of("state", Err(waiting))));
        checks
    }
}
