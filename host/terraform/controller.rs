//! The commands whose own output a controller depends on.

use super::invocation::{Invocation, SharedFlags, command_line};
use crate::Error;
use crate::report::Result;
use crate::terraform::{Cli, PlanOptions, SealedPlan};

impl Cli {
    /// Selects a workspace, which is created if need be. The choice is kept in the data directory.
    pub async fn select_workspace(&self, name: &str) -> Result<()> {
        if name.starts_with('-') {
            return Err(Error::invalid("a workspace's name cannot begin with `-`"));
        }

        let run = async |verb, is_trial| {
            let mut invocation = self
                .invocation(&["workspace", verb, "-no-color"], &[name])
                .await?;
            invocation.is_trial = is_trial;
            self.capture(invocation).await.map(drop)
        };
        // `new` fails for a workspace that exists, and otherwise selects it.
        if run("new", true).await.is_ok() {
            Ok(())
        } else {
            run("select", false).await
        }
    }

    /// The plan as text, not redacted.
    pub async fn show_text(&self, plan: &SealedPlan) -> Result<Vec<u8>> {
        self.show_known(&["show", "-no-color"], Some(&plan.file))
            .await
    }

    /// The state as JSON, not redacted.
    pub async fn show_state(&self) -> Result<Vec<u8>> {
        self.show_known(&["show", "-json", "-no-color"], None).await
    }

    /// The outputs as JSON, not redacted.
    pub async fn output_json(&self) -> Result<Vec<u8>> {
        let words = ["output", "-no-color", "-json"];
        self.capture(self.invocation(&words, &[]).await?).await
    }

    /// Plans with a backend that may run the plan elsewhere, and so takes neither `-json` nor `-out`.
    /// Returns whether there are changes.
    pub async fn plan_remotely(&self, options: &PlanOptions) -> Result<bool> {
        let code = self
            .run_remotely(["plan", "-detailed-exitcode"], options, &[0, 2])
            .await?;
        Ok(code == 2)
    }

    /// Runs `plan` or `apply` in plain text. Returns the exit code if it is among `accepted`.
    pub async fn run_remotely(
        &self,
        command: [&str; 2],
        options: &PlanOptions,
        accepted: &[i32],
    ) -> Result<i32> {
        let variables = self.variable_flags(&command).await?;
        let args = remote_arguments(command, options, self.shared_flags, &variables.flags);

        let mut running = self.start(Invocation::new(args, variables))?;
        // The plan's text may hold secrets that only its marks would tell.
        while running.stdout().await.is_some() {}
        running.finish_without_errors(accepted).await
    }
}

fn remote_arguments(
    [subcommand, flag]: [&str; 2],
    options: &PlanOptions,
    shared: SharedFlags,
    variables: &[String],
) -> Vec<String> {
    // A plan that is not saved is speculative, and an apply comes here only if nothing reviews it.
    let shared = SharedFlags {
        stays_local: false,
        ..shared
    };
    let flags = [options.flags(), shared.to_args(), variables.to_vec()];
    command_line(
        &[subcommand, flag, "-no-color", "-input=false"],
        &flags.concat(),
        &[],
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_run_gets_neither_json_nor_a_plan_file() {
        let options = PlanOptions {
            destroy: true,
            ..PlanOptions::default()
        };
        let args = remote_arguments(
            ["plan", "-detailed-exitcode"],
            &options,
            SharedFlags::default(),
            &["-var-file=VARS".to_owned()],
        );
        assert_eq!(
            args.join(" "),
            "plan -detailed-exitcode -no-color -input=false -destroy -var-file=VARS"
        );
    }
}
