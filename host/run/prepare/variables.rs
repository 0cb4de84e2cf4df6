//! All that the sources have set in one run, and the winners as the CLI and a saved plan get them.

use std::collections::{BTreeMap, BTreeSet};

use super::precedence::{Assignment, resolve};
use super::{Layer, Rank, Setting};
use crate::module::Module;
use crate::os::{HostSettings, disk};
use crate::plan::saved::SavedVariable;
use crate::report::{Result, suggest};
use crate::secret::Secrets;
use crate::terraform::{CliVariable, Evaluated, VariablesFile};
use crate::{Error, Json};

const SAVED_ORIGIN: &str = "the saved plan";

#[derive(Default)]
pub(crate) struct Variables {
    assignments: Vec<Assignment>,
    /// The expressions in the files that steps have read, by variable, each with its step's origin.
    expressions: BTreeMap<String, Vec<(String, Evaluated)>>,
}

impl Variables {
    /// Adds `layer` after all that `rank` has set so far.
    pub fn add(&mut self, rank: Rank, layer: Layer) {
        let assignment = |(name, setting)| Assignment {
            name,
            rank,
            setting: Some(setting),
        };
        self.assignments.extend(layer.into_iter().map(assignment));
    }

    /// Notes the expressions that the step of `origin` has read.
    pub fn note_expressions(&mut self, origin: &str, evaluated: Vec<(String, Evaluated)>) {
        for (name, evaluated) in evaluated {
            self.expressions
                .entry(name)
                .or_default()
                .push((origin.to_owned(), evaluated));
        }
    }

    /// The expression that has given `setting` its value, if its type needs that. A saved plan does not
    /// say which step has read it.
    fn typed_text(&self, name: &str, setting: &Setting) -> Option<&str> {
        let is_source = |(origin, evaluated): &&(String, Evaluated)| {
            evaluated.value == setting.value && [origin, SAVED_ORIGIN].contains(&&*setting.origin)
        };
        self.expressions
            .get(name)?
            .iter()
            .rfind(is_source)?
            .1
            .typed_text
            .as_deref()
    }

    /// Puts `layer` in place of all that `rank` has set so far.
    pub fn replace(&mut self, rank: Rank, layer: Layer) {
        self.assignments
            .retain(|assignment| assignment.rank != rank);
        self.add(rank, layer);
    }

    /// Puts `found` in place of all that the CLI reads by itself.
    pub fn replace_found(&mut self, found: Vec<Assignment>) {
        self.assignments
            .retain(|assignment| !assignment.rank.is_read_by_cli());
        self.assignments.extend(found);
    }

    /// The winners among the ranks that `counts` accepts.
    pub fn winners_among(&self, counts: impl Fn(Rank) -> bool) -> BTreeMap<&str, &Assignment> {
        resolve(
            self.assignments
                .iter()
                .filter(|assignment| counts(assignment.rank)),
        )
    }

    pub fn winners(&self) -> BTreeMap<&str, &Assignment> {
        resolve(&self.assignments)
    }

    /// The winners that tfbox passes to the CLI.
    pub fn passed(&self) -> impl Iterator<Item = (&str, &Setting)> {
        let winners = self.winners().into_iter();
        let passed = winners.filter(|(_, winner)| !winner.rank.is_read_by_cli());
        passed.filter_map(|(name, winner)| Some((name, winner.setting.as_ref()?)))
    }

    /// Drops the variables that the module does not declare.
    pub fn keep_declared(&mut self, module: &Module) {
        self.assignments
            .retain(|assignment| module.variables.contains_key(&assignment.name));
    }

    /// A digest of the configuration's own values for the variables that `counts` accepts, less secrets.
    pub fn digest_of_configured(&self, counts: impl Fn(&str) -> bool) -> String {
        let line = |(name, winner): (&str, &Assignment)| {
            let setting = winner
                .setting
                .as_ref()
                .filter(|setting| !setting.marked && counts(name))?;
            Some(format!("{name}\0{}\0", setting.value.as_str()))
        };
        let configured = self.winners_among(|rank| rank == Rank::Configuration);
        disk::digest(String::from_iter(configured.into_iter().filter_map(line)).as_bytes())
    }

    /// Besides the module's variables, a plan keeps the flags that the configuration has `referred` to.
    pub fn for_saving(
        &self,
        module: &Module,
        referred: &BTreeSet<String>,
    ) -> BTreeMap<String, SavedVariable> {
        let winners = self.winners();
        let saved = |(name, setting): (&str, &Setting)| {
            let variable = SavedVariable {
                value: setting.value.clone(),
                secret: setting.marked,
                by_flag: matches!(winners[name].rank, Rank::VarFlag | Rank::VarFileFlag),
            };
            (name.to_owned(), variable)
        };
        let is_only_referred =
            |name: &str| referred.contains(name) && !module.variables.contains_key(name);
        self.passed()
            .map(saved)
            .filter(|(name, saved)| {
                module.is_planned(name) || (saved.by_flag && is_only_referred(name))
            })
            .collect()
    }

    /// Puts a saved plan's variables over all others, and drops those that it would have recorded and has not.
    pub fn restore(&mut self, module: &Module, saved: &BTreeMap<String, SavedVariable>) {
        self.assignments.retain(|assignment| {
            assignment.rank.is_read_by_cli()
                || !module.is_planned(&assignment.name)
                || saved.contains_key(&assignment.name)
        });

        self.replace(Rank::SavedPlan, saved.iter().map(restored).collect());
    }

    /// Gives a new plan the variables that flags gave the saved one, unless they are overridden now.
    pub fn restore_flags(&mut self, saved: &BTreeMap<String, SavedVariable>) {
        let overriding =
            self.winners_among(|rank| rank >= Rank::VarFileFlag && rank < Rank::SavedPlan);
        let flagged = saved
            .iter()
            .filter(|(name, variable)| variable.by_flag && !overriding.contains_key(name.as_str()));
        let layer = flagged.map(restored).collect();
        self.replace(Rank::SavedPlan, layer);
    }

    /// The `TF_VAR_*` for the variables that OpenTofu needs to open a plan. `more_code` is that of
    /// `TF_ENCRYPTION`.
    pub fn for_encryption(
        &self,
        module: &Module,
        more_code: &str,
    ) -> Result<Vec<(String, String)>> {
        let needed = module.variables_of_encryption(more_code);
        let in_files = self.winners_among(|rank| rank == Rank::AutomaticFile);
        let mut variables = Vec::new();
        for (name, setting) in self.passed().filter(|(name, _)| needed.contains(name)) {
            let other = in_files.get(name).map(|winner| winner.setting.as_ref());
            if let Some(other) =
                other.filter(|other| other.is_none_or(|other| other.value != setting.value))
            {
                let file = other.map_or("a variables file", |other| &other.origin);
                let message = format!(
                    "nothing was applied: this OpenTofu would encrypt the state with the `{name}` of {file}, and not that of {}",
                    setting.origin
                );
                return Err(Error::invalid(message)
                    .with_help("remove it from that file, or use OpenTofu 1.11 or later"));
            }
            let declaration = module.variables.get(name);
            variables.extend(
                declaration.map(|it| (format!("TF_VAR_{name}"), it.to_text(&setting.value))),
            );
        }
        Ok(variables)
    }

    /// The values of the module's `const` variables, but for secrets.
    pub fn constants(&self, module: &Module, secrets: &Secrets) -> BTreeMap<String, Json> {
        let constant = |(name, winner): (&str, &Assignment)| {
            let setting = winner.setting.as_ref()?;
            let is_plain = || !module.is_secret(name) && !setting.offer(name, secrets).sensitive;
            (module.variables.get(name)?.is_constant && is_plain())
                .then(|| (name.to_owned(), setting.value.clone()))
        };
        self.winners().into_iter().filter_map(constant).collect()
    }

    /// Writes the winners into a file in memory, less those of a rank that the CLI finds `on_disk`.
    /// Call [`keep_declared`](Self::keep_declared) first.
    pub fn for_cli(
        &self,
        host: &HostSettings,
        module: &Module,
        on_disk: Option<Rank>,
    ) -> Result<VariablesFile> {
        let winners = self.winners();
        let needed = self
            .passed()
            .filter(|(name, _)| Some(winners[name].rank) != on_disk);
        let variables = needed.map(|(name, setting)| CliVariable {
            name,
            value: &setting.value,
            typed_text: self.typed_text(name, setting),
            origin: &setting.origin,
            ephemeral: module
                .variables
                .get(name)
                .is_some_and(|declared| declared.ephemeral),
        });
        VariablesFile::new(host, variables.collect())
    }
}

fn restored((name, variable): (&String, &SavedVariable)) -> (String, Setting) {
    let setting = Setting {
        value: variable.value.clone(),
        origin: SAVED_ORIGIN.to_owned(),
        marked: variable.secret,
    };
    (name.clone(), setting)
}

/// The error for a variable that `origin` sets and the module does not declare.
pub(crate) fn undeclared(name: &str, origin: &str, module: &Module) -> Error {
    Error::invalid(format!(
        "{origin} sets `{name}`, which the module does not declare"
    ))
    .with_help(suggest::did_you_mean(
        name,
        module.variables.keys().map(String::as_str),
    ))
}
