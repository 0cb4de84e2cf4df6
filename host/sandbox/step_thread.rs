//! Keeps a step that runs for long off the embedder's executor.
//!
//! A looping guest yields only at each tick. On a shared worker, every other task would wait a tick
//! for each such guest at each of its own turns. On a thread of its own it just shares the CPU.

use std::task::{Context, Poll, Waker};
use std::thread::{self, JoinHandle};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::Error;
use crate::report::Result;

/// Runs `work` on a thread of its own.
///
/// Work that is done within its first poll, as most calls are, needs no thread.
pub(super) async fn off_executor<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    let mut work = Box::pin(work);
    if let Poll::Ready(done) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return Ok(done);
    }

    let (mut sender, receiver) = oneshot::channel();
    let runtime = Handle::current();
    let drive = async move {
        tokio::select! {
            biased;
            () = sender.closed() => {}
            done = work => drop(sender.send(done)),
        }
    };
    let thread = thread::Builder::new()
        .name("tfbox-step".into())
        .spawn(move || runtime.block_on(drive));
    let thread = thread.map_err(|cause| Error::system("start a thread for a step", cause))?;

    let mut step_thread = StepThread {
        receiver,
        thread: Some(thread),
    };
    (&mut step_thread.receiver)
        .await
        .map_err(|_| Error::system("call a step", "its thread panicked"))
}

struct StepThread<T> {
    receiver: oneshot::Receiver<T>,
    thread: Option<JoinHandle<()>>,
}

impl<T> Drop for StepThread<T> {
    /// Blocks until the guest's next tick, so that a cancelled step and its programs are gone.
    fn drop(&mut self) {
        self.receiver.close();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
