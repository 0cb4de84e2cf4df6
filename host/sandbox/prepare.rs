//! The call with which a build has an interpreter make a program of a step's sources.

use std::sync::Arc;

use super::step_thread::off_executor;
use super::transcript::Transcribe;
use super::{Outcome, Sandbox, Scope, Step, StepInput};
use crate::Json;
use crate::report::Result;
use crate::secret::Placeholders;

const INTERFACE: &str = "tfbox:script/build@1.0.0";

/// The program, or `None` if the interpreter lacks a module or holds one too many.
struct Prepared(Option<Vec<u8>>);

impl Transcribe for Prepared {
    fn transcribe(&self, _: &Placeholders) -> Vec<(&'static str, Json)> {
        Vec::new()
    }
}

impl Sandbox {
    /// Calls `build.prepare` of `sdk/script/script.wit`, which `step` must export.
    pub async fn prepare(
        &self,
        step: &Arc<Step>,
        scope: &Arc<Scope>,
        sources: String,
    ) -> Result<Outcome<Option<Vec<u8>>>> {
        let kind = step.component.outline.kinds[0];
        let call = self.call(step, scope, kind, || StepInput::new(kind, []))?;

        off_executor(call.run(
            async move |store, instance, _| {
                let interface = instance.get_export_index(&mut *store, None, INTERFACE);
                let function = instance
                    .get_export_index(&mut *store, interface.as_ref(), "prepare")
                    .ok_or_else(|| wasmtime::format_err!("it does not export {INTERFACE}"))?;
                let (prepared,): (Result<Option<Vec<u8>>, String>,) = instance
                    .get_typed_func(&mut *store, function)?
                    .call_async(store, (sources,))
                    .await?;
                Ok(prepared.map(Prepared))
            },
            |_, Prepared(program)| Ok(program),
        ))
        .await
    }
}
