//! Rego's built-in functions, which include its operators. As in conftest, one that fails is
//! undefined. One that cannot tell what OPA would give is an error.

mod arithmetic;
mod borrowed;
mod builtin;
mod collections;
mod comparisons;
mod digests;
mod encodings;
mod glob;
mod networks;
mod objects;
mod paths;
mod regex;
mod regex_syntax;
mod sprintf;
mod strings;
mod text;
mod times;
mod versions;

pub use builtin::Builtin;
use builtin::Implementation;
pub use strings::printed;

use crate::outcome::Outcome;
use crate::value::Value;

const TABLES: &[&[Builtin]] = &[
    arithmetic::BUILTINS,
    collections::BUILTINS,
    comparisons::BUILTINS,
    digests::BUILTINS,
    encodings::BUILTINS,
    glob::BUILTINS,
    networks::BUILTINS,
    objects::BUILTINS,
    paths::BUILTINS,
    regex::BUILTINS,
    strings::BUILTINS,
    text::BUILTINS,
    times::BUILTINS,
    versions::BUILTINS,
];

pub fn find(name: &str) -> Option<Builtin> {
    let mut own = TABLES.iter().copied().flatten().copied();
    own.find(|builtin| builtin.name == name)
        .or_else(|| borrowed::find(name))
}

impl Builtin {
    /// There must be as many arguments as the arity says.
    pub fn call(&self, arguments: &[Value]) -> Outcome<Value> {
        let check_shown = || arguments.iter().try_for_each(|it| it.shown().map(drop));
        match self.implementation {
            Implementation::Discerning(body) => body(arguments),
            Implementation::Plain(body) => check_shown().and_then(|()| body(arguments)),
            Implementation::Borrowed => {
                check_shown().and_then(|()| borrowed::call(self.name, arguments))
            }
        }
    }
}
