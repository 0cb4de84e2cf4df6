//! Has the CLI evaluate the expressions in a run's variables files. A run with none starts no CLI for it.

use std::collections::HashSet;
use std::sync::Arc;

use super::CliSelector;
use crate::config::StepSource;
use crate::control::Reporter;
use crate::literal::format::Format;
use crate::literal::source;
use crate::module::Module;
use crate::os::{Scratch, disk};
use crate::program::Program;
use crate::report::Result;
use crate::sandbox::{Scope, Step};
use crate::step::ReadyStep;
use crate::terraform::{
    ChildEnvironment, Cli, Evaluated, Expression, FoundVariable, ScratchCli, Written,
    hcl_assignments,
};
use crate::{ErrorKind, Json, Runtime, Stack, builtin};

pub(super) struct Evaluator<'a> {
    pub runtime: &'a Runtime,
    pub stack: &'a Stack,
    pub reporter: Reporter,
}

impl Evaluator<'_> {
    /// Fills in the variables that the CLI finds by itself. The CLI passes over an expression that is
    /// overridden, so one that has no value is an error here only if it would have to be masked.
    pub async fn complete(&self, found: &mut [FoundVariable], module: &Module) -> Result<()> {
        for is_secret in [true, false] {
            let mut later = HashSet::new();
            let unknown = found.iter_mut().rev().filter(|variable| {
                let wins = later.insert(variable.name.clone());
                module.is_secret(&variable.name) == is_secret && (wins || is_secret)
            });
            let (slots, expressions): (Vec<_>, Vec<_>) = unknown
                .filter_map(|variable| Some((&mut variable.value, variable.expression.as_ref()?)))
                .unzip();
            match self.evaluate(&expressions).await {
                Ok(values) => {
                    for (slot, value) in slots.into_iter().zip(values) {
                        *slot = Some(value.value);
                    }
                }
                Err(error) if is_secret || *error.kind() != ErrorKind::Invalid => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Returns `ready`, which for `builtin:vars` has the values of its files' expressions in its config.
    /// They are returned too. The files are read by the step's own grant, and the step reports one that cannot be.
    pub async fn configure(
        &self,
        ready: &ReadyStep,
        scope: &Scope,
    ) -> Result<(ReadyStep, Vec<(String, Evaluated)>)> {
        let config = ready.step.config.node();
        let is_vars =
            matches!(ready.spec.source, StepSource::Builtin(name, _) if name == builtin::VARS.0);
        let Some(files) = config.member("files").filter(|_| is_vars) else {
            return Ok((ready.clone(), Vec::new()));
        };

        let (mut by_file, mut all) = (Vec::new(), Vec::new());
        for file in files.items().iter().map(|file| file.to_text().into_owned()) {
            if Format::of(&file) != Format::Hcl {
                continue;
            }
            let (step, scope, path) = (ready.step.clone(), scope.clone(), file.clone());
            let written = disk::off_executor(move || expressions_in(&step, &scope, &path)).await?;
            let (names, expressions): (Vec<_>, Vec<_>) =
                written.iter().map(|(name, it)| (&**name, it)).unzip();
            let evaluated = self.evaluate(&expressions).await?;
            let values = evaluated.iter().map(|evaluated| &evaluated.value);
            by_file.push((file, Json::object(names.iter().zip(values))));
            all.extend(names.into_iter().map(str::to_owned).zip(evaluated));
        }
        if all.is_empty() {
            return Ok((ready.clone(), all));
        }

        let evaluated = Json::object(by_file);
        let members = config.members();
        let others = members.iter().filter(|(key, _)| key != "evaluated");
        let others = others.map(|(key, value)| (&**key, value.to_json()));
        let config = Json::object(others.chain([("evaluated", evaluated)]));
        let configured = ReadyStep {
            step: Arc::new(ready.step.with_config(config)),
            spec: ready.spec.clone(),
        };
        Ok((configured, all))
    }

    async fn evaluate(&self, expressions: &[&Expression]) -> Result<Vec<Evaluated>> {
        let Some(first) = expressions.first() else {
            return Ok(Vec::new());
        };
        let (host, trust) = (&self.runtime.host, &self.stack.trust);
        let dir = CliSelector::asking_dir(self.stack);
        let finding = Program::find(host, self.stack.cli, dir);
        let found = self.reporter.control.unless_stopped(finding).await?;
        let (program, version) = found.map_err(|error| {
            let problem = format!("this is no literal, so a CLI must evaluate it, and {error}");
            first
                .error(0, &problem)
                .with_help(error.help().map(str::to_owned))
        })?;

        let scratch = Scratch::new_in(&host.temp_dir)?;
        let policy = trust.module_policy();
        // No setting of the CLI bears on a value, and a log would get the expressions.
        let names = host
            .environment
            .iter()
            .filter_map(|(name, _)| name.to_str());
        let settings = names.filter(|name| name.starts_with("TF_"));
        let mut changes: Vec<_> = settings.map(|name| (name.to_owned(), None)).collect();
        let own = [
            ("TF_CLI_CONFIG_FILE", "/dev/null"),
            ("CHECKPOINT_DISABLE", "1"),
        ];
        changes.extend(own.map(|(name, value)| (name.to_owned(), Some(value.into()))));
        if policy.is_some() {
            let path = host.environment.get("PATH").map(ToOwned::to_owned);
            changes.push(("PATH".to_owned(), path));
            changes.extend(
                ["HOME", "TMPDIR"].map(|name| (name.to_owned(), Some(scratch.path().into()))),
            );
        }

        let cli = Cli::in_scratch(ScratchCli {
            host,
            environment: ChildEnvironment {
                inherited: policy.is_none().then(|| host.environment.clone()),
                changes,
                scoped: Vec::new(),
            },
            allowance: policy
                .and_then(|policy| policy.allowance(host, scratch.path(), Some(&program.path))),
            limits: trust.cli_limits(),
            reporter: self.reporter.clone(),
            activity: self.runtime.activity.subscribe(),
            program,
            version,
            scratch: scratch.into(),
        })?;
        Box::pin(cli.evaluate(expressions, dir)).await
    }
}

/// The variables that the HCL file at `path` sets by an expression.
fn expressions_in(step: &Step, scope: &Scope, path: &str) -> Vec<(String, Expression)> {
    let text = step
        .read_by_grant(scope, path)
        .and_then(|bytes| source::decode(path, &bytes).ok());
    let assignments = text.and_then(|text| hcl_assignments(path, &text).ok());
    let expression = |(name, written)| match written {
        Written::Expression(expression) => Some((name, expression)),
        Written::Literal(_) => None,
    };
    assignments
        .into_iter()
        .flatten()
        .filter_map(expression)
        .collect()
}
