//! Asks each source of variables for its values. The order here only decides what a step is shown,
//! and when a secret becomes known. `precedence.rs` decides which value wins.

use std::collections::BTreeSet;

use super::precedence::Assignment;
use super::{Layer, Preparation, Rank, Setting, saved_variables};
use crate::config::references;
use crate::report::Result;
use crate::sandbox::{Assigned, Offered};
use crate::step::ReadyStep;
use crate::terraform::{FoundIn, FoundVariable};
use crate::{Error, Json, StepKind};

impl Preparation<'_> {
    pub(super) async fn gather_variables(&mut self) -> Result<()> {
        // What needs no listed step is read first, so that its secrets are known before one logs.
        self.add_found_variables()?;
        for (name, setting) in &self.inputs.layer {
            self.learn(name, &setting.value)?;
        }
        for ready in std::mem::take(&mut self.var_file_steps) {
            self.call_vars(&ready, Rank::VarFileFlag).await?;
        }
        self.add_direct_sources()?;
        self.add_inputs()?;

        // The shorthands are listed first, and the policy's steps last.
        let (shorthands, listed): (Vec<_>, Vec<_>) = self
            .steps
            .of_kind(StepKind::Vars)
            .into_iter()
            .partition(|ready| ready.step.is_shorthand && !ready.spec.is_from_policy);
        let mut with_references = BTreeSet::new();
        for ready in shorthands {
            self.call_vars(&ready, Rank::Configuration).await?;
            let values = ready
                .spec
                .config
                .node()
                .member("values")
                .filter(|_| ready.spec.has_references);
            with_references.extend(
                values
                    .iter()
                    .flat_map(|values| values.members())
                    .filter(|(_, value)| references::are_in(&value.to_json()))
                    .map(|(name, _)| name.into_owned()),
            );
        }
        self.literal_variables = self.variables.digest_of_configured(|name| {
            !with_references.contains(name) && !self.module.is_secret(name)
        });
        self.expand_variables(&with_references)?;

        for ready in listed {
            let rank = if ready.spec.is_from_policy {
                Rank::Policy
            } else {
                Rank::Step
            };
            self.call_vars(&ready, rank).await?;
        }
        self.take_saved_variables()
    }

    /// After the module has changed: reads again the sources that depend on its declarations.
    pub(super) fn regather_variables(&mut self) -> Result<()> {
        self.add_found_variables()?;
        self.add_direct_sources()?;
        self.take_saved_variables()?;

        for (name, winner) in self.variables.winners() {
            if let Some(setting) = &winner.setting {
                self.learn(name, &setting.value)?;
            }
        }
        Ok(())
    }

    /// Adds the variables that the CLI finds by itself, and learns the secrets among them.
    pub fn add_found_variables(&mut self) -> Result<()> {
        for (name, declaration) in &self.module.variables {
            if let Some(default) = &declaration.default {
                self.learn(name, default)?;
            }
        }

        let mut found = Vec::new();
        for FoundVariable {
            name,
            value,
            origin,
            rank,
            ..
        } in &self.found_variables
        {
            let marked = self.options.overrides.hides(self.stack, origin);
            if let Some(value) = value
                && (marked || self.module.is_secret(name))
            {
                self.steps.reporter.secrets.add(value.node())?;
            }
            let rank = match rank {
                FoundIn::Environment => Rank::Environment,
                FoundIn::AutomaticFile => Rank::AutomaticFile,
                FoundIn::ExtraFlag => Rank::ExtraFlag,
                FoundIn::ControllerFile => Rank::ControllerFile,
            };
            let setting = value.clone().map(|value| Setting {
                value,
                origin: origin.clone(),
                marked,
            });
            found.push(Assignment {
                name: name.clone(),
                rank,
                setting,
            });
        }
        self.variables.replace_found(found);
        Ok(())
    }

    /// The winners among the ranks that `is_shown` accepts, as a step is told of them.
    pub fn offered(&self, is_shown: impl Fn(Rank) -> bool) -> Vec<Offered<'_>> {
        let winners = self.variables.winners_among(is_shown).into_iter();
        winners
            .filter_map(|(name, winner)| Some(self.offer(name, winner.setting.as_ref()?)))
            .collect()
    }

    pub fn offer<'b>(&'b self, name: &'b str, setting: &'b Setting) -> Offered<'b> {
        let mut offered = setting.offer(name, &self.steps.reporter.secrets);
        offered.sensitive |= self.module.is_secret(name);
        if offered.sensitive
            && let Some(stand_in) = &self.stand_in
        {
            offered.value = stand_in;
        }
        offered
    }

    /// Adds the sources that need no step: secrets, a controller's variables and `--var`.
    fn add_direct_sources(&mut self) -> Result<()> {
        let secrets = self.secret_layer()?;
        self.variables.replace(Rank::Secret, secrets);

        let controllers = self.options.overrides.layer(
            &self.module,
            &self.found_variables,
            &self.steps.reporter.secrets,
        )?;
        self.variables.replace(Rank::Controller, controllers);

        let flags = self.flag_layer()?;
        self.variables.replace(Rank::VarFlag, flags);
        Ok(())
    }

    /// The secrets that have a `to.var`, each read as its variable's type.
    fn secret_layer(&self) -> Result<Layer> {
        let mut layer = Layer::new();
        for secret in &self.stack.secrets {
            let Some(name) = &secret.to_var else { continue };
            let origin = format!("secret `{}`", secret.name);
            let mut value = self.steps.scope.secrets[&secret.name].clone();

            if self.stand_in.is_none()
                && let Some(declaration) = self.module.variables.get(name)
            {
                let parsed = declaration.parse_secret(&value.to_text());
                value = parsed.ok_or_else(|| not_literal(name, &origin))?;
                self.steps.reporter.secrets.add_declared(value.node())?;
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
        Ok(layer)
    }

    fn flag_layer(&self) -> Result<Layer> {
        let mut layer = Layer::new();
        for (name, text) in &self.options.vars {
            let value = match self.module.variables.get(name) {
                Some(declaration) => declaration
                    .parse(text)
                    .ok_or_else(|| not_literal(name, "--var"))?,
                None => Json::string(text),
            };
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

    /// An input that has no real value is no fault if something overrides its variable.
    fn add_inputs(&mut self) -> Result<()> {
        let overriding = self.variables.winners_among(Rank::overrides_steps);
        let saved_plan = self.saved_plan;
        let is_overridden = |name: &str| {
            overriding.contains_key(name)
                || saved_plan.is_some_and(|header| saved_variables::overrides_input(header, name))
        };
        self.inputs
            .settle(self.options, is_overridden, &self.steps.reporter)?;

        self.require_planned_inputs()?;
        self.variables.add(Rank::Input, self.inputs.layer.clone());
        Ok(())
    }

    async fn call_vars(&mut self, ready: &ReadyStep, rank: Rank) -> Result<()> {
        let (ready, evaluated) = self.evaluator.configure(ready, &self.steps.scope).await?;
        let ready = &ready;
        self.variables.note_expressions(&ready.origin(), evaluated);

        let so_far = match rank {
            Rank::Step => self.offered(Rank::is_shown_to_steps),
            Rank::Policy => self.offered(|_| true),
            // A shorthand only replaces variables, so it need not be sent the earlier ones.
            _ => Vec::new(),
        };
        let learn = |all: &[Assigned]| {
            // In a preview, a placeholder was filled with a stand-in, which is no secret.
            for assigned in all {
                if self.stand_in.is_none() || !assigned.has_placeholder {
                    self.learn(&assigned.name, &assigned.value)?;
                }
            }
            Ok(())
        };
        let all = self.steps.vars(ready, &so_far, learn).await?;

        let mut layer = Layer::new();
        for Assigned {
            name,
            value,
            has_placeholder,
            ..
        } in all
        {
            if has_placeholder {
                self.secret_destinations
                    .push((ready.step.clone(), name.clone()));
            }
            layer.push((
                name,
                Setting {
                    value,
                    origin: ready.origin(),
                    marked: has_placeholder,
                },
            ));
        }
        self.variables.add(rank, layer);
        Ok(())
    }

    /// Makes `value` one of the run's secrets, if the module declares the variable sensitive.
    pub(super) fn learn(&self, name: &str, value: &Json) -> Result<()> {
        if self.module.is_secret(name) {
            self.steps.reporter.secrets.add(value.node())?;
        }
        Ok(())
    }
}

fn not_literal(name: &str, origin: &str) -> Error {
    Error::invalid(format!(
        "{origin} gives `{name}` text, and the module declares a collection"
    ))
    .with_help("write a literal, such as [\"a\", \"b\"] or {key = \"value\"}")
}
