//! A body as it is run. A term here has at most one value, since all of its variables are bound.

use super::term::{Override, Slot, Term};
use crate::outcome::Place;
use crate::value::Value;

#[derive(Clone)]
pub struct Query(pub Vec<Step>);

#[derive(Clone)]
pub struct Step {
    pub place: Place,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    /// Goes on if the term is defined and not `false`.
    Test(Term<Query>),
    Match(Term<Query>, Pattern),
    /// Goes on once for each key and value of a collection that match.
    Scan(Term<Query>, [Pattern; 2], Vec<Filter>),
    /// Goes on once for each name in a package, and evaluates none of its rules.
    Names(Term<Query>, Slot),
    /// Goes on once for each path and value at any depth that match.
    Walk(Term<Query>, [Pattern; 2]),
    /// Goes on if the query has a solution for each key and value of a collection.
    Every(Term<Query>, [Pattern; 2], Query),
    /// Goes on if the query has no solution.
    Not(Query),
    /// Goes on once for each solution that the query has under the overrides.
    With(Vec<Override<Query>>, Query),
}

#[derive(Clone)]
pub enum Pattern {
    Any,
    Bind(Slot),
    Equal(Term<Query>),
    Array(Vec<Self>),
    Object(Vec<(Term<Query>, Self)>),
}

/// A test that a later step makes of a scan's member, so that the scan may skip those that fail it.
#[derive(Clone)]
pub struct Filter {
    /// The keys that lead from the member to the part that is compared.
    pub path: Vec<Value>,
    pub wanted: Term<Query>,
}
