//! All that the sources have set in one run, and the winners as the CLI and a saved plan get them.

use std::collections::BTreeMap;

use super::precedence::{Assignment, resolve};
use super::{Layer, Rank, Setting};
use crate::Error;
use crate::control::Reporter;
use crate::module::Module;
use crate::os::HostSettings;
use crate::plan::saved::SavedVariable;
use crate::report::{Result, suggest};
use crate::terraform::{CliVariable, VariablesFile};

/// A shared file can set hundreds, and each suggestion looks at every declaration.
const MAX_WARNINGS: usize = 10;

#[derive(Default)]
pub(crate) struct Variables {
    assignments: Vec<Assignment>,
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

    /// Drops, with a warning, the variables that the module does not declare.
    pub fn keep_declared(&mut self, module: &Module, reporter: &Reporter) {
        let is_declared = |name: &str| module.variables.contains_key(name);
        let dropped: Vec<_> = self
            .passed()
            .filter(|(name, _)| !is_declared(name))
            .collect();

        for (name, setting) in dropped.iter().take(MAX_WARNINGS) {
            let error = undeclared(name, &setting.origin, module);
            reporter.warn(error.to_string(), error.help().map(str::to_owned));
        }
        if let Some(more @ 1..) = dropped.len().checked_sub(MAX_WARNINGS) {
            reporter.warn(
                format!("{more} more variables are set that the module does not declare"),
                None,
            );
        }

        self.assignments
            .retain(|assignment| is_declared(&assignment.name));
    }

    pub fn for_saving(&self, module: &Module) -> BTreeMap<String, SavedVariable> {
        let saved = |(name, setting): (&str, &Setting)| {
            (
                name.to_owned(),
                SavedVariable {
                    value: setting.value.clone(),
                    secret: setting.marked,
                },
            )
        };
        self.passed()
            .filter(|(name, _)| module.is_planned(name))
            .map(saved)
            .collect()
    }

    /// Puts a saved plan's variables over all others, and drops those that it would have recorded and has not.
    pub fn restore(&mut self, module: &Module, saved: &BTreeMap<String, SavedVariable>) {
        self.assignments.retain(|assignment| {
            assignment.rank.is_read_by_cli()
                || !module.is_planned(&assignment.name)
                || saved.contains_key(&assignment.name)
        });

        let setting = |(name, variable): (&String, &SavedVariable)| {
            let setting = Setting {
                value: variable.value.clone(),
                origin: "the saved plan".to_owned(),
                marked: variable.secret,
            };
            (name.clone(), setting)
        };
        self.replace(Rank::SavedPlan, saved.iter().map(setting).collect());
    }

    /// Writes the winners into a file in memory. Call [`keep_declared`](Self::keep_declared) first.
    pub fn for_cli(&self, host: &HostSettings, module: &Module) -> Result<VariablesFile> {
        let variables = self.passed().map(|(name, setting)| CliVariable {
            name,
            value: &setting.value,
            origin: &setting.origin,
            ephemeral: module
                .variables
                .get(name)
                .is_some_and(|declared| declared.ephemeral),
        });
        VariablesFile::new(host, variables.collect())
    }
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
