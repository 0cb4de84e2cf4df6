//! What a survey has read so far, what it has yet to read, and its limits.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::uses::{Surveyed, Use};
use crate::module::flavor::Flavor;
use crate::report::Result;

pub(super) const MAX_FILES: usize = 10_000;
const MAX_BYTES: usize = 128 << 20;

/// The progress of one survey.
pub(super) struct Survey<'a> {
    pub stack: &'a Path,
    pub flavor: Flavor,
    pub judge: &'a dyn Fn(Use<'_>) -> Result<()>,
    pub pending: Vec<Pending>,
    pub seen: HashSet<Pending>,
    /// The paths that functions were allowed, each with whether it is a template.
    pub allowed: HashSet<(PathBuf, bool)>,
    /// How many files and directories were read.
    pub paths_read: usize,
    pub bytes_read: usize,
    pub surveyed: Surveyed,
}

/// Code that is yet to be read. Each path is resolved.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Pending {
    /// `init` loads a test's module, and nothing else here evaluates it.
    Module {
        dir: PathBuf,
        is_test: bool,
    },
    Template(PathBuf),
}

impl Survey<'_> {
    /// Counts `path` towards the limits, and asks the judge whether it may be read as code.
    pub fn admit(&mut self, path: &Path) -> Result<()> {
        self.paths_read += 1;
        if self.paths_read > MAX_FILES || self.bytes_read > MAX_BYTES {
            (self.judge)(Use::TooMuch(
                "10,000 files and modules, or 128 MiB of configuration",
            ))?;
        }
        (self.judge)(Use::Code(path))
    }
}
