//! What a provider wrote to standard error before it ended.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const MAX_LINES: usize = 30;
const MAX_LINE_BYTES: u64 = 4 << 10;

/// How Go begins the report of a crash, which goes on for hundreds of lines.
const CRASHES: [&str; 3] = ["panic: ", "fatal error: ", "SIG"];

/// The start of a crash's report, or else the last lines. They are not redacted.
#[derive(Clone, Default)]
pub(super) struct LastWords(Arc<Mutex<VecDeque<String>>>);

impl LastWords {
    /// Reads to the end, since a provider hangs once the pipe is full.
    pub fn follow(&self, stderr: impl Read) -> io::Result<()> {
        let (mut stderr, mut has_crashed) = (BufReader::new(stderr), false);
        loop {
            let mut bytes = Vec::new();
            match stderr
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut bytes)? as u64
            {
                0 => return Ok(()),
                // Cut short, it could hold a part of a secret, which would not be masked.
                MAX_LINE_BYTES if !bytes.ends_with(b"\n") => _ = stderr.skip_until(b'\n')?,
                // Its debugging log.
                _ if bytes.starts_with(b"{\"") => {}
                _ => {
                    let (line, mut lines) = (String::from_utf8_lossy(&bytes), self.lines());
                    if !has_crashed && CRASHES.iter().any(|it| line.starts_with(it)) {
                        (has_crashed, *lines) = (true, VecDeque::new());
                    }
                    lines.push_back(line.into_owned());
                    if lines.len() > MAX_LINES {
                        let _ = if has_crashed {
                            lines.pop_back()
                        } else {
                            lines.pop_front()
                        };
                    }
                }
            }
        }
    }

    pub fn text(&self) -> String {
        self.lines().iter().map(String::as_str).collect()
    }

    fn lines(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
