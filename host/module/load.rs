//! Reads a module's files, each in its own syntax.

use std::path::Path;

use super::files::{OVERRIDE_FILE, PROVIDERS_FILE, file_names, is_override, loaded_files};
use super::flavor::Flavor;
use super::model::Module;
use super::{json_syntax, native_syntax};
use crate::os::disk;
use crate::report::Result;

impl Module {
    /// Reads the module in `dir`. A broken file is passed over if it is among `provisional`, the
    /// files that steps are yet to rewrite.
    pub fn read(dir: &Path, flavor: Flavor, provisional: &[String]) -> Result<Self> {
        let mut module = Self::default();
        let mut names: Vec<_> = loaded_files(&file_names(dir)?, flavor)
            .into_iter()
            .collect();
        names.retain(|name| name != OVERRIDE_FILE && name != PROVIDERS_FILE);
        names.sort_by_key(|name| is_override(name));

        for name in names {
            module.has_files = true;
            let outcome =
                disk::read_lossy(dir, &name).and_then(|text| module.add_file(&name, &text));
            if !provisional.contains(&name) {
                outcome?;
            }
        }
        Ok(module)
    }

    /// Takes in one more file, which need not be on the disk.
    pub fn add_file(&mut self, name: &str, text: &str) -> Result<()> {
        self.digests
            .insert(name.to_owned(), disk::digest(text.as_bytes()));
        let read = if name.ends_with(".json") {
            json_syntax::read
        } else {
            native_syntax::read
        };
        read(self, name, text)
    }

    /// Whether either CLI would load a file of this name.
    pub fn loads(name: &str) -> bool {
        !name.starts_with('.')
            && !name.contains('/')
            && [".tf", ".tofu"]
                .iter()
                .any(|ending| name.trim_end_matches(".json").ends_with(ending))
    }
}

/// Whether either CLI would find a file to load in `dir`.
pub(crate) fn has_module(dir: &Path) -> bool {
    let Ok(entries) = dir.read_dir() else {
        return false;
    };
    entries
        .flatten()
        .any(|entry| Module::loads(&entry.file_name().to_string_lossy()))
}
