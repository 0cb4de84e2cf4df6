//! The ways in which an expression can fail to have a value.

use std::fmt;
use std::rc::Rc;

pub type Outcome<T> = Result<T, Miss>;

#[derive(Clone)]
pub enum Miss {
    /// Rego's own result for a missing key or a built-in that fails. It ends a query quietly.
    Undefined,
    /// The result depends on what the step is not shown. A query goes on, since a later statement
    /// may fail whatever that is. Only a doubt that reaches a verdict is an error.
    Doubt(Cause),
    /// The policy cannot be judged at all.
    Error(Cause),
}

impl Miss {
    pub fn error(reason: impl AsRef<str>) -> Self {
        Self::Error(Cause::new(reason.as_ref()))
    }
}

/// A line of a policy.
#[derive(Clone)]
pub struct Place {
    pub file: Rc<str>,
    pub line: usize,
}

/// The reason for a doubt or an error, and the statement that first met it.
#[derive(Clone)]
pub struct Cause(Rc<(Rc<str>, Option<Place>)>);

impl Cause {
    pub fn new(reason: &str) -> Self {
        Self(Rc::new((reason.into(), None)))
    }

    /// Whether this is `other`, at whatever place.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0.0, &other.0.0)
    }

    /// Sets the place, unless there is one already.
    pub fn at(self, place: &Place) -> Self {
        match &*self.0 {
            (reason, None) => Self(Rc::new((reason.clone(), Some(place.clone())))),
            _ => self,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            (reason, Some(place)) => write!(f, "{place}: {reason}"),
            (reason, None) => f.write_str(reason),
        }
    }
}

/// Succeeds if `truth` holds, and is undefined otherwise.
pub fn require(truth: bool) -> Outcome<()> {
    if truth { Ok(()) } else { Err(Miss::Undefined) }
}

/// Collects the results. One that is surely undefined outweighs an earlier one that is in doubt.
pub fn all<T>(outcomes: impl IntoIterator<Item = Outcome<T>>) -> Outcome<Vec<T>> {
    let outcomes = outcomes.into_iter();
    let mut results = Vec::with_capacity(outcomes.size_hint().0);
    each(outcomes.map(|outcome| outcome.map(|result| results.push(result))))?;
    Ok(results)
}

/// As [`all`], for outcomes without results.
pub fn each(outcomes: impl IntoIterator<Item = Outcome<()>>) -> Outcome<()> {
    let mut doubt = None;
    for outcome in outcomes {
        match outcome {
            Ok(()) => {}
            Err(Miss::Doubt(cause)) => doubt = doubt.or(Some(cause)),
            Err(miss) => return Err(miss),
        }
    }
    unless(doubt)
}

/// Succeeds unless there is a doubt.
pub fn unless(doubt: Option<Cause>) -> Outcome<()> {
    doubt.map_or(Ok(()), |cause| Err(Miss::Doubt(cause)))
}

/// Whether the outcome is a success, where being undefined is an answer too.
pub fn holds<T>(outcome: Outcome<T>) -> Outcome<bool> {
    Ok(optional(outcome)?.is_some())
}

/// Turns an undefined result into `None`.
pub fn optional<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Ok(result) => Ok(Some(result)),
        Err(Miss::Undefined) => Ok(None),
        Err(miss) => Err(miss),
    }
}

/// Makes a failure undefined, as a built-in's is in conftest.
pub trait OrUndefined<T> {
    fn or_undefined(self) -> Outcome<T>;
}

impl<T> OrUndefined<T> for Option<T> {
    fn or_undefined(self) -> Outcome<T> {
        self.ok_or(Miss::Undefined)
    }
}

impl<T, E> OrUndefined<T> for Result<T, E> {
    fn or_undefined(self) -> Outcome<T> {
        self.ok().or_undefined()
    }
}
