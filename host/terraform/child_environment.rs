//! The environment variables that the CLI or a provider starts with.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use crate::module::Provider;
use crate::os::Environment;

#[derive(Clone)]
pub(crate) struct ChildEnvironment {
    /// The host's environment, if the child starts from that and not from an empty one.
    pub inherited: Option<Environment>,
    /// The changes are applied in order, and `None` removes a variable.
    pub changes: Vec<(String, Option<OsString>)>,
    /// These go over the changes, for the children that they are for.
    pub scoped: Vec<ScopedVariable>,
}

/// A variable that only some of a run's programs get.
#[derive(Debug, Clone)]
pub(crate) struct ScopedVariable {
    pub name: String,
    pub value: OsString,
    pub is_for_cli: bool,
    /// Each as [`Provider::short`] gives it.
    pub providers: Vec<String>,
}

impl ChildEnvironment {
    /// Sets the environment of `command`: the inherited variables, then `defaults`, then the changes, and
    /// then what is for the CLI alone.
    pub fn give_to(&self, command: &mut Command, defaults: &[(&str, Option<&str>)]) {
        self.inherited.clone().unwrap_or_default().give_to(command);

        let defaults = defaults
            .iter()
            .map(|(name, value)| (*name, value.map(OsStr::new)));
        let changes = self
            .changes
            .iter()
            .map(|(name, value)| (&**name, value.as_deref()));
        let own = self.scoped.iter().filter(|variable| variable.is_for_cli);
        let own = own.map(|variable| (&*variable.name, Some(&*variable.value)));
        for (name, value) in defaults.chain(changes).chain(own) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// The environment of `provider`'s processes.
    pub fn of_provider(&self, provider: &Provider) -> Self {
        let own = self
            .scoped
            .iter()
            .filter(|variable| variable.is_for(provider));
        let own = own.map(|variable| (variable.name.clone(), Some(variable.value.clone())));
        Self {
            inherited: self.inherited.clone(),
            changes: self.changes.iter().cloned().chain(own).collect(),
            scoped: Vec::new(),
        }
    }

    /// The changes that make `provider`'s environment of the CLI's.
    pub fn differences_for(&self, provider: &Provider) -> Vec<(String, Option<OsString>)> {
        let differing = self
            .scoped
            .iter()
            .filter(|variable| variable.is_for_cli != variable.is_for(provider));
        let value = |name| {
            self.of_provider(provider)
                .resolved()
                .get(name)
                .map(OsStr::to_owned)
        };
        differing
            .map(|variable| (variable.name.clone(), value(&variable.name)))
            .collect()
    }

    /// The variables that the child gets.
    pub fn resolved(&self) -> Environment {
        let mut command = Command::new("");
        self.give_to(&mut command, &[]);
        let set = command.get_envs();
        let set = set.filter_map(|(name, value)| Some((name.into(), value?.into())));
        Environment::new(set.collect())
    }

    /// Whether the child may have a variable whose name begins with `prefix`.
    pub fn has_any(&self, prefix: &str) -> bool {
        let inherited = self
            .inherited
            .iter()
            .flat_map(Environment::iter)
            .filter_map(|(name, _)| name.to_str());
        let set = self
            .changes
            .iter()
            .filter(|(_, value)| value.is_some())
            .map(|(name, _)| name.as_str());
        let scoped = self.scoped.iter().map(|variable| &*variable.name);
        inherited
            .chain(set)
            .chain(scoped)
            .any(|name| name.starts_with(prefix))
    }
}

impl ScopedVariable {
    fn is_for(&self, provider: &Provider) -> bool {
        self.providers.iter().any(|name| name == provider.short())
    }
}
