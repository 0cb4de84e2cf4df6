//! The connection to a provider's process: sending calls, limiting their time, and stopping them.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use prost::Message;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tonic::Code;

use super::channel::Channel;
use super::process::Process;
use super::protocol::Description;
use crate::control::Reporter;
use crate::plugin::handshake::{Method, STOP};
use crate::provider::{Launch, Pool, Schemas, failed};
use crate::report::Result;
use crate::{Error, Event};

/// How long a provider that was stopped may take to say what it has made, before it is killed.
const MAX_GRACE: Duration = Duration::from_secs(10 * 60);
const MIN_GRACE: Duration = Duration::from_secs(2);

/// One user's connection to a provider's process. Dropping it returns the process to its pool, or
/// kills it.
pub(crate) struct Plugin {
    process: Option<Process>,
    channel: Channel,
    prints: JoinHandle<Result<(), tonic::Status>>,
    pub(super) reporter: Reporter,
    /// The pool that the process returns to, and its key there. Set once the process is configured.
    pub(in crate::provider) home: std::sync::OnceLock<(Arc<Pool>, String)>,
    /// A stop cannot be undone, so a stopped process is not reused.
    is_stopped: AtomicBool,
    /// The number of calls that have had no answer. A process with any is not reused.
    open_calls: AtomicUsize,
}

impl Plugin {
    pub(in crate::provider) async fn using(process: Process, launch: &Launch) -> Result<Self> {
        let Ok(channel) = Channel::connect(&process.socket).await else {
            return Err(process.explain("cannot connect to the provider").await);
        };
        Ok(Self {
            prints: tokio::spawn(channel.clone().discard_prints()),
            process: Some(process),
            reporter: launch.reporter.clone(),
            home: Default::default(),
            is_stopped: false.into(),
            open_calls: 0.into(),
            channel,
        })
    }

    pub(super) fn set_description(&mut self, description: Description) {
        if let Some(process) = &mut self.process {
            process.description = Arc::new(description);
        }
    }

    pub fn schemas(&self) -> &Schemas {
        &self.process().description.schemas
    }

    pub fn identity_version(&self, r#type: &str) -> Option<i64> {
        self.process()
            .description
            .identity_versions
            .get(r#type)
            .copied()
    }

    pub fn plans_deletes(&self) -> bool {
        self.process().description.plans_deletes
    }

    /// Cancels all of the provider's calls. It gets one request, however often this is called.
    pub async fn stop(&self) {
        if !self.is_stopped.swap(true, SeqCst) {
            self.request_stop().await;
        }
    }

    /// A stop cancels only the calls that have begun, and may overtake one. So it is asked for again
    /// until this future is dropped.
    async fn keep_stopping(&self) -> Infallible {
        self.stop().await;
        loop {
            tokio::time::sleep(MIN_GRACE).await;
            self.request_stop().await;
        }
    }

    async fn request_stop(&self) {
        let _ = timeout(
            MIN_GRACE,
            self.channel.clone().call(&self.path(STOP), Vec::new()),
        )
        .await;
    }

    pub(super) fn process(&self) -> &Process {
        self.process.as_ref().expect("only dropping takes it")
    }

    fn path(&self, method: Method) -> String {
        self.process().protocol.path(method)
    }

    /// Makes a call that changes nothing, and so can be given up on a stop or a timeout.
    pub(super) async fn ask<R: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
        limit: Option<Duration>,
    ) -> Result<R> {
        self.require_running()?;
        let asking = timeout(limit.unwrap_or(Duration::MAX), self.send(method, request));
        match self.reporter.control.unless_stopped(asking).await? {
            Ok(reply) => reply,
            Err(_) => Err(timed_out(limit)),
        }
    }

    /// Makes a call that may have made something by the time that it is stopped, and so is given
    /// time to answer. Returns the answer, and why the call was stopped, if it was.
    pub(super) async fn change<R: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
        limit: Option<Duration>,
    ) -> (Result<R>, Option<Error>) {
        if let Err(error) = self.require_running() {
            return (Err(error), None);
        }

        let mut sending = pin!(self.send(method, request));
        let (cause, grace) = tokio::select! {
            biased;
            reply = &mut sending => return (reply.map_err(Error::leaving_doubt), None),
            () = self.reporter.control.stopped() => (Error::stopped(), MAX_GRACE),
            () = tokio::time::sleep(limit.unwrap_or(Duration::MAX)) => (timed_out(limit), limit.unwrap_or_default().clamp(MIN_GRACE, MAX_GRACE)),
        };

        if !self.is_stopped.load(SeqCst) {
            self.reporter.emit(Event::Stopping);
        }
        let reply = tokio::select! {
            biased;
            never = self.keep_stopping() => match never {},
            reply = timeout(grace, sending) => reply,
        };
        let reply = reply.unwrap_or_else(|_| {
            self.process().kill();
            Err(failed(
                "it did not stop, and was killed; whatever it had begun to make is not known",
            ))
        });
        (reply, Some(cause))
    }

    fn require_running(&self) -> Result<()> {
        if self.reporter.control.is_stopped() {
            return Err(Error::stopped());
        }
        if self.is_stopped.load(SeqCst) {
            return Err(failed("the provider has been stopped"));
        }
        Ok(())
    }

    async fn send<R: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
    ) -> Result<R> {
        self.open_calls.fetch_add(1, SeqCst);
        match self
            .channel
            .clone()
            .call(&self.path(method), request.encode_to_vec())
            .await
        {
            Ok(reply) => {
                self.open_calls.fetch_sub(1, SeqCst);
                R::decode(reply)
                    .map_err(|cause| failed(format!("the provider's answer is malformed: {cause}")))
            }
            Err(status)
                if matches!(
                    status.code(),
                    Code::Unavailable | Code::Unknown | Code::Cancelled | Code::Internal
                ) =>
            {
                Err(self
                    .process()
                    .explain(&format!(
                        "the provider crashed or did not answer: {}",
                        status.message()
                    ))
                    .await)
            }
            Err(status) => {
                self.open_calls.fetch_sub(1, SeqCst);
                Err(failed(format!(
                    "the provider refused {}: {}",
                    method[1],
                    status.message()
                )))
            }
        }
    }
}

impl Drop for Plugin {
    fn drop(&mut self) {
        self.prints.abort();

        let is_reusable = !*self.is_stopped.get_mut() && *self.open_calls.get_mut() == 0;
        let home = self.home.take();
        let process = self.process.take();
        if is_reusable
            && let Some((pool, key)) = home
            && let Some(process) = process
        {
            pool.put(key, process);
        }
    }
}

fn timed_out(limit: Option<Duration>) -> Error {
    failed(format!(
        "the provider took longer than {}",
        humantime::format_duration(limit.unwrap_or_default())
    ))
}
