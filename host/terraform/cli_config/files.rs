//! Finds the files of the CLI's configuration.

use std::path::PathBuf;

use crate::Flavor;
use crate::os::{Environment, disk};

/// The files that the CLI reads, in its order. A file that the environment names is the only one, and
/// need not exist. With no `flavor`, the main file is Terraform's if there is one, and else OpenTofu's.
pub(super) fn all(environment: &Environment, flavor: Option<Flavor>) -> Vec<PathBuf> {
    let named = ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"].map(|name| environment.path(name));
    if let Some(file) = named.into_iter().flatten().next() {
        return vec![file];
    }

    let [terraforms, tofus] = [".terraformrc", ".tofurc"].map(|name| environment.in_home(name));
    let shared_dir = environment
        .path("XDG_CONFIG_HOME")
        .filter(|_| flavor != Some(Flavor::Terraform))
        .map(|dir| dir.join("opentofu"));
    let shared = shared_dir.as_ref().map(|dir| dir.join("tofurc"));
    let main_files = match flavor {
        Some(Flavor::Terraform) => [terraforms, None, None],
        Some(Flavor::Tofu) => [tofus, terraforms, shared],
        None => [terraforms, tofus, shared],
    };
    let main_file = main_files.into_iter().flatten().find(|path| path.exists());

    // `login` writes `credentials.tfrc.json` into this directory.
    let dirs = [environment.in_home(".terraform.d"), shared_dir];
    let entries = dirs
        .into_iter()
        .flatten()
        .find_map(|dir| dir.read_dir().ok());
    let mut others: Vec<_> = entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    others.retain(|path| {
        path.to_string_lossy()
            .trim_end_matches(".json")
            .ends_with(".tfrc")
    });
    others.sort();
    main_file.into_iter().chain(others).collect()
}

/// The directories in which the CLI looks for providers if it is not told where.
pub(super) fn implied_mirrors(environment: &Environment, flavor: Option<Flavor>) -> Vec<PathBuf> {
    let mut dirs = Vec::from_iter(environment.in_home(".terraform.d"));
    let own_data = environment.path("XDG_DATA_HOME");
    if flavor != Some(Flavor::Terraform) {
        dirs.extend(own_data.as_ref().map(|dir| dir.join("opentofu")));
    }

    if cfg!(target_os = "macos") {
        let support = "Library/Application Support/io.terraform";
        dirs.extend(environment.in_home(support));
        dirs.push(format!("/{support}").into());
    } else {
        let own_data = own_data.or_else(|| environment.in_home(".local/share"));
        let shared_data = environment.non_empty("XDG_DATA_DIRS");
        let shared_data = shared_data.unwrap_or("/usr/local/share:/usr/share".as_ref());
        let data = own_data
            .into_iter()
            .chain(std::env::split_paths(shared_data));
        dirs.extend(data.map(|dir| dir.join("terraform")));
    }
    dirs.into_iter().map(|dir| dir.join("plugins")).collect()
}

/// Whether `init` may write to a directory that other stacks use.
pub(crate) fn has_plugin_cache(environment: &Environment) -> bool {
    environment.path("TF_PLUGIN_CACHE_DIR").is_some() || mentions(environment, "plugin_cache_dir")
}

/// Whether `word` is in any file that either CLI takes its configuration from, outside a comment of a
/// whole line.
pub(crate) fn mentions(environment: &Environment, word: &str) -> bool {
    let has_word = |line: &str| line.contains(word) && !line.trim_start().starts_with(['#', '/']);
    let files = Flavor::ALL.map(|flavor| all(environment, Some(flavor)));
    files.iter().flatten().any(|file| {
        disk::read_lossy("".as_ref(), &file.to_string_lossy())
            .is_ok_and(|text| text.lines().any(has_word))
    })
}
