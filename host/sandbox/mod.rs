//! Runs steps: loading, limits, and one module for each capability.

mod cache;
mod call;
mod engine;
mod fs;
mod grants;
mod kinds;
mod limits;
mod log;
mod process;
mod secrets;
mod ticker;

use std::collections::BTreeMap;

pub(crate) use call::{Assigned, Done, Outcome};
pub(crate) use engine::{Component, MAX_COMPONENT_BYTES, Sandbox};
pub(crate) use fs::{Boundary, PathGlob, PendingFile, StagedFiles};
pub(crate) use grants::{BackendGrant, Grants, NameGlob, Refusal};
pub(crate) use kinds::{BackendChoice, Offered, OutputChanges};
pub(crate) use limits::Limits;
pub(crate) use process::{CommandPattern, confinement};

use crate::Json;

/// A loaded component with all that the configuration says about it.
pub(crate) struct Step {
    pub name: String,
    pub component: Component,
    pub config: Json,
    pub grants: Grants,
    pub limits: Limits,
}

/// What a run shares with all of its steps' calls.
#[derive(Clone)]
pub(crate) struct Scope {
    pub boundary: Boundary,
    pub workspace: String,
    /// Declared secrets, by name. They reach a step only as placeholders.
    pub secrets: BTreeMap<String, Json>,
}

mod wit {
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "
            package tfbox:host;
            world any-step {
                include tfbox:step/capabilities@1.0.0;
                export tfbox:step/vars@1.0.0;
                export tfbox:step/backend@1.0.0;
                export tfbox:step/files@1.0.0;
                export tfbox:step/review@1.0.0;
                export tfbox:step/outputs@1.0.0;
            }
        ",
        world: "tfbox:host/any-step",
        imports: { "tfbox:step/fs": async | trappable, "tfbox:step/process": async | trappable, default: trappable },
        exports: { default: async },
    });

    pub(super) use self::tfbox::step::{fs, log, process, secrets, types};
    pub(super) use exports::tfbox::step::{backend, files, outputs, review, vars};
}
