//! Why a file operation has no result.

use std::io;

use crate::sandbox::grants::{self, Refusal};

pub(super) enum Problem {
    Refused(Refusal),
    Io(io::Error),
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// The refusal of `verb` (`read` or `write`), which names the grant of the same name.
pub(super) fn not_granted(verb: &str, asked: &str, resolved: &str) -> Refusal {
    let what = if asked == resolved {
        format!("{verb} `{asked}`")
    } else {
        format!("{verb} `{asked}`, which leads to `{resolved}`")
    };
    Refusal::unless(
        what,
        &format!("{verb} = {}", grants::list(&[globset::escape(resolved)])),
    )
}
