//! The values of partial rules, which each add members or entries.

use super::assemble::{Leaf, Part, assemble};
use super::state::Evaluator;
use crate::outcome::{self, Cause, Miss, Outcome, optional};
use crate::tree::{Document, Kind};
use crate::value::{Hidden, Type, Value};

#[derive(Default)]
struct Parts {
    sure: Vec<Part>,
    doubtful: Vec<(Part, Cause)>,
}

impl Evaluator<'_> {
    /// A partial rule always has a value. With a part that is in doubt, that value is hidden.
    pub(super) fn partial(&self, document: &Document) -> Outcome<Value> {
        let is_set = document
            .rules
            .iter()
            .any(|rule| rule.adds_members && rule.clauses[0].outputs.len() == 1);
        let mut parts = Parts::default();
        let value = self
            .add_parts(document, document.path.len(), &mut parts)
            .and_then(|()| {
                parts.sure.sort();
                // A doubtful part is harmless if it is also given surely.
                let unsure = parts
                    .doubtful
                    .iter()
                    .find(|(part, _)| parts.sure.binary_search(part).is_err());
                outcome::unless(unsure.map(|(_, cause)| cause.clone()))?;
                match is_set && parts.sure.is_empty() {
                    true => Ok(Value::set(Vec::new())),
                    false => assemble(&parts.sure, 0),
                }
            });

        match value {
            Err(Miss::Doubt(cause)) => {
                Ok(Hidden::new(cause, if is_set { Type::Set } else { Type::Object }).into())
            }
            Err(Miss::Undefined) => Err(document.error("has two different values for one key")),
            other => other,
        }
    }

    /// Adds what the rules in and below `document` give. Their paths leave out `depth` keys.
    fn add_parts(&self, document: &Document, depth: usize, parts: &mut Parts) -> Outcome<()> {
        for rule in &document.rules {
            let [clause] = &rule.clauses[..] else {
                return Err(document.error("has a variable in its name, and so cannot have `else`"));
            };
            self.run(clause, &[], &mut |frame, doubt| {
                let mut path = document.path[depth..].to_vec();
                path.extend(clause.outputs.iter().map(|&slot| frame[slot].clone()));
                let value = path.pop().unwrap_or(Value::Null);
                let leaf = if rule.adds_members {
                    Leaf::Member(value)
                } else {
                    Leaf::Value(value)
                };
                match doubt {
                    Some(cause) => parts.doubtful.push(((path, leaf), cause.clone())),
                    None => parts.sure.push((path, leaf)),
                }
                Ok(())
            })?;
        }

        for &id in document.children.values() {
            let child = &self.program.documents[id];
            match child.kind {
                Kind::Package | Kind::Partial => self.add_parts(child, depth, parts)?,
                Kind::Complete | Kind::Function(_) => {
                    let value = optional(self.document(id))?;
                    parts.sure.extend(
                        value.map(|value| (child.path[depth..].to_vec(), Leaf::Value(value))),
                    );
                }
            }
        }
        Ok(())
    }
}
