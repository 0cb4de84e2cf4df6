//! Standard output and error. Where `println!` would panic, these stop the run safely.

use std::io::{self, Write};
use std::sync::OnceLock;

use anyhow::{Result, bail};

use crate::stop;

/// The first failure to write to standard output.
static LOST_RESULT: OnceLock<io::Error> = OnceLock::new();

pub fn stdout(text: &str) {
    stdout_bytes(text.as_bytes());
}

pub fn stdout_bytes(bytes: &[u8]) {
    if let Err(cause) = write(io::stdout().lock(), bytes) {
        LOST_RESULT.get_or_init(|| cause);
    }
}

pub fn stderr(text: &str) {
    let _ = write(io::stderr().lock(), text.as_bytes());
}

/// Fails if a result could not be delivered.
pub fn check() -> Result<()> {
    match LOST_RESULT.get() {
        Some(cause) => bail!("cannot write to standard output: {cause}"),
        None => Ok(()),
    }
}

fn write(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    let written = stream.write_all(bytes).and_then(|()| stream.flush());
    written.inspect_err(|_| stop::request("because its output was closed".to_owned()))
}
