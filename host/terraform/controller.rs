//! The commands whose own output a controller depends on.

use crate::Error;
use crate::report::Result;
use crate::terraform::running::Invocation;
use crate::terraform::{Cli, PlanOptions, SealedPlan};

impl Cli {
    /// Creates it if need be. The choice is kept in the data directory.
    pub async fn select_workspace(&self, name: &str) -> Result<()> {
        if name.starts_with('-') {
            return Err(Error::invalid("a workspace's name cannot begin with `-`"));
        }
        let run = async |verb, is_trial| {
            let mut invocation = Invocation::new(["workspace", verb, "-no-color"]);
            invocation.is_trial = is_trial;
            self.add_variables(&mut invocation).await?;
            invocation.args.push(name.to_owned());
            self.capture(invocation).await.map(drop)
        };
        // `new` fails for one that is there, and otherwise selects it.
        if run("new", true).await.is_ok() {
            Ok(())
        } else {
            run("select", false).await
        }
    }

    /// Not redacted, nor are the next two.
    pub async fn show_text(&self, plan: &SealedPlan) -> Result<Vec<u8>> {
        let mut invocation = Invocation::new(["show", "-no-color"]);
        self.add_variables(&mut invocation).await?;
        invocation.file("", &plan.file);
        self.capture(invocation).await
    }

    pub async fn show_state(&self) -> Result<Vec<u8>> {
        self.print(["show", "-json", "-no-color"]).await
    }

    pub async fn output_json(&self) -> Result<Vec<u8>> {
        self.print(["output", "-no-color", "-json"]).await
    }

    /// For a backend that may run it elsewhere, and so take neither `-json` nor `-out`. Returns
    /// whether there are changes.
    pub async fn plan_remotely(&self, options: &PlanOptions) -> Result<bool> {
        Ok(self
            .remotely(["plan", "-detailed-exitcode"], options, &[0, 2])
            .await?
            == 2)
    }

    pub async fn apply_remotely(&self, options: &PlanOptions) -> Result<()> {
        self.work_dir.require_no_rescued_state()?;
        // The CLI would go on past an error in a variables file, and apply.
        if !self.variables.beneath.is_empty() {
            self.plan_remotely(options).await?;
        }
        let applied = self
            .remotely(["apply", "-auto-approve"], options, &[0])
            .await;
        self.rescue_state(None).and(applied).map(drop)
    }

    async fn remotely(
        &self,
        command: [&str; 2],
        options: &PlanOptions,
        accepted: &[i32],
    ) -> Result<i32> {
        let mut invocation =
            Invocation::new(command.into_iter().chain(["-no-color", "-input=false"]));
        invocation
            .args
            .extend([options.flags(), self.shared_flags()].concat());
        self.add_variables(&mut invocation).await?;
        let mut running = self.start(invocation)?;
        // The plan's text may hold secrets that only its marks would tell.
        while running.stdout().await.is_some() {}
        running.finish_without_errors(accepted).await
    }

    async fn print(&self, args: [&str; 3]) -> Result<Vec<u8>> {
        let mut invocation = Invocation::new(args);
        self.add_variables(&mut invocation).await?;
        self.capture(invocation).await
    }
}
