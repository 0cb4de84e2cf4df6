//! Compiles components within limits. Compilation cannot be interrupted, so only a process of its
//! own, the helper's, can be held to them.

pub(crate) mod job;

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::outline::Unfit;
use super::tier::Tier;
use crate::os::HostSettings;

/// How many compilations each of the two queues runs at once.
const MAX_AT_ONCE: usize = 2;

#[derive(Debug, Clone, Copy)]
pub(crate) struct CompileLimits {
    pub time: Duration,
    /// The limit on the helper's memory, in bytes.
    pub memory: u64,
}

const TRUSTED: CompileLimits = CompileLimits {
    time: Duration::from_secs(300),
    memory: 4 << 30,
};

/// Tenants' components have a queue of their own, so that they hold up no built-in or mandatory step.
pub(super) struct Compiler {
    trusted: Semaphore,
    untrusted: Semaphore,
}

/// The right to compile one component.
pub(super) struct Turn<'a> {
    _permit: SemaphorePermit<'a>,
    untrusted: Option<CompileLimits>,
}

impl Compiler {
    pub fn new() -> Self {
        Self {
            trusted: Semaphore::new(MAX_AT_ONCE),
            untrusted: Semaphore::new(MAX_AT_ONCE),
        }
    }

    /// Waits for a turn. `untrusted` has the policy's limits, for a tenant's component.
    pub async fn turn(&self, untrusted: Option<CompileLimits>) -> Turn<'_> {
        let queue = if untrusted.is_some() {
            &self.untrusted
        } else {
            &self.trusted
        };
        Turn {
            _permit: queue.acquire().await.expect("it is never closed"),
            untrusted,
        }
    }
}

impl Turn<'_> {
    /// Returns the native code, or why there is none.
    pub async fn compile(
        &self,
        host: &HostSettings,
        component: &[u8],
        tier: Tier,
    ) -> Result<Vec<u8>, Unfit> {
        let limits = self.untrusted.unwrap_or(TRUSTED);
        let compiling = async {
            match &host.helper {
                Some(helper) => {
                    job::request(helper, &host.environment, component, tier, limits.memory).await
                }
                // `check_can_limit` has refused a tenant's component by now.
                None => Ok(in_thread(component.to_vec(), tier).await?),
            }
        };

        tokio::time::timeout(limits.time, compiling)
            .await
            .unwrap_or_else(|_| {
                Err(format!(
                    "compiling it took longer than {}",
                    humantime::format_duration(limits.time)
                )
                .into())
            })
    }
}

/// Fails unless this host can hold the compilation of a tenant's component to a policy's limits.
pub(super) fn check_can_limit(host: &HostSettings) -> Result<(), Unfit> {
    let refusal = |reason| format!("under a policy it must be compiled apart, and {reason}");
    if !cfg!(linux) {
        return Err(refusal("that needs Linux").into());
    }
    if host.helper.is_none() {
        return Err(Unfit {
            problem: refusal("this program has no helper for that"),
            help: job::HELPER_HELP.to_owned(),
        });
    }
    Ok(())
}

/// Compiles on a thread of its own. `spawn_blocking` would hold up the shutdown of the caller's
/// runtime.
async fn in_thread(component: Vec<u8>, tier: Tier) -> Result<Vec<u8>, String> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let compile = move || sender.send(job::compile_here(&component, tier));
    let thread = std::thread::Builder::new()
        .name("tfbox-compile".into())
        .spawn(compile);
    thread.map_err(|cause| cause.to_string())?;
    receiver.await.map_err(|_| "the compiler panicked")?
}
