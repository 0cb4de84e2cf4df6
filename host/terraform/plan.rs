//! `plan`, and `show` for reading what it made.

use std::sync::Arc;

use super::invocation::{Invocation, SharedFlags, command_line};
use super::memfile::MemFile;
use super::running::Running;
use super::{Cli, Diagnostics, Secrecy};
use crate::os::HostSettings;
use crate::report::Result;
use crate::{Error, ErrorKind};

/// What to plan.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// Plan to delete everything.
    pub destroy: bool,
    /// Limit the plan to these addresses and what they depend on.
    pub targets: Vec<String>,
    /// Replace these resources even if they have not changed.
    pub replace: Vec<String>,
    /// Trust the state instead of reading the real resources.
    pub no_refresh: bool,
    /// Whether to lock the state, where a controller decides that.
    pub(crate) lock: Option<bool>,
}

/// A binary plan, which nothing can change once it is made.
#[derive(Clone)]
pub(crate) struct SealedPlan {
    pub file: Arc<MemFile>,
    /// Whether the exit code of `plan` said that there are changes.
    pub has_changes: bool,
}

/// All that came of one call of `plan`.
pub(crate) struct Planning {
    pub plan: Result<SealedPlan>,
    /// If it has failed, the file with what it had planned by then. That may be empty.
    pub partial: Option<SealedPlan>,
    /// The caller reports these, unless it tries again.
    pub diagnostics: Diagnostics,
}

impl SealedPlan {
    pub fn holding(host: &HostSettings, bytes: &[u8]) -> Result<Self> {
        Ok(Self {
            file: MemFile::holding(host, bytes)?,
            has_changes: false,
        })
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.file.read()
    }
}

impl PlanOptions {
    pub(crate) fn flags(&self) -> Vec<String> {
        let mut args = Vec::new();
        if let Some(lock) = self.lock {
            args.push(format!("-lock={lock}"));
        }
        if self.destroy {
            args.push("-destroy".to_owned());
        }
        if self.no_refresh {
            args.push("-refresh=false".to_owned());
        }
        for address in &self.targets {
            args.push(format!("-target={address}"));
        }
        for address in &self.replace {
            args.push(format!("-replace={address}"));
        }
        args
    }
}

impl Cli {
    /// Makes a plan.
    pub async fn plan(&self, options: &PlanOptions, secrecy: Secrecy) -> Planning {
        self.learn_types_in_state().await;
        let planning = self.plan_once(options, secrecy).await;
        match &planning.plan {
            Err(error) if self.doubts_schemas_of_plan(error) => {
                self.plan_once(options, secrecy).await
            }
            _ => planning,
        }
    }

    async fn plan_once(&self, options: &PlanOptions, secrecy: Secrecy) -> Planning {
        let mut diagnostics = Diagnostics::default();
        let mut partial = None;
        let plan = match MemFile::empty(&self.work_dir.host) {
            Ok(file) => {
                let planned = self
                    .run_plan(options, secrecy, &file, &mut diagnostics)
                    .await;
                let sealed = |has_changes| SealedPlan { file, has_changes };
                match planned {
                    Ok(has_changes) => Ok(sealed(has_changes)),
                    Err(error) => {
                        partial = Some(sealed(false)).filter(|_| *error.kind() == ErrorKind::Cli);
                        Err(error)
                    }
                }
            }
            Err(error) => Err(error),
        };
        Planning {
            plan,
            partial,
            diagnostics,
        }
    }

    /// Returns whether the plan that it has put in `file` has changes.
    async fn run_plan(
        &self,
        options: &PlanOptions,
        secrecy: Secrecy,
        file: &Arc<MemFile>,
        diagnostics: &mut Diagnostics,
    ) -> Result<bool> {
        const UNCHANGED: i32 = 0;
        const CHANGED: i32 = 2;

        let variables = self.variable_flags(&["plan"]).await?;
        let args = arguments(
            options,
            self.shared_flags,
            &variables.flags,
            &self.path_of(file),
        );

        let mut invocation = Invocation::new(args, variables).holding(file);
        invocation.has_known_types = true;
        let mut running = self.start(invocation)?;
        *diagnostics = self
            .follow(&mut running, &Default::default(), secrecy)
            .await?
            .diagnostics;

        if let Some(error) = self.refused_remote_run(&running) {
            *diagnostics = Diagnostics::default();
            return Err(error);
        }

        // A panic in the CLI can exit with 2 as well, but then leaves no plan to show.
        let has_changes = running.finish_without_errors(&[UNCHANGED, CHANGED]).await? == CHANGED;
        file.seal()?;
        Ok(has_changes)
    }

    /// The error for a plan that the CLI has declined to hand to HCP Terraform, so that no run was created.
    fn refused_remote_run(&self, running: &Running<'_>) -> Option<Error> {
        let reason = if running.complained_of("Saving a generated plan is currently not supported")
        {
            "the `remote` backend cannot save such a plan"
        } else if running.complained_of("Saved plans not allowed for workspaces with a VCS") {
            "a workspace that is tied to version control saves no plan"
        } else if self.shared_flags.stays_local
            && running.complained_of("Custom parallelism values are currently not supported")
        {
            "a plan that a review had denied could still be confirmed there"
        } else {
            return None;
        };
        let message =
            format!("nothing was planned: the workspace has remote execution, and {reason}");
        Some(Error::invalid(message).with_help(
            "set the workspace's execution mode to Local, which keeps the state where it is; `tfbox tf -- plan` makes a speculative remote plan",
        ))
    }

    /// Returns the plan as JSON, with every secret in the clear.
    pub async fn show(&self, plan: &SealedPlan) -> Result<Vec<u8>> {
        // A saved plan most likely has the types of the code and the state, and else the CLI fails.
        self.learn_types_in_state().await;
        let json = self
            .show_known(&["show", "-json", "-no-color"], Some(&plan.file))
            .await?;
        self.learn_types_in(&json);
        Ok(json)
    }

    /// Returns the schemas of the types in the run's plans, and maybe of others, as JSON.
    pub async fn schemas(&self) -> Result<Vec<u8>> {
        self.show_known(&["providers", "schema", "-json"], None)
            .await
    }
}

fn arguments(
    options: &PlanOptions,
    shared: SharedFlags,
    variables: &[String],
    out: &str,
) -> Vec<String> {
    let flags = [
        options.flags(),
        shared.to_args(),
        variables.to_vec(),
        vec![format!("-out={out}")],
    ];
    command_line(
        &["plan", "-json", "-input=false", "-detailed-exitcode"],
        &flags.concat(),
        &[],
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_plan_has_only_the_fixed_flags() {
        let args = arguments(&PlanOptions::default(), SharedFlags::default(), &[], "PLAN");
        assert_eq!(
            args.join(" "),
            "plan -json -input=false -detailed-exitcode -out=PLAN"
        );
    }

    #[test]
    fn each_option_is_one_argument() {
        let options = PlanOptions {
            destroy: true,
            targets: vec!["a.b[\"c d\"]".to_owned(), "-x".to_owned()],
            replace: vec!["e.f".to_owned()],
            no_refresh: true,
            lock: Some(false),
        };
        let shared = SharedFlags {
            parallelism: 2.try_into().ok(),
            ..SharedFlags::default()
        };

        let args = arguments(&options, shared, &["-var-file=VARS".to_owned()], "PLAN");
        assert_eq!(
            args[4..],
            [
                "-lock=false",
                "-destroy",
                "-refresh=false",
                "-target=a.b[\"c d\"]",
                "-target=-x",
                "-replace=e.f",
                "-parallelism=2",
                "-var-file=VARS",
                "-out=PLAN"
            ]
        );
    }
}
