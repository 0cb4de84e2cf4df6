//! Finds the files of the CLI's configuration.

use std::path::PathBuf;

use crate::os::{Environment, disk};

/// The CLI's configuration file: the one that the environment names, or else one in the home directory.
pub(super) fn file(environment: &Environment) -> Option<PathBuf> {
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
    environment.path("TF_PLUGIN_CACHE_DIR").is_some() || mentions(environment, "plugin_cache_dir")
}

/// Whether `word` is in any file that either CLI may take its configuration from, outside a comment
/// of a whole line.
pub(crate) fn mentions(environment: &Environment, word: &str) -> bool {
    let named = ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"].map(|name| environment.path(name));
    let mut files: Vec<_> = named.into_iter().flatten().collect();
    if files.is_empty() {
        let usual = [".terraformrc", ".tofurc"].map(|name| environment.in_home(name));
        files.extend(usual.into_iter().flatten());

        let shared = environment.path("XDG_CONFIG_HOME");
        let dirs = [
            environment.in_home(".terraform.d"),
            shared.map(|dir| dir.join("opentofu")),
        ];
        let entries = dirs
            .into_iter()
            .flatten()
            .filter_map(|dir| dir.read_dir().ok());
        let paths = entries.flatten().flatten().map(|entry| entry.path());
        files.extend(paths.filter(|path| {
            let name = path.to_string_lossy();
            name.ends_with("tofurc") || name.trim_end_matches(".json").ends_with(".tfrc")
        }));
    }

    let has_word = |line: &str| line.contains(word) && !line.trim_start().starts_with(['#', '/']);
    files.iter().any(|file| {
        disk::read_lossy("".as_ref(), &file.to_string_lossy())
            .is_ok_and(|text| text.lines().any(has_word))
    })
}
