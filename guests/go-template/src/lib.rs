//! Go's `text/template`, with Sprig's functions. Its tests are those of `builtin:template`.
//!
//! The engine is written here, and is not a library's, so that secrets are a kind of value which no
//! function can read, and so that every error has a line and a column.

mod data;
mod evaluate;
mod format;
mod functions;
mod number;
mod objects;
mod options;
mod pattern;
mod result;
mod strconv;
mod syntax;
mod text;
mod unicode;
mod value;

use tfbox_sdk::{Inputs, Values};

pub use crate::data::Secret;
use crate::number::Numbers;
use crate::options::Options;
pub use crate::options::{Escape, Missing};
pub use crate::result::Result;
pub use crate::text::Text;
use crate::value::Value;

/// What a template's dot is made of.
#[derive(Clone, Copy)]
pub enum Dot<'a> {
    /// Data whose numbers are all `float64`, as when Go has read JSON.
    Data(&'a Values),
    /// Variables, whose numbers keep every digit.
    Variables(&'a Inputs),
}

/// What all the templates of one call share.
pub struct Renderer<'a> {
    delimiters: [&'a str; 2],
    options: Options,
    dot: Value,
}

impl<'a> Renderer<'a> {
    /// The usual `delimiters`.
    pub const BRACES: [&'static str; 2] = ["{{", "}}"];

    pub fn new(
        dot: Dot<'_>,
        secrets: &[Secret],
        delimiters: [&'a str; 2],
        missing: Missing,
    ) -> Result<Self> {
        if delimiters.contains(&"") {
            return Err("`delimiters` may not be empty".into());
        }

        let (numbers, mut dot) = match dot {
            Dot::Data(data) => (Numbers::Float, data::from_object(data, Numbers::Float)?),
            Dot::Variables(variables) => (Numbers::Exact, data::from_variables(variables)?),
        };
        for secret in secrets {
            secret.put_into(&mut dot)?;
        }
        Ok(Self {
            delimiters,
            options: Options {
                escape: Escape::None,
                missing,
                numbers,
            },
            dot,
        })
    }

    /// Sets what is done to the text that each action prints. By default nothing is.
    pub fn with_escape(mut self, escape: Escape) -> Self {
        self.options.escape = escape;
        self
    }

    /// Renders `source`, which an error calls `name`.
    pub fn render(&self, name: &str, source: &str) -> Result<Text> {
        let source = source.trim_start_matches('\u{feff}');
        // `set` and `merge` change maps in place, which the next template must not see.
        let dot = self.dot.deep_copy(0)?;
        syntax::parse(source, self.delimiters)
            .and_then(|template| evaluate::run(&template, dot, self.options))
            .map_err(|problem| problem.describe(name, source))
    }
}

/// The name of each function that a template can call.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    functions::all().map(|(name, _)| name)
}
