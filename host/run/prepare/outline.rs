//! What can be told of a stack with no CLI and no secret: where its state is, and which variables it has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::{Inputs, Preparation, backend};
use crate::config::{SecretSpec, StepSource, StepSpec, label};
use crate::control::Reporter;
use crate::module::Module;
use crate::os::{disk, records};
use crate::report::{Result, suggest};
use crate::run::working_copy;
use crate::secret::MASK;
use crate::step::Ledger;
use crate::terraform::{self, BackendConfig, Location};
use crate::{Control, Error, Event, Json, Operation, RunOptions, Runtime, Stack, StepKind};

pub(crate) struct Outline {
    /// The stack's backend, or `None` if only the CLI can tell.
    backend: Option<BackendConfig>,
    /// The variables that its module declares, or its configuration refers to.
    pub variables: BTreeSet<String>,
    /// What `[env]` sets.
    environment: BTreeMap<String, String>,
}

impl Outline {
    /// Outlines `stack`. Its steps are called only if one of them may choose the backend, or write
    /// code.
    pub async fn read(
        runtime: &Runtime,
        stack: &Stack,
        options: &RunOptions,
        control: &Control,
    ) -> Result<Self> {
        let referred = stack.referred_variables();
        let mut stack = stack.clone();
        let mut options = RunOptions {
            record: None,
            ..options.clone()
        };
        if !needs_steps(&stack) {
            let has_references = has_backend_references(&stack);
            stack.steps.retain(|step| {
                step.grants.backend.is_some() || (has_references && step.implied_by.is_some())
            });
            if !has_references {
                options = RunOptions {
                    workspace: options.workspace,
                    upgrade: options.upgrade,
                    ..RunOptions::default()
                };
            }
        }

        // The run itself will report all else.
        let reporter =
            Reporter::new(&control.without(|event| !matches!(event, Event::Audit { .. })));
        let reporter = if needs_steps(&stack) {
            reporter
        } else {
            Reporter::new(&control.observed_by(drop))
        };
        let mut outline =
            reporter.clean(Box::pin(Self::preview(runtime, &stack, &options, &reporter)).await)?;
        outline.variables.extend(referred);
        Ok(outline)
    }

    /// Whether only `init` can tell where the state is.
    pub fn is_computed(&self) -> bool {
        self.backend.is_none()
    }

    /// The type of the stack's backend, unless only `init` can tell.
    pub fn backend_type(&self) -> Option<&str> {
        Some(&self.backend.as_ref()?.r#type)
    }

    /// The location of the state of `stack` in `workspace`, were the stack in `dir`.
    pub fn location(&self, stack: &Stack, dir: &Path, workspace: &str) -> Option<Location> {
        let stand_ins: Vec<_> = stack
            .secrets
            .iter()
            .filter_map(|secret| Some((secret.cli_variable()?, stand_in(secret))))
            .collect();
        let environment = stand_ins
            .iter()
            .map(|(name, text)| (*name, &**text))
            .chain(
                self.environment
                    .iter()
                    .map(|(name, text)| (&**name, &**text)),
            )
            .collect();
        self.backend
            .as_ref()?
            .location(dir, workspace, &environment)
    }

    /// The file of each workspace, for a stack in `dir` with the `local` backend.
    pub fn local_states(&self, dir: &Path) -> Vec<PathBuf> {
        let state_of = |workspace: &str| self.backend.as_ref()?.local_state(dir, workspace);

        // The workspace `any` need not exist: it stands for the directory of all workspaces.
        let mut names = vec!["default".to_owned(), "any".to_owned()];
        if let Some(state) = state_of("any")
            && let Some(home) = state.parent().and_then(Path::parent)
        {
            for other in records::files_in(home) {
                if let Some(name) = other.file_name().and_then(|name| name.to_str()) {
                    names.push(name.to_owned());
                }
            }
        }
        names.iter().filter_map(|name| state_of(name)).collect()
    }

    async fn preview(
        runtime: &Runtime,
        stack: &Stack,
        options: &RunOptions,
        reporter: &Reporter,
    ) -> Result<Self> {
        let options = &options.for_operation(Operation::Read);
        let stack = &working_copy::for_reading(runtime, stack, options, None, reporter).await?;
        let ledger = Ledger::read(stack, &stack.dirs(&runtime.host)?)?;
        let mut prepared =
            Preparation::begin(runtime, stack, options, stack.syntax(), &ledger, reporter).await?;
        prepared.inputs = Inputs::unread(stack, |input, output| {
            Json::string(&disk::digest(
                format!("{:?}", (&input.source, output)).as_bytes(),
            ))
        });
        prepared.preview(stand_in).await?;

        for ready in prepared.steps.of_kind(StepKind::Files) {
            if !ready.step.grants.terraform_code {
                continue;
            }
            let files = prepared.call_files(&ready).await?;
            for file in files.iter().filter(|file| Module::loads(&file.path)) {
                prepared
                    .module
                    .add_file(&file.path, &String::from_utf8_lossy(&file.content))?;
            }
        }

        let mut backend = backend::effective(
            &runtime.host,
            stack,
            prepared.backend.as_ref(),
            &prepared.module,
        );
        // With no settings from tfbox, the CLI keeps those of an earlier `init`.
        if let Some(backend) = &mut backend
            && prepared.backend.is_none()
            && stack.trust.is_full()
            && !ledger.backend_settings
        {
            let data_dir = terraform::data_dir(&runtime.host.environment, &stack.dir);
            if let Ok(recorded) = terraform::initialised_backend(&data_dir)
                && recorded.r#type == backend.r#type
            {
                for (key, value) in recorded.settings {
                    backend.settings.entry(key).or_insert(value);
                }
            }
        }

        let is_masked = |backend: &BackendConfig| {
            backend
                .without_credentials()
                .values()
                .any(|text| text.contains(MASK))
        };
        Ok(Self {
            backend: backend.filter(|backend| !is_masked(backend)),
            environment: stack.own_environment(&runtime.host)?,
            variables: prepared.module.variables.into_keys().collect(),
        })
    }
}

/// Whether steps that someone wrote bear on the stack's backend.
pub(crate) fn needs_steps(stack: &Stack) -> bool {
    let has_references = has_backend_references(stack);
    let may_set_variables = |step: &StepSpec| !matches!(step.source, StepSource::Builtin(name, _) if !["vars", "template"].contains(&name));
    stack
        .steps
        .iter()
        .filter(|step| step.implied_by.is_none())
        .any(|step| {
            step.grants.terraform_code
                || step.grants.backend.is_some()
                || (has_references && may_set_variables(step))
        })
}

fn has_backend_references(stack: &Stack) -> bool {
    stack
        .steps
        .iter()
        .any(|step| step.grants.backend.is_some() && step.has_references)
}

/// Each stack's directory with the location of its state, less those of which that cannot be told.
pub(crate) async fn locate_all<'a>(
    runtime: &Runtime,
    stacks: &'a [Stack],
    options: &RunOptions,
    control: &Control,
) -> Vec<(&'a Path, Location)> {
    let mut located = Vec::new();
    for stack in stacks {
        if let Ok(outline) = Outline::read(runtime, stack, options, control).await
            && let Some(location) = outline.location(
                stack,
                &stack.dir,
                &options.workspace_of(&runtime.host, stack),
            )
        {
            located.push((stack.dir.as_path(), location));
        }
    }
    located
}

/// The stacks of each state that more than one has, if one of them `is_concerned`. Returns the
/// directory of that one, and an error with paths from `top`.
pub(crate) fn shared_states<'a>(
    located: impl IntoIterator<Item = (&'a Path, &'a Location)>,
    top: &Path,
    is_concerned: impl Fn(&Path) -> bool,
) -> BTreeMap<&'a Path, Error> {
    let mut sharers = HashMap::<_, BTreeSet<_>>::new();
    for (dir, location) in located {
        sharers.entry(location).or_default().insert(dir);
    }

    let describe = |dirs: BTreeSet<&'a Path>| {
        let concerned = *dirs
            .iter()
            .find(|dir| dirs.len() > 1 && is_concerned(dir))?;
        let names: Vec<_> = dirs.iter().map(|dir| label(top, dir)).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let names = suggest::some_of(&names);
        let error = Error::invalid(format!("these stacks have one state, so each would delete what the others made: {names}"))
            .with_help("give each its own place in the backend; `{stack}` is the path from the top-most extended file");
        Some((concerned, error))
    };
    sharers.into_values().filter_map(describe).collect()
}

/// Two secrets from one source get the same text, and others never do.
fn stand_in(secret: &SecretSpec) -> String {
    let dir = (!secret.command().is_empty()).then_some(&secret.dir);
    disk::digest(format!("{:?}", (&secret.source, &secret.field, dir)).as_bytes())
}
