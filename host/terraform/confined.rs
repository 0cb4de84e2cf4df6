//! Starts a program within its [`Allowance`].

use std::io;
use std::process::{Child, Command};

use super::{Allowance, confinement};
use crate::control::Reporter;
use crate::network::{self, Gate, Refusal, UnixSockets};
use crate::os::HostSettings;
use crate::report::Result;
use crate::value::json::quote;
use crate::{Error, ErrorKind, Event};

impl Allowance {
    /// Fails unless this host can hold a program to it.
    pub fn check(&self, host: &HostSettings) -> Result<()> {
        let refuse = |what: &str, table: &str, reason: String| {
            let help = format!(
                "if something else {what}, add `unconfined = true` under `[{table}]` in the policy"
            );
            Error::new(ErrorKind::Policy, reason).with_help(help)
        };
        confinement::check(host, self).map_err(|reason| {
            refuse(
                "keeps tenants apart",
                "cli",
                format!("the policy needs the CLI confined, and {reason}"),
            )
        })?;
        self.reach
            .as_ref()
            .map_or(Ok(()), |_| network::probe())
            .map_err(|reason| {
                refuse(
                    "bounds it",
                    "network",
                    format!("the policy needs the CLI's network bounded, and {reason}"),
                )
            })
    }

    /// The gate for the programs that this process starts within it, if they need one.
    pub fn gate(&self, report: impl Fn(Refusal) + Send + 'static) -> io::Result<Option<Gate>> {
        self.reach
            .clone()
            .map(|reach| Gate::start(reach, report))
            .transpose()
    }

    /// Starts `command` confined, behind its [`gate`](Self::gate). `finish` adds what must come last.
    pub fn spawn(
        &self,
        gate: Option<&Gate>,
        command: &mut Command,
        finish: impl FnOnce(&mut Command) -> io::Result<()>,
    ) -> io::Result<Child> {
        let sockets = UnixSockets {
            allowed: self.write.clone(),
            for_itself: Vec::from_iter(self.relay.clone()),
        };
        let entrance = gate
            .map(|gate| gate.prepare(command, sockets))
            .transpose()?;
        confinement::restrict(command, self).map_err(io::Error::other)?;
        finish(command)?;

        let mut child = command.spawn()?;
        if let Some(Err(cause)) = entrance.map(|entrance| entrance.open(&child)) {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(cause);
        }
        Ok(child)
    }

    /// Audits a connection that the gate has refused, and warns of it. Returns the remedy.
    pub fn report(&self, reporter: &Reporter, refusal: &Refusal) -> Option<String> {
        let (target, shown, addition, table) = match refusal {
            Refusal::Network { entry, name } => {
                let shown = match (name, entry.strip_suffix(":*")) {
                    (Some(name), _) => format!("a connection to {name}, at {entry}"),
                    (None, Some(name)) => format!("looking up {name}"),
                    (None, None) => format!("a connection to {entry}"),
                };
                // A list takes the place of the default, which the operator will want to keep.
                let addition = match self.reach.as_ref().map(|reach| &reach.allowed[..]) {
                    Some([only]) if only.text == "*:*" => {
                        format!("`allow = [\"*:*\", {}]`", quote(entry))
                    }
                    _ => format!("`{}` to `allow`", quote(entry)),
                };
                (entry, shown, addition, "network")
            }
            Refusal::UnixSocket(path) => (
                path,
                format!("a connection to the socket {path}"),
                format!("`write = [{}]`", quote(path)),
                "cli",
            ),
            Refusal::Process => return None,
        };

        let remedy = format!("to allow it, add {addition} under `[{table}]` in the policy");
        reporter.emit(Event::Audit {
            step: String::new(),
            sha256: String::new(),
            grant: "network".to_owned(),
            target: target.clone(),
            allowed: false,
            count: 1,
        });
        reporter.warn(format!("the policy does not allow {shown}"), remedy.clone());
        Some(format!("the policy does not allow {shown}; {remedy}"))
    }
}
