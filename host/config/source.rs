//! Where a step's component comes from: its `use`.

use super::entry::{Entry, Problem};

use crate::builtin;
use crate::remote::Remote;
use crate::report::suggest;

#[derive(Debug, Clone)]
pub(crate) enum StepSource {
    Builtin(&'static str, &'static [u8]),
    /// A path from the stack's directory.
    File(String),
    Remote(Remote),
}

impl StepSource {
    pub fn read(entry: &Entry<'_>) -> Result<Self, Problem> {
        Self::parse(entry.string()?).map_err(|(problem, help)| Problem {
            help,
            ..entry.problem(problem)
        })
    }

    /// The error completes "the source ...", and may come with a remedy.
    pub fn parse(text: &str) -> Result<Self, (&'static str, Option<String>)> {
        let builtins = builtin::ALL.map(|(name, _)| name);
        match text.strip_prefix("builtin:") {
            Some(name) => match builtin::ALL.iter().find(|(builtin, _)| *builtin == name) {
                Some(&(name, component)) => Ok(Self::Builtin(name, component)),
                None => Err((
                    "names no built-in step",
                    Some(suggest::one_of(name, &builtins)),
                )),
            },
            None if text.contains("://") => Remote::parse(text.trim())
                .map(Self::Remote)
                .map_err(|problem| (problem, None)),
            None if builtins.contains(&text) => Err((
                "is not a path",
                Some(format!("did you mean `builtin:{text}`?")),
            )),
            None => Ok(Self::File(text.to_owned())),
        }
    }

    /// Gives an https address its digest. Returns false for any other source.
    pub fn pin(&mut self, digest: &str) -> bool {
        let Self::Remote(Remote::Https { sha256, .. }) = self else {
            return false;
        };
        *sha256 = Some(digest.to_owned());
        true
    }
}
