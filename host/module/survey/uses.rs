//! What a survey reports to its judge as it goes, and what it returns at the end.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::Json;
use crate::module::provider_address::{Provider, Requirements};

/// A backend's settings as they are written. `None` is a value that is computed, or a block.
pub(crate) type Settings = Vec<(String, Option<Json>)>;

/// One thing that a module reaches for.
pub(crate) enum Use<'a> {
    /// A directory or a file that is about to be read as code. The path is normal, but not resolved.
    Code(&'a Path),
    /// A file or a directory that a function reads. The path is normal, but not resolved.
    File {
        function: &'a str,
        path: &'a Path,
    },
    /// A function whose path or template is computed.
    ComputedPath(&'a str),
    Provider(&'a Provider),
    /// A source that is not a relative path.
    Module(&'a str),
    Provisioner(&'a str),
    Backend(&'a str, &'a Settings),
    RemoteState(&'a str, &'a Settings),
    /// A `terraform_remote_state` whose backend, or the names of whose settings, only the CLI can tell.
    ComputedRemoteState,
    /// A kind of block whose effects are not known, such as `terraform.encryption`.
    Block(&'a str),
    /// What is computed, or malformed, where nothing could make it safe.
    Unknowable(&'a str),
    /// A limit that was passed. The text completes "more than ...".
    TooMuch(&'a str),
}

#[derive(Default)]
pub(crate) struct Surveyed {
    /// The providers of the files that the CLI loads, less the built-in one.
    pub providers: Requirements,
    pub needs_download: bool,
    /// The types of the root module's `backend` and `cloud` blocks that the CLI loads.
    pub backends: HashSet<String>,
    /// Each module's directory, resolved, and whether it was read only as a test's.
    pub dirs: HashSet<(PathBuf, bool)>,
    /// A digest of each file that was read, by its path and whether it was read only as a test's.
    pub digests: BTreeMap<(PathBuf, bool), String>,
    /// The strings that look like paths out of a module's directory, which a provider may read.
    pub mentioned: BTreeSet<PathBuf>,
}
