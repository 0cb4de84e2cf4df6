//! Go's regular expressions. A pattern is rewritten, with every flag and class spelled out, into the
//! syntax that means the same to `regex_lite`, which has no Unicode tables.

mod class;
mod named;
mod rewrite;

use regex_lite::{Regex, RegexBuilder};

use self::rewrite::{Names, Refusal};
use crate::result::Result;

/// The longest pattern, in bytes.
const MAX_BYTES: usize = 100_000;

const TOO_LARGE: &str = "the pattern is too large, or is nested too deep";

pub struct Pattern<'a> {
    pub regex: Regex,
    pub names: Names<'a>,
}

impl<'a> Pattern<'a> {
    /// `None` if Go does not accept the pattern. Fails if it is too large for this engine.
    pub fn compile(source: &'a str) -> Result<Option<Self>> {
        if source.len() > MAX_BYTES {
            return Err(TOO_LARGE.into());
        }
        let (rewritten, names) = match rewrite::rewrite(source) {
            Ok(parts) => parts,
            Err(Refusal::Invalid) => return Ok(None),
            Err(Refusal::TooLarge) => return Err(TOO_LARGE.into()),
        };
        let regex = RegexBuilder::new(&rewritten).nest_limit(100).build();
        Ok(Some(Self {
            regex: regex.map_err(|_| TOO_LARGE)?,
            names,
        }))
    }
}
