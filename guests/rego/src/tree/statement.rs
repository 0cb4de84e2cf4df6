//! A body as it is written, in which any variable may or may not have a value yet.

use super::term::{Override, Term};
use crate::outcome::Place;

#[derive(Clone, Default)]
pub struct Body(pub Vec<Statement>);

#[derive(Clone)]
pub struct Statement {
    pub place: Place,
    pub form: Form,
    pub overrides: Vec<Override<Body>>,
}

#[derive(Clone)]
pub enum Form {
    /// A term that must be defined and not `false`.
    Test(Term<Body>),
    /// `a = b`, and `a := b`.
    Unify(Term<Body>, Term<Body>),
    /// A call, and the extra argument that takes its result.
    Output(Term<Body>, Term<Body>),
    /// `some key, value in collection`.
    Some([Term<Body>; 3]),
    /// `every key, value in collection { body }`.
    Every([Term<Body>; 3], Body),
    Not(Box<Form>),
}

impl Statement {
    /// Visits every term. The flag is set for those in a body of their own: a comprehension's, or
    /// that of an `every`.
    pub fn visit<'a>(&'a self, is_nested: bool, visit: &mut dyn FnMut(&'a Term<Body>, bool)) {
        for term in self.overrides.iter().filter_map(Override::term) {
            visit_term(term, is_nested, visit);
        }

        let mut form = &self.form;
        while let Form::Not(negated) = form {
            form = negated;
        }
        let terms = match form {
            Form::Test(term) => vec![term],
            Form::Unify(one, other) | Form::Output(one, other) => vec![one, other],
            Form::Some(terms) => terms.iter().collect(),
            Form::Every([.., collection], body) => {
                body.visit(true, visit);
                vec![collection]
            }
            Form::Not(_) => Vec::new(),
        };
        for term in terms {
            visit_term(term, is_nested, visit);
        }
    }
}

impl Body {
    /// As [`Statement::visit`], for each statement.
    pub fn visit<'a>(&'a self, is_nested: bool, visit: &mut dyn FnMut(&'a Term<Body>, bool)) {
        for statement in &self.0 {
            statement.visit(is_nested, visit);
        }
    }
}

/// Visits a term before its parts.
fn visit_term<'a>(
    term: &'a Term<Body>,
    is_nested: bool,
    visit: &mut dyn FnMut(&'a Term<Body>, bool),
) {
    visit(term, is_nested);
    if let Term::Comprehension(_, _, body) = term {
        body.visit(true, visit);
    }
    for part in term.parts() {
        visit_term(part, is_nested, visit);
    }
}
