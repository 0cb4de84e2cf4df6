//! Which of a directory's files the CLI loads, and what their names mean.

use std::collections::BTreeSet;
use std::path::Path;

use super::flavor::Flavor;
use crate::Error;
use crate::report::Result;

pub(super) fn is_override(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name
        .trim_end_matches(".json")
        .rsplit_once('.')
        .map_or(name, |(stem, _)| stem);
    stem == "override" || stem.ends_with("_override")
}

pub(crate) fn file_names(dir: &Path) -> Result<BTreeSet<String>> {
    let entries = dir
        .read_dir()
        .map_err(|cause| Error::file("read", dir, cause))?
        .flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    let mut names = BTreeSet::new();
    for entry in files {
        match entry.file_name().into_string() {
            Ok(name) => {
                names.insert(name);
            }
            Err(name)
                if [".tf", ".tofu"]
                    .iter()
                    .any(|ending| name.to_string_lossy().contains(ending)) =>
            {
                return Err(
                    Error::invalid(format!("the name of {} is not UTF-8", name.display()))
                        .with_help("rename it"),
                );
            }
            Err(_) => {}
        }
    }
    Ok(names)
}

/// Whether a module's `source` is a directory beside it.
pub(crate) fn is_local(source: &str) -> bool {
    source.starts_with("./") || source.starts_with("../")
}

/// The files among a directory's `names` that the CLI loads.
pub(super) fn loaded_files(names: &BTreeSet<String>, flavor: Flavor) -> BTreeSet<String> {
    let is_loaded = |name: &&String| {
        let plain = name.strip_suffix(".json").unwrap_or(name);
        let syntax = &name[plain.len()..];
        match plain.rsplit_once('.') {
            _ if name.starts_with('.') => false,
            Some((stem, "tf")) => {
                flavor == Flavor::Terraform || !names.contains(&format!("{stem}.tofu{syntax}"))
            }
            Some((_, "tofu")) => flavor == Flavor::Tofu,
            _ => false,
        }
    };
    names.iter().filter(is_loaded).cloned().collect()
}

/// The file that tfbox generates from `[providers]`.
pub(crate) const PROVIDERS_FILE: &str = "zz_tfbox_providers.tf.json";

/// The file that tfbox generates for the backend and for marks.
/// Overrides apply in the order of their names, and the last backend wins.
pub(crate) const OVERRIDE_FILE: &str = "zz_tfbox_override.tf";
