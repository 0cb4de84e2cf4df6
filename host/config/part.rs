//! One file of a stack's configuration, which `extends` can spread over several.

use std::path::{Path, PathBuf};

use super::document::Document;
use crate::os::disk;

/// One file of a stack's configuration.
pub(super) struct Part {
    pub document: Document,
    /// What its own paths start from. Resolved.
    pub dir: PathBuf,
    /// Its path from the stack's directory; `None` for the stack's own.
    pub name: Option<String>,
}

impl Part {
    /// Names one of its tables.
    pub fn label(&self, table: &str) -> String {
        self.name
            .as_ref()
            .map_or_else(|| table.to_owned(), |file| format!("{table} in {file}"))
    }

    /// Turns a path that it has into one from the stack's directory `dir`.
    pub fn rebase(&self, path: &str, dir: &Path) -> String {
        if self.dir == dir {
            path.to_owned()
        } else {
            disk::relative(dir, &disk::normalize(&self.dir, path))
        }
    }
}
