//! What every built-in function has.

use crate::outcome::Outcome;
use crate::value::Value;

type Body = fn(&[Value]) -> Outcome<Value>;

#[derive(Clone, Copy)]
pub struct Builtin {
    pub name: &'static str,
    pub arity: usize,
    pub(super) implementation: Implementation,
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Clone, Copy)]
pub(super) enum Implementation {
    Plain(Body),
    Discerning(Body),
    /// The function of that name in regorus.
    Borrowed,
}

/// A built-in that is in doubt if any argument holds a hidden value.
pub(super) const fn plain(name: &'static str, arity: usize, body: Body) -> Builtin {
    Builtin {
        name,
        arity,
        implementation: Implementation::Plain(body),
    }
}

/// A built-in that is handed hidden values, and is in doubt only if they matter.
pub(super) const fn discerning(name: &'static str, arity: usize, body: Body) -> Builtin {
    Builtin {
        name,
        arity,
        implementation: Implementation::Discerning(body),
    }
}
