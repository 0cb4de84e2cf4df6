//! Reads one file of a survey, and reports each use with its place in that file.

use std::collections::BTreeMap;
use std::path::Path;

use unicode_normalization::is_nfc;

use super::calls::{self, Call};
use super::progress::{MAX_FILES, Pending, Survey};
use super::syntax::{Member, Syntax};
use super::uses::Use;
use crate::literal::hcl::{self, Tokens};
use crate::literal::source::Mistake;
use crate::module::files::is_local;
use crate::module::provider_address::Provider;
use crate::os::disk;
use crate::report::Result;
use crate::{Error, Json};

/// What the files of one module that the CLI loads say of providers, by the module's own names.
#[derive(Default)]
pub(super) struct ProviderNames {
    /// The source and the version constraint of each entry of `required_providers`.
    pub declared: BTreeMap<String, (Provider, Option<String>)>,
    /// Each name that is used, with the place of its first use.
    pub used: BTreeMap<String, String>,
    /// The version constraints in `provider` blocks.
    pub versions: Vec<(String, String)>,
}

/// One file being read.
pub(super) struct Reader<'s, 'a> {
    pub survey: &'s mut Survey<'a>,
    pub names: &'s mut ProviderNames,
    /// What relative sources start from.
    pub dir: &'s Path,
    /// The file's path from the stack's directory.
    pub file: &'s str,
    pub text: &'s str,
    /// Whether the CLI in use loads the file.
    pub is_loaded: bool,
    pub is_test: bool,
}

impl Reader<'_, '_> {
    pub fn read(&mut self, blocks: impl FnOnce(&mut Self, Syntax<'_>) -> Result<()>) -> Result<()> {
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

    pub fn template(reader: &mut Reader<'_, '_>) -> Result<()> {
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

    pub fn add_module(&mut self, source: &Member<'_>) -> Result<()> {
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

    pub fn is_root(&self) -> bool {
        self.dir == self.survey.stack
    }

    pub fn report(&self, member: &Member<'_>, used: Use<'_>) -> Result<()> {
        self.report_at(member.offset, used)
    }

    fn report_at(&self, offset: Option<usize>, used: Use<'_>) -> Result<()> {
        let never_runs = matches!(
            used,
            Use::Provisioner(_)
                | Use::Backend(..)
                | Use::RemoteState(..)
                | Use::ComputedRemoteState
                | Use::Block(_)
        );
        if self.is_test && never_runs {
            return Ok(());
        }
        (self.survey.judge)(used).map_err(|error| error.at(&self.place(offset)))
    }

    pub fn place(&self, offset: Option<usize>) -> String {
        let Some(offset) = offset else {
            return self.file.to_owned();
        };
        Mistake::at(offset, "")
            .describe(self.file, self.text)
            .trim_end_matches([':', ' '])
            .to_owned()
    }

    pub fn malformed(&self, mistake: &Mistake) -> Error {
        Error::invalid(mistake.describe(self.file, self.text))
    }
}
