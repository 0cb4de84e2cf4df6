//! The result of one call of a step, in the form that a case can expect.

use super::document;
use crate::sandbox::{Outcome, Refusal, SentRequest, Transcript};
use crate::{Error, Json, LogLevel};

/// How one call went.
pub(crate) struct Trial {
    pub step: String,
    pub error: Option<Error>,
    pub log: Vec<(LogLevel, String)>,
    pub refusals: Vec<Refusal>,
    /// `None` if the step was not called.
    pub(super) transcript: Option<Transcript>,
}

impl Trial {
    /// Takes the outcome's transcript, and copies the rest.
    pub fn from_outcome<T>(step: &str, outcome: &mut Outcome<T>) -> Self {
        Self {
            step: step.to_owned(),
            error: outcome.result.as_ref().err().cloned(),
            log: outcome.log.clone(),
            refusals: outcome.refusals.clone(),
            transcript: outcome.transcript.take(),
        }
    }

    /// Returns the result in the shape of a case's `expected`.
    pub fn result(&self, with_log: bool) -> Json {
        let mut parts = Vec::new();
        match (&self.error, &self.transcript) {
            (Some(error), _) => {
                let message = error.to_string();
                let prefix = format!("step `{}` ", self.step);
                parts.push((
                    "error",
                    Json::string(message.strip_prefix(&prefix).unwrap_or(&message)),
                ));
            }
            (
                None,
                Some(Transcript {
                    returned,
                    files,
                    requests,
                    ..
                }),
            ) => {
                let files = files
                    .iter()
                    .map(|(path, content)| (path, document::from_bytes(content)));
                parts.extend(returned.iter().cloned());
                parts.push(("files", Json::object(files)));
                parts.push((
                    "requests",
                    Json::list(&requests.iter().map(request).collect::<Vec<_>>()),
                ));
            }
            (None, None) => {}
        }

        if with_log {
            let line =
                |(level, text): &(LogLevel, String)| Json::string(&format!("{level}: {text}"));
            parts.push((
                "log",
                Json::list(&self.log.iter().map(line).collect::<Vec<_>>()),
            ));
        }

        document::canonical(&Json::object(parts))
    }
}

fn request(
    SentRequest {
        line,
        headers,
        body,
    }: &SentRequest,
) -> Json {
    let mut members = vec![("send", Json::string(line))];
    if !headers.is_empty() {
        let headers: Vec<_> = headers.iter().map(|header| Json::string(header)).collect();
        members.push(("headers", Json::list(&headers)));
    }
    if !body.is_empty() {
        members.push(("body", document::from_bytes(body)));
    }
    Json::object(members)
}
