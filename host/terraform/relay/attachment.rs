//! Starts a relay for one call of the CLI, and points the CLI at it.

use std::path::PathBuf;

use super::backend::Surroundings;
use super::process::RelayProcess;
use super::serving::ServedProvider;
use super::{Relay, Relayed, Schemas, route};
use crate::module::Provider;
use crate::os::HostSettings;
use crate::plugin::Protocol;
use crate::report::Result;
use crate::terraform::launch::CliLaunch;
use crate::terraform::own_pid::PLACEHOLDER;
use crate::terraform::pipes::Pipes;
use crate::terraform::{Allowance, Cli, Invocation};
use crate::value::json::quote;
use crate::{Error, ErrorKind, Event, LogLevel};

impl Cli {
    /// Starts the relay for `invocation`, and points `launch` at it. `None` leaves the providers to the
    /// CLI, or is for `init`, which connects to none.
    pub(in crate::terraform) fn attach(
        &self,
        invocation: &Invocation,
        launch: &mut CliLaunch,
        pipes: &Pipes,
    ) -> Result<Option<RelayProcess>> {
        if !invocation.attached.is_empty() {
            let unheard = |provider| (provider, Protocol::Five, PathBuf::from("/dev/null"));
            launch.attachment = Some(setting(invocation.attached.iter().map(unheard)));
            return Ok(None);
        }

        let may_change = invocation.may_change();
        let may_run_cli = invocation
            .may_run_commands
            .unwrap_or(may_change && self.relay.runs_commands);
        let attached = self.to_attach(invocation, may_run_cli)?;
        if attached.is_empty() {
            return Ok(None);
        }
        let host = &self.work_dir.host;
        self.relay.require_unaltered(host)?;
        let names: Vec<_> = attached
            .iter()
            .map(|(provider, _)| provider.short())
            .collect();
        self.reporter.emit(Event::CliLog {
            level: LogLevel::Debug,
            message: format!("The relay runs {}.", names.join(", ")),
        });

        let providers = attached.iter().map(|(provider, relayed)| ServedProvider {
            name: provider.short().to_owned(),
            program: relayed.program.clone(),
            protocol: relayed.protocol,
            description: relayed.description.clone(),
            schemas: match &*self.relay.schemas() {
                // Nothing is validated where a plan is only shown.
                _ if !relayed.holds_anywhere && !invocation.only_reads => Schemas::Live,
                Schemas::Of(_) if !invocation.has_known_types || !relayed.is_large => {
                    Schemas::Whole
                }
                schemas => schemas.clone(),
            },
            variables: self.environment.differences_for(provider),
        });
        let surroundings = Surroundings {
            dir: Some(self.work_dir.module_dir.clone()),
            environment: launch.environment.clone(),
            is_wrapped: !self.program.is_itself(),
            confinement: self.allowance_of_providers(),
            is_tenants: self.work_dir.scratch.is_some(),
            may_change,
            may_run_cli,
        };
        let started = pipes.ends_for_relay().and_then(|(stderr, refusals)| {
            RelayProcess::start(host, providers.collect(), surroundings, stderr, refusals)
        });

        // The packages are in the data directory too, so the CLI can run them if no relay starts.
        let process = match started {
            Ok(process) => process,
            Err(cause) => {
                let all = attached.iter().map(|&(provider, _)| provider);
                self.require_same_environment(all, &format!("the relay did not start: {cause}"))?;
                let summary = "the relay did not start, so the CLI runs the providers";
                self.reporter.warn(summary, cause.to_string());
                return Ok(None);
            }
        };
        let listening = attached.iter().enumerate();
        let listening = listening.map(|(index, &(provider, relayed))| {
            (provider, relayed.protocol, process.socket(index))
        });
        launch.attachment = Some(setting(listening));
        if let Some(allowance) = &mut launch.allowance {
            allowance.relay = Some(process.sockets());
        }
        Ok(Some(process))
    }

    /// Fails unless the CLI may run these providers with its own environment. `reason` says why it would.
    pub(super) fn require_same_environment<'a>(
        &self,
        mut providers: impl Iterator<Item = &'a Provider>,
        reason: &str,
    ) -> Result<()> {
        let Some((provider, differences)) = providers.find_map(|provider| {
            Some((provider, self.environment.differences_for(provider)))
                .filter(|(_, differences)| !differences.is_empty())
        }) else {
            return Ok(());
        };
        let message = format!(
            "a secret gives {} to only some of the run's programs, so the relay must run {}, and {reason}",
            differences[0].0,
            provider.short()
        );
        Err(Error::new(ErrorKind::Secret, message)
            .with_help("mend that, or take `provider` and `backend` out of the secret's `to`"))
    }

    /// The providers that the relay runs for `invocation`.
    fn to_attach(
        &self,
        invocation: &Invocation,
        may_run_cli: bool,
    ) -> Result<Vec<(&Provider, &Relayed)>> {
        let providers = &self.relay.providers;
        if invocation.is_one_of(&["test"]) {
            self.require_same_environment(providers.keys(), "it cannot for `test`")?;
        }
        if !route::is_relayed(&invocation.args) {
            return Ok(Vec::new());
        }

        // A provisioner inherits the CLI's environment, so a CLI that it starts would attach too. And in a
        // second pass, the first one's processes might still hold a lock or a port. The large clouds' hold none.
        let is_harmless =
            |relayed: &Relayed| !may_run_cli && (relayed.is_large || !invocation.configures_twice);
        let is_needed = |provider| !self.environment.differences_for(provider).is_empty();
        Ok(providers
            .iter()
            .filter(|(provider, relayed)| is_harmless(relayed) || is_needed(provider))
            .collect())
    }

    /// The CLI's own, less what is for its backend. Its data directory has that backend's settings, and
    /// the providers that it would run by itself. A file in its home, such as `.aws/config`, steers it.
    fn allowance_of_providers(&self) -> Option<Allowance> {
        let mut allowance = self.allowance.clone()?;
        if let Some(scratch) = &self.work_dir.scratch {
            allowance.write.retain(|path| path != scratch.path());
            allowance.write.push(self.work_dir.modules_dir());
        }
        if let Some(reach) = &mut allowance.reach {
            reach.for_itself.clear();
        }
        Some(allowance)
    }
}

impl Relay {
    /// Fails if a package has changed since it was verified, as the CLI would at the start of a call.
    fn require_unaltered(&self, host: &HostSettings) -> Result<()> {
        let mut providers = self.providers.iter();
        let Some((provider, _)) =
            providers.find(|(_, relayed)| !relayed.package.is_unaltered(host))
        else {
            return Ok(());
        };
        let message = format!(
            "the package of {provider} no longer has a checksum of the lock file, so it was not run"
        );
        Err(Error::new(ErrorKind::Provider, message)
            .with_help("run tfbox again, which installs it anew"))
    }
}

/// The JSON that tells the CLI on which socket each provider listens. With `Test`, it ends none of them.
fn setting<'a>(providers: impl Iterator<Item = (&'a Provider, Protocol, PathBuf)>) -> String {
    let entries = providers.map(|(provider, protocol, socket)| {
        let address = quote(provider.as_str());
        let socket = quote(&socket.to_string_lossy());
        let version = protocol as u8;
        format!(
            r#"{address}:{{"Protocol":"grpc","ProtocolVersion":{version},"Pid":{PLACEHOLDER},"Test":true,"Addr":{{"Network":"unix","String":{socket}}}}}"#
        )
    });
    format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
}
