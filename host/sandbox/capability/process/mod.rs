//! The `process` capability.

mod child;
#[cfg_attr(not(target_os = "linux"), path = "unconfinable.rs")]
pub(crate) mod confinement;
mod pattern;
#[cfg(target_os = "linux")]
mod syscalls;
mod variables;

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use bytes::Bytes;
pub(crate) use pattern::CommandPattern;
pub(crate) use variables::VariableGrant;

use super::host_call::{self, CallError, HostCall};
use crate::sandbox::exchange::{CallFormat, Part, Parts, Replay, Shape};
use crate::sandbox::limits::Exceeded;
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
        ("status", Shape::ExitCode),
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
            status: answer.take_exit_code("status"),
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
        let host = &state.scope.host;
        let protected_paths = &state.scope.protected_paths;
        let limits = state.step.limits;
        let Some(program) = host.environment.find_program(name, &protected_paths.root) else {
            return Err(CallError::Failed(Failure::NotFound(format!(
                "there is no program `{name}`"
            ))));
        };

        let mut command = Command::new(&program);
        command
            .arg0(name)
            .args(&self.command[1..])
            .env_clear()
            .current_dir(&protected_paths.root);
        child::detach(&mut command);
        let _scratch = match granted {
            Granted::Confined => {
                let confined =
                    confinement::confine(host, &mut command, &program, protected_paths, limits);
                Some(confined.map_err(|reason| unconfinable(name, &reason))?)
            }
            Granted::Unconfined => None,
        };

        match child::run_to_end(command, &self.stdin, limits.output).await {
            Ok(Finished {
                status,
                stdout,
                stderr,
            }) => Ok(Parts::new([
                ("status", Part::ExitCode(status)),
                ("stdout", Part::Bytes(stdout.into())),
                ("stderr", Part::Bytes(stderr.into())),
            ])),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                Err(CallError::Trap(Exceeded::Output(limits.output).into()))
            }
            Err(error) => Err(CallError::Failed(Failure::Failed(format!(
                "cannot run `{name}`: {error}"
            )))),
        }
    }
}

fn unconfinable(program: &str, reason: &str) -> Refusal {
    let help =
        "if you trust it with all that you can reach, move it from `exec` to `exec_unconfined`";
    Refusal {
        message: format!("may not run `{program}`, which cannot be confined: {reason}"),
        help: Some(help.to_owned()),
    }
}
