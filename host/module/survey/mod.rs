//! Finds all that a module, its children and its templates reach for, before the CLI loads them.
//!
//! It reads the files of both CLIs whichever is in use, and judges nothing itself.

mod blocks;
mod calls;
mod syntax;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use blocks::ProviderNames;
use calls::Call;
use syntax::{Member, Syntax};
use unicode_normalization::is_nfc;

use super::flavor::Flavor;
use super::provider_address::{Provider, Requirements};
use super::{OVERRIDE_FILE, file_names, is_local, is_override, loaded_files};
use crate::literal::hcl::{self, Tokens};
use crate::literal::source::Mistake;
use crate::os::disk;
use crate::report::Result;
use crate::{Error, Json};

const MAX_FILES: usize = 10_000;
const MAX_BYTES: usize = 128 << 20;

const MODULE_ENDINGS: [&str; 2] = [".tf", ".tofu"];
const TEST_ENDINGS: [&str; 4] = [".tftest.hcl", ".tofutest.hcl", ".tftest", ".tofutest"];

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

/// The progress of one survey.
struct Survey<'a> {
    stack: &'a Path,
    flavor: Flavor,
    judge: &'a dyn Fn(Use<'_>) -> Result<()>,
    pending: Vec<Pending>,
    seen: HashSet<Pending>,
    /// The paths that functions were allowed, each with whether it is a template.
    allowed: HashSet<(PathBuf, bool)>,
    /// How many files and directories were read.
    paths_read: usize,
    bytes_read: usize,
    surveyed: Surveyed,
}

/// Code that is yet to be read. Each path is resolved.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Pending {
    /// `init` loads a test's module, and nothing else here evaluates it.
    Module {
        dir: PathBuf,
        is_test: bool,
    },
    Template(PathBuf),
}

/// One file being read.
struct Reader<'s, 'a> {
    survey: &'s mut Survey<'a>,
    names: &'s mut ProviderNames,
    /// What relative sources start from.
    dir: &'s Path,
    /// The file's path from the stack's directory.
    file: &'s str,
    text: &'s str,
    /// Whether the CLI in use loads the file.
    is_loaded: bool,
    is_test: bool,
}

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

    /// Counts `path` towards the limits, and asks the judge whether it may be read as code.
    fn admit(&mut self, path: &Path) -> Result<()> {
        self.paths_read += 1;
        if self.paths_read > MAX_FILES || self.bytes_read > MAX_BYTES {
            (self.judge)(Use::TooMuch(
                "10,000 files and modules, or 128 MiB of configuration",
            ))?;
        }
        (self.judge)(Use::Code(path))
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

impl Reader<'_, '_> {
    fn read(&mut self, blocks: impl FnOnce(&mut Self, Syntax<'_>) -> Result<()>) -> Result<()> {
        let calls = if self.file.ends_with(".json") {
            let document = Json::parse(self.text).map_err(|error| error.at(self.file))?;
            blocks(self, Syntax::Json(document.node()))?;
            calls::in_json(document.node(), self.dir)
        } else {
            let tokens = hcl::lex(self.text).map_err(|mistake| self.malformed(&mistake))?;
            blocks(self, Syntax::Native(Tokens(&tokens)))?;
            let mentioned = calls::climbing_paths(&tokens, self.dir);
            self.survey
                .surveyed
                .mentioned
                .extend(mentioned.map(|path| disk::normalize(self.survey.stack, path)));
            Ok(calls::in_tokens(&tokens, Some(self.dir)))
        };
        self.calls(calls)
    }

    fn template(reader: &mut Reader<'_, '_>) -> Result<()> {
        reader.calls(calls::in_template(reader.text, None))
    }

    fn calls(&mut self, calls: Result<Vec<Call>, String>) -> Result<()> {
        let calls = match calls {
            _ if self.is_test => return Ok(()),
            Ok(calls) => calls,
            Err(cause) => {
                let what = format!("what a template does ({cause})");
                return self.report_at(None, Use::Unknowable(&what));
            }
        };

        for Call {
            function,
            path,
            offset,
        } in &calls
        {
            let path = path
                .as_ref()
                .map(|path| disk::normalize(self.survey.stack, path));
            // The CLI would respell a path that is not in Unicode's form C, and so read another file.
            let Some(path) = path.filter(|path| is_nfc(&path.to_string_lossy())) else {
                self.report_at(*offset, Use::ComputedPath(function))?;
                continue;
            };

            let is_template = function == "templatefile";
            if !self.survey.allowed.insert((path.clone(), is_template)) {
                continue;
            }
            if self.survey.allowed.len() > MAX_FILES {
                self.report_at(*offset, Use::TooMuch("10,000 paths for functions to read"))?;
            }
            self.report_at(
                *offset,
                Use::File {
                    function,
                    path: &path,
                },
            )?;

            if !is_template {
                continue;
            }
            if path.is_file() {
                self.survey
                    .pending
                    .push(Pending::Template(disk::resolve(&path)));
            } else {
                // The template may be there by the time that it is needed.
                self.report_at(*offset, Use::ComputedPath(function))?;
            }
        }
        Ok(())
    }

    fn add_module(&mut self, source: &Member<'_>) -> Result<()> {
        // The CLI reads a backslash as a slash in some places.
        let Some(text) = source.text().filter(|text| !text.contains('\\')) else {
            return self.report(source, Use::Unknowable("this module's `source`"));
        };
        if !is_local(&text) {
            self.survey.surveyed.needs_download = true;
            return self.report(source, Use::Module(&text));
        }

        let dir = disk::normalize(self.dir, text);
        self.survey
            .admit(&dir)
            .map_err(|error| error.at(&self.place(source.offset)))?;
        if dir.is_dir() {
            let dir = disk::resolve(&dir);
            self.survey.pending.push(Pending::Module {
                dir,
                is_test: self.is_test,
            });
        } else if self.is_loaded {
            let missing = disk::relative(self.survey.stack, &dir);
            let error = Error::invalid(format!("this module's source, {missing}, is no directory"));
            return Err(error.at(&self.place(source.offset)));
        }
        Ok(())
    }

    fn is_root(&self) -> bool {
        self.dir == self.survey.stack
    }

    fn report(&self, member: &Member<'_>, used: Use<'_>) -> Result<()> {
        self.report_at(member.offset, used)
    }

    fn report_at(&self, offset: Option<usize>, used: Use<'_>) -> Result<()> {
        let never_runs = matches!(
            used,
            Use::Provisioner(_) | Use::Backend(..) | Use::RemoteState(..) | Use::Block(_)
        );
        if self.is_test && never_runs {
            return Ok(());
        }
        (self.survey.judge)(used).map_err(|error| error.at(&self.place(offset)))
    }

    fn place(&self, offset: Option<usize>) -> String {
        let Some(offset) = offset else {
            return self.file.to_owned();
        };
        Mistake::at(offset, "")
            .describe(self.file, self.text)
            .trim_end_matches([':', ' '])
            .to_owned()
    }

    fn malformed(&self, mistake: &Mistake) -> Error {
        Error::invalid(mistake.describe(self.file, self.text))
    }
}

/// Whether `name` has one of `endings`, which `.json` may follow. The CLI passes over hidden files.
fn has_ending(name: &str, endings: &[&str]) -> bool {
    let plain = name.strip_suffix(".json").unwrap_or(name);
    !name.starts_with('.') && endings.iter().any(|ending| plain.ends_with(ending))
}
