//! What a provider says of one call, less the secrets that the call involves.

use super::{Plugin, wire};
use crate::provider::{Block, Path, Step, Value, failed};
use crate::report::Result;
use crate::secret::Secrets;

const ERROR: i32 = 1;

/// The run knows a marked value only by a sample, and only so many. A call knows its own in full.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub plugin: &'a Plugin,
    pub block: &'a Block,
    /// Objects of `block`.
    pub values: Vec<&'a Value>,
    /// What the caller has put into them.
    pub given: &'a Secrets,
}

impl Call<'_> {
    /// Reports the warnings, and fails with all the errors.
    pub(super) fn diagnose(&self, diagnostics: Vec<wire::Diagnostic>) -> Result<()> {
        if diagnostics.is_empty() {
            return Ok(());
        }
        let (mut errors, clean) = (Vec::new(), self.cleaner());
        for wire::Diagnostic {
            severity,
            summary,
            detail,
            path: place,
        } in diagnostics
        {
            let place = place.map(path).filter(|it| !it.0.is_empty());
            let summary = clean(
                &place.map_or_else(|| summary.clone(), |place| format!("`{place}`: {summary}")),
            );
            let detail = Some(detail)
                .filter(|it| !it.is_empty())
                .map(|it| clean(&it));
            if severity == ERROR {
                errors.push(
                    [summary]
                        .into_iter()
                        .chain(detail)
                        .collect::<Vec<_>>()
                        .join(": "),
                );
            } else {
                self.plugin.reporter.warn(summary, detail);
            }
        }
        if errors.is_empty() {
            Ok(())
        } else {
            Err(failed(errors.join("\n")))
        }
    }

    /// For an error that may quote the provider, such as that of a crash.
    pub(super) fn clean<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|mut error| {
            let clean = self.cleaner();
            error.texts().for_each(|text| *text = clean(text));
            error
        })
    }

    fn cleaner(&self) -> impl Fn(&str) -> String {
        let (of_run, own) = (&self.plugin.reporter.secrets, Secrets::default());
        let parts = self.values.iter().flat_map(|value| {
            let paths = [
                self.block.sensitive_paths(value),
                value.paths_holding(self.given),
            ];
            paths
                .into_iter()
                .flatten()
                .filter_map(|path| value.at(&path))
        });
        let learnt: Result<()> = { parts }.try_for_each(|it| own.add(it.to_json().node()));
        let all = learnt.map(|()| own.with_texts_of(self.given).with_texts_of(of_run));
        move |text| match &all {
            Ok(all) => all.clean(text),
            Err(_) => "(withheld, since the object has too many secrets to search for)".to_owned(),
        }
    }
}

pub(super) fn path(path: wire::Path) -> Path {
    let step = |it: wire::Step| {
        it.attribute
            .or(it.key)
            .map(Step::Key)
            .or(it.index.and_then(|it| it.try_into().ok()).map(Step::Index))
    };
    Path(path.steps.into_iter().map_while(step).collect())
}
