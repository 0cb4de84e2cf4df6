//! Gives `{var.NAME}` and `{env.NAME}` their values in `[vars]`, `[backend]` and `[providers]`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Preparation, Rank, Setting};
use crate::config::references::{self, Reference};
use crate::report::{Result, suggest};
use crate::value::hcl_text;
use crate::{Error, Json};

/// The longest chain of variables that refer to each other.
const MAX_DEPTH: usize = 32;

/// Works out the values of references, each variable's once.
struct Resolver<'a> {
    prepared: &'a Preparation<'a>,
    /// Each variable's winner, and whether it may have references of its own.
    winners: BTreeMap<&'a str, (Option<&'a Setting>, bool)>,
    known: BTreeMap<String, Json>,
    trail: Vec<String>,
}

impl Preparation<'_> {
    /// Expands the variables `names`, which `[vars]` has set. Call it before any listed step.
    pub(super) fn expand_variables(&mut self, names: &BTreeSet<String>) -> Result<()> {
        let mut resolver = Resolver::new(self, names);
        let configured = self
            .variables
            .winners_among(|rank| rank == Rank::Configuration);
        let mut expanded = Vec::new();
        for (name, setting) in names
            .iter()
            .filter_map(|name| Some((name, configured.get(&**name)?.setting.as_ref()?)))
        {
            let is_overridden = resolver
                .winners
                .get(&**name)
                .is_some_and(|(_, is_configured)| !is_configured);
            let value = match resolver.expand_variable(name, setting) {
                Err(_) if is_overridden => Json::null(),
                value => value?,
            };
            expanded.push((
                name.clone(),
                Setting {
                    value,
                    ..setting.clone()
                },
            ));
        }

        for (name, setting) in &expanded {
            self.learn(name, &setting.value)?;
        }
        self.variables.add(Rank::Configuration, expanded);
        Ok(())
    }

    /// Expands `value` with the variables as they are now. `place` is where it stands.
    pub(super) fn expand(&self, value: &Json, place: &str) -> Result<Json> {
        let expanded = Resolver::new(self, &BTreeSet::new()).expand(value);
        expanded.map_err(|error| error.at(place))
    }

    /// The `provider` blocks that `[providers]` stands for, in Terraform's JSON.
    pub fn provider_blocks(&self) -> Result<Option<Json>> {
        let mut blocks = Vec::new();
        for ((name, _), arguments) in &self.stack.providers {
            let expanded = self.expand(&Json::object(arguments), &format!("`providers.{name}`"))?;
            // The CLI takes each string of that syntax for a template.
            let literal = expanded.map_texts(hcl_text::escape_template);
            blocks.push(Json::object([(name, literal)]));
        }
        Ok((!blocks.is_empty()).then(|| Json::list(&blocks)))
    }
}

impl<'a> Resolver<'a> {
    fn new(prepared: &'a Preparation<'a>, unexpanded: &BTreeSet<String>) -> Self {
        let winners = prepared
            .variables
            .winners()
            .into_iter()
            .map(|(name, winner)| {
                let is_unexpanded = winner.rank == Rank::Configuration && unexpanded.contains(name);
                (name, (winner.setting.as_ref(), is_unexpanded))
            });
        Self {
            prepared,
            winners: winners.collect(),
            known: BTreeMap::new(),
            trail: Vec::new(),
        }
    }

    fn expand(&mut self, value: &Json) -> Result<Json> {
        let Preparation {
            host, stack, steps, ..
        } = self.prepared;
        references::expand(value, |reference| match reference {
            Reference::Variable(name) => self.variable(name),
            Reference::Environment { name, default } => {
                let value = stack.referred_environment(host, name, default)?;
                if steps.reporter.secrets.are_in(value.node()) {
                    return Err(holds_secret(&format!("env.{name}")));
                }
                Ok(value)
            }
        })
    }

    fn expand_variable(&mut self, name: &str, setting: &Setting) -> Result<Json> {
        if self.trail.len() == MAX_DEPTH || self.trail.iter().any(|earlier| earlier == name) {
            let trail = self.trail.join(" -> ");
            return Err(Error::invalid(format!(
                "these variables refer to each other without end: {trail} -> {name}"
            )));
        }
        let is_first = self.trail.is_empty();
        self.trail.push(name.to_owned());
        let expanded = self.expand(&setting.value);
        self.trail.pop();
        expanded.map_err(|error| {
            if is_first {
                error.at(&format!("`{name}` of {}", setting.origin))
            } else {
                error
            }
        })
    }

    fn variable(&mut self, name: &str) -> Result<Json> {
        if let Some(value) = self.known.get(name) {
            return Ok(value.clone());
        }
        let Preparation { module, steps, .. } = self.prepared;
        let default = module
            .variables
            .get(name)
            .and_then(|declared| declared.default.clone());
        let (value, is_marked) = match self.winners.get(name).copied() {
            Some((Some(setting), true)) => (self.expand_variable(name, setting)?, false),
            Some((Some(setting), false)) => (setting.value.clone(), setting.marked),
            Some((None, _)) => {
                return Err(Error::invalid(format!(
                    "`{{var.{name}}}` is an expression, which only the CLI can evaluate"
                )));
            }
            None => {
                let help = suggest::did_you_mean(name, self.winners.keys().copied());
                let unset = || {
                    Error::invalid(format!("`{{var.{name}}}` names a variable that is not set"))
                        .with_help(help)
                };
                (default.ok_or_else(unset)?, false)
            }
        };

        if is_marked || module.is_secret(name) || steps.reporter.secrets.are_in(value.node()) {
            return Err(holds_secret(&format!("var.{name}")));
        }
        self.known.insert(name.to_owned(), value.clone());
        Ok(value)
    }
}

fn holds_secret(reference: &str) -> Error {
    Error::invalid(format!("`{{{reference}}}` would make a secret plain")).with_help(
        "send it by a secret's `to`, by `secrets` in `[backend]`, or by `builtin:template`",
    )
}
