//! The values of terms.

use std::collections::BTreeSet;

use super::state::{Evaluator, Frame, Mock, Stop, World, finish};
use crate::builtins;
use crate::outcome::{self, Miss, Outcome, optional};
use crate::tree::{Callee, DocumentId, Query, Shape, Slot, Term};
use crate::value::{Hidden, Type, Value};

/// What a reference leads to. A package is not evaluated just to find something in it.
enum Found {
    Package(DocumentId),
    /// A part of the data files.
    Data(Value),
    Value(Value),
}

impl Evaluator<'_> {
    pub(super) fn value(&self, term: &Term<Query>, frame: &mut Frame) -> Outcome<Value> {
        match term {
            Term::Constant(value) => Ok(value.clone()),
            Term::Variable(slot) => Ok(frame[*slot].clone()),
            Term::Wildcard => Err(Miss::Undefined),
            Term::Input => Ok(self.world.input.clone()),
            Term::Document(id) => self.document(*id),
            Term::Index(..) => match self.find(term, frame)? {
                Found::Package(id) => self.document(id),
                Found::Data(value) | Found::Value(value) => Ok(value),
            },
            Term::Collection(shape, parts) => shape.build(self.values(parts, frame)?),
            Term::Call(callee, arguments) => self.call(*callee, self.values(arguments, frame)?),
            Term::Comprehension(shape, outputs, query) => {
                self.comprehension(*shape, outputs, query, frame)
            }
        }
    }

    fn values(&self, terms: &[Term<Query>], frame: &mut Frame) -> Outcome<Vec<Value>> {
        outcome::all(terms.iter().map(|term| self.value(term, frame)))
    }

    fn find(&self, term: &Term<Query>, frame: &mut Frame) -> Outcome<Found> {
        let id = match term {
            Term::Document(id) => *id,
            Term::Index(parent, key) => {
                match (self.find(parent, frame)?, self.value(key, frame)?) {
                    (Found::Value(parent), key) => {
                        return self.member(&parent, &key).map(Found::Value);
                    }
                    (Found::Data(parent), key) => return in_data(&parent, &key),
                    (Found::Package(id), key) => {
                        match self.program.documents[id].children.get(key.shown()?) {
                            Some(&child) => child,
                            None => return in_data(&self.base(id)?, &key),
                        }
                    }
                }
            }
            _ => return self.value(term, frame).map(Found::Value),
        };
        match self.is_package(id) {
            true => Ok(Found::Package(id)),
            false => self.document(id).map(Found::Value),
        }
    }

    /// Looks up `parent[key]`, and notes the result if `parent` is the input.
    fn member(&self, parent: &Value, key: &Value) -> Outcome<Value> {
        let member = parent.get(key);
        if parent.is_same_collection(&self.world.input) {
            let mut missed = self.trace.missed_keys.borrow_mut();
            match member {
                Ok(_) => self.trace.has_found_key.set(true),
                Err(_) if missed.contains(key) => {}
                Err(_) => missed.push(key.clone()),
            }
        }
        member
    }

    /// The keys of a package, or of any collection.
    pub(super) fn names(&self, term: &Term<Query>, frame: &mut Frame) -> Outcome<Vec<Value>> {
        let keys = |value: Value| Ok(Vec::from_iter(value.pairs()?.map(|(key, _)| key)));
        match self.find(term, frame)? {
            Found::Data(value) | Found::Value(value) => keys(value),
            Found::Package(id) => {
                let mut names =
                    BTreeSet::from_iter(self.program.documents[id].children.keys().cloned());
                names.extend(optional(self.base(id).and_then(keys))?.unwrap_or_default());
                Ok(names.into_iter().collect())
            }
        }
    }

    fn call(&self, callee: Callee, arguments: Vec<Value>) -> Outcome<Value> {
        let mock = self
            .world
            .mocks
            .iter()
            .rfind(|(target, _)| *target == callee);
        match (mock, callee) {
            (Some((_, Mock::Result(value))), _) => Ok(value.clone()),
            // A replacement calls the real functions, so that it can wrap the one that it replaces.
            (Some((_, Mock::Function(other))), _) => {
                let world = World {
                    mocks: Vec::new(),
                    ..self.world.clone()
                };
                Self::in_world(self.program, self.trace, world).call(*other, arguments)
            }
            (None, Callee::Builtin(builtin)) => builtin.call(&arguments),
            (None, Callee::Function(id)) => self.function(id, arguments),
            (None, Callee::Print) => {
                self.trace
                    .printed
                    .borrow_mut()
                    .push(builtins::printed(&arguments));
                Ok(true.into())
            }
            (None, Callee::Walk) => Err(Miss::error("`walk` cannot be used here")),
        }
    }

    /// A comprehension always has a value. With a doubtful solution, that value is hidden.
    fn comprehension(
        &self,
        shape: Shape,
        outputs: &[Slot],
        query: &Query,
        frame: &mut Frame,
    ) -> Outcome<Value> {
        let mut parts = Vec::new();
        let mut unsure = None;
        finish(self.solve(&query.0, frame, None, &mut |frame, doubt| {
            parts.extend(outputs.iter().map(|&slot| frame[slot].clone()));
            unsure = doubt.cloned();
            doubt.map_or(Ok(()), |_| Err(Stop::Enough))
        }))?;

        let built = outcome::unless(unsure).and_then(|()| match shape {
            Shape::Object => object(&parts),
            _ => shape.build(parts),
        });
        let r#type = match shape {
            Shape::Array => Type::Array,
            Shape::Set => Type::Set,
            Shape::Object => Type::Object,
        };
        match built {
            Err(Miss::Doubt(cause)) => Ok(Hidden::new(cause, r#type).into()),
            other => other,
        }
    }
}

/// The keys in data files are strings, and OPA finds them by numbers too.
fn in_data(parent: &Value, key: &Value) -> Outcome<Found> {
    let member = match (parent.get(key), key) {
        (Err(Miss::Undefined), Value::Number(number)) => parent.get(&number.to_string().into()),
        (member, _) => member,
    };
    member.map(Found::Data)
}

/// Makes an object of alternating keys and values, in which a key may recur only with its value.
fn object(parts: &[Value]) -> Outcome<Value> {
    let object = Shape::Object.build(parts.to_vec())?;
    for entry in parts.chunks_exact(2) {
        if !object.get(&entry[0])?.equals(&entry[1])? {
            return Err(Miss::error("a comprehension gives one key two values"));
        }
    }
    Ok(object)
}
