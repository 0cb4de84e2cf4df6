//! The built-in `walk`.

use super::state::{Evaluator, Flow, Frame};
use crate::outcome::{self, Miss, Outcome};
use crate::tree::Pattern;
use crate::value::{Hidden, Type, Types, Value};

impl Evaluator<'_> {
    /// Matches `value`, which is at `path`, and then all that is in it.
    pub(super) fn walk(
        &self,
        value: &Value,
        path: &mut Vec<Value>,
        patterns: &[Pattern; 2],
        frame: &mut Frame,
        round: &mut dyn FnMut(&mut Frame, Outcome<()>) -> Flow,
    ) -> Flow {
        let key = match patterns[0] {
            Pattern::Any => Value::Null,
            _ => path.clone().into(),
        };
        let outcome = self.match_pair(patterns, &key, value, frame);
        round(frame, outcome)?;

        match value.pairs() {
            Ok(mut pairs) => pairs.try_for_each(|(key, member)| {
                path.push(key);
                self.walk(member, path, patterns, frame, round)?;
                path.pop();
                Ok(())
            }),
            // Of what is in a hidden collection, only the start of each path is known.
            Err(Miss::Doubt(cause)) => {
                let unknown = || Value::from(Hidden::new(cause.clone(), Types::ANY));
                let below = Hidden {
                    prefix: [&path[..], &[unknown()]].concat(),
                    ..Hidden::new(cause.clone(), Type::Array)
                };
                let matched = self.match_pair(patterns, &below.into(), &unknown(), frame);
                round(frame, outcome::each([Err(Miss::Doubt(cause)), matched]))
            }
            Err(_) => Ok(()),
        }
    }
}
