//! The functions that a template can call.
//!
//! Each module in [`TABLES`] has a table of functions, in which `a` is the call's
//! [`arguments::Arguments`].

mod arguments;
mod case;
mod crypto;
mod dates;
mod decimals;
mod dicts;
mod encoding;
mod function;
mod go;
mod lists;
mod logic;
mod maths;
mod methods;
mod parts;
mod prose;
mod refused;
mod regex;
mod strings;
mod urls;
mod versions;

pub use arguments::Arguments;
pub use function::Function;
pub use methods::{call_method, has_methods};

const TABLES: &[&[Function]] = &[
    go::ALL,
    strings::ALL,
    prose::ALL,
    case::ALL,
    regex::ALL,
    logic::ALL,
    encoding::ALL,
    lists::ALL,
    dicts::ALL,
    maths::ALL,
    decimals::ALL,
    dates::ALL,
    versions::ALL,
    urls::ALL,
    crypto::ALL,
];

pub fn find(name: &str) -> Option<&'static Function> {
    all()
        .chain(named(&[refused::ALL]))
        .find(|(candidate, _)| *candidate == name)
        .map(|(_, function)| function)
}

/// Every function, less those that are refused.
pub fn all() -> impl Iterator<Item = (&'static str, &'static Function)> {
    named(TABLES)
}

fn named(
    tables: &[&'static [Function]],
) -> impl Iterator<Item = (&'static str, &'static Function)> {
    let functions = tables.iter().copied().flatten();
    functions.flat_map(|function| function.names.split(' ').map(move |name| (name, function)))
}
