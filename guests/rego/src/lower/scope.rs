//! What the names in one clause stand for.

use std::collections::BTreeMap;

use regorus::unstable::Expr;

use crate::outcome::Place;
use crate::parse::{Policy, syntax};
use crate::tree::{Body, Kind, Program, ROOT, Slot};
use crate::value::Value;

pub(super) type Term = crate::tree::Term<Body>;
/// An error is a whole message, with its place.
pub(super) type Result<T> = std::result::Result<T, String>;
/// A file's imports and its package's rules, each as a path that begins with `input` or `data`.
pub(super) type Globals = BTreeMap<String, Vec<Value>>;

pub(super) struct Scope<'a> {
    pub program: &'a Program,
    pub policy: &'a Policy,
    pub globals: &'a Globals,
    /// Where the rule begins.
    pub rule: &'a Place,
    /// The name of each slot, which is empty for one that the policy does not name.
    pub names: Vec<String>,
    /// The variables that `:=`, `some`, `every` or a parameter has declared, innermost last.
    pub declared: Vec<Slot>,
    /// The other variables. Each has one slot in the whole clause.
    pub undeclared: Vec<Slot>,
}

impl Scope<'_> {
    pub fn refuse<T>(&self, expr: &Expr, problem: &str) -> Result<T> {
        Err(format!("{}: {problem}", self.policy.place(expr.span())))
    }

    pub fn new_slot(&mut self, name: &str) -> Slot {
        self.names.push(name.to_owned());
        self.names.len() - 1
    }

    pub fn declare(&mut self, name: &str) {
        let slot = self.new_slot(name);
        self.declared.push(slot);
    }

    /// Declares the variables of a pattern, which shadow all else of their names.
    pub fn declare_all(&mut self, pattern: &Expr) {
        match pattern {
            Expr::Var { span, .. } => self.declare(span.text()),
            Expr::Array { items, .. } => items.iter().for_each(|item| self.declare_all(item)),
            Expr::Object { fields, .. } => fields
                .iter()
                .for_each(|(_, _, value)| self.declare_all(value)),
            _ => {}
        }
    }

    fn find(&self, slots: &[Slot], name: &str) -> Option<Slot> {
        slots
            .iter()
            .copied()
            .rfind(|&slot| self.names[slot] == name)
    }

    /// The path from `input` or `data` of a name whose parts are all fixed.
    pub fn resolve(&self, name: &Expr) -> Option<Vec<Value>> {
        let path = syntax::path(name)?;
        let root = path[0].text().ok()?;
        match self.find(&self.declared, root) {
            Some(_) => None,
            None => Some([self.globals.get(root)?, &path[1..]].concat()),
        }
    }

    pub fn name(&mut self, name: &str) -> Term {
        if name == "_" {
            return Term::Wildcard;
        }
        if let Some(slot) = self.find(&self.declared, name) {
            return Term::Variable(slot);
        }
        if let Some([root, keys @ ..]) = self.globals.get(name).map(Vec::as_slice) {
            let root = if *root == "input".into() {
                Term::Input
            } else {
                Term::Document(ROOT)
            };
            return keys.iter().fold(root, |parent, key| {
                self.index(parent, Term::Constant(key.clone()))
            });
        }

        let slot = self.find(&self.undeclared, name).unwrap_or_else(|| {
            let slot = self.new_slot(name);
            self.undeclared.push(slot);
            slot
        });
        Term::Variable(slot)
    }

    /// Makes `parent[key]`, which is a document if it names one in a package.
    pub fn index(&self, parent: Term, key: Term) -> Term {
        if let (Term::Document(id), Term::Constant(key)) = (&parent, &key)
            && let package = &self.program.documents[*id]
            && package.kind == Kind::Package
            && let Some(&child) = package.children.get(key)
        {
            return Term::Document(child);
        }
        Term::Index(parent.into(), key.into())
    }
}
