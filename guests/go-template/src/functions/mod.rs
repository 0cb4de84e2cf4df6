//! The functions that a template can call.
//!
//! Each module in [`TABLES`] has a table of functions, in which `a` is the call's
//! [`arguments::Arguments`].

mod arguments;
mod case;
mod dicts;
mod encoding;
mod function;
mod go;
mod lists;
mod logic;
mod maths;
mod parts;
mod regex;
mod strings;

pub use function::Function;

const TABLES: &[&[Function]] = &[
    go::ALL,
    strings::ALL,
    case::ALL,
    regex::ALL,
    logic::ALL,
    encoding::ALL,
    lists::ALL,
    dicts::ALL,
    maths::ALL,
];

pub fn find(name: &str) -> Option<&'static Function> {
    all()
        .find(|(candidate, _)| *candidate == name)
        .map(|(_, function)| function)
}

pub fn all() -> impl Iterator<Item = (&'static str, &'static Function)> {
    let functions = TABLES.iter().copied().flatten();
    functions.flat_map(|function| function.names.split(' ').map(move |name| (name, function)))
}
