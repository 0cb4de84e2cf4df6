//! Masks a run's secrets in all that it reports.

use super::stop::Control;
use crate::report::Result;
use crate::secret::Secrets;
use crate::{Diagnostic, Event, Severity};

/// The only way from a run to its observer, so that every text passes the run's secrets.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub control: Control,
    pub secrets: Secrets,
}

impl Reporter {
    pub fn new(control: &Control) -> Self {
        Self {
            control: control.clone(),
            secrets: Secrets::default(),
        }
    }

    /// For a stack that is only read. It has its own secrets, and its routine progress is left out.
    pub fn for_other_stack(&self) -> Self {
        let is_routine =
            |event: &Event| matches!(event, Event::CliStarted { .. } | Event::StepStarted { .. });
        Self::new(&self.control.without(is_routine))
    }

    pub fn emit(&self, mut event: Event) {
        for text in event.texts() {
            *text = self.secrets.clean(text);
        }
        self.emit_cleaned(event);
    }

    /// For texts that were cleaned beforehand: each new secret makes the next cleaning slow.
    pub fn emit_cleaned(&self, event: Event) {
        (self.control.observer)(event);
    }

    pub fn warn(&self, summary: impl Into<String>, detail: impl Into<Option<String>>) {
        self.emit(Event::Diagnostic(Diagnostic {
            severity: Severity::Warning,
            summary: summary.into(),
            detail: detail.into(),
            address: None,
            location: None,
            code: None,
        }));
    }

    /// Every public call of a run returns through here.
    pub fn clean<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|mut error| {
            error
                .texts()
                .for_each(|text| *text = self.secrets.clean(text));
            error
        })
    }
}
