//! Cases: one call of a step as a file, with its input, its grants and the result to expect. A
//! recording is a case that also holds every answer that the host gave.

mod document;
mod leftovers;
mod read;
mod record;
mod run;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use record::{Observed, is_recording};
pub(crate) use run::Trial;
use toml_parser::lexer::TokenKind;

use crate::config::StepSource;
use crate::os::disk;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::sandbox::{Given, Grants, Limits, Script};
use crate::{Error, Json, StepKind};

const FORMAT: u64 = 1;

pub(crate) struct Case {
    /// `None` stands for the step's only kind.
    kind: Option<StepKind>,
    config: Json,
    grants: Grants,
    limits: Limits,
    /// Where the step's files and programs are.
    root: PathBuf,
    step: Option<String>,
    stack: String,
    workspace: String,
    /// Its kind is not settled yet.
    given: Given,
    /// Each key of `input` that suits only some kinds.
    kind_keys: Vec<(&'static str, &'static [StepKind])>,
    plan: Option<Arc<RawPlan>>,
    script: Script,
    pub recorded: Option<Recorded>,
    /// As from [`document::canonical`].
    expected: Option<Json>,
}

/// The component that a recording was made with.
pub(crate) struct Recorded {
    /// A path is from the recording's directory.
    pub source: StepSource,
    pub digest: String,
}

impl Case {
    /// Returns the case and its text. `name` is a path from `dir`.
    pub fn open(dir: &Path, name: &str) -> Result<(Self, String)> {
        let text = disk::read_text(dir, name)?;
        let path = disk::locate(dir, name);
        Ok((
            Self::parse(name, &text, path.parent().unwrap_or(dir))?,
            text,
        ))
    }

    /// Whether the case expects exactly that.
    pub fn expects(&self, trial: &Trial) -> bool {
        self.expected.as_ref() == Some(&self.compared_part(trial))
    }

    /// The `expected` table that the case has, written as [`Self::actual_text`] is.
    pub fn expected_text(&self) -> Option<String> {
        self.expected.as_ref().map(document::expected_text)
    }

    /// The `expected` table that would make the case pass.
    pub fn actual_text(&self, trial: &Trial) -> String {
        document::expected_text(&self.compared_part(trial))
    }

    /// Returns `text`, which is this case's, with [`Self::actual_text`] in place of its `expected`.
    /// Comments within that move above it.
    pub fn updated(&self, name: &str, text: &str, trial: &Trial) -> Result<String> {
        let kept = read::before_expected(text).ok_or_else(|| {
            Error::invalid(format!(
                "{name} cannot be updated, since `expected` is not its last table"
            ))
            .with_help("move it to the end, under an `[expected]` heading")
        })?;
        let replaced = &text[kept.len()..];
        let comments = toml_parser::Source::new(replaced)
            .lex()
            .filter(|token| token.kind() == TokenKind::Comment);
        let comments: String = comments
            .map(|it| replaced[it.span().start()..it.span().end()].to_owned() + "\n")
            .collect();
        // A comment just above the table stays attached to it.
        let kept = if kept
            .lines()
            .last()
            .is_some_and(|line| line.starts_with('#'))
        {
            kept.trim_end().to_owned()
        } else {
            format!("{}\n", kept.trim_end())
        };
        Ok(format!("{kept}\n{comments}{}", self.actual_text(trial))
            .trim_start()
            .to_owned())
    }

    /// A request that a replay leaves out may have been made from a secret.
    fn asks_as_recorded(&self, trial: &Trial) -> bool {
        let asked = trial
            .transcript
            .iter()
            .flat_map(|it| it.exchanges.iter().flatten());
        asked.map(|(request, _)| request).eq(self
            .script
            .exchanges
            .iter()
            .map(|(request, _)| request))
    }

    /// The log counts only for a case that has one.
    fn compared_part(&self, trial: &Trial) -> Json {
        let has_log = self
            .expected
            .as_ref()
            .is_some_and(|it| it.node().member("log").is_some());
        trial.result(has_log)
    }
}
