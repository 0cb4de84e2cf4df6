//! Runs one call of one component, within its grants and limits.

mod audit;
mod cache;
mod call;
mod capability;
mod compiled;
mod compiler;
mod component;
mod context;
mod engine;
mod engine_config;
mod exchange;
mod grants;
mod kinds;
mod limits;
mod log;
mod outline;
mod precompiled;
mod replay_seed;
mod schema;
mod scope;
mod state;
mod step;
mod step_thread;
mod store_data;
mod tape;
mod ticker;
mod transcript;
mod values;
mod wit;

pub(crate) use audit::Audit;
pub(crate) use call::{Done, Outcome};
pub(crate) use capability::CALL_FORMATS;
pub(crate) use capability::fs::{PathGlob, PendingFile, ProtectedPaths, StagedFiles};
pub(crate) use capability::http::{
    HttpDestination, HttpGrant, Network, SecretValues, SendableSecret, Services,
};
pub use capability::http::{Service, ServiceCaller};
pub(crate) use capability::process::{CommandPattern, VariableGrant, confinement};
pub(crate) use compiler::{CompileLimits, job as compile_job};
pub(crate) use component::Component;
pub use context::{Operation, RunContext};
pub(crate) use engine::{MAX_COMPONENT_BYTES, Sandbox};
pub(crate) use exchange::{Part, Parts, Replay, Reply, Request, Shape};
pub(crate) use grants::{BackendGrant, Grants, NameGlob, Refusal, list};
pub(crate) use limits::Limits;
pub(crate) use outline::{About, SECTION, kinds_of};
pub(crate) use precompiled::precompile;
pub(crate) use replay_seed::ReplaySeed;
pub(crate) use schema::Schema;
pub(crate) use scope::Scope;
pub(crate) use step::Step;
pub(crate) use tape::{RecordMode, Script};
pub(crate) use transcript::{SentRequest, StepInput, Transcript};
pub(crate) use values::{Assigned, BackendChoice, Offered, OutputChanges, Sections};
pub(crate) use wit::types::Failure;
