//! The CLI's own configuration, which is the host's and never a stack's.

use std::path::PathBuf;

use crate::os::{Environment, disk};

/// The CLI's configuration file: the one that the environment names, or else one in the home directory.
pub(crate) fn file(environment: &Environment) -> Option<PathBuf> {
    let usual = || {
        [".terraformrc", ".tofurc"]
            .into_iter()
            .filter_map(|name| environment.in_home(name))
            .find(|path| path.exists())
    };
    environment
        .path("TF_CLI_CONFIG_FILE")
        .or_else(|| environment.path("TERRAFORM_CONFIG"))
        .or_else(usual)
}

/// Whether `init` may write to a directory that other stacks use.
pub(crate) fn has_plugin_cache(environment: &Environment) -> bool {
    let text = || disk::read_lossy("".as_ref(), &file(environment)?.to_string_lossy()).ok();
    environment.path("TF_PLUGIN_CACHE_DIR").is_some()
        || text().is_some_and(|text| text.contains("plugin_cache_dir"))
}
