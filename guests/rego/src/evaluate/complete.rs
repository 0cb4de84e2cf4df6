//! The values of complete rules and of functions, on which all of their rules must agree.

use super::state::{Evaluator, Stop};
use crate::outcome::{self, Cause, Miss, OrUndefined, Outcome};
use crate::tree::{Clause, Document};
use crate::value::Value;

#[derive(Default)]
struct Candidates {
    sure: Option<Value>,
    doubtful: Vec<(Value, Cause)>,
    /// Whether two sure values differ.
    has_conflict: bool,
}

impl Evaluator<'_> {
    pub(super) fn complete(&self, document: &Document, arguments: &[Value]) -> Outcome<Value> {
        let mut found = Candidates::default();
        for rule in &document.rules {
            if found.sure.is_some()
                && rule
                    .clauses
                    .iter()
                    .all(|clause| clause.constant == found.sure)
            {
                continue;
            }
            for clause in &rule.clauses {
                if self.add_values(clause, arguments, &mut found)? {
                    break;
                }
            }
            if found.has_conflict {
                return Err(document.error("has two different values"));
            }
        }
        if let Some(default) = document.default.as_ref().filter(|_| found.sure.is_none()) {
            self.add_values(default, arguments, &mut found)?;
        }

        // A doubtful value is harmless if it is the one that there would be without it.
        let unsure = found
            .doubtful
            .into_iter()
            .find(|(value, _)| Some(value) != found.sure.as_ref());
        outcome::unless(unsure.map(|(_, cause)| cause))?;
        found.sure.or_undefined()
    }

    /// Adds the values of `clause` to `found`, and returns whether it surely has one.
    fn add_values(
        &self,
        clause: &Clause,
        arguments: &[Value],
        found: &mut Candidates,
    ) -> Outcome<bool> {
        let mut has_value = false;
        self.run(clause, arguments, &mut |frame, doubt| {
            let value = frame[clause.outputs[0]].clone();
            if let Some(cause) = doubt {
                found.doubtful.push((value, cause.clone()));
                return Ok(());
            }

            has_value = true;
            match found
                .sure
                .get_or_insert_with(|| value.clone())
                .equals(&value)
            {
                Ok(true) => {}
                Err(Miss::Doubt(cause)) => found.doubtful.push((value, cause)),
                _ => found.has_conflict = true,
            }
            match clause.constant.is_some() || found.has_conflict {
                true => Err(Stop::Enough),
                false => Ok(()),
            }
        })?;
        Ok(has_value)
    }
}
