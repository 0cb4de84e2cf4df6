//! All that it takes to start one call of the CLI, in this process or in the warden.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::process::{Child, Command};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Allowance;
use super::own_pid::set_with_own_pid;
use super::spawn::passing_on;
use crate::network::Refusal;

/// The variable that tells the CLI where providers listen.
pub(super) const REATTACH: &str = "TF_REATTACH_PROVIDERS";

#[derive(Serialize, Deserialize)]
pub(super) struct CliLaunch {
    pub program: OsString,
    pub args: Vec<String>,
    pub dir: OsString,
    pub environment: Vec<(OsString, OsString)>,
    /// `None` leaves it unconfined.
    pub allowance: Option<Allowance>,
    /// The value of [`REATTACH`], with a placeholder for the CLI's own process id.
    pub attachment: Option<String>,
}

impl CliLaunch {
    /// The command, whose streams are still to be set.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.dir);
        command.env_clear().envs(self.environment.iter().cloned());
        command
    }

    pub fn is_gated(&self) -> bool {
        self.allowance
            .as_ref()
            .is_some_and(|allowance| allowance.reach.is_some())
    }

    /// Starts [`command`](Self::command). A confined CLI inherits the `files` that its arguments name.
    pub fn spawn(
        &self,
        mut command: Command,
        files: &[Arc<impl AsFd + Send + Sync + 'static>],
        report: impl Fn(Refusal) + Send + 'static,
    ) -> io::Result<Child> {
        let attach = |command: &mut Command| match &self.attachment {
            Some(setting) => set_with_own_pid(command, REATTACH, setting),
            None => Ok(()),
        };
        let Some(allowance) = &self.allowance else {
            return attach(&mut command).and_then(|()| command.spawn());
        };
        allowance.spawn(allowance.gate(report)?.as_ref(), &mut command, |command| {
            for file in files {
                passing_on(command, file.clone());
            }
            attach(command)
        })
    }
}
