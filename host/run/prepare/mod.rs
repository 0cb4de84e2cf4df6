//! The prepare stage: all that comes before `init`. Previews share it with real runs.

pub(super) mod backend;
mod cli_selector;
mod declarations;
pub(super) mod environment;
mod evaluator;
mod gather;
pub(super) mod inputs;
mod module_scan;
pub(crate) mod outline;
mod precedence;
mod references;
mod saved_variables;
mod setting;
mod unused;
mod variables;

use std::collections::BTreeMap;
use std::sync::Arc;

use backend::Backend;
pub(crate) use cli_selector::{CliSearch, CliSelector};
pub(crate) use environment::provider_environment;
use evaluator::Evaluator;
pub(crate) use inputs::Inputs;
use module_scan::ModuleScan;
pub(crate) use precedence::Rank;
pub(crate) use setting::{Layer, Setting};
use variables::Variables;

use crate::config::{SecretSpec, StepSpec};
use crate::control::Reporter;
use crate::module::Module;
use crate::os::HostSettings;
use crate::plan::saved::{Header, SavedVariable};
use crate::report::Result;
use crate::runtime::fetch_secret;
use crate::sandbox::{PendingFile, Step};
use crate::secret::{MASK, Source};
use crate::step::{GeneratedFiles, Ledger, ReadyStep, Steps, context, protected_paths};
use crate::terraform::FoundVariable;
use crate::{Flavor, Json, RunOptions, Runtime, Stack, StepKind};

/// A run whose steps are loaded, and which they are filling in.
pub(crate) struct Preparation<'a> {
    host: &'a HostSettings,
    stack: &'a Stack,
    options: &'a RunOptions,
    evaluator: Evaluator<'a>,
    pub module: Module,
    /// The variables that the CLI finds by itself, lowest first.
    pub found_variables: Vec<FoundVariable>,
    pub steps: Steps,
    pub variables: Variables,
    /// `None` leaves the module its own backend.
    pub backend: Option<Backend>,
    pub inputs: Inputs,
    /// The header of the saved plan that the run is for.
    pub saved_plan: Option<&'a Header>,
    /// Whether that plan no longer holds, so that a new one is made in its place.
    pub replans: bool,
    /// What a saved plan keeps of the variables, once they are checked.
    pub saved_variables: BTreeMap<String, SavedVariable>,
    /// A digest of the variables that the configuration spells out.
    pub literal_variables: String,
    /// The shorthand steps that read the files of `--var-file`.
    var_file_steps: Vec<ReadyStep>,
    /// Each step that put a placeholder into a variable, with that variable's name.
    secret_destinations: Vec<(Arc<Step>, String)>,
    /// Whether every `vars` step has succeeded.
    has_variables: bool,
    /// What a preview shows in place of every secret.
    stand_in: Option<Json>,
}

impl<'a> Preparation<'a> {
    /// Reads the module and loads every step, so that what is broken shows before anything runs.
    pub async fn begin(
        runtime: &'a Runtime,
        stack: &'a Stack,
        options: &'a RunOptions,
        flavor: Flavor,
        ledger: &Ledger,
        reporter: &Reporter,
    ) -> Result<Self> {
        let host = &runtime.host;
        options.check(stack)?;

        let provisional = ledger.files.keys().cloned().collect();
        let ModuleScan {
            module,
            evaluated,
            mut found_variables,
        } = ModuleScan::read(host, stack, options, flavor, provisional, reporter).await?;
        let evaluator = Evaluator {
            runtime,
            stack,
            reporter: reporter.clone(),
        };
        evaluator.complete(&mut found_variables, &module).await?;

        let var_file_spec = |file: &String| StepSpec::var_file("--var-file", &stack.dir, file);
        let var_file_specs: Vec<_> = options.var_files.iter().map(var_file_spec).collect();
        let mut protected = protected_paths::for_run(host, stack, &var_file_specs, ledger);
        protected_paths::add_module(&mut protected, &module, evaluated);
        options.overrides.protect(&mut protected);

        let mut steps = Steps::new(runtime, stack, protected, reporter);
        steps.scope_mut().workspace = options.workspace_of(host, stack);
        let given = options.with_run_id(host, &reporter.control).context;
        steps.scope_mut().context = context::complete(&host.environment, stack, &given).await;
        if let Some(dir) = &options.record {
            steps.record_in(&stack.dir, dir)?;
        }
        steps.add(stack, &stack.steps).await?;
        let mut var_file_steps = Vec::new();
        for spec in &var_file_specs {
            var_file_steps.push(steps.load(stack, spec).await?);
        }

        // No step may write what a review step reads, such as its policies.
        let reviewers = steps.of_kind(StepKind::Review).into_iter();
        steps.scope_mut().protected_paths.review_inputs = reviewers
            .flat_map(|ready| ready.step.grants.read.clone())
            .collect();

        Ok(Self {
            host,
            stack,
            options,
            evaluator,
            module,
            found_variables,
            steps,
            variables: Variables::default(),
            backend: None,
            inputs: Inputs::default(),
            saved_plan: None,
            replans: false,
            saved_variables: BTreeMap::new(),
            literal_variables: String::new(),
            var_file_steps,
            secret_destinations: Vec::new(),
            has_variables: false,
            stand_in: None,
        })
    }

    /// Whether `secret` serves only `notify` steps, in a run that calls none.
    pub fn can_do_without(&self, secret: &SecretSpec) -> bool {
        use StepKind::{Backend, Files, Notify, Outputs, Review, Vars};
        let is_used_by = |kind| {
            let steps = self.steps.of_kind(kind);
            steps
                .iter()
                .any(|ready| ready.step.grants.secrets.contains(&secret.name))
        };
        let operation = self.options.context.operation;
        // An input that names a backend may have any secret for it.
        (self.options.is_source || operation.is_some_and(|it| !it.is_announced()))
            && secret.to_var.is_none()
            && secret.to_env.is_none()
            && self
                .stack
                .inputs
                .iter()
                .all(|input| input.stack().is_some())
            && is_used_by(Notify)
            && ![Vars, Backend, Files, Review, Outputs]
                .into_iter()
                .any(is_used_by)
    }

    /// Runs the `vars` steps and then the `backend` steps.
    pub async fn choose(&mut self) -> Result<()> {
        self.gather_variables().await?;
        self.has_variables = true;

        for ready in self.steps.of_kind(StepKind::Backend) {
            if ready.spec.has_references {
                let config = self.expand(&ready.spec.config, &ready.step.name)?;
                self.steps.reconfigure(&ready.step.name, config);
            }
        }
        let overrides = &self.options.overrides.backend_settings;
        self.backend = backend::choose(&mut self.steps, &self.module, overrides).await?;
        Ok(())
    }

    /// As [`choose`](Self::choose), with no secret used outside a request: `stand_in` gives the text
    /// for each.
    pub async fn preview(&mut self, stand_in: impl Fn(&SecretSpec) -> String) -> Result<()> {
        self.stand_in = Some(Json::string(MASK));
        self.learn_secrets().await;
        let kinds = [StepKind::Vars, StepKind::Backend, StepKind::Files];
        self.steps.offer_sendable_secrets(self.stack, &kinds).await;

        let secrets = self
            .stack
            .secrets
            .iter()
            .map(|secret| (secret.name.clone(), stand_in(secret)));
        self.steps.offer_stand_ins(&secrets.collect());
        self.choose().await
    }

    /// Learns the secrets for work that uses none, and must mask them all the same: a step may be
    /// granted a file that has a copy. Programs and stores are asked only if such a grant has a
    /// wildcard.
    pub async fn learn_secrets(&mut self) {
        let mut grants = self.stack.steps.iter().flat_map(|step| &step.grants.read);
        let has_wildcard = grants.any(|glob| glob.has_wildcard());

        let reporter = &self.steps.reporter;
        for secret in &self.stack.secrets {
            if has_wildcard || matches!(secret.source, Source::Env(_) | Source::File(_)) {
                let _ = fetch_secret(self.host, self.stack, secret, reporter).await;
            }
        }
    }

    /// Runs the `files` steps, and puts their files on the disk. Returns whether the module may have changed.
    pub async fn generate_files(&mut self, generated: &mut GeneratedFiles) -> Result<bool> {
        // Steps would fail without their inputs, and what they wrote before serves for reading the state.
        if self.inputs.are_broken()
            && generated
                .ledger()
                .paths_of(StepKind::Files)
                .next()
                .is_some()
        {
            return Ok(false);
        }

        let is_apart = self.stack.source.is_some();
        let has_module_file = |ledger: &Ledger| {
            ledger
                .paths_of(StepKind::Files)
                .any(|path| is_apart || !path.contains('/'))
        };
        let had_module_file = has_module_file(generated.ledger());
        for ready in self.steps.of_kind(StepKind::Files) {
            let files = self.call_files(&ready).await?;
            generated
                .commit(&mut self.steps, &ready.step.name, StepKind::Files, &files)
                .await?;
        }
        generated.remove_unclaimed(StepKind::Files)?;

        Ok(had_module_file || has_module_file(generated.ledger()))
    }

    /// Calls one `files` step, and writes nothing.
    pub async fn call_files(&self, ready: &ReadyStep) -> Result<Vec<PendingFile>> {
        self.steps.files(ready, &self.offered(|_| true)).await
    }

    /// Reads the module again after steps have changed its files, and so perhaps its declarations.
    pub async fn reread_module(&mut self, flavor: Flavor) -> Result<()> {
        let scan = ModuleScan::read(
            self.host,
            self.stack,
            self.options,
            flavor,
            Vec::new(),
            &self.steps.reporter,
        )
        .await?;
        protected_paths::add_module(
            &mut self.steps.scope_mut().protected_paths,
            &scan.module,
            scan.evaluated,
        );
        self.module = scan.module;
        self.found_variables = scan.found_variables;
        self.evaluator
            .complete(&mut self.found_variables, &self.module)
            .await?;

        self.regather_variables()
    }

    /// Writes down the calls so far, if the run records them. `is_complete` says that the secrets were
    /// fetched, and that every step before `init` has succeeded.
    pub async fn write_recordings(&mut self, is_complete: bool) {
        self.brief_recorder(is_complete);
        self.steps.write_recordings().await;
    }

    /// Tells the recorder what the run knows of its secrets.
    pub fn brief_recorder(&mut self, is_complete: bool) {
        let Some(recorder) = &mut self.steps.recorder else {
            return;
        };
        let routed = || {
            self.stack
                .secrets
                .iter()
                .filter_map(|secret| secret.to_var.as_ref())
        };
        let declared = || {
            self.module
                .variables
                .keys()
                .filter(|name| self.module.is_secret(name))
        };
        recorder.secret_variables = declared().chain(routed()).cloned().collect();

        let lacks_secrets = self.steps.scope.secrets.len() < self.stack.secrets.len()
            || (self.stand_in.is_some() && !self.stack.secrets.is_empty());
        let unknown =
            declared().find(|&name| !self.has_variables && routed().all(|other| other != name));
        recorder.doubt = if is_complete {
            None
        } else if lacks_secrets {
            Some("this command does not fetch the stack's secrets, so it cannot mask them; record a `plan`".to_owned())
        } else if self
            .stack
            .steps
            .iter()
            .any(|step| step.grants.terraform_code)
        {
            Some("a step writes Terraform code, so only a `plan` that gets past it knows which variables are sensitive".to_owned())
        } else {
            unknown.map(|name| format!("it may hold the value of `{name}`, which is sensitive, and not known until every `vars` step has succeeded"))
        };
    }
}
