//! The `backend` steps, each of which adds to the last one's choice or replaces it.

use std::collections::BTreeMap;

use super::boundary;
use super::steps::Steps;
use super::variables::Setting;
use crate::StepKind;
use crate::error::Result;
use crate::sandbox::BackendChoice;
use crate::terraform::Module;

/// What steps chose.
pub(super) struct Backend {
    pub r#type: String,
    pub settings: BTreeMap<String, Setting>,
}

/// `None` leaves the module its own backend.
pub(super) async fn choose(steps: &mut Steps, module: &Module) -> Result<Option<Backend>> {
    let mut chosen: Option<Backend> = None;
    for loaded in steps.of(StepKind::Backend) {
        let r#type = effective_type(chosen.as_ref(), module);
        let settings = chosen.iter().flat_map(|backend| &backend.settings);
        let so_far: Vec<_> =
            settings.map(|(name, it)| it.offer(name, &steps.reporter.secrets)).collect();
        let call = steps.sandbox.backend(&loaded.step, &steps.scope, r#type, &so_far);
        let done = steps.settle(&loaded, StepKind::Backend, call, |_| Ok(())).await?;
        let Some(BackendChoice { r#type, settings }) = done.value else { continue };

        let same_type = chosen.take().filter(|earlier| earlier.r#type == r#type);
        let backend =
            chosen.insert(same_type.unwrap_or(Backend { r#type, settings: BTreeMap::new() }));
        for set in settings {
            boundary::add_setting(
                &mut steps.scope_mut().boundary,
                &backend.r#type,
                &set.name,
                &set.value,
            );
            let setting =
                Setting { value: set.value, origin: loaded.origin(), marked: set.has_placeholder };
            backend.settings.insert(set.name, setting);
        }
    }
    Ok(chosen)
}

pub(super) fn effective_type<'a>(
    chosen: Option<&'a Backend>,
    module: &'a Module,
) -> Option<&'a str> {
    chosen.map(|it| &*it.r#type).or(module.backend.as_ref().map(|it| &*it.r#type))
}
