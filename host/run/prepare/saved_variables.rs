//! The variables of a run that applies a saved plan. They are the plan's own, and a source that would
//! now give another value is an error, since it would have no effect.

use super::precedence::Assignment;
use super::{Preparation, Rank};
use crate::Error;
use crate::plan::saved::Header;
use crate::report::Result;
use crate::run::Renewal;

/// Whether the plan has the variable `name` from a source above its input.
pub(super) fn overrides_input(header: &Header, name: &str) -> bool {
    let inputs = header.inputs.as_ref();
    inputs.is_some_and(|inputs| header.variables.contains_key(name) && !inputs.contains_key(name))
}

impl Preparation<'_> {
    /// Fails if an input has changed, as far as the saved plan has digests of them, unless the run may plan again.
    pub(super) fn require_planned_inputs(&mut self) -> Result<()> {
        let Some(header) = self.saved_plan else {
            return Ok(());
        };
        let current = self.inputs.digests(&self.module);
        let planned = header.inputs.as_ref().unwrap_or(&current);
        let changed = planned
            .keys()
            .chain(current.keys())
            .find(|&name| planned.get(name) != current.get(name));

        self.replans = match self.options.renewal {
            Renewal::Never => false,
            Renewal::IfOutdated => changed.is_some(),
            Renewal::Always => true,
        };
        if self.replans {
            return self.take_saved_variables();
        }
        let Some(name) = changed else {
            // References are expanded before the plan's variables are put in place.
            self.variables.restore_flags(&header.variables);
            return Ok(());
        };

        let input = self.inputs.layer.iter().find(|(other, _)| other == name);
        let origin = input.map_or("an input", |(_, setting)| &setting.origin);
        Err(fixed_by_plan(name, origin).with_help("plan again"))
    }

    /// Puts the saved plan's variables over all others.
    pub(super) fn take_saved_variables(&mut self) -> Result<()> {
        let Some(header) = self.saved_plan else {
            return Ok(());
        };
        if self.replans {
            self.variables.restore_flags(&header.variables);
        } else {
            self.require_planned_values(header)?;
            self.variables.restore(&self.module, &header.variables);
        }
        for (name, variable) in &header.variables {
            if variable.secret || self.module.is_secret(name) {
                self.steps.reporter.secrets.add(variable.value.node())?;
            }
        }
        Ok(())
    }

    fn require_planned_values(&self, header: &Header) -> Result<()> {
        let changed = |(name, winner): (&str, &Assignment)| {
            let setting = winner.setting.as_ref()?;
            let is_same = header
                .variables
                .get(name)
                .is_some_and(|saved| saved.value == setting.value);
            let is_changed = self.module.is_planned(name) && !is_same;
            is_changed.then(|| {
                (
                    winner.rank,
                    setting.marked,
                    fixed_by_plan(name, &setting.origin),
                )
            })
        };

        // A secret may have been rotated, but a flag or a policy that has no effect must not pass unnoticed.
        let overriding = self
            .variables
            .winners_among(|rank| rank.overrides_steps() && rank < Rank::SavedPlan);
        match overriding
            .into_iter()
            .filter_map(changed)
            .find(|(_, is_secret, _)| !is_secret)
        {
            Some((Rank::Policy, _, error)) => return Err(error.with_help("plan again")),
            Some((.., error)) => return Err(error.with_help("leave it out, or plan again")),
            None => {}
        }

        // A plan of format 1 has its inputs only as variables.
        let mut changes = self.variables.winners().into_iter().filter_map(changed);
        match changes.find(|(rank, ..)| *rank == Rank::Input) {
            Some((.., error)) if header.inputs.is_none() => Err(error.with_help("plan again")),
            _ => Ok(()),
        }
    }
}

fn fixed_by_plan(name: &str, origin: &str) -> Error {
    Error::invalid(format!(
        "{origin} changes `{name}`, which the saved plan has fixed"
    ))
}
