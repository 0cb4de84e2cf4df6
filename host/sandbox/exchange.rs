//! A step's call to the host and its reply, in a form that suits every capability. A recording
//! holds each exchange as a `[[call]]` table, whose keys are those of the parts.

use bytes::Bytes;

use super::wit::types::Failure;

/// The keys of one function's `[[call]]` table, in the order in which a recording has them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallFormat {
    /// The arguments. The key of the first names the function, and completes "asked to ...".
    pub request: &'static [(&'static str, Shape)],
    pub answer: &'static [(&'static str, Shape)],
    pub replay: Replay,
}

/// What a part holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Text,
    Texts,
    Bytes,
    /// A program's exit code, or the status of a reply.
    Status,
}

/// Which files can answer a function in place of the real world.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Replay {
    /// The call is only noted, since its answer follows from the grants.
    Never,
    FromRecordings,
    /// An author's own case can answer it too. One that answers any such call must answer all.
    FromRecordingsAndCases,
}

/// One argument of a call, or one field of its answer.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Text(String),
    Texts(Vec<String>),
    Bytes(Bytes),
    Status(i32),
}

/// Parts under their keys.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Parts(pub Vec<(&'static str, Part)>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    pub format: &'static CallFormat,
    pub arguments: Parts,
}

pub(crate) type Reply = Result<Parts, Failure>;

impl CallFormat {
    pub fn name(&self) -> &'static str {
        self.request[0].0
    }
}

impl Part {
    /// The memory that it takes, in bytes.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Texts(texts) => texts
                .iter()
                .map(|text| size_of::<String>() + text.len())
                .sum(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Status(_) => 0,
        }
    }
}

/// Each `take_` method returns an empty value if the part is missing.
impl Parts {
    pub(super) fn new(parts: impl Into<Vec<(&'static str, Part)>>) -> Self {
        Self(parts.into())
    }

    pub fn values(&self) -> impl Iterator<Item = &Part> {
        self.0.iter().map(|(_, part)| part)
    }

    pub(super) fn take_text(&mut self, key: &str) -> String {
        match self.take(key) {
            Some(Part::Text(text)) => text,
            _ => String::new(),
        }
    }

    pub(super) fn take_texts(&mut self, key: &str) -> Vec<String> {
        match self.take(key) {
            Some(Part::Texts(texts)) => texts,
            _ => Vec::new(),
        }
    }

    pub(super) fn take_bytes(&mut self, key: &str) -> Vec<u8> {
        match self.take(key) {
            Some(Part::Bytes(bytes)) => bytes.into(),
            _ => Vec::new(),
        }
    }

    pub(super) fn take_status(&mut self, key: &str) -> i32 {
        match self.take(key) {
            Some(Part::Status(code)) => code,
            _ => 0,
        }
    }

    pub(super) fn take(&mut self, key: &str) -> Option<Part> {
        let index = self.0.iter().position(|(own_key, _)| *own_key == key)?;
        Some(self.0.remove(index).1)
    }
}
