//! Sends events, results and errors where they belong: results to standard output and progress
//! to standard error, or with `--json`, all of a run to standard output.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde_json::json;
use tfbox::{ErrorKind, Event, Plan, Review, SavedPlan, Stamper, printable};

use crate::progress::Progress;
use crate::view::outputs::OutputJson;
use crate::{stop, streams, view};

/// The lines of a run's JSON that carry its results.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Closing<'a> {
    Plan {
        plan: &'a Plan,
    },
    Outputs {
        outputs: BTreeMap<&'a str, OutputJson<'a>>,
    },
    #[cfg(feature = "providers")]
    Resources {
        resources: &'a [tfbox::resource::Resource],
    },
    Unlocked,
    Review(ReviewJson<'a>),
    Saved(&'a SavedPlan),
}

#[derive(Serialize)]
pub struct ReviewJson<'a> {
    denied: bool,
    #[serde(flatten)]
    review: &'a Review,
}

impl<'a> ReviewJson<'a> {
    pub fn new(review: &'a Review) -> Self {
        Self {
            denied: review.is_denied(),
            review,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    JsonDocument,
    JsonLines,
}

pub struct Report {
    format: Format,
    progress: Mutex<Progress>,
    pub stamper: Stamper,
}

impl Report {
    pub fn new(format: Format, progress: Progress) -> Self {
        let run_id = std::env::var("TFBOX_RUN_ID")
            .ok()
            .filter(|id| !id.is_empty());
        Self {
            format,
            stamper: Stamper::new(run_id),
            progress: Mutex::new(progress),
        }
    }

    pub fn is_json(&self) -> bool {
        self.format != Format::Text
    }

    pub fn event(&self, event: &Event) {
        match self.format {
            Format::JsonLines => self.json(event),
            Format::Text | Format::JsonDocument => self.progress().show(event),
        }
    }

    /// Reports an event of one of many stacks.
    pub fn event_of(&self, stack: &str, event: &Event) {
        match self.format {
            Format::JsonLines => self.line_of(stack, event),
            Format::Text | Format::JsonDocument => self.progress().for_stack(stack).show(event),
        }
    }

    pub fn line_of(&self, stack: &str, content: &impl Serialize) {
        #[derive(Serialize)]
        struct Line<'a, T> {
            #[serde(flatten)]
            content: T,
            stack: &'a str,
        }
        self.json(&Line { content, stack });
    }

    /// Takes live progress off the screen, until the next event.
    pub fn pause(&self) {
        self.progress().clear();
    }

    /// Keeps live progress and all output off the screen while a program uses the terminal.
    pub fn hide(&self, is_hidden: bool) {
        streams::hold(is_hidden);
        self.progress().hide(is_hidden);
    }

    pub fn result(&self, json: &impl Serialize, text: impl FnOnce() -> String) {
        self.pause();
        if self.is_json() {
            self.json(json)
        } else {
            streams::stdout(&text())
        }
    }

    /// Like [`result`](Self::result), but the text goes to standard error: a person needs it and a
    /// pipe does not.
    pub fn aside(&self, json: &impl Serialize, text: &str) {
        self.pause();
        if self.is_json() {
            self.json(json)
        } else {
            streams::stderr(text)
        }
    }

    pub fn warn(&self, summary: &str, detail: Option<&str>) {
        self.pause();
        match self.format {
            Format::JsonLines => self.json(&json!({ "type": "diagnostic", "severity": "warning", "summary": summary, "detail": detail })),
            Format::Text | Format::JsonDocument => streams::stderr(&view::messages::warning(summary, detail)),
        }
    }

    pub fn error(&self, error: &anyhow::Error) {
        let library_error = error.downcast_ref::<tfbox::Error>();
        let mut message = printable(&format!("{error:#}"));
        if let (Some(ErrorKind::Stopped), Some(reason)) =
            (library_error.map(tfbox::Error::kind), stop::reason())
        {
            message = format!("{message} {reason}");
        }
        let help = library_error.and_then(tfbox::Error::help).map(printable);

        if self.is_json() {
            let otherwise = if stop::reason().is_some() {
                &ErrorKind::Stopped
            } else {
                &ErrorKind::Invalid
            };
            let mut document = json!({ "type": "error", "message": message, "help": help });
            let kind = serde_json::to_value(library_error.map_or(otherwise, tfbox::Error::kind))
                .unwrap_or_default();
            // The review has had a line of its own.
            if let Some(fields) = kind.as_object() {
                for (key, value) in fields.iter().filter(|(key, _)| *key != "review") {
                    document[key] = value.clone();
                }
            }
            if let Some(progress) = library_error.and_then(tfbox::Error::progress) {
                document["progress"] = json!(progress);
            }
            self.json(&document);
        }

        if self.format != Format::JsonLines || streams::check().is_err() {
            streams::stderr(&view::messages::error(&message, help.as_deref()));
        }
    }

    fn json(&self, value: &impl Serialize) {
        let print = |text: serde_json::Result<String>| {
            streams::stdout(&(text.expect("every key is a string") + "\n"))
        };
        match self.format {
            Format::JsonDocument | Format::Text => print(serde_json::to_string_pretty(value)),
            Format::JsonLines => self
                .stamper
                .stamp(value, |line| print(serde_json::to_string(&line))),
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
