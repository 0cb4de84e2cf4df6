//! The `process` capability.

#[cfg_attr(not(target_os = "linux"), path = "unconfinable.rs")]
pub(crate) mod confinement;
mod pattern;
#[cfg(target_os = "linux")]
mod syscalls;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use bytes::Bytes;
pub(crate) use pattern::CommandPattern;
use tokio::io::AsyncWriteExt;

use super::call::CallState;
use super::limits::Exceeded;
use super::wit::process::{self, Finished};
use super::wit::types::Failure;
use super::{Answer, Refusal, Reply, Request, grants};
use crate::os::{Group, disk, restriction};

/// Far above a real command line, and below what the kernel accepts.
const MAX_COMMAND_BYTES: usize = 64 << 10;

/// A command that a grant matched. Nothing else is ever started for a step.
struct Permitted {
    words: Vec<String>,
    confined: bool,
}

impl process::Host for CallState {
    async fn run(
        &mut self,
        command: Vec<String>,
        stdin: Vec<u8>,
    ) -> wasmtime::Result<Result<Finished, Failure>> {
        let permitted = self.permit(&command, &stdin);
        let stdin = Bytes::from(stdin);
        let is_unconfined = permitted.as_ref().is_ok_and(|it| !it.confined);
        // Before it runs, since the call may be cancelled while it does.
        let grant = if is_unconfined {
            "exec_unconfined"
        } else {
            "exec"
        };
        self.audit(grant, &grants::list(&command), permitted.is_ok());
        self.check_audit()?;
        let request = Request::Run {
            command,
            stdin: stdin.clone(),
        };
        let reply = match permitted {
            Err(refusal) => Err(self.refuse(refusal)),
            Ok(permitted) => match self.played(&request)? {
                Some(reply) => reply,
                None => self.start(permitted, &stdin).await?,
            },
        };
        self.note(request, &reply);
        Ok(reply.map(
            |Answer {
                 status,
                 content,
                 stderr,
                 ..
             }| Finished {
                status,
                stdout: content,
                stderr,
            },
        ))
    }
}

impl CallState {
    async fn start(
        &mut self,
        Permitted { words, confined }: Permitted,
        stdin: &[u8],
    ) -> wasmtime::Result<Reply> {
        let (name, protected_paths, limits) =
            (&words[0], &self.scope.protected_paths, self.step.limits);
        let Some(program) = disk::find_program(name, &protected_paths.root) else {
            return Ok(Err(Failure::NotFound(format!(
                "there is no program `{name}`"
            ))));
        };
        let mut command = Command::new(&program);
        command
            .arg0(name)
            .args(&words[1..])
            .env_clear()
            .current_dir(&protected_paths.root);
        detach(&mut command);
        let _scratch = match confined
            .then(|| confinement::confine(&mut command, &program, protected_paths, limits))
        {
            Some(Err(reason)) => {
                self.audit("exec", &grants::list(&words), false);
                let message = format!("may not run `{name}`, which cannot be confined: {reason}");
                let help = "if you trust it with all that you can reach, move it from `exec` to `exec_unconfined`";
                return Ok(Err(self.refuse(Refusal {
                    message,
                    help: Some(help.to_owned()),
                })));
            }
            Some(Ok(scratch)) => Some(scratch),
            None => None,
        };
        match run_to_end(command, stdin, limits.output).await {
            Ok(finished) => Ok(Ok(finished)),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                Err(Exceeded::Output(limits.output).into())
            }
            Err(error) => Ok(Err(Failure::Failed(format!(
                "cannot run `{name}`: {error}"
            )))),
        }
    }

    fn permit(&self, words: &[String], stdin: &[u8]) -> Result<Permitted, Refusal> {
        if words.is_empty()
            || words.iter().map(|word| word.len() + 1).sum::<usize>() > MAX_COMMAND_BYTES
        {
            return Err(Refusal::always(
                "run that".to_owned(),
                "a command has a program and at most 64 KiB",
            ));
        }
        if words
            .iter()
            .map(String::as_bytes)
            .chain([stdin])
            .any(|it| self.placeholders.are_in(it))
        {
            return Err(Refusal::always(
                "give a secret to a program".to_owned(),
                "it could print it back",
            ));
        }
        let matched = |patterns: &[CommandPattern]| patterns.iter().any(|it| it.matches(words));
        let confined = matched(&self.step.grants.exec);
        if confined || matched(&self.step.grants.exec_unconfined) {
            return Ok(Permitted {
                words: words.to_vec(),
                confined,
            });
        }
        let line = format!("exec = [{}]", grants::list(words));
        Err(Refusal::unless(format!("run `{}`", words.join(" ")), &line))
    }
}

/// Gives the program a session of its own, with no terminal and none of the host's descriptors.
#[expect(unsafe_code, reason = "std has no safe way to do these in the child")]
fn detach(command: &mut Command) {
    let in_child = || {
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        {
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
            restriction::withhold_descriptors();
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(in_child) };
}

async fn run_to_end(mut command: Command, input: &[u8], limit: u64) -> io::Result<Answer> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = tokio::process::Command::from(command).spawn()?;
    let group = Group::of(&child);
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program need not read its input.
            let _ = stdin.write_all(input).await;
        }
        Ok(())
    };
    let exit = async {
        let _group = group;
        child.wait().await
    };
    let ((), status, stdout, stderr) = tokio::try_join!(
        feed,
        exit,
        disk::drain(stdout, limit),
        disk::drain(stderr, limit)
    )?;
    let status = status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    Ok(Answer {
        status,
        content: stdout,
        stderr,
        ..Answer::default()
    })
}
