//! Gives the runner to one call at a time, and decides what a cancel and SIGTERM do to each.
//!
//! The controller ends every reconciliation with `CleanupDir`, and waits for that with no deadline. A
//! runner that has gone, or is stuck, so holds one of its workers until it restarts.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};
use tonic::Status;

use super::runner::Runner;
use super::status::Reply;
use super::wire;
use crate::Control;

const LAST_CALL: &str = "CleanupDir";

/// SIGTERM interrupts these calls, and none of them begins after it.
const LONG_CALLS: [&str; 5] = ["GenerateVarsForTF", "Init", "Plan", "Apply", "Destroy"];

/// How long any other call may take after SIGTERM. It may be storing the outputs of an apply.
const LAST_CALLS_TIME: Duration = Duration::from_secs(10);

/// How long a call waits for one that was cancelled. Only an apply takes longer, and it is left to go on.
const CANCELLED_CALL_TIME: Duration = Duration::from_secs(30);

/// How long a runner that is told to stop waits for a controller that has not made its last call, and
/// is not connected.
const RECONNECT_TIME: Duration = Duration::from_secs(5);

pub(super) struct Turns {
    runner: Arc<Mutex<Runner>>,
    unsaved: Arc<Mutex<()>>,
    shutdown: Control,
    /// Whether the call that has the runner was cancelled.
    is_abandoned: watch::Sender<bool>,
    /// Whether the latest call was the last of a reconciliation.
    is_at_rest: AtomicBool,
}

impl Turns {
    pub fn new(runner: Runner) -> Self {
        Self {
            unsaved: runner.unsaved.clone(),
            shutdown: runner.shutdown.clone(),
            runner: Arc::new(Mutex::new(runner)),
            is_abandoned: watch::Sender::new(false),
            is_at_rest: AtomicBool::new(false),
        }
    }

    /// Answers one call in its turn. Once it has begun, a cancel stops it but never cuts it off.
    pub async fn call(
        &self,
        rpc: &str,
        request: Bytes,
        cancelled: impl Future<Output = ()>,
    ) -> Reply<Vec<u8>> {
        self.is_at_rest.store(rpc == LAST_CALL, Ordering::Relaxed);
        let is_long = LONG_CALLS.contains(&rpc);
        let mut cancelled = pin!(cancelled);

        // No refusal here has the code `Unavailable`, on which the client would try again.
        let mut runner = tokio::select! {
            biased;
            () = &mut cancelled => return Err(Status::cancelled("the client has gone")),
            () = self.shutdown.stopped(), if is_long => {
                return Err(Status::aborted("the runner is stopping"));
            }
            runner = self.runner.lock() => runner,
            () = self.until_overdue() => return self.answer_out_of_turn(rpc, request),
        };

        let control = runner.control.clone();
        control.reset();
        let mut work = Box::pin(runner.call(rpc, request));
        let terminated = async {
            self.shutdown.stopped().await;
            if !is_long {
                sleep(LAST_CALLS_TIME).await;
            }
            control.stop();
            std::future::pending::<()>().await;
        };
        tokio::select! {
            reply = &mut work => return reply,
            () = terminated => {}
            () = cancelled => control.stop(),
        }

        self.is_abandoned.send_replace(true);
        let reply = work.await;
        self.is_abandoned.send_replace(false);
        reply
    }

    /// Completes once the controller needs this runner no more. `clients` counts the connections.
    pub async fn until_released(&self, clients: &watch::Sender<usize>) {
        let mut clients = clients.subscribe();
        loop {
            let _ = clients.wait_for(|&count| count == 0).await;
            if self.is_at_rest.load(Ordering::Relaxed) {
                return;
            }
            drop(self.runner.lock().await);
            if timeout(RECONNECT_TIME, clients.changed()).await.is_err() {
                return;
            }
        }
    }

    /// Waits for the call that is running, and removes its files.
    pub async fn close(&self) {
        self.runner.lock().await.checkout = None;
    }

    /// Completes once a cancelled call has had its time. The controller may delete the pod as soon as
    /// it has its answers, so it gets none while that could lose state.
    async fn until_overdue(&self) {
        let mut is_abandoned = self.is_abandoned.subscribe();
        loop {
            let _ = is_abandoned.wait_for(|&is_abandoned| is_abandoned).await;
            if timeout(CANCELLED_CALL_TIME, is_abandoned.changed())
                .await
                .is_err()
            {
                break;
            }
        }
        drop(self.unsaved.lock().await);
    }

    /// The directory is removed once the apply in it has ended.
    fn answer_out_of_turn(&self, rpc: &str, request: Bytes) -> Reply<Vec<u8>> {
        if rpc != LAST_CALL {
            // After any other code, the controller would go on with a deletion.
            return Err(Status::internal(
                "an apply that was cancelled is still saving its state",
            ));
        }
        let runner = self.runner.clone();
        tokio::spawn(async move { runner.lock().await.call(LAST_CALL, request).await });
        Ok(wire::Text::ok().encode_to_vec())
    }
}
