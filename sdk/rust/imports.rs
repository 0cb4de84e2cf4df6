//! The capabilities, as calls of the real host.

use crate::Failure;
use crate::bindings::tfbox::step as wit;
use crate::log::Level;
use crate::process::Finished;
use crate::secrets::Encoding;
pub use crate::wasi_http::send;

fn lift(failure: wit::types::Failure) -> Failure {
    match failure {
        wit::types::Failure::Denied(message) => Failure::Denied(message),
        wit::types::Failure::NotFound(message) => Failure::NotFound(message),
        wit::types::Failure::Failed(message) => Failure::Failed(message),
    }
}

pub fn read(path: &str) -> Result<Vec<u8>, Failure> {
    wit::fs::read(path).map_err(lift)
}

pub fn list(directory: &str) -> Result<Vec<String>, Failure> {
    wit::fs::list(directory).map_err(lift)
}

pub fn write(path: &str, content: &[u8]) -> Result<(), Failure> {
    wit::fs::write(path, content).map_err(lift)
}

pub fn run(command: &[String], stdin: &[u8]) -> Result<Finished, Failure> {
    let wit::process::Finished {
        status,
        stdout,
        stderr,
    } = wit::process::run(command, stdin).map_err(lift)?;
    Ok(Finished {
        status,
        stdout,
        stderr,
    })
}

pub fn secret(name: &str) -> Result<String, Failure> {
    wit::secrets::get(name).map_err(lift)
}

pub fn encode(placeholder: &str, encoding: Encoding) -> Result<String, Failure> {
    let encoding = match encoding {
        Encoding::Json => wit::secrets::Encoding::Json,
        Encoding::Base64 => wit::secrets::Encoding::Base64,
        Encoding::Url => wit::secrets::Encoding::Url,
        Encoding::Shell => wit::secrets::Encoding::Shell,
        Encoding::Dotenv => wit::secrets::Encoding::Dotenv,
    };
    wit::secrets::encode(placeholder, encoding).map_err(lift)
}

pub fn section(name: &str) -> Result<String, Failure> {
    wit::sections::read(name).map_err(lift)
}

pub fn log(level: Level, message: &str) {
    let level = match level {
        Level::Debug => wit::log::Level::Debug,
        Level::Info => wit::log::Level::Info,
        Level::Warn => wit::log::Level::Warn,
    };
    wit::log::write(level, message);
}
