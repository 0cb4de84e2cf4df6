//! The CLI's own configuration, which is the host's and never a stack's.

use std::env;
use std::path::PathBuf;

use crate::os::disk;

pub(crate) fn file() -> Option<PathBuf> {
    let usual = || {
        [".terraformrc", ".tofurc"]
            .into_iter()
            .filter_map(in_home)
            .find(|it| it.exists())
    };
    path_variable("TF_CLI_CONFIG_FILE")
        .or_else(|| path_variable("TERRAFORM_CONFIG"))
        .or_else(usual)
}

/// Whether `init` may write to a directory that other stacks use.
pub(crate) fn has_plugin_cache() -> bool {
    let text = || disk::read_lossy("".as_ref(), &file()?.to_string_lossy()).ok();
    path_variable("TF_PLUGIN_CACHE_DIR").is_some()
        || text().is_some_and(|it| it.contains("plugin_cache_dir"))
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|it| !it.is_empty())
        .map(PathBuf::from)
}

pub(crate) fn in_home(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(name))
}
