//! The relay: the host runs the providers, and the CLI attaches to them. By itself, each call of the
//! CLI hashes every provider, starts it several times, and has it build all its schemas.
//!
//! ```text
//!   CLI ──socket──► relay, in the helper ──socket──► a provider's process for each configuration
//!                     └─ schemas, from the cache
//! ```
//!
//! | In the host | |
//! |---|---|
//! | `route.rs` | When the relay cannot be sure of the plain CLI's results. |
//! | `packages.rs` | Verifies and describes the packages, around `init`. |
//! | `types.rs` | Finds the types that a run can need. |
//! | `attachment.rs` | Starts a relay for one call of the CLI, and tells the CLI of it. |
//! | `process.rs` | The helper's process. |
//!
//! | In the helper | |
//! |---|---|
//! | `job.rs` | Its orders, and how long it lives. |
//! | `serving.rs` | Answers the CLI's calls, or passes them on. |
//! | `backend.rs` | One process of a provider. |

mod attachment;
mod backend;
pub(crate) mod job;
mod packages;
mod process;
mod route;
mod serving;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(feature = "providers")]
pub(crate) use packages::describe;
pub(crate) use packages::{Code, Offered};
pub(super) use process::RelayProcess;
pub(crate) use route::{hindrance, wrapper_hindrance};

use crate::module::Provider;
use crate::plugin::{Package, Protocol};

/// The providers of one run that the host runs. By default there are none.
#[derive(Default)]
pub(crate) struct Relay {
    providers: BTreeMap<Provider, Relayed>,
    /// Each word in the module's code, if all of that is known and some schema is worth cutting down.
    words: Option<BTreeSet<String>>,
    /// Whether a provisioner may run a command.
    pub runs_commands: bool,
    schemas: Mutex<Schemas>,
}

struct Relayed {
    package: Package,
    program: PathBuf,
    protocol: Protocol,
    /// The file with its description.
    description: PathBuf,
    is_large: bool,
    holds_anywhere: bool,
}

/// Which schemas the CLI is given.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
enum Schemas {
    /// All that the cache has.
    #[default]
    Whole,
    /// Of the cache's, those of these types.
    Of(BTreeSet<String>),
    /// Whatever the provider says now, in the run's own environment.
    Live,
}

impl Relay {
    /// Whether the cache's schemas have proved not to suit this run.
    pub fn asks_for_schemas(&self) -> bool {
        matches!(*self.schemas(), Schemas::Live)
    }

    pub fn ask_for_schemas(&self) {
        *self.schemas() = Schemas::Live;
    }

    fn schemas(&self) -> MutexGuard<'_, Schemas> {
        self.schemas.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
