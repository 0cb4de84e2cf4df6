//! The environment variables that the CLI or a provider starts with.

use std::ffi::{OsStr, OsString};
use std::process::Command;

#[derive(Clone)]
pub(crate) struct ChildEnvironment {
    /// Whether it starts from this process's.
    pub inherits: bool,
    /// In order; `None` removes.
    pub changes: Vec<(String, Option<OsString>)>,
}

impl ChildEnvironment {
    /// Its own changes go over `defaults`.
    pub fn give_to(&self, command: &mut Command, defaults: &[(&str, Option<&str>)]) {
        if !self.inherits {
            command.env_clear();
        }
        let own = self
            .changes
            .iter()
            .map(|(name, value)| (&**name, value.as_deref()));
        for (name, value) in defaults
            .iter()
            .map(|(name, value)| (*name, value.map(OsStr::new)))
            .chain(own)
        {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// Whether it may have a variable whose name begins so.
    pub fn has_any(&self, prefix: &str) -> bool {
        let inherited = std::env::vars_os()
            .filter(|_| self.inherits)
            .filter_map(|(name, _)| name.into_string().ok());
        let set = self
            .changes
            .iter()
            .filter(|(_, value)| value.is_some())
            .map(|(name, _)| name.clone());
        inherited.chain(set).any(|name| name.starts_with(prefix))
    }
}
