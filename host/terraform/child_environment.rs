//! The environment variables that the CLI or a provider starts with.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use crate::os::Environment;

#[derive(Clone)]
pub(crate) struct ChildEnvironment {
    /// The host's environment, if the child starts from that and not from an empty one.
    pub inherited: Option<Environment>,
    /// The changes are applied in order, and `None` removes a variable.
    pub changes: Vec<(String, Option<OsString>)>,
}

impl ChildEnvironment {
    /// Sets the environment of `command`: the inherited variables, then `defaults`, then the changes.
    pub fn give_to(&self, command: &mut Command, defaults: &[(&str, Option<&str>)]) {
        self.inherited.clone().unwrap_or_default().give_to(command);

        let defaults = defaults
            .iter()
            .map(|(name, value)| (*name, value.map(OsStr::new)));
        let changes = self
            .changes
            .iter()
            .map(|(name, value)| (&**name, value.as_deref()));
        for (name, value) in defaults.chain(changes) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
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
        inherited.chain(set).any(|name| name.starts_with(prefix))
    }
}
