//! A step's log, which also takes its standard output and error.
//!
//! It is held until the step ends: only then is it known which of its values became secrets.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use bytesize::ByteSize;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::LogLevel;
use crate::secret::Placeholders;

/// What an entry costs beyond its text, so that empty ones are not free.
const ENTRY_BYTES: usize = 32;

#[derive(Clone)]
pub(super) struct Log {
    limit: usize,
    buffer: Arc<Mutex<Buffer>>,
}

#[derive(Default)]
struct Buffer {
    entries: Vec<Entry>,
    bytes: usize,
    overflowed: bool,
}

struct Entry {
    /// `None` for printed text, which runs on from one write to the next.
    level: Option<LogLevel>,
    text: Vec<u8>,
}

impl Log {
    pub fn new(limit: u64) -> Self {
        Self {
            limit: usize::try_from(limit).unwrap_or(usize::MAX),
            buffer: Arc::default(),
        }
    }

    pub fn take(&self, placeholders: &Placeholders) -> Vec<(LogLevel, String)> {
        let Buffer {
            entries,
            overflowed,
            ..
        } = std::mem::take(&mut *self.lock());
        let show = |entry: Entry| {
            let text = placeholders.mask(entry.text.trim_ascii_end());
            (!text.is_empty()).then(|| (entry.level.unwrap_or(LogLevel::Info), text))
        };
        let mut log: Vec<_> = entries.into_iter().filter_map(show).collect();

        if overflowed {
            let limit = ByteSize(self.limit as u64);
            log.push((
                LogLevel::Warn,
                format!("the rest was dropped at the `log` limit of {limit}"),
            ));
        }
        log
    }

    /// A panic cannot return its message, so the SDK leaves it as the last warning.
    pub fn take_panic(&self, placeholders: &Placeholders) -> Option<String> {
        let is_panic = |entry: &mut Entry| {
            entry.level == Some(LogLevel::Warn) && entry.text.starts_with(b"panicked at ")
        };
        self.lock()
            .entries
            .pop_if(is_panic)
            .map(|entry| placeholders.mask(&entry.text))
    }

    /// Holds a step's error message to the log's limit.
    pub fn shorten(&self, message: &str, placeholders: &Placeholders) -> String {
        match message.as_bytes() {
            whole if whole.len() <= self.limit => placeholders.mask(whole),
            long => {
                placeholders.mask(whole_lines(&long[..self.limit]))
                    + "(the rest is too long to show)"
            }
        }
    }

    pub fn record(&self, level: Option<LogLevel>, text: &[u8]) {
        let mut buffer = self.lock();
        if buffer.overflowed {
            return;
        }

        if level.is_some()
            || buffer
                .entries
                .last()
                .is_none_or(|last| last.level.is_some())
        {
            buffer.entries.push(Entry {
                level,
                text: Vec::new(),
            });
            buffer.bytes += ENTRY_BYTES;
        }

        let room = self.limit.saturating_sub(buffer.bytes);
        buffer.bytes += text.len();
        buffer.overflowed = buffer.bytes > self.limit;

        let Buffer {
            entries,
            overflowed,
            ..
        } = &mut *buffer;
        let Some(entry) = entries.last_mut() else {
            return;
        };
        entry.text.extend(&text[..text.len().min(room)]);
        if *overflowed {
            entry.text.truncate(whole_lines(&entry.text).len());
        }
    }

    fn lock(&self) -> MutexGuard<'_, Buffer> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Drops an unfinished last line. A cut inside a line could leave the start of a secret, which
/// redaction would not know.
fn whole_lines(text: &[u8]) -> &[u8] {
    let last_newline = text.iter().rposition(|&byte| byte == b'\n');
    &text[..last_newline.map_or(0, |end| end + 1)]
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    // Only WASI 0.3, which is not linked, writes here.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Log {
    async fn ready(&mut self) {}
}

/// Never reports that it is full: `println!` would panic.
impl OutputStream for Log {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.record(None, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}
