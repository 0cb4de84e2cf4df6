//! Matches values against patterns. A match that is in doubt still binds every variable.

use super::state::{Evaluator, Frame};
use crate::outcome::{self, Miss, Outcome, require};
use crate::tree::Pattern;
use crate::value::{Hidden, Types, Value};

impl Evaluator<'_> {
    pub(super) fn match_pair(
        &self,
        patterns: &[Pattern; 2],
        key: &Value,
        value: &Value,
        frame: &mut Frame,
    ) -> Outcome<()> {
        let pairs = patterns.iter().zip([key, value]);
        outcome::each(pairs.map(|(pattern, value)| self.match_value(pattern, value, frame)))
    }

    /// As [`Self::match_value`], for a value that may be in doubt.
    pub(super) fn match_outcome(
        &self,
        pattern: &Pattern,
        value: Outcome<Value>,
        frame: &mut Frame,
    ) -> Outcome<()> {
        match value {
            Ok(value) => self.match_value(pattern, &value, frame),
            Err(Miss::Doubt(cause)) => {
                let unknown = Hidden::new(cause.clone(), Types::ANY).into();
                outcome::each([
                    Err(Miss::Doubt(cause)),
                    self.match_value(pattern, &unknown, frame),
                ])
            }
            Err(miss) => Err(miss),
        }
    }

    pub(super) fn match_value(
        &self,
        pattern: &Pattern,
        value: &Value,
        frame: &mut Frame,
    ) -> Outcome<()> {
        match pattern {
            Pattern::Any => Ok(()),
            Pattern::Bind(slot) => {
                frame[*slot] = value.clone();
                Ok(())
            }
            Pattern::Equal(term) => require(self.value(term, frame)?.equals(value)?),
            Pattern::Array(items) => {
                let fits = match value {
                    Value::Hidden(hidden) if hidden.prefix.len() > items.len() => {
                        Err(Miss::Undefined)
                    }
                    _ => value
                        .array()
                        .and_then(|array| require(array.len() == items.len())),
                };
                let matches = items.iter().enumerate();
                let matches = matches
                    .map(|(index, item)| self.match_outcome(item, value.get(&index.into()), frame));
                outcome::each([fits].into_iter().chain(matches))
            }
            Pattern::Object(entries) => {
                let fits = value
                    .object()
                    .and_then(|object| require(object.entries().len() == entries.len()));
                let matches = entries.iter().map(|(key, pattern)| {
                    let member = self.value(key, frame).and_then(|key| value.get(&key));
                    self.match_outcome(pattern, member, frame)
                });
                outcome::each([fits].into_iter().chain(matches))
            }
        }
    }
}
