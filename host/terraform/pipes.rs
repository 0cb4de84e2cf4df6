//! The pipes on which a call of the CLI speaks to the host, and the threads that empty them.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read};
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::watch;

use super::limits::Exceeded;
use crate::Stream;
use crate::network::Refusal;

/// What the CLI's threads tell the caller.
pub(super) enum Message {
    Output(Stream, Vec<u8>),
    Refused(Refusal),
    /// The CLI has had its interrupt, for a stop or for this limit.
    Interrupted(Option<Exceeded>),
    /// This is always the last message.
    Exited(io::Result<ExitStatus>),
}

/// Each pipe has its reading end and its writing end.
pub(super) struct Pipes {
    stdout: (PipeReader, PipeWriter),
    stderr: (PipeReader, PipeWriter),
    /// The one for the refusals of the gates in helpers.
    refusals: Option<(PipeReader, PipeWriter)>,
}

/// The writing ends.
pub(super) struct Ends {
    pub stdout: PipeWriter,
    pub stderr: PipeWriter,
    pub refusals: Option<PipeWriter>,
}

/// Where the threads send what they read.
#[derive(Clone)]
pub(super) struct Outlet {
    /// The channel is unbounded, so that a slow caller never keeps the CLI from saving state.
    pub messages: UnboundedSender<Message>,
    /// The first limit that was passed.
    pub exceeded: watch::Sender<Option<Exceeded>>,
}

/// The reading ends of the CLI's outputs, which threads are emptying.
pub(super) struct Drained {
    pub stdout: PipeReader,
    pub stderr: PipeReader,
    /// Closes when all the pipes have ended.
    pub ended: mpsc::Receiver<()>,
}

impl Pipes {
    pub fn new(is_gated: bool) -> io::Result<Self> {
        Ok(Self {
            stdout: io::pipe()?,
            stderr: io::pipe()?,
            refusals: is_gated.then(io::pipe).transpose()?,
        })
    }

    /// One more writing end of standard error, and of the pipe for refusals.
    pub fn ends_for_relay(&self) -> io::Result<(PipeWriter, Option<PipeWriter>)> {
        let refusals = self.refusals.as_ref().map(|(_, end)| end.try_clone());
        Ok((self.stderr.1.try_clone()?, refusals.transpose()?))
    }

    /// Starts the threads. Past `max_bytes` of output they tell `outlet`, and past twice that they drop it.
    pub fn drain(self, outlet: &Outlet, max_bytes: u64) -> io::Result<(Drained, Ends)> {
        let (reading, ended) = mpsc::channel(1);
        let printed = Arc::new(AtomicU64::new(0));
        for (stream, pipe) in [
            (Stream::Stdout, &self.stdout.0),
            (Stream::Stderr, &self.stderr.0),
        ] {
            let (pipe, outlet, printed, reading) = (
                pipe.try_clone()?,
                outlet.clone(),
                printed.clone(),
                reading.clone(),
            );
            thread::Builder::new().spawn(move || {
                forward(pipe, |bytes| {
                    let total = printed.fetch_add(bytes.len() as u64, Ordering::Relaxed)
                        + bytes.len() as u64;
                    if total > max_bytes {
                        outlet.exceed(Exceeded::Printed);
                    }
                    // With nobody listening, the pipe must still be emptied.
                    if total / 2 <= max_bytes {
                        let _ = outlet
                            .messages
                            .send(Message::Output(stream, bytes.to_vec()));
                    }
                });
                drop(reading);
            })?;
        }

        let (refusals, refusals_end) = self.refusals.unzip();
        if let Some(pipe) = refusals {
            let outlet = outlet.clone();
            thread::Builder::new().spawn(move || {
                // The first line is a helper's greeting.
                let lines = BufReader::new(pipe).lines().map_while(Result::ok);
                lines
                    .filter_map(|line| serde_json::from_str(&line).ok())
                    .for_each(|refusal| outlet.refuse(refusal));
                drop(reading);
            })?;
        }

        let drained = Drained {
            stdout: self.stdout.0,
            stderr: self.stderr.0,
            ended,
        };
        Ok((
            drained,
            Ends {
                stdout: self.stdout.1,
                stderr: self.stderr.1,
                refusals: refusals_end,
            },
        ))
    }
}

impl Outlet {
    pub fn exceed(&self, limit: Exceeded) {
        self.exceeded
            .send_if_modified(|first| first.is_none() && first.replace(limit).is_none());
    }

    pub fn refuse(&self, refusal: Refusal) {
        match refusal {
            Refusal::Process => self.exceed(Exceeded::Processes),
            refusal => drop(self.messages.send(Message::Refused(refusal))),
        }
    }
}

fn forward(mut pipe: PipeReader, take: impl Fn(&[u8])) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match pipe.read(&mut buffer) {
            Ok(length @ 1..) => take(&buffer[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
        }
    }
}
