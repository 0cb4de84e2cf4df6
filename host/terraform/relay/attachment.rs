//! Starts a relay for one call of the CLI, and points the CLI at it.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Command;

use super::backend::Surroundings;
use super::job::ServedProvider;
use super::own_pid::{PLACEHOLDER, set_with_own_pid};
use super::process::RelayProcess;
use super::route::{self, REATTACH};
use super::{Relay, Schemas};
use crate::module::Provider;
use crate::os::HostSettings;
use crate::plugin::Protocol;
use crate::report::Result;
use crate::terraform::{Cli, Invocation};
use crate::value::json::quote;
use crate::{Error, ErrorKind, Event, LogLevel};

/// The providers that one call of the CLI is to take from the host.
pub(in crate::terraform) struct Attachment {
    /// The value of `TF_REATTACH_PROVIDERS`.
    setting: String,
    /// `init` has none, since it connects to no provider.
    pub relay: Option<RelayProcess>,
}

impl Cli {
    /// Starts the relay for `invocation`, which `command` runs. `None` leaves the providers to the CLI.
    /// The relay tells of a provider's crash on `stderr`.
    pub(in crate::terraform) fn attach(
        &self,
        invocation: &Invocation,
        command: &Command,
        stderr: impl FnOnce() -> io::Result<OwnedFd>,
    ) -> Result<Option<Attachment>> {
        if !invocation.attached.is_empty() {
            let unheard = |provider| (provider, Protocol::Five, PathBuf::from("/dev/null"));
            return Ok(Some(Attachment {
                setting: setting(invocation.attached.iter().map(unheard)),
                relay: None,
            }));
        }

        // A provisioner inherits the CLI's environment, so a CLI that it starts would attach too.
        let relay = &self.relay;
        let applies = invocation
            .args
            .first()
            .is_some_and(|name| name == "apply" || name == "destroy");
        let may_run_cli = invocation
            .may_run_commands
            .unwrap_or(applies && relay.runs_commands);
        // The first pass's processes would still be running, and might hold a lock or a port. Those of the
        // large clouds hold none.
        let attached = relay
            .providers
            .iter()
            .filter(|(_, relayed)| relayed.is_large || !invocation.configures_twice);
        let attached: Vec<_> = attached.collect();
        if attached.is_empty() || !route::is_relayed(&invocation.args) || may_run_cli {
            return Ok(None);
        }

        let host = &self.work_dir.host;
        relay.require_unaltered(host)?;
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
            schemas: match &*relay.schemas() {
                // Nothing is validated where a plan is only shown.
                _ if !relayed.holds_anywhere && !invocation.only_reads => Schemas::Live,
                Schemas::Of(_) if !invocation.has_known_types || !relayed.is_large => {
                    Schemas::Whole
                }
                schemas => schemas.clone(),
            },
        });
        let environment = command.get_envs();
        let surroundings = Surroundings {
            dir: Some(self.work_dir.module_dir.clone()),
            environment: environment
                .filter_map(|(name, value)| Some((name.into(), value?.into())))
                .collect(),
            is_wrapped: !self.program.is_itself(),
            confinement: self.allowed_paths.clone(),
            is_tenants: self.work_dir.scratch.is_some(),
        };

        // The packages are in the data directory too, so the CLI can run them if no relay starts.
        let start = |stderr| RelayProcess::start(host, providers.collect(), surroundings, stderr);
        match stderr().and_then(start) {
            Ok(process) => {
                let listening = attached
                    .iter()
                    .enumerate()
                    .map(|(index, &(provider, relayed))| {
                        (provider, relayed.protocol, process.socket(index))
                    });
                Ok(Some(Attachment {
                    setting: setting(listening),
                    relay: Some(process),
                }))
            }
            Err(cause) => {
                let summary = "the relay did not start, so the CLI runs the providers";
                self.reporter.warn(summary, cause.to_string());
                Ok(None)
            }
        }
    }
}

impl Attachment {
    /// Tells the CLI of the providers. Nothing may change `command` after this, but for its outputs.
    pub fn give_to(&self, command: &mut Command) -> io::Result<()> {
        set_with_own_pid(command, REATTACH, &self.setting)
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
