//! What all runs share: the host's settings, the sandbox and the pool of providers.

mod secrets;

use std::sync::Arc;

pub(crate) use secrets::fetch_secrets;
use tokio::sync::watch;

use crate::os::Scratch;
use crate::report::Result;
use crate::sandbox::Sandbox;

/// The sandbox and its compiled steps. Clones share them, and may run many stacks at once.
///
/// Its futures need a Tokio runtime with I/O and time enabled.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) sandbox: Arc<Sandbox>,
    /// Each run has a receiver, until its last CLI or provider has ended.
    pub(crate) activity: watch::Sender<()>,
    #[cfg(feature = "providers")]
    pub(crate) pool: Arc<crate::provider::Pool>,
}

impl Runtime {
    /// Compiled steps are kept in the user's cache directory, or under `TFBOX_CACHE_DIR`.
    ///
    /// It removes the temporary directories that killed runs have left.
    pub fn new() -> Result<Self> {
        Scratch::sweep(&std::env::temp_dir());
        Ok(Self {
            sandbox: Arc::new(Sandbox::new()?),
            activity: watch::Sender::new(()),
            #[cfg(feature = "providers")]
            pool: Arc::default(),
        })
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
