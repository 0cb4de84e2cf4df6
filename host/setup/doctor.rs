//! Checks that this machine, and a stack, are ready for a run.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use crate::config::{StackDirs, StackGraph, discovery};
use crate::control::Reporter;
use crate::module::survey::Use;
use crate::module::{self, Module};
use crate::os::{HostSettings, disk};
use crate::program::Program;
use crate::report::Result;
use crate::run::prepare::outline::{self, Outline};
use crate::run::working_copy;
use crate::run::{CliSearch, CliSelector, Journal, provider_environment};
use crate::runtime::check_secret;
use crate::sandbox::confinement;
use crate::step::{ReadyStep, dead_rules};
use crate::terraform::relay;
use crate::{
    Control, Error, RunOptions, Runtime, Stack, StackBuilder, network, printable, terraform,
};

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

    fn warning(subject: &str, error: &Error) -> Self {
        Self::new(
            subject,
            CheckStatus::Warning,
            &error.to_string(),
            error.help(),
        )
    }

    fn from_result(subject: &str, result: Result<String>) -> Self {
        match result {
            Ok(message) => Self::new(subject, CheckStatus::Ok, &message, None),
            Err(error) => Self::new(
                subject,
                CheckStatus::Failed,
                &error.to_string(),
                error.help(),
            ),
        }
    }
}

impl Runtime {
    /// Checks the machine and a stack. It fetches no secret, except for the download of a source, and calls only the steps that may choose
    /// a backend, to find stacks that share a state.
    pub async fn doctor(&self, stack: StackBuilder, control: &Control) -> Result<Vec<Check>> {
        let opening = async {
            let stack = stack.open()?;
            let dirs = stack.dirs(&self.host)?;
            let reporter = Reporter::new(control);
            let laid_out =
                working_copy::for_reading(self, &stack, &RunOptions::default(), None, &reporter)
                    .await;
            Ok((reporter.clean(laid_out)?, dirs))
        };
        let opened: Result<_> = opening.await;
        let checks = async {
            let stack = opened.as_ref().ok().map(|(stack, _)| stack);
            let mut checks = self.check_machine(stack).await;
            match &opened {
                Ok((stack, dirs)) => {
                    checks.extend(self.check_stack(stack, dirs, &Reporter::new(control)).await)
                }
                Err(error) => checks.push(Check::from_result("configuration", Err(error.clone()))),
            }
            checks
        };
        control.unless_stopped(checks).await
    }

    async fn check_machine(&self, stack: Option<&Stack>) -> Vec<Check> {
        let cache = match self.sandbox.cache_dir() {
            Ok(dir) => Check::from_result(
                "cache",
                Ok(format!("compiled steps are kept in {}", dir.display())),
            ),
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
            Ok(()) => Check::from_result(
                "exec",
                Ok("programs are confined with Landlock and seccomp".to_owned()),
            ),
            Err(reason) => {
                let is_needed = stack.is_some_and(|stack| {
                    stack.steps.iter().any(|step| !step.grants.exec.is_empty())
                });
                let status = if is_needed {
                    CheckStatus::Failed
                } else {
                    CheckStatus::Warning
                };
                let help = "use a newer kernel, or `exec_unconfined` for programs that you trust";
                Check::new(
                    "exec",
                    status,
                    &format!("`exec` grants are refused: {reason}"),
                    Some(help),
                )
            }
        };

        vec![
            check_cli(&self.host, stack)
                .await
                .unwrap_or_else(|error| Check::from_result("cli", Err(error))),
            cache,
            exec,
            check_confinement(stack),
            check_network(stack),
        ]
    }

    /// Finds shared states among the stacks at or below this one, and the others in their
    /// repository.
    async fn shared_states(&self, stack: &Stack, control: &Control) -> Vec<Error> {
        let opener = stack.opener.clone();
        let dir = stack.dir.clone();
        let discovered = disk::off_executor(move || discovery::around(&opener, &dir)).await;
        let mut stacks = discovered.flatten().unwrap_or_default().stacks;

        let is_concerned = |dir: &Path| dir.starts_with(&stack.dir);
        stacks.retain(|other| is_concerned(&other.dir) || !outline::needs_steps(other));
        let located = outline::locate_all(self, &stacks, &RunOptions::default(), control).await;

        let located = located.iter().map(|(dir, location)| (*dir, location));
        outline::shared_states(located, &stack.dir, is_concerned)
            .into_values()
            .collect()
    }

    async fn check_stack(
        &self,
        stack: &Stack,
        dirs: &StackDirs,
        reporter: &Reporter,
    ) -> Vec<Check> {
        let dir = stack.module_dir();
        let configuration = if stack.has_file() {
            "tfbox.toml is valid"
        } else {
            "there is no tfbox.toml, which is optional"
        };
        let mut checks = vec![Check::from_result(
            "configuration",
            Ok(configuration.to_owned()),
        )];
        checks.push(match Module::read(dir, stack.syntax(), &[]) {
            Ok(module) if !module.has_files => Check::new(
                "module",
                CheckStatus::Warning,
                "there are no Terraform files here",
                None,
            ),
            read => Check::from_result("module", read.map(|_| "its files can be read".to_owned())),
        });

        if let Some(policy) = stack.trust.policy() {
            let judge = |used: Use<'_>| match used {
                // Steps may yet add to its settings.
                Use::Backend(..) => Ok(()),
                used => policy.check_use(
                    used,
                    None,
                    stack.working_copy.as_ref().map_or(dir, |copy| &copy.root),
                ),
            };
            let surveyed = module::survey::survey(dir, stack.syntax(), Vec::new(), &judge);
            let message =
                "it allows the local modules; a run also checks the backend and downloads";
            checks.push(Check::from_result(
                "policy",
                surveyed.map(|_| message.to_owned()),
            ));
        }

        if stack.inputs.iter().any(|input| input.stack().is_some()) {
            checks.push(Check::from_result(
                "inputs",
                StackGraph::open(vec![stack.clone()], &stack.dir)
                    .and_then(|graph| graph.check_data_dirs(&self.host.environment))
                    .map(|()| "their stacks can be opened".to_owned()),
            ));
        }

        for secret in &stack.secrets {
            let outcome = check_secret(&self.host, stack, secret)
                .map(|()| format!("comes from {}", secret.source.describe(dir)));
            checks.push(Check::from_result(
                &format!("secret {}", secret.name),
                outcome,
            ));
        }

        checks.push(self.check_relay(stack, &reporter.control).await);
        checks.extend(self.check_steps(stack, reporter).await);
        checks.extend(self.check_state(stack, dirs, reporter).await);
        checks
    }

    /// Tells who runs the stack's providers.
    async fn check_relay(&self, stack: &Stack, control: &Control) -> Check {
        let outline = Outline::read(
            self,
            stack,
            &RunOptions::default(),
            &control.observed_by(drop),
        )
        .await
        .ok();
        let backend = outline.as_ref().and_then(Outline::backend_type);
        let nothing = BTreeMap::new();
        let environment = match provider_environment(&self.host, stack, &nothing, &nothing) {
            Ok(environment) => environment.resolved(),
            Err(error) => return Check::from_result("providers", Err(error)),
        };
        let is_confined = stack
            .trust
            .module_policy()
            .is_some_and(|policy| !policy.cli.unconfined);
        let found = Program::find(&self.host, stack.cli, CliSelector::asking_dir(stack))
            .await
            .ok();
        let of_program = || relay::wrapper_hindrance(&found?.0, is_confined);
        match relay::hindrance(&self.host, &environment, backend).or_else(of_program) {
            None => Check::from_result(
                "providers",
                Ok("tfbox can run them, behind its relay".to_owned()),
            ),
            Some(reason) if stack.secrets.iter().any(|secret| secret.is_scoped()) => {
                let message = format!(
                    "a secret goes to only some of a run's programs, which takes the relay, and {reason}"
                );
                Check::new("providers", CheckStatus::Failed, &message, None)
            }
            Some(reason) => {
                let message = format!("the CLI runs them, which is slower: {reason}");
                Check::new("providers", CheckStatus::Warning, &message, None)
            }
        }
    }

    /// Checks that each listed step loads, and warns of dead rules.
    async fn check_steps(&self, stack: &Stack, reporter: &Reporter) -> Vec<Check> {
        let mut checks = Vec::new();
        for spec in stack.steps.iter().filter(|spec| spec.implied_by.is_none()) {
            let subject = format!("step {}", spec.name);
            let loaded = ReadyStep::load(&self.sandbox, stack, spec, false, reporter).await;
            let is_trusted = spec.grants.terraform_code || !spec.grants.exec_unconfined.is_empty();
            checks.push(if is_trusted && loaded.is_ok() {
                let message =
                    "it loads, and can reach secrets through `terraform_code` or `exec_unconfined`";
                Check::new(&subject, CheckStatus::Warning, message, None)
            } else {
                Check::from_result(&subject, loaded.map(|_| "it loads".to_owned()))
            });
        }

        for dead in dead_rules::in_module(stack) {
            checks.push(Check::warning("rules", &dead));
        }
        checks
    }

    /// Looks for rescued states, shared states and an apply that was cut short.
    async fn check_state(
        &self,
        stack: &Stack,
        dirs: &StackDirs,
        reporter: &Reporter,
    ) -> Vec<Check> {
        let dir = &stack.dir;
        let rescued = terraform::rescued_states(dir, &dirs.records, !stack.trust.is_full());
        let failures = rescued
            .into_iter()
            .chain(self.shared_states(stack, &reporter.control).await);
        let mut checks: Vec<_> = failures
            .map(|error| Check::from_result("state", Err(error)))
            .collect();

        let workspace = RunOptions::default().workspace_of(&self.host, stack);
        let doubt = Journal::from_records(dir, &dirs.records)
            .and_then(|journal| journal.require_empty(&workspace));
        if let Err(doubt) = doubt {
            checks.push(Check::warning("state", &doubt));
        }
        checks
    }
}

async fn check_cli(host: &HostSettings, stack: Option<&Stack>) -> Result<Check> {
    let selector = match stack {
        Some(stack) => Some(CliSelector::for_stack(host, stack).await?),
        None => None,
    };
    let (program, version) = match selector {
        None => Program::find(host, None, "/".as_ref()).await?,
        Some(selector) => match selector.find().await? {
            CliSearch::Ready(program, version) => (program, version),
            CliSearch::Missing(wanted, reason) => {
                let message = format!("{reason}, so a run will install {}", wanted.flavor.name());
                return match selector.refusal(&reason) {
                    Some(error) => Err(error),
                    None => Ok(Check::new("cli", CheckStatus::Warning, &message, None)),
                };
            }
        },
    };

    let version = if let Some(version) = version {
        version
    } else {
        program.version(host, "/".as_ref()).await?
    };
    Ok(Check::from_result(
        "cli",
        Ok(format!(
            "{} {version} at {}",
            program.flavor.name(),
            program.path.display()
        )),
    ))
}

/// What the kernel enforces on the CLI under a policy.
fn check_confinement(stack: Option<&Stack>) -> Check {
    let is_off = stack
        .and_then(|stack| stack.trust.policy())
        .map(|policy| policy.cli.unconfined);
    let (status, message, help) = match terraform::confinement::probe() {
        _ if is_off == Some(true) => (
            CheckStatus::Warning,
            "the policy leaves the CLI unconfined".to_owned(),
            Some("give each tenant a container or a VM"),
        ),
        Ok(gaps) if gaps.is_empty() => (
            CheckStatus::Ok,
            "under a policy, Landlock limits the CLI's files and signals".to_owned(),
            None,
        ),
        Ok(gaps) => (
            CheckStatus::Warning,
            format!(
                "under a policy, Landlock limits the CLI's files, but it can still {}",
                gaps.join(" and ")
            ),
            Some("use a newer kernel, or a container"),
        ),
        Err(reason) => (
            if is_off.is_some() {
                CheckStatus::Failed
            } else {
                CheckStatus::Warning
            },
            format!("runs under a policy are refused: {reason}"),
            Some(
                "use a newer kernel, or a container and `unconfined = true` under `[cli]` in the policy",
            ),
        ),
    };
    Check::new("confinement", status, &message, help)
}

/// Who bounds the CLI's network under a policy.
fn check_network(stack: Option<&Stack>) -> Check {
    let is_bounded = stack
        .and_then(|stack| stack.trust.module_policy())
        .map(|policy| policy.bounds_network());
    let (status, message, help) = match network::probe() {
        _ if is_bounded == Some(false) => (
            CheckStatus::Warning,
            "the policy leaves the CLI's network to something else".to_owned(),
            Some("see that a firewall or a network policy bounds it"),
        ),
        Ok(()) => (
            CheckStatus::Ok,
            "under a policy, seccomp has tfbox judge each of the CLI's connections".to_owned(),
            None,
        ),
        Err(reason) => (
            if is_bounded.is_some() {
                CheckStatus::Failed
            } else {
                CheckStatus::Warning
            },
            format!("runs under a policy are refused: {reason}"),
            Some(
                "bound the network in another way, and add `unconfined = true` under `[network]` in the policy",
            ),
        ),
    };
    Check::new("network", status, &message, help)
}
