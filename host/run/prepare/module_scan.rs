//! What a run reads of the module's files before any step does. They may be many and large.

use crate::control::Reporter;
use crate::module::{EvaluatedFiles, Module};
use crate::os::{HostSettings, disk};
use crate::report::Result;
use crate::terraform::{self, FoundVariable};
use crate::{Flavor, RunOptions, Stack};

pub(crate) struct ModuleScan {
    pub module: Module,
    pub evaluated: EvaluatedFiles,
    pub found_variables: Vec<FoundVariable>,
}

impl ModuleScan {
    /// A broken file is passed over if it is among `provisional`, which steps are yet to rewrite.
    pub async fn read(
        host: &HostSettings,
        stack: &Stack,
        options: &RunOptions,
        flavor: Flavor,
        provisional: Vec<String>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let stack = stack.clone();
        let named = options.overrides.var_files.clone();
        let environment = host.environment.clone();

        let read = move || {
            let dir = stack.module_dir();
            let mut code_bytes = 0;
            stack.check_dir(dir, &mut code_bytes)?;
            let module = Module::read(dir, flavor, &provisional)?;
            let mut evaluated =
                module.evaluated(dir, flavor, |child| stack.check_dir(child, &mut code_bytes));
            if dir != stack.dir {
                evaluated.add_overlying(dir, &stack.dir);
            }
            Ok(Self {
                evaluated,
                found_variables: terraform::found_variables(
                    &environment,
                    dir,
                    &module,
                    &named,
                    |name| stack.passes_on(name),
                )?,
                module,
            })
        };
        reporter
            .control
            .unless_stopped(disk::off_executor(read))
            .await??
    }
}
