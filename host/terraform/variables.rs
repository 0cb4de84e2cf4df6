//! The run's variables, as the files that the CLI gets.

use std::path::PathBuf;
use std::sync::Arc;

use super::memfile::MemFile;
use crate::Json;
use crate::os::HostSettings;
use crate::report::Result;
use crate::value::hcl_text;

pub(crate) struct CliVariable<'a> {
    pub name: &'a str,
    pub value: &'a Json,
    /// What set it, for messages.
    pub origin: &'a str,
    pub ephemeral: bool,
}

pub(crate) struct VariablesFile {
    /// Files that the CLI reads as they are, before `all`.
    pub beneath: Vec<PathBuf>,
    /// Whether one of those may set an ephemeral variable, which an apply needs again.
    pub beneath_is_needed: bool,
    pub(super) all: Option<Arc<MemFile>>,
    /// Only the ephemeral variables, which no plan holds.
    pub(super) ephemeral: Option<Arc<MemFile>>,
    /// What each line of `all` is. Those of `ephemeral` are its first.
    lines: Vec<String>,
}

impl VariablesFile {
    pub fn new(host: &HostSettings, mut variables: Vec<CliVariable<'_>>) -> Result<Self> {
        variables.sort_by_key(|variable| !variable.ephemeral);
        let file = |variables: &[CliVariable<'_>]| {
            let text = hcl_text::assignments(variables.iter().map(|it| (it.name, it.value)));
            (!text.is_empty())
                .then(|| MemFile::holding(host, &text))
                .transpose()
        };
        let describe =
            |it: &CliVariable<'_>| format!("variable `{}`, set by {}", it.name, it.origin);
        Ok(Self {
            beneath: Vec::new(),
            beneath_is_needed: false,
            all: file(&variables)?,
            ephemeral: file(&variables[..variables.partition_point(|it| it.ephemeral)])?,
            lines: variables.iter().map(describe).collect(),
        })
    }

    /// As a variables file.
    pub fn text(&self) -> Result<Vec<u8>> {
        self.all.as_ref().map_or(Ok(Vec::new()), |file| file.read())
    }

    /// Explains a place that the CLI names, if it is in one of these files.
    pub(super) fn locate(&self, filename: &str, line: usize) -> Option<String> {
        // The CLI may have made the path relative.
        let is_ours = [&self.all, &self.ephemeral]
            .into_iter()
            .flatten()
            .any(|it| filename.ends_with(it.path()) || filename.ends_with(&it.inherited_path()));
        self.lines
            .get(line.checked_sub(1)?)
            .filter(|_| is_ours)
            .cloned()
    }
}
