//! What a program has printed, and how the user gets to see it when its step fails.

use crate::LogLevel;
use crate::sandbox::log::Log;
use crate::sandbox::wit::process::Finished;

/// It is filled as the program runs, so that it outlasts one that is stopped at a limit.
#[derive(Clone)]
pub(in crate::sandbox) struct Printed {
    program: String,
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
}

impl Printed {
    pub(super) fn by(program: &str) -> Self {
        Self {
            program: program.to_owned(),
            stdout: Vec::new(),
            stderr: Vec::new(),
        }
    }

    pub(super) fn ended_with(self, status: i32) -> Finished {
        Finished {
            status,
            stdout: self.stdout,
            stderr: self.stderr,
        }
    }

    /// Logs each output that the step's `error` does not quote.
    pub fn show(&self, log: &Log, error: &str) {
        for output in [&self.stdout, &self.stderr] {
            let text = String::from_utf8_lossy(output);
            if !error.contains(text.trim()) {
                let entry = format!("`{}` printed:\n{text}", self.program);
                log.record(Some(LogLevel::Info), entry.as_bytes());
            }
        }
    }
}
