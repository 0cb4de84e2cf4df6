//! Finds all that a module, its children and its templates reach for, before the CLI loads them.
//!
//! It reads the files of both CLIs whichever is in use, and judges nothing itself.

mod blocks;
mod calls;
mod progress;
mod reader;
mod syntax;
mod uses;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use progress::{Pending, Survey};
use reader::{ProviderNames, Reader};
pub(crate) use uses::{Settings, Surveyed, Use};

use super::files::{OVERRIDE_FILE, file_names, is_override, loaded_files};
use super::flavor::Flavor;
use super::provider_address::Provider;
use crate::Error;
use crate::os::disk;
use crate::report::Result;

const MODULE_ENDINGS: [&str; 2] = [".tf", ".tofu"];
const TEST_ENDINGS: [&str; 4] = [".tftest.hcl", ".tofutest.hcl", ".tftest", ".tofutest"];

/// Surveys the module in `stack`, and ends at the first use that `judge` refuses. `downloaded` has
/// the modules that `get` fetched.
pub(crate) fn survey(
    stack: &Path,
    flavor: Flavor,
    downloaded: Vec<PathBuf>,
    judge: &dyn Fn(Use<'_>) -> Result<()>,
) -> Result<Surveyed> {
    let dirs = downloaded.into_iter().chain([stack.to_owned()]);
    let mut survey = Survey {
        stack,
        flavor,
        judge,
        pending: dirs
            .map(|dir| Pending::Module {
                dir,
                is_test: false,
            })
            .collect(),
        seen: HashSet::new(),
        allowed: HashSet::new(),
        paths_read: 0,
        bytes_read: 0,
        surveyed: Surveyed::default(),
    };

    survey.tests()?;
    while let Some(next) = survey.pending.pop() {
        if !survey.seen.insert(next.clone()) {
            continue;
        }
        match next {
            Pending::Module { dir, is_test } => survey.module(&dir, is_test)?,
            Pending::Template(path) => survey.file(
                &path,
                stack,
                false,
                &mut ProviderNames::default(),
                Reader::template,
            )?,
        }
    }
    Ok(survey.surveyed)
}

impl Survey<'_> {
    fn module(&mut self, dir: &Path, is_test: bool) -> Result<()> {
        let entries = self.list(dir)?;
        let loaded = loaded_files(&entries, self.flavor);
        let mut names = ProviderNames::default();
        // The generated file is tfbox's own only in the stack's directory, where each run rewrites it.
        let is_ours = |name: &str| dir == self.stack && name == OVERRIDE_FILE;
        let mut files: Vec<_> = entries
            .iter()
            .filter(|name| has_ending(name, &MODULE_ENDINGS) && !is_ours(name))
            .collect();
        files.sort_by_key(|name| is_override(name));

        for name in files {
            self.file(&dir.join(name), dir, is_test, &mut names, |reader| {
                reader.is_loaded = loaded.contains(name);
                reader.read(Reader::configuration)
            })?;
        }

        self.surveyed.dirs.insert((dir.to_owned(), is_test));
        self.require(names)
    }

    fn tests(&mut self) -> Result<()> {
        let stack = self.stack;
        for dir in [stack.to_owned(), stack.join("tests")]
            .into_iter()
            .filter(|dir| dir.is_dir())
        {
            for name in self
                .list(&dir)?
                .iter()
                .filter(|name| has_ending(name, &TEST_ENDINGS))
            {
                let names = &mut ProviderNames::default();
                self.file(&dir.join(name), stack, true, names, |reader| {
                    reader.read(Reader::test)
                })?;
            }
        }
        Ok(())
    }

    /// Judges the providers that a module uses without declaring them, and records all that it needs.
    fn require(
        &mut self,
        ProviderNames {
            mut declared,
            used,
            versions,
        }: ProviderNames,
    ) -> Result<()> {
        for (name, place) in used {
            if declared.contains_key(&name) {
                continue;
            }
            let provider = Provider::implied(&name, self.flavor);
            let used = provider
                .as_ref()
                .map_or(Use::Unknowable("this provider"), Use::Provider);
            (self.judge)(used).map_err(|error| error.at(&place))?;
            if let Some(provider) = provider {
                declared.insert(name, (provider, None));
            }
        }

        let from_provider_blocks = versions
            .into_iter()
            .filter_map(|(name, version)| Some((&declared.get(&name)?.0, Some(version))));
        for (provider, version) in declared
            .values()
            .map(|(provider, version)| (provider, version.clone()))
            .chain(from_provider_blocks)
        {
            if !provider.is_built_in() {
                self.surveyed
                    .providers
                    .entry(provider.clone())
                    .or_default()
                    .extend(version);
            }
        }
        Ok(())
    }

    fn list(&mut self, dir: &Path) -> Result<BTreeSet<String>> {
        self.admit(dir)?;
        for entry in dir
            .read_dir()
            .map_err(|cause| Error::file("read", dir, cause))?
            .flatten()
        {
            let name = entry.file_name();
            let path = entry.path();
            let is_code = |endings| has_ending(&name.to_string_lossy(), endings);
            // What is no file here and now could be one for the CLI.
            if (is_code(&MODULE_ENDINGS[..]) || is_code(&TEST_ENDINGS))
                && !path.is_file()
                && !path.is_dir()
            {
                self.admit(&path)?;
                let what = format!(
                    "{}, which leads to no file",
                    disk::relative(self.stack, &path)
                );
                (self.judge)(Use::Unknowable(&what))?;
            }
        }
        file_names(dir)
    }

    fn file(
        &mut self,
        path: &Path,
        dir: &Path,
        is_test: bool,
        names: &mut ProviderNames,
        read: impl FnOnce(&mut Reader<'_, '_>) -> Result<()>,
    ) -> Result<()> {
        self.admit(path)?;
        let file = &disk::relative(self.stack, path);
        if disk::normalize(self.stack, file) != path {
            return Err(Error::invalid(format!("the name of {file} is not UTF-8")));
        }

        let text = &disk::read_lossy(self.stack, file)?;
        self.bytes_read += text.len();
        self.surveyed
            .digests
            .insert((path.to_owned(), is_test), disk::digest(text.as_bytes()));
        read(&mut Reader {
            survey: self,
            names,
            dir,
            file,
            text,
            is_loaded: false,
            is_test,
        })
    }
}

/// Whether `name` has one of `endings`, which `.json` may follow. The CLI passes over hidden files.
fn has_ending(name: &str, endings: &[&str]) -> bool {
    let plain = name.strip_suffix(".json").unwrap_or(name);
    !name.starts_with('.') && endings.iter().any(|ending| plain.ends_with(ending))
}
