//! How much of the host one call of a step may use.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use wasmtime::ResourceLimiter;

/// A step's `limits` table.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    /// Wall time, including that of the step's programs.
    pub time: Duration,
    /// Bytes in all of the instance's memories and tables.
    pub memory: u64,
    /// Bytes of the result, of one file that is read, of each output of one program, and of all
    /// requests and replies together.
    pub output: u64,
    /// Bytes of log. What is over is dropped.
    pub log: u64,
    /// Files written.
    pub files: u64,
    /// Bytes in all files written.
    pub file_bytes: u64,
    /// HTTP requests, with those that follow redirects.
    pub requests: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(30),
            memory: 512 << 20,
            output: 64 << 20,
            log: 1 << 20,
            files: 1000,
            file_bytes: 64 << 20,
            requests: 1000,
        }
    }
}

/// A limit that was passed, with its value. It ends the step.
#[derive(Debug, Clone, Copy)]
pub(super) enum Exceeded {
    Time(Duration),
    Memory(u64),
    Output(u64),
    Requests(u64),
    Files(u64),
    FileBytes(u64),
    /// A confined program's processes, threads or connections, which no setting raises.
    Fixed(usize, &'static str),
}

impl Exceeded {
    fn key_and_value(self) -> (&'static str, String) {
        match self {
            Self::Time(time) => ("time", humantime::format_duration(time).to_string()),
            Self::Memory(bytes) => ("memory", ByteSize(bytes).to_string()),
            Self::Output(bytes) => ("output", ByteSize(bytes).to_string()),
            Self::Requests(count) => ("requests", count.to_string()),
            Self::Files(count) => ("files", count.to_string()),
            Self::FileBytes(bytes) => ("file_bytes", ByteSize(bytes).to_string()),
            Self::Fixed(count, what) => (what, count.to_string()),
        }
    }

    pub fn help(self) -> String {
        if let Self::Fixed(..) = self {
            return "that limit is fixed, so have the program do less".to_owned();
        }
        format!(
            "if it needs more, raise `{}` in the step's `limits`",
            self.key_and_value().0
        )
    }
}

impl fmt::Display for Exceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, value) = self.key_and_value();
        write!(f, "passed its `{key}` limit of {value}")
    }
}

impl std::error::Error for Exceeded {}

/// Sums over an instance's memories and tables; wasmtime's own limit is for each.
pub(super) struct MemoryBudget {
    limit: u64,
    used: u64,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }

    fn take(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes as u64);
        if self.used > self.limit {
            return Err(Exceeded::Memory(self.limit).into());
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        now: usize,
        wanted: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.take(wanted.saturating_sub(now))
    }

    fn table_growing(
        &mut self,
        now: usize,
        wanted: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.take(
            wanted
                .saturating_sub(now)
                .saturating_mul(size_of::<usize>()),
        )
    }

    // Each memory reserves gigabytes of address space, however small it is.
    fn memories(&self) -> usize {
        16
    }

    fn tables(&self) -> usize {
        256
    }

    fn instances(&self) -> usize {
        1024
    }
}
