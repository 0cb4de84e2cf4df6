//! The `process` capability.

mod child;
#[cfg_attr(not(linux), path = "unconfinable.rs")]
pub(crate) mod confinement;
mod environment;
mod pattern;
mod printed;
mod refusals;
mod variables;

use bytes::Bytes;
use child::Invocation;
pub(crate) use pattern::CommandPattern;
pub(in crate::sandbox) use printed::Printed;
pub(crate) use variables::VariableGrant;

use super::host_call::{self, CallError, HostCall};
use crate::sandbox::exchange::{CallFormat, Part, Parts, Replay, Shape};
use crate::sandbox::state::CallState;
use crate::sandbox::store_data::StoreData;
use crate::sandbox::wit::process::{self, Finished};
use crate::sandbox::wit::types::Failure;
use crate::sandbox::{Refusal, grants};

/// Far above a real command line, and below what the kernel accepts.
const MAX_COMMAND_BYTES: usize = 64 << 10;

pub(super) const RUN: CallFormat = CallFormat {
    request: &[("run", Shape::Texts), ("stdin", Shape::Bytes)],
    answer: &[
        ("status", Shape::Status),
        ("stdout", Shape::Bytes),
        ("stderr", Shape::Bytes),
    ],
    replay: Replay::FromRecordingsAndCases,
};

/// Runs a program to its end.
struct Run {
    command: Vec<String>,
    stdin: Bytes,
}

/// The grant that has matched a command.
enum Granted {
    Confined,
    Unconfined,
}

impl process::Host for StoreData {
    async fn run(
        &mut self,
        command: Vec<String>,
        stdin: Vec<u8>,
    ) -> wasmtime::Result<Result<Finished, Failure>> {
        let state = &mut *self.call.lock().await;
        let reply = host_call::answer(
            state,
            Run {
                command,
                stdin: stdin.into(),
            },
        )
        .await?;
        Ok(reply.map(|mut answer| Finished {
            status: answer.take_status("status"),
            stdout: answer.take_bytes("stdout"),
            stderr: answer.take_bytes("stderr"),
        }))
    }
}

impl HostCall for Run {
    const FORMAT: &'static CallFormat = &RUN;
    const HAS_EFFECTS: bool = true;

    type Permit = Granted;

    fn arguments(&self) -> Parts {
        Parts::new([
            ("run", Part::Texts(self.command.clone())),
            ("stdin", Part::Bytes(self.stdin.clone())),
        ])
    }

    fn permit(&self, state: &CallState) -> Result<Granted, Refusal> {
        let words = &self.command;
        let length: usize = words.iter().map(|word| word.len() + 1).sum();
        if words.is_empty() || length > MAX_COMMAND_BYTES {
            return Err(Refusal::always(
                "run that".to_owned(),
                "a command has a program and at most 64 KiB",
            ));
        }

        let mut given = words.iter().map(String::as_bytes).chain([&self.stdin[..]]);
        if given.any(|bytes| state.placeholders.are_in(bytes)) {
            return Err(Refusal::always(
                "give a secret to a program".to_owned(),
                "it could print it back",
            ));
        }

        let is_among =
            |patterns: &[CommandPattern]| patterns.iter().any(|pattern| pattern.matches(words));
        if is_among(&state.step.grants.exec) {
            Ok(Granted::Confined)
        } else if is_among(&state.step.grants.exec_unconfined) {
            Ok(Granted::Unconfined)
        } else {
            let line = format!("exec = [{}]", grants::list(words));
            Err(Refusal::unless(format!("run `{}`", words.join(" ")), &line))
        }
    }

    fn audited_as(&self, granted: Option<&Granted>) -> (&'static str, String) {
        let grant = match granted {
            Some(Granted::Unconfined) => "exec_unconfined",
            Some(Granted::Confined) | None => "exec",
        };
        (grant, grants::list(&self.command))
    }

    async fn perform(&self, granted: Granted, state: &mut CallState) -> Result<Parts, CallError> {
        let name = &self.command[0];
        let scope = state.scope.clone();
        let root = &scope.protected_paths.root;
        let Some(program) = scope.host.environment.find_program(name, root) else {
            return Err(CallError::Failed(Failure::NotFound(format!(
                "there is no program `{name}`"
            ))));
        };

        let grants = &state.step.grants.env;
        let invocation = Invocation {
            name,
            program,
            arguments: &self.command[1..],
            variables: match granted {
                Granted::Confined => environment::for_confined(grants, &scope)?,
                Granted::Unconfined => environment::for_unconfined(grants, &scope)?,
            },
            input: &self.stdin,
        };
        let finished = match granted {
            Granted::Confined => confinement::run(state, invocation).await?,
            Granted::Unconfined => {
                let mut command = invocation.command(&invocation.program);
                command.current_dir(root);
                // This is not kept for a failure to show, since it may be a secret that tfbox
                // does not know yet.
                let mut printed = Printed::by(name);
                let limits = state.step.limits;
                let running =
                    child::run_to_end(command, &invocation, limits, &mut printed, |_| Ok(()));
                let status = running.await?;
                printed.ended_with(status)
            }
        };

        Ok(Parts::new([
            ("status", Part::Status(finished.status)),
            ("stdout", Part::Bytes(finished.stdout.into())),
            ("stderr", Part::Bytes(finished.stderr.into())),
        ]))
    }
}
