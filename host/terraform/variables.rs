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
    /// An expression to write in place of `value`, for the sake of its type.
    pub typed_text: Option<&'a str>,
    /// What set it, for messages.
    pub origin: &'a str,
    pub ephemeral: bool,
}

pub(crate) struct VariablesFile {
    /// Files that the CLI reads as they are, before `all`.
    pub beneath: Vec<PathBuf>,
    /// Whether a file in `beneath` may set an ephemeral variable, which an apply needs again.
    pub beneath_is_needed: bool,
    /// The `TF_VAR_*` that open an encrypted plan, for an OpenTofu that takes no file beside a plan.
    /// It is an error if the CLI would not heed them.
    pub for_encryption: Result<Vec<(String, String)>>,
    /// Every variable that tfbox sets; `None` if there are none.
    pub(super) all: Option<Arc<MemFile>>,
    /// Only the ephemeral variables, which no plan holds.
    pub(super) ephemeral: Option<Arc<MemFile>>,
    /// Each line of `all`. The lines of `ephemeral` are the same as its first ones.
    lines: Vec<Line>,
}

/// What to say of an error in one line.
#[derive(Clone)]
pub(super) struct Line {
    pub description: String,
    /// Whether its value has one of the [`OLD_BOOLEANS`].
    pub has_old_boolean: bool,
}

/// YAML 1.1 read these words as booleans, and people still write them so.
const OLD_BOOLEANS: [&str; 4] = ["yes", "no", "on", "off"];

impl VariablesFile {
    pub fn new(host: &HostSettings, mut variables: Vec<CliVariable<'_>>) -> Result<Self> {
        // Ephemeral variables go first, so that a line's number means the same in both files.
        variables.sort_by_key(|variable| !variable.ephemeral);
        let ephemeral_count = variables.partition_point(|variable| variable.ephemeral);

        let describe = |variable: &CliVariable<'_>| {
            let mut texts = variable
                .value
                .node()
                .scalars()
                .map(|scalar| scalar.to_text());
            Line {
                description: format!("variable `{}`, set by {}", variable.name, variable.origin),
                has_old_boolean: texts.any(|text| {
                    OLD_BOOLEANS
                        .iter()
                        .any(|word| text.eq_ignore_ascii_case(word))
                }),
            }
        };
        Ok(Self {
            beneath: Vec::new(),
            beneath_is_needed: false,
            for_encryption: Ok(Vec::new()),
            all: file_with(host, &variables)?,
            ephemeral: file_with(host, &variables[..ephemeral_count])?,
            lines: variables
                .iter()
                .flat_map(|variable| {
                    let count = variable.typed_text.map_or(1, |text| text.lines().count());
                    std::iter::repeat_n(describe(variable), count)
                })
                .collect(),
        })
    }

    /// The variables that tfbox sets, as the text of a variables file.
    pub fn text(&self) -> Result<Vec<u8>> {
        self.all.as_ref().map_or(Ok(Vec::new()), |file| file.read())
    }

    /// Explains a place that the CLI names, if it is in one of these files.
    pub(super) fn locate(&self, filename: &str, line: usize) -> Option<&Line> {
        // The CLI may have made the path relative.
        let is_ours = [&self.all, &self.ephemeral]
            .into_iter()
            .flatten()
            .any(|file| {
                filename.ends_with(file.path()) || filename.ends_with(&file.inherited_path())
            });
        self.lines.get(line.checked_sub(1)?).filter(|_| is_ours)
    }
}

/// A file in memory that assigns `variables`; `None` if there are none.
fn file_with(host: &HostSettings, variables: &[CliVariable<'_>]) -> Result<Option<Arc<MemFile>>> {
    let assignment = |variable: &CliVariable<'_>| match variable.typed_text {
        Some(text) => format!("{} = {text}\n", variable.name),
        None => hcl_text::assignments([(variable.name, variable.value)]),
    };
    let text = String::from_iter(variables.iter().map(assignment));
    if text.is_empty() {
        return Ok(None);
    }
    MemFile::holding(host, &text).map(Some)
}
