//! A compiled component.

use std::sync::Arc;

use wasmtime::component::InstancePre;
use wasmtime::component::types::ComponentItem;

use super::outline::Outline;
use super::store_data::StoreData;
use crate::StepKind;

/// A component whose imports and exports have been checked.
#[derive(Clone)]
pub(crate) struct Component {
    pub(super) pre: InstancePre<StoreData>,
    pub outline: Arc<Outline>,
    /// SHA-256 of its bytes.
    pub digest: String,
    /// SHA-256 of the bytes that were compiled, which are all but an interpreter's program.
    pub(super) code_digest: String,
    /// The bytes of a built-in step, for as long as its code is not optimised.
    pub(super) unoptimised: Option<&'static [u8]>,
}

impl Component {
    pub fn exports(&self, kind: StepKind) -> bool {
        self.outline.kinds.contains(&kind)
    }

    /// The host's functions that it imports, such as `fs.read`.
    pub fn capabilities(&self) -> Vec<String> {
        let component = self.pre.component().component_type();
        let engine = self.pre.engine();

        let mut capabilities = Vec::new();
        for (name, import) in component.imports(engine) {
            let interface = name
                .strip_prefix("tfbox:step/")
                .and_then(|versioned| versioned.split('@').next());
            let (Some(interface), ComponentItem::ComponentInstance(instance)) =
                (interface, import.ty)
            else {
                continue;
            };
            let functions = instance
                .exports(engine)
                .filter(|(_, export)| matches!(export.ty, ComponentItem::ComponentFunc(_)));
            capabilities.extend(functions.map(|(function, _)| format!("{interface}.{function}")));
        }
        capabilities.sort();
        capabilities
    }
}
