//! Standard output and error. Where `println!` would panic, these stop the run safely.

use std::io::{self, Write};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Result, bail};
use tfbox::Stream;

use crate::stop;

/// The first failure to write to standard output.
static LOST_RESULT: OnceLock<io::Error> = OnceLock::new();

type Piece = (Stream, Vec<u8>);

/// What waits to be printed, for as long as a program is using the terminal.
static HELD: Mutex<Option<Vec<Piece>>> = Mutex::new(None);

pub fn stdout(text: &str) {
    stdout_bytes(text.as_bytes());
}

pub fn stdout_bytes(bytes: &[u8]) {
    print_unless_held(Stream::Stdout, bytes);
}

pub fn stderr(text: &str) {
    print_unless_held(Stream::Stderr, text.as_bytes());
}

/// Begins or ends a time in which nothing is printed, so that no other stack's output buries a question.
pub fn hold(is_held: bool) {
    let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
    for (stream, bytes) in std::mem::replace(&mut *held, is_held.then(Vec::new)).unwrap_or_default()
    {
        print(stream, &bytes);
    }
}

fn print_unless_held(stream: Stream, bytes: &[u8]) {
    match &mut *HELD.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(held) => held.push((stream, bytes.to_vec())),
        None => print(stream, bytes),
    }
}

fn print(stream: Stream, bytes: &[u8]) {
    if stream != Stream::Stdout {
        let _ = write(io::stderr().lock(), bytes);
    } else if let Err(cause) = write(io::stdout().lock(), bytes) {
        LOST_RESULT.get_or_init(|| cause);
    }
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
