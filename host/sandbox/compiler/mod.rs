//! Compiles components within limits. Compilation cannot be interrupted, so only a process of its
//! own can be held to them.

#[cfg_attr(not(target_os = "linux"), path = "no_worker.rs")]
mod worker;

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::Engine;

/// For each of the two queues.
const MAX_AT_ONCE: usize = 2;

#[derive(Debug, Clone, Copy)]
pub(crate) struct CompileLimits {
    pub time: Duration,
    /// Bytes.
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

    /// `untrusted` has the policy's limits, for a tenant's component.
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
    pub async fn compile(&self, engine: &Engine, component: &[u8]) -> Result<Vec<u8>, String> {
        let limits = self.untrusted.unwrap_or(TRUSTED);
        let compiling = async {
            match worker::probe() {
                Ok(()) => worker::compile(component, limits.memory).await,
                Err(reason) if self.untrusted.is_some() => Err(format!(
                    "under a policy it must be compiled apart, and {reason}"
                )),
                Err(_) => in_thread(engine.clone(), component.to_vec()).await,
            }
        };
        tokio::time::timeout(limits.time, compiling)
            .await
            .unwrap_or_else(|_| {
                Err(format!(
                    "compiling it took longer than {}",
                    humantime::format_duration(limits.time)
                ))
            })
    }
}

/// Not `spawn_blocking`, which would hold up the shutdown of the caller's runtime.
async fn in_thread(engine: Engine, component: Vec<u8>) -> Result<Vec<u8>, String> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let compile = move || sender.send(engine.precompile_component(&component));
    let thread = std::thread::Builder::new()
        .name("tfbox-compile".into())
        .spawn(compile);
    thread.map_err(|cause| cause.to_string())?;
    receiver
        .await
        .map_err(|_| "the compiler panicked")?
        .map_err(|cause| format!("{cause:#}"))
}
