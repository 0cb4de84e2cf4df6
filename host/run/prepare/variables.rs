//! The run's variables, as each layer replaces those before it.

use std::collections::BTreeMap;

use crate::control::Reporter;
use crate::module::Module;
use crate::plan::saved::SavedVariable;
use crate::report::{Result, suggest};
use crate::sandbox::Offered;
use crate::secret::Secrets;
use crate::terraform::{CliVariable, VariablesFile};
use crate::{Error, Json};

/// A variable's or a backend setting's value.
#[derive(Clone)]
pub(crate) struct Setting {
    pub value: Json,
    /// What set it, for messages.
    pub origin: String,
    /// Whether it is known to hold a secret, even one too short to search for.
    pub marked: bool,
}

impl Setting {
    pub fn offer<'a>(&'a self, name: &'a str, secrets: &Secrets) -> Offered<'a> {
        Offered {
            name,
            value: &self.value,
            sensitive: self.marked || secrets.are_in(self.value.node()),
        }
    }
}

/// Names and values, lowest first.
pub(crate) type Layer = Vec<(String, Setting)>;

#[derive(Default)]
pub(crate) struct Variables {
    /// What the CLI finds by itself.
    own: BTreeMap<String, Setting>,
    /// What tfbox gives it.
    given: BTreeMap<String, Setting>,
}

impl Variables {
    /// `None` stands for a value that only the CLI can evaluate.
    pub fn set_own(&mut self, name: String, setting: Option<Setting>) {
        match setting {
            Some(setting) => self.own.insert(name, setting),
            None => self.own.remove(&name),
        };
    }

    pub fn add(&mut self, layer: Layer) {
        self.given.extend(layer);
    }

    /// Leaves it to what the CLI finds by itself.
    pub fn withdraw(&mut self, name: &str) {
        self.given.remove(name);
    }

    /// Each variable's winning value, by name.
    pub fn all(&self) -> BTreeMap<&str, &Setting> {
        self.own
            .iter()
            .chain(&self.given)
            .map(|(name, setting)| (&**name, setting))
            .collect()
    }

    pub fn given_names(&self) -> impl Iterator<Item = &str> {
        self.given.keys().map(String::as_str)
    }

    /// Drops, with a warning, those that the module does not declare.
    pub fn keep_declared(&mut self, module: &Module, reporter: &Reporter) {
        /// A shared file can set hundreds, and each suggestion looks at every declaration.
        const MAX_WARNINGS: usize = 10;
        let undeclared: Vec<_> = self
            .given
            .extract_if(.., |name, _| !module.variables.contains_key(name))
            .collect();
        for (name, Setting { origin, .. }) in undeclared.iter().take(MAX_WARNINGS) {
            let error = self::undeclared(name, origin, module);
            reporter.warn(error.to_string(), error.help().map(str::to_owned));
        }
        if let Some(more @ 1..) = undeclared.len().checked_sub(MAX_WARNINGS) {
            reporter.warn(
                format!("{more} more variables are set that the module does not declare"),
                None,
            );
        }
    }

    pub fn for_saving(&self, module: &Module) -> BTreeMap<String, SavedVariable> {
        let planned = self
            .given
            .iter()
            .filter(|(name, _)| module.is_planned(name));
        planned
            .map(|(name, it)| {
                (
                    name.clone(),
                    SavedVariable {
                        value: it.value.clone(),
                        secret: it.marked,
                    },
                )
            })
            .collect()
    }

    /// Puts a saved plan's variables in place of all that it could have recorded.
    pub fn restore(&mut self, module: &Module, saved: &BTreeMap<String, SavedVariable>) {
        self.given.retain(|name, _| !module.is_planned(name));
        self.given.extend(saved.iter().map(|(name, it)| {
            (
                name.clone(),
                Setting {
                    value: it.value.clone(),
                    origin: "the saved plan".to_owned(),
                    marked: it.secret,
                },
            )
        }));
    }

    /// Only after [`keep_declared`](Self::keep_declared).
    pub fn for_cli(&self, module: &Module) -> Result<VariablesFile> {
        let variables = self
            .given
            .iter()
            .map(|(name, Setting { value, origin, .. })| CliVariable {
                name,
                value,
                origin,
                ephemeral: module.variables.get(name).is_some_and(|it| it.ephemeral),
            });
        VariablesFile::new(variables.collect())
    }
}

/// For a variable that `origin` sets in vain.
pub(crate) fn undeclared(name: &str, origin: &str, module: &Module) -> Error {
    Error::invalid(format!(
        "{origin} sets `{name}`, which the module does not declare"
    ))
    .with_help(suggest::did_you_mean(
        name,
        module.variables.keys().map(String::as_str),
    ))
}

/// Checks a variable into which `step` put a placeholder.
pub(crate) fn check_destination(module: &Module, step: &str, name: &str) -> Result<()> {
    if module.is_secret(name) {
        return Ok(());
    }
    Err(Error::step(
        step,
        format!(
            "put a secret into the variable `{name}`, which the module does not declare sensitive"
        ),
    )
    .with_help(format!("add `sensitive = true` to `variable \"{name}\"`")))
}
