//! All the policies together, as the tree of documents under `data`.

use std::collections::{BTreeMap, BTreeSet};

use super::step::Query;
use super::term::{DocumentId, Slot};
use crate::outcome::{Cause, Miss, Place};
use crate::value::Value;

/// `data` itself.
pub const ROOT: DocumentId = 0;

pub struct Program {
    pub documents: Vec<Document>,
}

/// A package, or all the rules whose names have the same fixed part.
pub struct Document {
    /// The keys that lead here from `data`.
    pub path: Vec<Value>,
    pub kind: Kind,
    pub children: BTreeMap<Value, DocumentId>,
    pub rules: Vec<Rule>,
    pub default: Option<Clause>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// It has only children. So has the `a` of a rule named `a.b`.
    Package,
    /// Its rules give the whole value.
    Complete,
    /// Its rules each add members or entries.
    Partial,
    /// It takes this many arguments.
    Function(usize),
}

pub struct Rule {
    pub place: Place,
    /// Whether it says `contains`.
    pub adds_members: bool,
    /// The rule's own clause, and then each `else`.
    pub clauses: Vec<Clause>,
    /// The keys of `input` that the rule names. `None` stands for a use of all of it.
    pub input_keys: BTreeSet<Option<Value>>,
    /// The documents that the rule names.
    pub uses: BTreeSet<DocumentId>,
}

/// A function's arguments are in its first slots.
pub struct Clause {
    pub query: Query,
    pub slot_count: usize,
    /// The parts of the rule's name after the fixed one, and last the value.
    pub outputs: Vec<Slot>,
    /// The value, if it is the same for every solution.
    pub constant: Option<Value>,
}

impl Document {
    fn new(path: Vec<Value>) -> Self {
        Self {
            path,
            kind: Kind::Package,
            children: BTreeMap::new(),
            rules: Vec::new(),
            default: None,
        }
    }

    /// An error at the document's first rule. The `problem` follows its name.
    pub fn error(&self, problem: &str) -> Miss {
        let cause = Cause::new(&format!("`{}` {problem}", self.name()));
        Miss::Error(match self.rules.first() {
            Some(rule) => cause.at(&rule.place),
            None => cause,
        })
    }

    /// The path, written with dots.
    pub fn name(&self) -> String {
        Vec::from_iter(self.path.iter().map(Value::to_plain_string)).join(".")
    }
}

impl Program {
    pub fn new() -> Self {
        Self {
            documents: vec![Document::new(Vec::new())],
        }
    }

    pub fn find(&self, path: &[Value]) -> Option<DocumentId> {
        path.iter().try_fold(ROOT, |id, key| {
            self.documents[id].children.get(key).copied()
        })
    }

    /// Finds the document at `path`, and makes it and its parents if they are missing.
    pub fn add(&mut self, path: &[Value]) -> DocumentId {
        let mut id = ROOT;
        for (depth, key) in path.iter().enumerate() {
            let next = self.documents.len();
            id = *self.documents[id]
                .children
                .entry(key.clone())
                .or_insert(next);
            if id == next {
                self.documents.push(Document::new(path[..=depth].to_vec()));
            }
        }
        id
    }
}
