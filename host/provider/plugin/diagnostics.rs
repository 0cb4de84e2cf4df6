//! Reports a provider's diagnostics for one call, with the secrets that the call involves masked.

use super::{Plugin, wire};
use crate::provider::{Block, Path, Step, Value, failed};
use crate::report::Result;
use crate::secret::Secrets;

/// The severity of an error. Any other severity is taken for a warning.
const ERROR: i32 = 1;

/// One call to a provider, with the values that it is about. The run knows a marked value only by a
/// sample, and only a limited number of them, so a call masks its own secrets in full.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub plugin: &'a Plugin,
    pub block: &'a Block,
    /// Objects of `block`.
    pub values: Vec<&'a Value>,
    /// The secrets that the caller has put into `values`.
    pub given: &'a Secrets,
}

impl Call<'_> {
    /// Reports the warnings, and fails with all the errors.
    pub(super) fn diagnose(&self, diagnostics: Vec<wire::Diagnostic>) -> Result<()> {
        if diagnostics.is_empty() {
            return Ok(());
        }

        let mut errors = Vec::new();
        let clean = self.cleaner();
        for diagnostic in diagnostics {
            let summary = match diagnostic.path.map(path) {
                Some(place) if !place.0.is_empty() => {
                    clean(&format!("`{place}`: {}", diagnostic.summary))
                }
                _ => clean(&diagnostic.summary),
            };
            let detail = (!diagnostic.detail.is_empty()).then(|| clean(&diagnostic.detail));

            if diagnostic.severity != ERROR {
                self.plugin.reporter.warn(summary, detail);
            } else if let Some(detail) = detail {
                errors.push(format!("{summary}: {detail}"));
            } else {
                errors.push(summary);
            }
        }

        if errors.is_empty() {
            Ok(())
        } else {
            Err(failed(errors.join("\n")))
        }
    }

    /// Masks the secrets in an error that may quote the provider, such as that of a crash.
    pub(super) fn clean<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|mut error| {
            let clean = self.cleaner();
            for text in error.texts() {
                *text = clean(text);
            }
            error
        })
    }

    /// Returns a function that masks the secrets of this call and of the run in a text.
    fn cleaner(&self) -> impl Fn(&str) -> String {
        let run_secrets = &self.plugin.reporter.secrets;
        let own = Secrets::default();
        let mut parts = self.values.iter().flat_map(|value| {
            let paths = [
                self.block.sensitive_paths(value),
                value.paths_holding(self.given),
            ];
            paths
                .into_iter()
                .flatten()
                .filter_map(|path| value.at(&path))
        });
        let learnt: Result<()> = parts.try_for_each(|part| own.add_declared(part.to_json().node()));
        let secrets = learnt.map(|()| own.with_texts_of(self.given).with_texts_of(run_secrets));

        move |text| match &secrets {
            Ok(secrets) => secrets.clean(text),
            Err(_) => "(withheld, since the object has too many secrets to search for)".to_owned(),
        }
    }
}

pub(super) fn path(path: wire::Path) -> Path {
    let step = |step: wire::Step| match step.attribute.or(step.key) {
        Some(key) => Some(Step::Key(key)),
        None => step.index?.try_into().ok().map(Step::Index),
    };
    Path(path.steps.into_iter().map_while(step).collect())
}
