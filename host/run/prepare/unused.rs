//! Warns of the variables that are set, and that nothing uses. One that many stacks share need suit
//! only one of them.

use std::collections::BTreeSet;
use std::path::Path;

use super::variables::undeclared;
use super::{Preparation, Setting};
use crate::Stack;
use crate::config::{ModuleSource, discovery};
use crate::module::Module;
use crate::os::disk;

/// A shared file can set hundreds, and each suggestion looks at every declaration.
const MAX_WARNINGS: usize = 10;

impl Preparation<'_> {
    pub(super) async fn warn_of_unused(&self) {
        let referred = self.stack.referred_variables();
        let is_unused = |(name, _): &(&str, &Setting)| {
            !self.module.variables.contains_key(*name) && !referred.contains(*name)
        };
        let (shared, mut unused): (Vec<_>, Vec<_>) = self
            .variables
            .passed()
            .filter(is_unused)
            .partition(|(name, setting)| self.is_shared(name, setting));

        let reporter = &self.steps.reporter;
        let nowhere = self
            .used_nowhere(shared.iter().map(|(name, _)| (*name).to_owned()).collect())
            .await;
        for (name, setting) in shared
            .into_iter()
            .filter(|(name, _)| nowhere.contains(*name))
        {
            let question = format!("which stack warns of `{name}`");
            let first = reporter
                .memo
                .once(&question, async { Ok(self.stack.dir.clone()) })
                .await;
            if first.is_ok_and(|dir| dir == self.stack.dir) {
                unused.push((name, setting));
            }
        }

        for (name, setting) in unused.iter().take(MAX_WARNINGS) {
            let error = undeclared(name, &setting.origin, &self.module);
            reporter.warn(error.to_string(), error.help().map(str::to_owned));
        }
        if let Some(more @ 1..) = unused.len().checked_sub(MAX_WARNINGS) {
            reporter.warn(
                format!("{more} more variables are set that the module does not declare"),
                None,
            );
        }
    }

    /// Whether other stacks may get the variable from the same place.
    fn is_shared(&self, name: &str, setting: &Setting) -> bool {
        let origin = &setting.origin;
        let own = &self.stack.own_names;
        let is_own_file = self.stack.steps.iter().any(|step| {
            step.name == "var_files"
                && step.implied_by.as_ref() == Some(origin)
                && disk::normalize(&self.stack.dir, origin).starts_with(&self.stack.dir)
        });
        let is_flag = origin == "--var" || self.options.var_files.contains(origin);
        let is_own = origin == "[vars]"
            || is_own_file
            || (is_flag && !self.options.is_one_of_many())
            || own
                .steps
                .iter()
                .any(|step| *origin == format!("step `{step}`"))
            || own
                .secret_variables
                .iter()
                .chain(&own.input_variables)
                .any(|(own, _)| own == name);
        !is_own
    }

    /// Those of `names` that no stack of the repository is known to use.
    async fn used_nowhere(&self, mut names: BTreeSet<String>) -> BTreeSet<String> {
        if names.is_empty() {
            return names;
        }
        if let Some(used) = self
            .options
            .output_cache
            .as_ref()
            .and_then(|all| all.used_variables.get())
        {
            names.retain(|name| !used.contains(name));
            return names;
        }

        let stack = self.stack.clone();
        let search = move || {
            let found = discovery::neighbours_of(&stack).unwrap_or_default();
            for other in found.stacks.iter().filter(|other| other.dir != stack.dir) {
                let used = variables_of(other);
                names.retain(|name| used.as_ref().is_some_and(|used| !used.contains(name)));
                if names.is_empty() {
                    break;
                }
            }
            names
        };
        disk::off_executor(search).await.unwrap_or_default()
    }
}

/// The variables that a stack uses; `None` if only a download or a step could tell.
fn variables_of(stack: &Stack) -> Option<BTreeSet<String>> {
    let source: Option<&Path> = match &stack.source {
        Some(ModuleSource::Remote(_)) => return None,
        Some(ModuleSource::Local { dir, .. }) => Some(dir),
        None => None,
    };
    let mut names = stack.referred_variables();
    for dir in source.into_iter().chain([&*stack.dir]) {
        stack.check_dir(dir, &mut 0).ok()?;
        names.extend(
            Module::read(dir, stack.syntax(), &[])
                .ok()?
                .variables
                .into_keys(),
        );
    }
    stack
        .steps
        .iter()
        .all(|step| !step.grants.terraform_code)
        .then_some(names)
}
