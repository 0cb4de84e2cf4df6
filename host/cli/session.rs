//! What every command works with. Each command's file adds its own methods.

use std::path::{self, Path};
use std::sync::Arc;

use anyhow::{Result, ensure};
use tfbox::{
    Control, Operation, Policy, Run, Runtime, Stack, StackBuilder, Terminal, WithoutState,
};

use crate::flags::{Layout, RunFlags};
use crate::report::Report;

pub struct Session<'a> {
    pub dir: &'a Path,
    /// The flags that say where the stack is and what bounds it, for the commands that tfbox
    /// suggests.
    pub location_flags: String,
    pub policy: Option<Policy>,
    pub root: &'a Path,
    pub control: &'a Control,
    pub report: &'a Arc<Report>,
}

impl Session<'_> {
    pub fn stack(&self) -> Result<StackBuilder> {
        Ok(match &self.policy {
            Some(policy) => Stack::from_dir(self.root)
                .path(path::absolute(self.dir)?)
                .policy(policy),
            None => Stack::from_dir(self.dir).trusted(),
        })
    }

    /// A runtime whose programs may ask questions on the terminal, unless the output is for a program.
    pub fn runtime(&self) -> Result<Runtime> {
        let mut builder = Runtime::builder();
        if let Some(terminal) = Terminal::of_process().filter(|_| !self.report.is_json()) {
            let report = self.report.clone();
            builder = builder.terminal(terminal.on_use(move |is_used| report.hide(is_used)));
        }
        Ok(builder.build()?)
    }

    pub async fn start(
        &self,
        operation: Operation,
        flags: &RunFlags,
        without_state: WithoutState,
    ) -> Result<Run> {
        let stack = self.stack()?.open()?;
        let mut options = flags.options()?;
        options.context.operation = Some(operation);
        options.without_state = without_state;
        Ok(self
            .runtime()?
            .start(&stack, &options, self.control)
            .await?)
    }

    pub fn require_one_format(&self, layout: Layout) -> Result<()> {
        ensure!(
            !self.report.is_json() || layout == Layout::Text,
            "`--json` and `--format` cannot be used together"
        );
        Ok(())
    }
}
