//! What all runs share: the host's settings, the sandbox and the pool of providers.

mod builder;
mod components;
mod helper;
mod lock;
mod secrets;

use std::io::Read;
use std::sync::Arc;

pub use builder::RuntimeBuilder;
pub(crate) use components::fetch_component;
pub use helper::helper_main;
pub(crate) use lock::{lock_path, lock_stack};
pub(crate) use secrets::{check_secret, fetch_secret, fetch_secrets};
use tokio::sync::watch;

use crate::os::{HostSettings, Scratch};
use crate::report::Result;
use crate::sandbox::{Sandbox, Services};
use crate::{PlanFile, Stack, StackBuilder};

/// The host's settings, and the sandbox with its compiled steps. Clones share them, and may run many
/// stacks at once.
///
/// Its futures need a Tokio runtime with I/O and time enabled.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) host: HostSettings,
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) services: Services,
    /// Each run has a receiver, until its last CLI or provider has ended.
    pub(crate) activity: watch::Sender<()>,
    #[cfg(feature = "providers")]
    pub(crate) pool: Arc<crate::provider::Pool>,
}

impl Runtime {
    fn with_settings(host: HostSettings, services: Services) -> Result<Self> {
        Scratch::sweep(&host.temp_dir);
        Ok(Self {
            sandbox: Arc::new(Sandbox::new(&host)?),
            host,
            services,
            activity: watch::Sender::new(()),
            #[cfg(feature = "providers")]
            pool: Arc::default(),
        })
    }

    /// As [`Stack::from_archive`], in this runtime's temporary directory. It blocks.
    pub fn unpack(&self, tar_gz: impl Read) -> Result<StackBuilder> {
        Stack::unpack(&self.host, tar_gz)
    }

    /// As [`PlanFile::open`], and an id is looked up where this runtime saves the stack's plans.
    pub fn open_plan(&self, stack: &Stack, name: &str, age_keys: Option<&str>) -> Result<PlanFile> {
        PlanFile::open_on(&self.host, stack, name, age_keys)
    }

    /// Completes when no run is left. That includes the CLI of a run whose future was dropped, which
    /// goes on to save state and unlock, so wait for this before the process exits. It then ends the
    /// providers that were kept warm.
    pub async fn idle(&self) {
        self.activity.closed().await;
        #[cfg(feature = "providers")]
        self.pool.close().await;
    }
}
