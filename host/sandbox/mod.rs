//! Runs steps: loading, limits, and one module for each capability.

mod audit;
mod cache;
mod call;
mod compiled;
mod compiler;
mod engine;
mod fs;
mod grants;
mod kinds;
mod limits;
mod log;
mod outline;
mod precompiled;
mod process;
mod replay_seed;
mod schema;
mod secrets;
mod step_thread;
mod tape;
mod ticker;
mod transcript;

use std::collections::BTreeMap;

pub(crate) use audit::Audit;
pub(crate) use call::{Assigned, Done, Outcome};
pub(crate) use compiler::CompileLimits;
pub(crate) use engine::{Component, MAX_COMPONENT_BYTES, Sandbox};
pub(crate) use fs::{PathGlob, PendingFile, ProtectedPaths, StagedFiles};
pub(crate) use grants::{BackendGrant, Grants, NameGlob, Refusal, list};
pub(crate) use kinds::{BackendChoice, Offered, OutputChanges};
pub(crate) use limits::Limits;
pub(crate) use outline::{About, SECTION};
pub(crate) use precompiled::precompile;
pub(crate) use process::{CommandPattern, confinement};
pub(crate) use replay_seed::ReplaySeed;
pub(crate) use schema::Schema;
pub(crate) use tape::{Answer, RecordMode, Reply, Request, Script};
pub(crate) use transcript::{Given, Transcript};
pub(crate) use wit::types::Failure;

use crate::report::Result;
use crate::secret::Secrets;
use crate::{Error, Json};

/// A loaded component with all that the configuration says about it.
pub(crate) struct Step {
    pub name: String,
    pub component: Component,
    pub config: Json,
    pub grants: Grants,
    pub limits: Limits,
    pub record_mode: RecordMode,
    pub audit: Audit,
}

impl Step {
    /// A copy for a call that may overlap with others.
    pub fn afresh(&self) -> Self {
        Self {
            name: self.name.clone(),
            component: self.component.clone(),
            config: self.config.clone(),
            grants: self.grants.clone(),
            limits: self.limits,
            record_mode: RecordMode::Off,
            audit: Audit::default(),
        }
    }

    /// Holds the config against the schema that the component carries, if it has one.
    pub fn check_config(&self) -> Result<()> {
        let Some(schema) = Schema::of(&self.name, &self.component)? else {
            return Ok(());
        };
        schema.check(&self.config).map_err(|it| {
            Error::step(&self.name, format!("is configured wrongly: {}", it.problem))
                .with_help(it.help)
        })
    }
}

/// What a run shares with all of its steps' calls.
#[derive(Clone)]
pub(crate) struct Scope {
    pub protected_paths: ProtectedPaths,
    /// The stack's name.
    pub stack: String,
    pub workspace: String,
    /// Declared secrets, by name. They reach a step only as placeholders.
    pub secrets: BTreeMap<String, Json>,
    /// All that the run has met. No wildcard yields a file that holds one.
    pub known_secrets: Secrets,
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

    pub(crate) use self::tfbox::step::{fs, log, process, secrets, types};
    pub(super) use exports::tfbox::step::{backend, files, outputs, review, vars};
}
