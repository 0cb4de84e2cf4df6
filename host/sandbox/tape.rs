//! A step's calls to the host, noted down or answered from notes.

use std::collections::{HashMap, VecDeque};
use std::fmt;

use bytes::Bytes;

use super::call::CallState;
use super::transcript::{Given, Transcript};
use super::wit::types::Failure;
use super::{Refusal, ReplaySeed};
use crate::report::Result;

/// Of all of one call's requests and answers.
const MAX_BYTES: usize = 32 << 20;

/// What an exchange costs beyond its text, so that empty ones are not free.
const EXCHANGE_BYTES: usize = 256;

/// Whether a step's calls leave a [`Transcript`].
pub(crate) enum RecordMode {
    Off,
    Record,
    Play(Script),
}

#[derive(Clone)]
pub(crate) struct Script {
    pub replay_seed: ReplaySeed,
    pub exchanges: Vec<(Request, Reply)>,
    /// Whether a request with no answer here ends the step, instead of reaching the real world. One
    /// for a program does so whenever there are exchanges, since it was meant to be among them.
    pub is_sealed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Request {
    Read(String),
    List(String),
    /// The content is part of the result.
    Write(String),
    Run {
        command: Vec<String>,
        stdin: Bytes,
    },
    /// It is only noted: the answer follows from the grants.
    Secret(String),
}

pub(crate) type Reply = Result<Answer, Failure>;

/// The parts that a request has no use for stay empty.
#[derive(Debug, Clone, Default)]
pub(crate) struct Answer {
    /// A file's content, or a program's standard output.
    pub content: Vec<u8>,
    pub stderr: Vec<u8>,
    pub status: i32,
    /// A listing, or where a write leads.
    pub paths: Vec<String>,
    /// The granted files that a listing left out. The user is told of them, and the step is not.
    pub withheld: Vec<Refusal>,
}

/// Ends a replay whose step asks for something new.
#[derive(Debug)]
pub(super) struct Unrecorded(Request);

pub(super) struct Tape {
    pub transcript: Transcript,
    answers: HashMap<Request, VecDeque<Reply>>,
    is_sealed: bool,
    bytes: usize,
}

impl Tape {
    pub fn start(record_mode: &RecordMode, given: impl FnOnce() -> Given) -> Result<Option<Self>> {
        let script = match record_mode {
            RecordMode::Off => return Ok(None),
            RecordMode::Record => Script {
                replay_seed: ReplaySeed::fresh()?,
                exchanges: Vec::new(),
                is_sealed: false,
            },
            RecordMode::Play(script) => script.clone(),
        };
        let mut answers = HashMap::<_, VecDeque<_>>::new();
        for (request, reply) in script.exchanges {
            answers.entry(request).or_default().push_back(reply);
        }
        let transcript = Transcript::new(given(), script.replay_seed);
        Ok(Some(Self {
            transcript,
            answers,
            is_sealed: script.is_sealed,
            bytes: 0,
        }))
    }

    /// Equal requests get their answers in turn, and then the last again. The order of different
    /// requests is free, so that a recording outlives a rewrite of its step.
    fn play(&mut self, request: &Request) -> Result<Option<Reply>, Unrecorded> {
        let has_programs = matches!(request, Request::Run { .. }) && !self.answers.is_empty();
        match self.answers.get_mut(request) {
            Some(replies) if replies.len() > 1 => Ok(replies.pop_front()),
            Some(replies) => Ok(replies.front().cloned()),
            None if self.is_sealed || has_programs => {
                self.transcript.has_strayed = true;
                Err(Unrecorded(request.clone()))
            }
            None => Ok(None),
        }
    }
}

impl CallState {
    /// The script's reply. With none, the request is for the real world.
    pub fn played(&mut self, request: &Request) -> wasmtime::Result<Option<Reply>> {
        let reply = self
            .tape
            .as_mut()
            .map_or(Ok(None), |tape| tape.play(request))?;
        if let Some(Err(Failure::Denied(message))) = &reply {
            self.refuse(Refusal {
                message: message.clone(),
                help: None,
            });
        }
        Ok(reply)
    }

    pub fn note(&mut self, request: Request, reply: &Reply) {
        let Some(Tape {
            transcript, bytes, ..
        }) = &mut self.tape
        else {
            return;
        };
        let texts = |texts: &[String]| {
            texts
                .iter()
                .map(|it| size_of::<String>() + it.len())
                .sum::<usize>()
        };
        let asked = match &request {
            Request::Read(name)
            | Request::List(name)
            | Request::Write(name)
            | Request::Secret(name) => name.len(),
            Request::Run { command, stdin } => texts(command) + stdin.len(),
        };
        let answered = match reply {
            Ok(it) => it.content.len() + it.stderr.len() + texts(&it.paths),
            Err(Failure::Denied(it) | Failure::NotFound(it) | Failure::Failed(it)) => it.len(),
        };
        *bytes = bytes.saturating_add(EXCHANGE_BYTES + asked + answered);
        match &mut transcript.exchanges {
            Some(exchanges) if *bytes <= MAX_BYTES => exchanges.push((request, reply.clone())),
            exchanges => *exchanges = None,
        }
    }
}

impl fmt::Display for Unrecorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, object) = match &self.0 {
            Request::Read(path) => ("read", path.clone()),
            Request::List(path) => ("list", path.clone()),
            Request::Write(path) => ("write", path.clone()),
            Request::Run { command, .. } => ("run", command.join(" ")),
            Request::Secret(name) => ("use", name.clone()),
        };
        write!(
            f,
            "asked to {verb} `{object:.4096}`, which no `[[call]]` answers"
        )
    }
}

impl std::error::Error for Unrecorded {}
