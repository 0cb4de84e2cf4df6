//! What fetching a package and finding a local module both end with.

use std::path::Path;
use std::sync::Arc;

use super::listing::Listing;
use crate::config::Pin;
use crate::os::Scratch;
use crate::report::Result;
use crate::{Error, module};

/// A source's files, before the stack's own are laid over them.
#[derive(Clone)]
pub(in crate::run) struct SourceFiles {
    pub(super) listing: Arc<Listing>,
    pub(super) digest: String,
    pub(super) pin: Option<Pin>,
    /// Holds a package for which there is no cache.
    pub(super) _kept: Option<Arc<Scratch>>,
}

/// Fails unless the source's module is in `dir`. With none, the CLI would plan to destroy whatever the
/// state holds. `name` completes "the source ...".
pub(super) fn require_module(dir: &Path, name: &str) -> Result<()> {
    let problem = if !dir.is_dir() {
        "is not a directory that exists"
    } else if !module::has_module(dir) {
        "has no Terraform files"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("the source {name} {problem}")))
}
