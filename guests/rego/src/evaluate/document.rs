//! The values of rules, functions and packages.

use super::assemble::{Leaf, assemble};
use super::state::{Evaluator, Next, Stop, finish};
use crate::outcome::{self, Cause, Miss, OrUndefined, Outcome, optional};
use crate::tree::{Clause, Document, DocumentId, Kind};
use crate::value::{Hidden, Type, Value};

/// How deeply rules and functions may use each other. The limit keeps them within the stack.
const MAX_DEPTH: usize = 64;
/// A function may be called for each pair of resources, so results are forgotten at this count.
const MAX_RESULTS: usize = 1 << 17;

/// The values that a complete rule or a function has given.
#[derive(Default)]
struct Candidates {
    sure: Option<Value>,
    doubtful: Vec<(Value, Cause)>,
}

impl Evaluator<'_> {
    /// The value of a rule or a package. A function has none.
    pub fn document(&self, id: DocumentId) -> Outcome<Value> {
        let document = &self.program.documents[id];
        match document.kind {
            _ if self.is_replaced(id) => self.base(id),
            Kind::Function(_) => Err(Miss::Undefined),
            _ => self.remember(id, Vec::new(), |_| self.with_children(id)),
        }
    }

    pub(super) fn function(&self, id: DocumentId, arguments: Vec<Value>) -> Outcome<Value> {
        self.remember(id, arguments, |arguments| {
            self.only_value(&self.program.documents[id], arguments)
        })
    }

    /// What the data files, or a `with`, have at a document's path.
    pub(super) fn base(&self, id: DocumentId) -> Outcome<Value> {
        let mut path = self.program.documents[id].path.iter();
        path.try_fold(self.world.data.clone(), |parent, key| parent.get(key))
    }

    pub(super) fn is_package(&self, id: DocumentId) -> bool {
        self.program.documents[id].kind == Kind::Package && !self.is_replaced(id)
    }

    fn is_replaced(&self, id: DocumentId) -> bool {
        let path = &self.program.documents[id].path;
        self.world
            .replaced
            .iter()
            .any(|prefix| path.starts_with(prefix))
    }

    fn remember(
        &self,
        id: DocumentId,
        arguments: Vec<Value>,
        evaluate: impl FnOnce(&[Value]) -> Outcome<Value>,
    ) -> Outcome<Value> {
        let key = (id, arguments);
        if let Some(result) = self.results.borrow().get(&key) {
            return result.clone();
        }

        let depth = self.trace.depth.get();
        if depth == MAX_DEPTH {
            let name = self.program.documents[id].name();
            return Err(Miss::error(format!(
                "`{name}` depends on itself, or on rules more than {MAX_DEPTH} deep"
            )));
        }
        self.trace.depth.set(depth + 1);
        let result = evaluate(&key.1);
        self.trace.depth.set(depth);

        let mut results = self.results.borrow_mut();
        if results.len() >= MAX_RESULTS + self.program.documents.len() {
            results.retain(|(_, arguments), _| arguments.is_empty());
        }
        results.insert(key, result.clone());
        result
    }

    /// Puts together what a document's rules, its children and the data files give.
    fn with_children(&self, id: DocumentId) -> Outcome<Value> {
        let document = &self.program.documents[id];
        let mut leaves = Vec::new();
        let mut add = |path: &[Value], value: Outcome<Value>| {
            leaves.extend(optional(value)?.map(|value| (path.to_vec(), Leaf::Value(value))));
            Ok(())
        };
        add(&[], self.base(id))?;
        for (key, &child) in &document.children {
            add(std::slice::from_ref(key), self.document(child))?;
        }
        if document.kind == Kind::Complete {
            add(&[], self.only_value(document, &[]))?;
            outcome::require(!leaves.is_empty())?;
            return assemble(document, leaves);
        }

        let is_set = document
            .rules
            .iter()
            .any(|rule| rule.adds_members && rule.clauses[0].outputs.len() == 1);
        match self.add_parts(document, &mut leaves).and_then(|()| {
            match is_set && leaves.is_empty() {
                true => Ok(Value::set(Vec::new())),
                false => assemble(document, leaves),
            }
        }) {
            // A partial rule is defined whatever its parts are.
            Err(Miss::Doubt(cause)) => {
                Ok(Hidden::new(cause, if is_set { Type::Set } else { Type::Object }).into())
            }
            other => other,
        }
    }

    /// Adds what partial rules give. A doubtful part is harmless only if it is also given surely.
    fn add_parts(&self, document: &Document, leaves: &mut Vec<(Vec<Value>, Leaf)>) -> Outcome<()> {
        let mut doubtful = Vec::new();
        for rule in &document.rules {
            let [clause] = &rule.clauses[..] else {
                return Err(Miss::Error(
                    Cause::new("a rule with a variable in its name cannot have `else`")
                        .at(&rule.place),
                ));
            };
            self.run(clause, &[], &mut |frame, doubt| {
                let mut path =
                    Vec::from_iter(clause.outputs.iter().map(|&slot| frame[slot].clone()));
                let value = path.pop().unwrap_or(Value::Null);
                let leaf = if rule.adds_members {
                    Leaf::Member(value)
                } else {
                    Leaf::Value(value)
                };
                match doubt {
                    Some(cause) => doubtful.push(((path, leaf), cause.clone())),
                    None => leaves.push((path, leaf)),
                }
                Ok(())
            })?;
        }

        leaves.sort();
        let unsure = doubtful
            .into_iter()
            .find(|(leaf, _)| leaves.binary_search(leaf).is_err());
        outcome::unless(unsure.map(|(_, cause)| cause))
    }

    /// The value of a complete rule or a function, on which all of its rules must agree.
    fn only_value(&self, document: &Document, arguments: &[Value]) -> Outcome<Value> {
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
                let has_value = self.add_values(clause, arguments, &mut found)?;
                match has_value {
                    Ok(true) => break,
                    Ok(false) => {}
                    Err(Conflict) => {
                        let reason = format!("`{}` has two different values", document.name());
                        return Err(Miss::Error(Cause::new(&reason).at(&rule.place)));
                    }
                }
            }
        }
        if let Some(default) = document.default.as_ref().filter(|_| found.sure.is_none()) {
            self.run(default, arguments, &mut |frame, _| {
                found.sure = Some(frame[default.outputs[0]].clone());
                Err(Stop::Enough)
            })?;
        }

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
    ) -> Outcome<Result<bool, Conflict>> {
        let mut has_value = Ok(false);
        self.run(clause, arguments, &mut |frame, doubt| {
            let value = frame[clause.outputs[0]].clone();
            if let Some(cause) = doubt {
                found.doubtful.push((value, cause.clone()));
                return Ok(());
            }

            has_value = Ok(true);
            match found
                .sure
                .get_or_insert_with(|| value.clone())
                .equals(&value)
            {
                Ok(true) => {}
                Err(Miss::Doubt(cause)) => found.doubtful.push((value, cause)),
                _ => has_value = Err(Conflict),
            }
            match clause.constant.is_some() || has_value.is_err() {
                true => Err(Stop::Enough),
                false => Ok(()),
            }
        })?;
        Ok(has_value)
    }

    fn run(&self, clause: &Clause, arguments: &[Value], next: Next<'_>) -> Outcome<()> {
        let mut frame = vec![Value::Null; clause.slot_count];
        frame[..arguments.len()].clone_from_slice(arguments);
        finish(self.solve(&clause.query.0, &mut frame, None, next))
    }
}

/// Two sure values differ.
struct Conflict;
