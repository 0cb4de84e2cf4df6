//! A step's calls to the host, noted down or answered from notes.

use std::collections::{HashMap, VecDeque};
use std::fmt;

use super::ReplaySeed;
use super::exchange::{Part, Parts, Replay, Reply, Request};
use super::transcript::{StepInput, Transcript};
use super::wit::types::Failure;
use crate::report::Result;

/// The limit on all the requests and answers of one call of a step.
const MAX_BYTES: usize = 32 << 20;

/// What an exchange costs beyond its text, so that empty ones are not free.
const EXCHANGE_BYTES: usize = 256;

/// Whether a step's calls leave a [`Transcript`].
#[derive(Clone)]
pub(crate) enum RecordMode {
    Off,
    Record,
    Play(Script),
}

/// What a case supplies in place of the real world: time, randomness and answers.
#[derive(Clone)]
pub(crate) struct Script {
    pub replay_seed: ReplaySeed,
    pub exchanges: Vec<(Request, Reply)>,
    /// Whether a request with no answer here ends the step, instead of reaching the real world.
    pub is_sealed: bool,
}

/// Ends a replay whose step asks for something new.
#[derive(Debug)]
pub(super) struct Unrecorded(Request);

/// Records the exchanges of one call, and replays those of its [`Script`].
pub(super) struct Tape {
    pub transcript: Transcript,
    answers: HashMap<Request, VecDeque<Reply>>,
    is_sealed: bool,
    bytes: usize,
}

impl Tape {
    pub fn start(
        record_mode: &RecordMode,
        given: impl FnOnce() -> StepInput,
    ) -> Result<Option<Self>> {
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

    /// The script's reply; `None` leaves the request to the real world.
    ///
    /// Equal requests get their answers in turn, and then the last again. The order of different
    /// requests is free, so that a recording outlives a rewrite of its step.
    pub fn replay(&mut self, request: &Request) -> Result<Option<Reply>, Unrecorded> {
        let must_answer = match request.format.replay {
            Replay::Never => return Ok(None),
            Replay::FromRecordings => self.is_sealed,
            Replay::FromRecordingsAndCases => self.is_sealed || !self.answers.is_empty(),
        };

        match self.answers.get_mut(request) {
            Some(replies) if replies.len() > 1 => Ok(replies.pop_front()),
            Some(replies) => Ok(replies.front().cloned()),
            None if must_answer => {
                self.transcript.has_strayed = true;
                Err(Unrecorded(request.clone()))
            }
            None => Ok(None),
        }
    }

    /// Adds an exchange to the transcript, which drops them all once they are too large.
    pub fn record(&mut self, request: Request, reply: &Reply) {
        let size = |parts: &Parts| parts.values().map(Part::size).sum::<usize>();
        let reply_size = match reply {
            Ok(answer) => size(answer),
            Err(
                Failure::Denied(message) | Failure::NotFound(message) | Failure::Failed(message),
            ) => message.len(),
        };
        self.bytes = self
            .bytes
            .saturating_add(EXCHANGE_BYTES + size(&request.arguments) + reply_size);

        match &mut self.transcript.exchanges {
            Some(exchanges) if self.bytes <= MAX_BYTES => exchanges.push((request, reply.clone())),
            exchanges => *exchanges = None,
        }
    }
}

impl fmt::Display for Unrecorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Request { format, arguments } = &self.0;
        let object = match arguments.values().next() {
            Some(Part::Text(text)) => text.clone(),
            Some(Part::Texts(words)) => words.join(" "),
            Some(Part::Bytes(_) | Part::Status(_)) | None => String::new(),
        };
        write!(
            f,
            "asked to {} `{object:.4096}`, which no `[[call]]` answers",
            format.name()
        )
    }
}

impl std::error::Error for Unrecorded {}
