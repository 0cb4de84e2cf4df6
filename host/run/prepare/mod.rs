//! All that comes before `init`, and that `render` shares with a real run.

pub(crate) mod backend;
mod backend_memory;
mod cli_selector;
pub(crate) mod environment;
pub(crate) mod inputs;
mod module_scan;
pub(crate) mod policy_init;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backend::Backend;
pub(crate) use backend_memory::BackendMemory;
pub(crate) use cli_selector::{CliSelector, Found};
pub(crate) use environment::{environment, for_providers};
pub(crate) use inputs::Inputs;
use module_scan::ModuleScan;
use variables::Variables;
pub(crate) use variables::{Layer, Setting};

use crate::config::{SecretSpec, StepSpec};
use crate::control::Reporter;
use crate::module::Module;
use crate::plan::saved::Header;
use crate::report::Result;
use crate::run::{RunOptions, WithoutState, intent};
use crate::sandbox::{Assigned, Offered, PendingFile, Scope, Step};
use crate::secret::{MASK, Source};
use crate::step::{Ledger, ReadyStep, Recorder, Steps, protected_paths, refused};
use crate::terraform::{OwnRank, OwnVariable};
use crate::{Error, Flavor, Json, Runtime, Stack, StepKind};

pub(crate) struct Preparation<'a> {
    stack: &'a Stack,
    options: &'a RunOptions,
    pub module: Module,
    /// What the CLI finds by itself, lowest first.
    pub own_variables: Vec<OwnVariable>,
    pub steps: Steps,
    pub variables: Variables,
    pub backend: Option<Backend>,
    pub inputs: Inputs,
    /// That of a saved plan, whose variables override all others.
    pub planned: Option<&'a Header>,
    /// The steps that `--var-file` implies, and then what they set.
    flagged: Vec<ReadyStep>,
    flagged_layer: Layer,
    /// What the policy's steps set, which nothing overrides.
    mandatory_layer: Layer,
    /// Each step that put a placeholder into a variable, with that variable.
    destinations: Vec<(Arc<Step>, String)>,
    /// Whether every `vars` step has succeeded.
    has_variables: bool,
    /// In a preview, the mask stands in for every secret.
    stand_in: Option<Json>,
}

impl<'a> Preparation<'a> {
    /// Reads the module and loads every step, so that what is broken shows before anything runs.
    pub async fn begin(
        runtime: &Runtime,
        stack: &'a Stack,
        options: &'a RunOptions,
        flavor: Flavor,
        ledger: &Ledger,
        reporter: &Reporter,
    ) -> Result<Self> {
        let (dir, sandbox) = (&stack.dir, runtime.sandbox.clone());
        if options
            .workspace
            .as_ref()
            .is_some_and(|name| name.trim().is_empty())
        {
            // The CLI would quietly use another.
            return Err(Error::invalid("the workspace's name is empty"));
        }
        options
            .var_files
            .iter()
            .try_for_each(|path| stack.check_given(path))?;
        options
            .record
            .iter()
            .try_for_each(|path| stack.check_given(path))?;
        let provisional = ledger.files.keys().cloned().collect();
        let ModuleScan {
            module,
            evaluated,
            own_variables,
        } = ModuleScan::of(stack, options, flavor, provisional, reporter).await?;
        let flagged: Vec<_> = options
            .var_files
            .iter()
            .map(|it| StepSpec::var_file("--var-file", dir, it))
            .collect();
        let mut scope = Scope {
            protected_paths: protected_paths::of(stack, &flagged, ledger),
            stack: stack.name.clone(),
            workspace: options.workspace_of(stack),
            secrets: BTreeMap::new(),
            known_secrets: reporter.secrets.clone(),
        };
        protected_paths::add_module(&mut scope.protected_paths, &module, evaluated);
        let supplied = options.supplied.iter().flat_map(|it| it.hidden.clone());
        scope
            .protected_paths
            .hidden
            .extend(supplied.map(|path| (path, "it came from a Secret")));
        scope.protected_paths.named.extend(options.supplied_files());
        let recorder = options
            .record
            .as_ref()
            .map(|it| Recorder::new(dir, it))
            .transpose()?;
        scope
            .protected_paths
            .hidden
            .extend(recorder.iter().map(|it| {
                (
                    it.dir.clone(),
                    "recordings hold what other steps were given",
                )
            }));
        let loaded =
            ReadyStep::load_all(&sandbox, stack, &stack.steps, recorder.is_some(), reporter)
                .await?;
        let reviewers = loaded
            .iter()
            .filter(|it| it.step.component.exports(StepKind::Review));
        scope.protected_paths.review_inputs = reviewers
            .flat_map(|it| it.step.grants.read.clone())
            .collect();
        Ok(Self {
            flagged: ReadyStep::load_all(&sandbox, stack, &flagged, false, reporter).await?,
            steps: Steps {
                sandbox,
                scope: scope.into(),
                reporter: reporter.clone(),
                loaded,
                recorder,
            },
            stack,
            options,
            module,
            own_variables,
            variables: Variables::default(),
            backend: None,
            inputs: Inputs::default(),
            planned: None,
            flagged_layer: Layer::new(),
            mandatory_layer: Layer::new(),
            destinations: Vec::new(),
            has_variables: false,
            stand_in: None,
        })
    }

    /// As [`choose`](Self::choose), with no secret used: `stand_in` gives the text for each.
    pub async fn preview(&mut self, stand_in: impl Fn(&SecretSpec) -> String) -> Result<()> {
        self.stand_in = Some(Json::string(MASK));
        self.learn_secrets().await;
        let secrets = self
            .stack
            .secrets
            .iter()
            .map(|secret| (secret.name.clone(), stand_in(secret)));
        self.choose(&secrets.collect()).await
    }

    /// For work that uses no secret, which must know them all the same: a step may be granted a file
    /// that has a copy. Programs and stores are asked only if such a grant has a wildcard.
    pub async fn learn_secrets(&mut self) {
        let mut grants = self.stack.steps.iter().flat_map(|step| &step.grants.read);
        let has_wildcard = grants.any(|glob| glob.has_wildcard());
        let reporter = &self.steps.reporter;
        for secret in &self.stack.secrets {
            if has_wildcard || matches!(secret.source, Source::Env(_) | Source::File(_)) {
                let _ = reporter
                    .control
                    .unless_stopped(self.stack.fetch(secret, &reporter.secrets))
                    .await;
            }
        }
    }

    /// Runs the `vars` and `backend` steps. `secrets` has the declared ones.
    pub async fn choose(&mut self, secrets: &BTreeMap<String, String>) -> Result<()> {
        self.steps.scope_mut().secrets = secrets
            .iter()
            .map(|(name, value)| (name.clone(), Json::string(value)))
            .collect();

        // The top layers are read first, so that their secrets are known before any step logs.
        self.add_own_variables()?;
        self.inputs
            .layer
            .iter()
            .try_for_each(|(name, it)| self.learn(name, &it.value))?;
        for loaded in std::mem::take(&mut self.flagged) {
            let layer = self.call_vars(&loaded).await?;
            self.flagged_layer.extend(layer);
        }
        let top = self.top_layers()?;
        self.settle_inputs(&top)?;
        let (mandatory, own): (Vec<_>, Vec<_>) = self
            .steps
            .of(StepKind::Vars)
            .into_iter()
            .partition(|it| it.spec.is_mandatory);
        let supplied = self.supplied_layer()?;
        let (implied, listed) = own.split_at(own.partition_point(ReadyStep::is_implied));
        for (called, then) in [(implied, self.inputs.layer.clone()), (listed, Layer::new())] {
            for loaded in called {
                // They are a resource's only settings, so its source's steps must see them.
                self.add_over_steps(supplied.clone());
                let layer = self.call_vars(loaded).await?;
                self.variables.add(layer);
            }
            self.variables.add(then);
        }
        self.add_over_steps(top.clone());
        for loaded in mandatory {
            let layer = self.call_vars(&loaded).await?;
            self.variables.add(layer.clone());
            self.mandatory_layer.extend(layer);
        }
        self.finish_variables(top)?;
        self.has_variables = true;
        let supplied = self
            .options
            .supplied
            .as_ref()
            .map_or(&[][..], |it| &it.backend_settings);
        self.backend = backend::choose(&mut self.steps, &self.module, supplied).await?;
        Ok(())
    }

    /// Tells the recorder what the run knows of its secrets. `is_ready` says that they were fetched,
    /// and that every step before `init` has succeeded.
    pub fn brief_recorder(&mut self, is_ready: bool) {
        let Some(recorder) = &mut self.steps.recorder else {
            return;
        };
        let routed = || {
            self.stack
                .secrets
                .iter()
                .filter_map(|it| it.to_var.as_ref())
        };
        let declared = || {
            self.module
                .variables
                .keys()
                .filter(|name| self.module.is_secret(name))
        };
        recorder.secret_variables = declared().chain(routed()).cloned().collect();
        let unknown = declared().find(|&name| !self.has_variables && routed().all(|it| it != name));
        let doubt = if self.steps.scope.secrets.len() < self.stack.secrets.len()
            || (self.stand_in.is_some() && !self.stack.secrets.is_empty())
        {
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
        recorder.doubt = doubt.filter(|_| !is_ready);
    }

    pub async fn call_files(&self, loaded: &ReadyStep) -> Result<Vec<PendingFile>> {
        let (steps, variables) = (&self.steps, self.offered());
        let call = steps.sandbox.files(&loaded.step, &steps.scope, &variables);
        Ok(steps
            .settle(loaded, StepKind::Files, call, |()| Ok(()))
            .await?
            .files)
    }

    /// For when steps have changed the module's files, and so perhaps its declarations.
    pub async fn reread_module(&mut self, flavor: Flavor) -> Result<()> {
        let ModuleScan {
            module,
            evaluated,
            own_variables,
        } = ModuleScan::of(
            self.stack,
            self.options,
            flavor,
            Vec::new(),
            &self.steps.reporter,
        )
        .await?;
        protected_paths::add_module(
            &mut self.steps.scope_mut().protected_paths,
            &module,
            evaluated,
        );
        (self.module, self.own_variables) = (module, own_variables);
        self.add_own_variables()?;
        let top = self.top_layers()?;
        self.finish_variables(top)?;
        self.variables
            .all()
            .into_iter()
            .try_for_each(|(name, setting)| self.learn(name, &setting.value))
    }

    /// Holds the variables against the module, which must be complete by now.
    pub fn check_variables(&mut self) -> Result<()> {
        for (step, name) in &self.destinations {
            variables::check_destination(&self.module, &step.name, name).inspect_err(|_| {
                let refused = refused(&step.name, &step.component.digest, "secrets", name);
                self.steps.reporter.emit(refused);
            })?;
        }
        if !self.options.is_source {
            self.require_declared()?;
        }
        self.variables
            .keep_declared(&self.module, &self.steps.reporter);
        if self.options.without_state != WithoutState::Proceed {
            let set = self.variables.all();
            let is_set = |name: &String| {
                set.contains_key(&**name) || self.own_variables.iter().any(|own| own.name == *name)
            };
            let mut unset = self.module.variables.keys().filter(|name| !is_set(name));
            unset.try_for_each(|name| intent::check_unset_variable(self.stack, name))?;
        }
        Ok(())
    }

    /// The variables that receive a secret, though the module does not call them sensitive.
    pub fn unmarked_variables(&self) -> BTreeSet<String> {
        let declared = &self.steps.scope.secrets;
        let set = self.variables.all();
        let is_secret = |name: &str| match set.get(name) {
            Some(setting)
                if setting.marked || declared.values().any(|secret| *secret == setting.value) =>
            {
                true
            }
            Some(setting) if !setting.origin.starts_with("TF_VAR_") => false,
            _ => self.stack.secrets.iter().any(|secret| {
                secret
                    .to_env
                    .as_ref()
                    .and_then(|to| to.strip_prefix("TF_VAR_"))
                    == Some(name)
            }),
        };
        let names = self.module.variables.keys();
        names
            .filter(|name| !self.module.is_secret(name) && is_secret(name))
            .cloned()
            .collect()
    }

    /// A name that was given for this very stack, and that its module lacks, is a mistake.
    fn require_declared(&self) -> Result<()> {
        let own = &self.stack.own_names;
        let secrets = own
            .secret_variables
            .iter()
            .map(|(name, secret)| (name, format!("secret `{secret}`")));
        let inputs = own
            .input_variables
            .iter()
            .filter(|_| !self.stack.inputs.is_empty());
        let inputs = inputs.map(|(name, input)| (name, format!("input `{input}`")));
        // Among many stacks, a flag need suit only one.
        let flags = self
            .options
            .vars
            .iter()
            .filter(|_| self.options.output_cache.is_none());
        let mut named = secrets
            .chain(inputs)
            .chain(flags.map(|(name, _)| (name, "--var".to_owned())));
        match named.find(|(name, _)| !self.module.variables.contains_key(*name)) {
            Some((name, origin)) => Err(variables::undeclared(name, &origin, &self.module)),
            None => Ok(()),
        }
    }

    /// `top` is what overrides the inputs. A saved plan's variables do too, if it can tell by itself
    /// whether its inputs have changed.
    fn settle_inputs(&mut self, top: &Layer) -> Result<()> {
        let planned = self
            .planned
            .and_then(|header| Some((&header.variables, header.inputs.as_ref()?)));
        let is_overridden = |name: &str| {
            top.iter().any(|(other, _)| other == name)
                || planned.is_some_and(|(variables, inputs)| {
                    variables.contains_key(name) && !inputs.contains_key(name)
                })
        };
        self.inputs
            .settle(self.options, is_overridden, &self.steps.reporter)?;

        let Some((_, then)) = planned else {
            return Ok(());
        };
        let now = self.inputs.digests(&self.module);
        let Some(name) = then
            .keys()
            .chain(now.keys())
            .find(|&name| then.get(name) != now.get(name))
        else {
            return Ok(());
        };
        let setting = self.inputs.layer.iter().find(|(other, _)| other == name);
        Err(fixed_by_plan(
            name,
            setting.map_or("an input", |(_, setting)| &setting.origin),
        )
        .with_help("plan again"))
    }

    pub fn offered(&self) -> Vec<Offered<'_>> {
        self.variables
            .all()
            .into_iter()
            .map(|(name, setting)| self.offer(name, setting))
            .collect()
    }

    fn offer<'b>(&'b self, name: &'b str, setting: &'b Setting) -> Offered<'b> {
        let mut offered = setting.offer(name, &self.steps.reporter.secrets);
        offered.sensitive |= self.module.is_secret(name);
        offered.value = self
            .stand_in
            .as_ref()
            .filter(|_| offered.sensitive)
            .unwrap_or(offered.value);
        offered
    }

    fn learn(&self, name: &str, value: &Json) -> Result<()> {
        if self.module.is_secret(name) {
            self.steps.reporter.secrets.add(value.node())
        } else {
            Ok(())
        }
    }

    fn supplied_layer(&self) -> Result<Layer> {
        let Some(supplied) = &self.options.supplied else {
            return Ok(Layer::new());
        };
        supplied.layer(
            &self.module,
            &self.own_variables,
            &self.steps.reporter.secrets,
        )
    }

    /// A controller's variables files rank higher still.
    fn add_over_steps(&mut self, layer: Layer) {
        self.variables.add(layer);
        let named = self
            .own_variables
            .iter()
            .filter(|own| own.rank == OwnRank::Named);
        named.for_each(|it| self.variables.withdraw(&it.name));
    }

    fn finish_variables(&mut self, mut top: Layer) -> Result<()> {
        top.retain(|(name, _)| self.mandatory_layer.iter().all(|(it, _)| it != name));
        self.add_over_steps(top.clone());
        // As in the plain CLI, only a later flag overrides one from the environment.
        let is_flagged = |name: &String| {
            self.flagged_layer.iter().any(|(other, _)| other == name)
                || self.options.vars.iter().any(|(other, _)| other == name)
        };
        for own in self
            .own_variables
            .iter()
            .filter(|own| own.rank == OwnRank::ExtraFlag && !is_flagged(&own.name))
        {
            self.variables.withdraw(&own.name);
        }
        self.variables.add(self.mandatory_layer.clone());
        let Some(Header {
            variables: planned,
            inputs: digests,
            ..
        }) = self.planned
        else {
            return Ok(());
        };
        // A secret may have been rotated, but a flag or a policy that has no effect must not pass unnoticed.
        let layers = top.iter().chain(&self.mandatory_layer);
        let wanted: BTreeMap<_, _> = layers.map(|(name, it)| (name, it)).collect();
        let is_changed = |name: &str, setting: &Setting| {
            self.module.is_planned(name)
                && planned
                    .get(name)
                    .is_none_or(|saved| saved.value != setting.value)
        };
        if let Some((name, setting)) = wanted
            .into_iter()
            .find(|(name, setting)| !setting.marked && is_changed(name, setting))
        {
            let is_flag = top.iter().any(|(other, _)| other == name);
            let help = if is_flag {
                "leave it out, or plan again"
            } else {
                "plan again"
            };
            return Err(fixed_by_plan(name, &setting.origin).with_help(help));
        }
        // A plan of format 1 has its inputs only as variables.
        let is_changed_input = |(name, setting): &(&str, &Setting)| {
            self.inputs.has_set(name, setting) && is_changed(name, setting)
        };
        if digests.is_none()
            && let Some((name, setting)) = self.variables.all().into_iter().find(is_changed_input)
        {
            return Err(fixed_by_plan(name, &setting.origin).with_help("plan again"));
        }
        self.variables.restore(&self.module, planned);
        let mut secret = planned
            .iter()
            .filter(|(name, it)| it.secret || self.module.is_secret(name));
        secret.try_for_each(|(_, it)| self.steps.reporter.secrets.add(it.value.node()))
    }

    pub fn add_own_variables(&mut self) -> Result<()> {
        for (name, declaration) in &self.module.variables {
            declaration
                .default
                .iter()
                .try_for_each(|default| self.learn(name, default))?;
        }
        for OwnVariable {
            name,
            value,
            origin,
            ..
        } in &self.own_variables
        {
            let marked = self
                .options
                .supplied
                .as_ref()
                .is_some_and(|it| it.hides(&self.stack.dir, origin));
            if let Some(value) = value
                .as_ref()
                .filter(|_| marked || self.module.is_secret(name))
            {
                self.steps.reporter.secrets.add(value.node())?;
            }
            let setting = value.clone().map(|value| Setting {
                value,
                origin: origin.clone(),
                marked,
            });
            self.variables.set_own(name.clone(), setting);
        }
        Ok(())
    }

    async fn call_vars(&mut self, loaded: &ReadyStep) -> Result<Layer> {
        // A shorthand only replaces variables, so it need not be sent the earlier ones.
        let so_far = if loaded.is_implied() {
            Vec::new()
        } else {
            self.offered()
        };
        let call = self
            .steps
            .sandbox
            .vars(&loaded.step, &self.steps.scope, &so_far);
        let learn = |all: &Vec<Assigned>| {
            let mut plain = all
                .iter()
                .filter(|it| self.stand_in.is_none() || !it.has_placeholder);
            plain.try_for_each(|it| self.learn(&it.name, &it.value))
        };
        let assigned = self
            .steps
            .settle(loaded, StepKind::Vars, call, learn)
            .await?
            .value;
        let filled = assigned.iter().filter(|it| it.has_placeholder);
        self.destinations
            .extend(filled.map(|it| (loaded.step.clone(), it.name.clone())));
        let setting = |it: Assigned| {
            (
                it.name,
                Setting {
                    value: it.value,
                    origin: loaded.origin(),
                    marked: it.has_placeholder,
                },
            )
        };
        Ok(assigned.into_iter().map(setting).collect())
    }

    /// What overrides the steps: secrets, a controller's, then `--var-file`, then `--var`.
    fn top_layers(&self) -> Result<Layer> {
        let mut layer = Layer::new();
        let not_literal = |name: &str, origin: &str| {
            Error::invalid(format!(
                "{origin} gives `{name}` text, and the module declares a collection"
            ))
            .with_help("write a literal, such as [\"a\", \"b\"] or {key = \"value\"}")
        };
        for (secret, name) in self
            .stack
            .secrets
            .iter()
            .filter_map(|it| Some((&it.name, it.to_var.as_ref()?)))
        {
            let (origin, mut value) = (
                format!("secret `{secret}`"),
                self.steps.scope.secrets[secret].clone(),
            );
            if let (Some(declaration), None) = (self.module.variables.get(name), &self.stand_in) {
                value = declaration
                    .parse_secret(&value.to_text())
                    .ok_or_else(|| not_literal(name, &origin))?;
                self.steps.reporter.secrets.add(value.node())?;
            }
            layer.push((
                name.clone(),
                Setting {
                    value,
                    origin,
                    marked: true,
                },
            ));
        }
        layer.extend(self.supplied_layer()?);
        layer.extend(self.flagged_layer.iter().cloned());
        for (name, text) in &self.options.vars {
            let parsed = self
                .module
                .variables
                .get(name)
                .map_or_else(|| Some(Json::string(text)), |it| it.parse(text));
            let value = parsed.ok_or_else(|| not_literal(name, "--var"))?;
            self.learn(name, &value)?;
            layer.push((
                name.clone(),
                Setting {
                    value,
                    origin: "--var".to_owned(),
                    marked: false,
                },
            ));
        }
        Ok(layer)
    }
}

fn fixed_by_plan(name: &str, origin: &str) -> Error {
    Error::invalid(format!(
        "{origin} changes `{name}`, which the saved plan has fixed"
    ))
}
