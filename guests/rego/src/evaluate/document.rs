//! The values of rules, functions and packages. Each is worked out once.

use super::state::{Evaluator, Next, finish};
use crate::outcome::{Miss, Outcome, optional};
use crate::tree::{Clause, Document, DocumentId, Kind};
use crate::value::{Object, Value};

/// A function may be called for each pair of resources, so the functions' results are forgotten
/// when they and their arguments have this many members.
const MAX_REMEMBERED: usize = 1 << 19;

impl Evaluator<'_> {
    /// The value of a rule or a package. A function has none.
    pub fn document(&self, id: DocumentId) -> Outcome<Value> {
        if self.is_replaced(id) {
            return self.base(id);
        }

        let document = &self.program.documents[id];
        self.remember(id, Vec::new(), |_| {
            let own = match document.kind {
                Kind::Package => self.package(document),
                Kind::Complete => self.complete(document, &[]),
                Kind::Partial => self.partial(document),
                Kind::Function(_) => Err(Miss::Undefined),
            };
            match (optional(self.base(id))?, optional(own)?) {
                (Some(base), Some(own)) => optional(base.merge(&own))?.ok_or_else(|| {
                    document.error("has another value in `data` than its rules give")
                }),
                (base, own) => base.or(own).ok_or(Miss::Undefined),
            }
        })
    }

    pub(super) fn function(&self, id: DocumentId, arguments: Vec<Value>) -> Outcome<Value> {
        self.remember(id, arguments, |arguments| {
            self.complete(&self.program.documents[id], arguments)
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

    /// Calls `next` for each solution of a clause.
    pub(super) fn run(&self, clause: &Clause, arguments: &[Value], next: Next<'_>) -> Outcome<()> {
        let mut frame = vec![Value::Null; clause.slot_count];
        frame[..arguments.len()].clone_from_slice(arguments);
        finish(self.solve(&clause.query.0, &mut frame, None, next))
    }

    fn is_replaced(&self, id: DocumentId) -> bool {
        let path = &self.program.documents[id].path;
        self.world
            .replaced
            .iter()
            .any(|prefix| path.starts_with(prefix))
    }

    fn package(&self, package: &Document) -> Outcome<Value> {
        let mut entries = Vec::new();
        for (key, &child) in &package.children {
            entries.extend(optional(self.document(child))?.map(|value| (key.clone(), value)));
        }
        Ok(Object::new(entries).into())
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

        let result = evaluate(&key.1);
        let mut results = self.results.borrow_mut();
        let size: usize = key
            .1
            .iter()
            .chain(&result)
            .map(|value| 1 + value.size())
            .sum();
        self.remembered.update(|sum| sum + size);
        if self.remembered.get() > MAX_REMEMBERED {
            results.retain(|(_, arguments), _| arguments.is_empty());
            self.remembered.set(0);
        }
        results.insert(key, result.clone());
        result
    }
}
