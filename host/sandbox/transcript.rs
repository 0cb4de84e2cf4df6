//! All that passed between a step and the host in one call. Where a placeholder stood, it has
//! that placeholder's label.

use std::collections::BTreeMap;

use super::wit::{backend, outputs, review, types};
use super::{Offered, ReplaySeed, Reply, Request};
use crate::secret::Placeholders;
use crate::{FindingSeverity, Json, StepKind};

pub(crate) struct Transcript {
    pub given: StepInput,
    pub replay_seed: ReplaySeed,
    /// The step's calls to the host; `None` if they were too large to keep.
    pub exchanges: Option<Vec<(Request, Reply)>>,
    /// What a step that succeeded returned, under the keys of a case's `expected`.
    pub returned: Vec<(&'static str, Json)>,
    /// What the step wrote, by the path from the stack's directory.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The HTTP requests that the step made, also those that were refused.
    pub requests: Vec<SentRequest>,
    /// Whether a replay ended because the step asked for something new.
    pub has_strayed: bool,
}

pub(crate) struct SentRequest {
    /// The method and the URL.
    pub line: String,
    /// Each header as `name: value`, in order.
    pub headers: Vec<String>,
    pub body: Vec<u8>,
}

/// A step's input, less the values of secrets.
#[derive(Clone)]
pub(crate) struct StepInput {
    pub kind: StepKind,
    /// Variables, settings or outputs; `None` for one that is sensitive.
    pub values: BTreeMap<String, Option<Json>>,
    /// The types of the outputs, by name.
    pub types: BTreeMap<String, Json>,
    pub backend: Option<String>,
    /// The masked plan, or the notice.
    pub view: String,
}

impl Transcript {
    pub(super) fn new(given: StepInput, replay_seed: ReplaySeed) -> Self {
        Self {
            given,
            replay_seed,
            exchanges: Some(Vec::new()),
            returned: Vec::new(),
            files: BTreeMap::new(),
            requests: Vec::new(),
            has_strayed: false,
        }
    }
}

impl StepInput {
    pub fn new<'a>(kind: StepKind, values: impl IntoIterator<Item = &'a Offered<'a>>) -> Self {
        let value = |offered: &Offered<'_>| {
            (
                offered.name.to_owned(),
                (!offered.sensitive).then(|| offered.value.clone()),
            )
        };
        let values = values.into_iter().map(value).collect();
        Self {
            kind,
            values,
            types: BTreeMap::new(),
            backend: None,
            view: String::new(),
        }
    }
}

/// A result as it leaves the step. It counts only if the host's checks then pass.
pub(super) trait Transcribe {
    fn transcribe(&self, placeholders: &Placeholders) -> Vec<(&'static str, Json)>;
}

impl Transcribe for () {
    fn transcribe(&self, _: &Placeholders) -> Vec<(&'static str, Json)> {
        Vec::new()
    }
}

impl Transcribe for Vec<types::Assignment> {
    fn transcribe(&self, placeholders: &Placeholders) -> Vec<(&'static str, Json)> {
        vec![("variables", labelled(self, placeholders))]
    }
}

impl Transcribe for Option<backend::Choice> {
    fn transcribe(&self, placeholders: &Placeholders) -> Vec<(&'static str, Json)> {
        let Some(backend::Choice { type_, settings }) = self else {
            return Vec::new();
        };
        let settings = labelled(settings, placeholders);
        vec![(
            "backend",
            Json::object([("settings", &settings), ("type", &Json::string(type_))]),
        )]
    }
}

impl Transcribe for Vec<review::Finding> {
    fn transcribe(&self, placeholders: &Placeholders) -> Vec<(&'static str, Json)> {
        let text = |text: &str| Json::string(&placeholders.mask(text.as_bytes()));
        let to_json = |finding: &review::Finding| {
            let severity = FindingSeverity::from(finding.severity).to_string();
            let mut members = Vec::new();
            if let Some(address) = &finding.address {
                members.push(("address", text(address)));
            }
            members.push(("message", text(&finding.message)));
            members.push(("severity", Json::string(&severity)));
            Json::object(members)
        };
        vec![(
            "findings",
            Json::list(&self.iter().map(to_json).collect::<Vec<_>>()),
        )]
    }
}

impl Transcribe for outputs::Changes {
    fn transcribe(&self, placeholders: &Placeholders) -> Vec<(&'static str, Json)> {
        let remove: Vec<_> = self.remove.iter().map(|name| Json::string(name)).collect();
        vec![
            ("outputs", labelled(&self.set, placeholders)),
            ("remove", Json::list(&remove)),
        ]
    }
}

/// The assignments as an object, with labels for placeholders. The last assignment to a name wins,
/// as it does in a run.
fn labelled(assignments: &[types::Assignment], placeholders: &Placeholders) -> Json {
    let label =
        |text: &str| String::from_utf8_lossy(&placeholders.label(text.as_bytes())).into_owned();
    let values = assignments.iter().filter_map(|assignment| {
        Some((
            &*assignment.name,
            Json::parse(&assignment.value).ok()?.map_texts(label),
        ))
    });
    Json::object(values.collect::<BTreeMap<_, _>>())
}
