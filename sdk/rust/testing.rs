//! A stand-in for the host, so that `cargo test` can call a step that uses capabilities. It checks
//! no grant; `tfbox step test` runs the step in the real sandbox.
//!
//! ```
//! use tfbox_sdk::secrets::{self, Encoding};
//! use tfbox_sdk::{fs, process, testing};
//!
//! testing::Host::new()
//!     .file("data/team.txt", "core")
//!     .command(&["git", "rev-parse", "HEAD"], "4f2a\n")
//!     .secret("token")
//!     .install();
//!
//! let team = fs::read_text(&fs::list("data")?[0])?;
//! let commit = process::output(&["git", "rev-parse", "HEAD"])?;
//! let token = secrets::get("token")?.encode(Encoding::Url)?;
//! fs::write("out/note", format!("{team} {commit} {token}"))?;
//!
//! assert_eq!(testing::written("out/note").unwrap(), b"core 4f2a <secret token as url>");
//! assert!(process::run(&["date"], b"").is_err() && secrets::get("other").is_err());
//! # Ok::<(), tfbox_sdk::Failure>(())
//! ```

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::Failure;
use crate::http::{Request, Response};
use crate::log::Level;
use crate::process::Finished;
use crate::secrets::Encoding;

thread_local! {
    static HOST: RefCell<Host> = RefCell::default();
}

/// What a step finds when it asks. By default there is nothing.
#[derive(Debug, Default)]
pub struct Host {
    files: BTreeMap<String, Vec<u8>>,
    commands: BTreeMap<Vec<String>, Finished>,
    replies: BTreeMap<(String, String), Response>,
    secrets: BTreeSet<String>,
    sections: BTreeMap<String, String>,
    written: BTreeMap<String, Vec<u8>>,
    sent: Vec<Request>,
    log: Vec<String>,
}

impl Host {
    /// A host with no files, programs, servers or secrets.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file.
    pub fn file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.to_owned(), content.into());
        self
    }

    /// Adds a command that succeeds.
    pub fn command(self, command: &[&str], stdout: impl Into<Vec<u8>>) -> Self {
        self.finished(
            command,
            Finished {
                stdout: stdout.into(),
                ..Finished::default()
            },
        )
    }

    /// Adds a command with any outcome.
    pub fn finished(mut self, command: &[&str], finished: Finished) -> Self {
        self.commands.insert(
            command.iter().map(|&word| word.to_owned()).collect(),
            finished,
        );
        self
    }

    /// Adds the reply to each request with that method and URL.
    pub fn reply(mut self, method: &str, url: &str, response: Response) -> Self {
        self.replies
            .insert((method.to_owned(), url.to_owned()), response);
        self
    }

    /// Adds a secret, whose placeholder reads `<secret NAME>`.
    pub fn secret(mut self, name: &str) -> Self {
        self.secrets.insert(name.to_owned());
        self
    }

    /// Adds a section of the plan, as JSON text.
    pub fn section(mut self, name: &str, json: impl Into<String>) -> Self {
        self.sections.insert(name.to_owned(), json.into());
        self
    }

    /// Makes this the host of the current thread, and so of one test.
    pub fn install(self) {
        HOST.set(self);
    }
}

/// What the step has written to `path`.
pub fn written(path: &str) -> Option<Vec<u8>> {
    HOST.with_borrow(|host| host.written.get(path).cloned())
}

/// The requests that the step has sent.
pub fn sent() -> Vec<Request> {
    HOST.with_borrow(|host| host.sent.clone())
}

/// What the step has logged.
pub fn logged() -> Vec<String> {
    HOST.with_borrow(|host| host.log.clone())
}

pub(crate) fn read(path: &str) -> Result<Vec<u8>, Failure> {
    HOST.with_borrow(|host| host.files.get(path).cloned())
        .ok_or_else(|| Failure::NotFound(format!("`{path}` does not exist")))
}

pub(crate) fn list(directory: &str) -> Result<Vec<String>, Failure> {
    let is_below =
        |path: &&String| directory == "." || std::path::Path::new(path).starts_with(directory);
    Ok(HOST.with_borrow(|host| host.files.keys().filter(is_below).cloned().collect()))
}

pub(crate) fn write(path: &str, content: &[u8]) -> Result<(), Failure> {
    HOST.with_borrow_mut(|host| host.written.insert(path.to_owned(), content.to_owned()));
    Ok(())
}

pub(crate) fn run(command: &[String], _stdin: &[u8]) -> Result<Finished, Failure> {
    HOST.with_borrow(|host| host.commands.get(command).cloned())
        .ok_or_else(|| Failure::Denied(format!("may not run `{}`", command.join(" "))))
}

pub(crate) fn send(request: &Request) -> Result<Response, Failure> {
    let Request { method, url, .. } = request;
    let reply = HOST.with_borrow_mut(|host| {
        host.sent.push(request.clone());
        host.replies.get(&(method.clone(), url.clone())).cloned()
    });
    reply.ok_or_else(|| Failure::Denied(format!("may not send {method} {url}")))
}

pub(crate) fn secret(name: &str) -> Result<String, Failure> {
    if HOST.with_borrow(|host| host.secrets.contains(name)) {
        Ok(format!("<secret {name}>"))
    } else {
        Err(Failure::Denied(format!("may not use the secret `{name}`")))
    }
}

pub(crate) fn encode(placeholder: &str, encoding: Encoding) -> Result<String, Failure> {
    let name = placeholder
        .strip_prefix("<secret ")
        .and_then(|rest| rest.strip_suffix('>'));
    let encoding = format!("{encoding:?}").to_lowercase();
    match name {
        Some(name) if !name.contains(' ') => Ok(format!("<secret {name} as {encoding}>")),
        _ => Err(Failure::Failed(
            "only a plain placeholder can be encoded".to_owned(),
        )),
    }
}

pub(crate) fn section(name: &str) -> Result<String, Failure> {
    HOST.with_borrow(|host| host.sections.get(name).cloned())
        .ok_or_else(|| Failure::NotFound(format!("the plan has no `{name}`")))
}

pub(crate) fn log(_: Level, message: &str) {
    HOST.with_borrow_mut(|host| host.log.push(message.to_owned()));
}
