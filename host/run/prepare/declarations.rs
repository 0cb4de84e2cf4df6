//! Holds a run's variables against what the module declares, once the module is complete.

use std::collections::BTreeSet;

use super::precedence::Assignment;
use super::variables::undeclared;
use super::{Preparation, Rank, Setting};
use crate::module::Module;
use crate::report::Result;
use crate::run::intent;
use crate::step::audit_of_refusal;
use crate::{Error, WithoutState};

impl Preparation<'_> {
    /// Refuses a variable that is set or left unset by mistake, and drops the other undeclared ones.
    pub async fn check_variables(&mut self) -> Result<()> {
        for (step, name) in &self.secret_destinations {
            if let Err(error) = check_destination(&self.module, &step.name, name) {
                self.steps.reporter.emit(audit_of_refusal(
                    &step.name,
                    &step.component.digest,
                    "secrets",
                    name,
                ));
                return Err(error);
            }
        }

        if !self.options.is_source {
            self.require_declared()?;
            self.warn_of_unused().await;
        }
        self.saved_variables = self
            .variables
            .for_saving(&self.module, &self.stack.referred_variables());
        self.variables.keep_declared(&self.module);

        if self.options.without_state != WithoutState::Proceed {
            let winners = self.variables.winners();
            for name in self.module.variables.keys() {
                if !winners.contains_key(name.as_str()) {
                    intent::check_unset_variable(self.host, self.stack, name)?;
                }
            }
        }
        Ok(())
    }

    /// The variables that receive a secret, though the module does not call them sensitive.
    pub fn unmarked_variables(&self) -> BTreeSet<String> {
        let winners = self.variables.winners();
        let is_secret = |setting: &Setting| {
            setting.marked
                || self
                    .steps
                    .scope
                    .secrets
                    .values()
                    .any(|secret| *secret == setting.value)
        };
        let is_sent_by_environment = |name: &str| {
            let mut destinations = self
                .stack
                .secrets
                .iter()
                .filter_map(|secret| secret.cli_variable());
            destinations.any(|variable| variable.strip_prefix("TF_VAR_") == Some(name))
        };
        let receives_secret = |name: &str| match winners.get(name) {
            Some(Assignment {
                setting: Some(setting),
                ..
            }) if is_secret(setting) => true,
            Some(Assignment {
                setting: Some(_),
                rank,
                ..
            }) if *rank != Rank::Environment => false,
            _ => is_sent_by_environment(name),
        };

        let names = self.module.variables.keys();
        names
            .filter(|name| !self.module.is_secret(name) && receives_secret(name))
            .cloned()
            .collect()
    }

    /// A name that was given for this very stack, and that its module lacks, is a mistake.
    fn require_declared(&self) -> Result<()> {
        let referred = self.stack.referred_variables();
        let require = |name: &str, origin: &str| {
            if self.module.variables.contains_key(name) || referred.contains(name) {
                return Ok(());
            }
            Err(undeclared(name, origin, &self.module))
        };

        for (name, secret) in &self.stack.own_names.secret_variables {
            require(name, &format!("secret `{secret}`"))?;
        }
        // Under `serve` a stack has no inputs, whatever its file says.
        if !self.stack.inputs.is_empty() {
            for (name, input) in &self.stack.own_names.input_variables {
                require(name, &format!("input `{input}`"))?;
            }
        }
        // Among many stacks, a flag need suit only one.
        if !self.options.is_one_of_many() {
            for (name, _) in &self.options.vars {
                require(name, "--var")?;
            }
        }
        Ok(())
    }
}

/// Checks a variable into which `step` put a placeholder.
fn check_destination(module: &Module, step: &str, name: &str) -> Result<()> {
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
