//! Masks a run's secrets in all that it reports.

use super::Memo;
use super::stop::Control;
use crate::report::Result;
use crate::secret::Secrets;
use crate::{Diagnostic, Event, Severity};

/// The only way from a run to its observer, so that the run's secrets are masked in every text.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub control: Control,
    pub secrets: Secrets,
    pub memo: Memo,
}

impl Reporter {
    pub fn new(control: &Control) -> Self {
        let memo = control.shared_memo.clone().unwrap_or_default();
        Self {
            control: control.sharing(&memo),
            secrets: Secrets::default(),
            memo,
        }
    }

    /// Makes the reporter of a stack that is only read. That stack has its own secrets, and its
    /// routine progress is left out.
    pub fn for_other_stack(&self) -> Self {
        let is_routine =
            |event: &Event| matches!(event, Event::CliStarted { .. } | Event::StepStarted { .. });
        Self::new(&self.control.without(is_routine))
    }

    /// A reporter with the same observer and secrets, which no stop reaches.
    pub fn unstoppable(&self) -> Self {
        let observer = self.control.observer.clone();
        Self {
            control: Control::new(move |event| observer(event)),
            ..self.clone()
        }
    }

    /// Masks the event's texts, and sends it to the observer.
    pub fn emit(&self, mut event: Event) {
        for text in event.texts() {
            *text = self.secrets.clean(text);
        }
        if let Some(address) = event.address() {
            *address = self.secrets.clean_address(address);
        }
        self.emit_cleaned(event);
    }

    /// Sends an event whose texts are masked already. Masking is slow after each new secret, so a
    /// caller may do it beforehand.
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

    /// Masks an error's texts. Every public call of a run returns through here.
    pub fn clean<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|mut error| {
            for text in error.texts() {
                *text = self.secrets.clean(text);
            }
            error
        })
    }
}
