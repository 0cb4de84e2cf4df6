//! Starts an instance's run from all that the controller has sent so far.

use std::path::PathBuf;
use std::time::Duration;

use super::runner::Session;
use super::source::{VARIABLES_FILE, clamp};
use super::status::{self, Reply};
use super::version::Version;
use crate::literal::hcl::{self, Kind, Token};
use crate::module::Module;
use crate::report::Result;
use crate::run::{ControllerOverrides, Layer, Relaxations};
use crate::terraform::is_remote_backend;
use crate::{ErrorKind, Flavor, Json, Run, RunOptions};

const RELAXED: Relaxations = Relaxations {
    // The controller names the CLI, and what is in the image is all that there is.
    any_cli_version: true,
    // The pod's environment is the operator's, and says nothing of one resource.
    ignore_withheld_environment: true,
    caller_selects_workspace: true,
    // A pod's disk goes with the pod.
    forget_backend: true,
    // What ran on upstream's runner must run on this one.
    marks_are_optional: true,
};

/// How long an interrupted `init` or `plan` may take. The CLI does not heed an interrupt while it waits
/// for a backend, and the controller must have its answer within a pod's 30 seconds of grace.
const GRACE: Duration = Duration::from_secs(15);

impl Session<'_> {
    /// Prepares the stack and initialises it, as the last `Init` asked.
    pub async fn start(&mut self) -> Reply<()> {
        self.instance.forget_run();
        self.learn_environment()?;
        self.learn_environment_sources().await?;
        let backend_settings = self.backend_settings().await?;

        let version = self.instance.version;
        let run = self
            .start_with(backend_settings)
            .await
            .map_err(|error| match error.help() {
                Some(help) if *error.kind() == ErrorKind::Policy && !self.policy.binds_module() => {
                    let help = format!("{help}, which the runner gets from TFBOX_POLICY");
                    error.with_help(help)
                }
                _ => error,
            });
        self.instance
            .set_run(run.map_err(|error| status::command_failure("Init", version, error))?);
        Ok(())
    }

    /// Returns `None` if the run must wait for the variables, which controller 0.9 sends after
    /// `Init`.
    async fn start_with(&mut self, backend_settings: Layer) -> Result<Option<Run>> {
        let mut stack = self.source.stack(self.policy)?;
        let variables = self.instance.variables.iter().flatten();
        let variables: Layer = variables
            .map(|(name, variable)| (name.clone(), variable.setting.clone()))
            .collect();
        let is_in_file = self.write_variables_if_remote(&variables, stack.syntax())?;

        let Self {
            source, instance, ..
        } = &*self;
        // With no choice, a run takes `terraform` if that is there, as the controller does.
        if instance.cli_name == Flavor::Tofu {
            stack.cli.get_or_insert(Flavor::Tofu);
        }
        // Other stacks' state is not where their files say.
        stack.inputs.clear();
        if source.backend.is_some() {
            stack.leave_backend_to_controller()?;
        }

        if instance.version == Version::V0_9
            && instance.variables.is_none()
            && !stack.steps.is_empty()
        {
            return Ok(None);
        }

        let overrides = ControllerOverrides {
            variables,
            rank: VARIABLES_FILE,
            is_in_file,
            // `Plan` reports the paths that are not files.
            var_files: self
                .var_files()?
                .into_iter()
                .filter(|path| path.is_file())
                .collect(),
            environment: self.environment(),
            hidden: source.hidden.clone(),
            backend_file: source
                .backend
                .as_ref()
                .filter(|text| names_backend(text))
                .map(|_| instance.version.backend_file()),
            backend_settings,
            grace: Some(GRACE),
        };

        let mut options = RunOptions {
            workspace: Some(instance.resource.workspace().to_owned()),
            overrides: overrides.into(),
            relaxed: RELAXED,
            ..instance.init.clone().unwrap_or_default()
        };
        // The controller has this id in its own log.
        options.context.run_id = (instance.version != Version::V0_9).then(|| instance.id.clone());
        let run = self
            .runtime
            .start_reporting(&stack, &options, &source.reporter)
            .await?;

        // A second start, for the variables, need not look for newer providers again.
        if let Some(init) = &mut self.instance.init {
            init.upgrade = false;
        }
        Ok(Some(run))
    }

    /// Writes the file that upstream's runner does, if the backend is a service that may run the CLI,
    /// and returns whether it has. Such a service ranks a file's variables below its own and a flag's
    /// above them, or takes no flags. Any other run gets its variables in memory.
    fn write_variables_if_remote(&mut self, variables: &Layer, syntax: Flavor) -> Result<bool> {
        let module = Module::read(&self.source.dir, syntax, &[]).unwrap_or_default();
        let is_remote = module
            .backend
            .is_some_and(|backend| is_remote_backend(&backend.r#type));
        if is_remote {
            let json = Json::object(
                variables
                    .iter()
                    .map(|(name, setting)| (name, &setting.value)),
            );
            let path = self.source.dir.join(VARIABLES_FILE);
            self.source.write_hidden(&path, json.as_str().as_bytes())?;
        }
        Ok(is_remote)
    }

    pub fn var_files(&self) -> Result<Vec<PathBuf>> {
        self.instance
            .resource
            .spec
            .tf_vars_files
            .iter()
            .map(|path| clamp(self.source.root(), path))
            .collect()
    }
}

/// Whether the text has a backend's block. A resource's own text may hold only other settings.
fn names_backend(text: &[u8]) -> bool {
    let is_block =
        |token: &Token<'_>| token.kind == Kind::Name && matches!(token.text, "backend" | "cloud");
    hcl::lex(&String::from_utf8_lossy(text)).is_ok_and(|tokens| tokens.iter().any(is_block))
}
