//! One file of a stack's configuration, which `extends` can spread over several.

use std::path::{Path, PathBuf};

use super::document::Document;
use crate::os::disk;

/// One file of a stack's configuration.
pub(super) struct Part {
    pub document: Document,
    /// The resolved directory that the file's relative paths start from.
    pub dir: PathBuf,
    /// The file's path from the stack's directory; `None` for the stack's own file.
    pub name: Option<String>,
}

impl Part {
    /// Names one of the file's tables, for messages.
    pub fn label(&self, table: &str) -> String {
        match &self.name {
            Some(file) => format!("{table} in {file}"),
            None => table.to_owned(),
        }
    }

    /// Where a path written in this file starts, and the rest of it. `dir` is the stack's directory.
    fn start_of<'a>(&'a self, path: &'a str, dir: &'a Path) -> (&'a Path, &'a str) {
        match path.strip_prefix("{stack_dir}/") {
            Some(rest) => (dir, rest),
            None => (&self.dir, path),
        }
    }

    /// Turns a path written in this file into a path from the stack's directory `dir`.
    pub fn rebase(&self, path: &str, dir: &Path) -> String {
        match self.start_of(path, dir) {
            (start, path) if start == dir => path.to_owned(),
            (start, path) => disk::relative(dir, &disk::normalize(start, path)),
        }
    }
}
