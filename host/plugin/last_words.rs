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
pub(crate) struct LastWords(Arc<Mutex<VecDeque<String>>>);

impl LastWords {
    /// Reads `stderr` to its end, since a provider hangs once the pipe is full.
    pub fn follow(&self, stderr: impl Read) -> io::Result<()> {
        let mut stderr = BufReader::new(stderr);
        let mut has_crashed = false;
        loop {
            let mut bytes = Vec::new();
            let length = stderr
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut bytes)?;
            if length == 0 {
                return Ok(());
            }
            // A line that is cut short could hold a part of a secret, which would not be masked.
            if length as u64 == MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
                stderr.skip_until(b'\n')?;
                continue;
            }
            // Lines of JSON are the provider's debugging log.
            if bytes.starts_with(b"{\"") {
                continue;
            }

            let line = String::from_utf8_lossy(&bytes);
            let mut lines = self.lines();
            if !has_crashed && CRASHES.iter().any(|start| line.starts_with(start)) {
                has_crashed = true;
                lines.clear();
            }

            lines.push_back(line.into_owned());
            if lines.len() > MAX_LINES {
                if has_crashed {
                    lines.pop_back();
                } else {
                    lines.pop_front();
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
