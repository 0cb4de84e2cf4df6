//! How a provider's process is started, and how it says where it listens.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::last_words::LastWords;
use crate::os::disk;

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

const START_TIME: Duration = Duration::from_secs(60);

/// How long a provider may take to end, and to say its last words.
pub(crate) const END_TIME: Duration = Duration::from_secs(2);

/// The handshake line may end in a certificate.
const MAX_HANDSHAKE_BYTES: u64 = 16 << 10;

/// With a longer directory, a socket's path passes the kernel's limit and a provider ends in silence.
const MAX_PARENT_BYTES: usize = 50;

/// The call that ends a provider in order.
pub(crate) const SHUTDOWN: &str = "/plugin.GRPCController/Shutdown";

/// The stream of what a provider's own code prints. The provider blocks unless it is read.
pub(crate) const PRINTS: &str = "/plugin.GRPCStdio/StreamStdio";

/// A version of the plugin protocol.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Protocol {
    #[default]
    Five = 5,
    Six = 6,
}

/// The name of a call in protocol 5, then its name in protocol 6.
pub(crate) type Method = [&'static str; 2];

pub(crate) const GET_SCHEMAS: Method = ["GetSchema", "GetProviderSchema"];
pub(crate) const GET_IDENTITIES: Method = ["GetResourceIdentitySchemas"; 2];
pub(crate) const STOP: Method = ["Stop", "StopProvider"];

impl Protocol {
    /// The path of a call in gRPC.
    pub fn path(self, [five, six]: Method) -> String {
        match self {
            Self::Five => format!("/tfplugin5.Provider/{five}"),
            Self::Six => format!("/tfplugin6.Provider/{six}"),
        }
    }
}

/// The directory in which to make those that hold sockets.
pub(crate) fn socket_parent(temp_dir: &Path) -> &Path {
    if disk::resolve(temp_dir).as_os_str().len() <= MAX_PARENT_BYTES {
        temp_dir
    } else {
        Path::new("/tmp")
    }
}

/// Makes `command` start a provider that listens in `dir`. One that is older than that setting listens
/// in its `TMPDIR`.
pub(crate) fn prepare(command: &mut Command, dir: &Path) {
    command
        .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
        .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
        .env("PLUGIN_UNIX_SOCKET_DIR", dir)
        .env_remove("PLUGIN_CLIENT_CERT")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
}

/// The outputs of a provider's process, which threads drain.
pub(crate) struct Outputs {
    first_line: Option<oneshot::Receiver<String>>,
    last_words: LastWords,
    /// Closes when the provider's standard error does.
    ended: watch::Receiver<()>,
}

impl Outputs {
    pub fn follow(child: &mut Child) -> io::Result<Self> {
        let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(io::Error::other("it has no pipes"));
        };

        let last_words = LastWords::default();
        let (ending, ended) = watch::channel(());
        let (sender, first_line) = oneshot::channel();
        let words = last_words.clone();
        std::thread::Builder::new().spawn(move || {
            let _ = words.follow(stderr);
            drop(ending);
        })?;
        std::thread::Builder::new().spawn(move || {
            let mut stdout = BufReader::new(stdout);
            let mut line = String::new();
            let _ = stdout
                .by_ref()
                .take(MAX_HANDSHAKE_BYTES)
                .read_line(&mut line);
            let _ = sender.send(line);
            io::copy(&mut stdout, &mut io::sink())
        })?;
        Ok(Self {
            first_line: Some(first_line),
            last_words,
            ended,
        })
    }

    /// Waits for the provider's protocol and its socket, resolved from `dir`. The error is a phrase to
    /// follow the program's name.
    pub async fn handshake(&mut self, dir: &Path) -> Result<(Protocol, PathBuf), String> {
        let line = self.first_line.take().ok_or("has started already")?;
        let line = timeout(START_TIME, line).await;
        let line = line.map_err(|_| "said nothing for a minute")?;
        let line = line.unwrap_or_default();
        let (protocol, address) = parse_line(&line)?;
        Ok((protocol, disk::locate(dir, address)))
    }

    /// Completes once the provider has ended.
    pub async fn ended(&self) {
        let _ = self.ended.clone().changed().await;
    }

    /// Adds the provider's last words to `problem`, if it has ended. They are not redacted yet.
    pub async fn explain(&self, problem: &str) -> String {
        if timeout(END_TIME, self.ended()).await.is_err() {
            return problem.to_owned();
        }
        format!("{problem}\n{}", self.last_words.text())
            .trim_end()
            .to_owned()
    }
}

/// Returns the protocol and the socket's path that a provider's first line names.
fn parse_line(line: &str) -> Result<(Protocol, &str), String> {
    let ["1", version, network, address, ref rest @ ..] =
        line.trim_end().split('|').collect::<Vec<_>>()[..]
    else {
        return Err("did not start as a provider does".to_owned());
    };
    match (version, network, rest.first().copied()) {
        ("5", "unix", Some("grpc")) => Ok((Protocol::Five, address)),
        ("6", "unix", Some("grpc")) => Ok((Protocol::Six, address)),
        _ => Err(format!(
            "speaks protocol {version:.10}, and tfbox speaks 5 and 6 over a Unix socket"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_handshakes() {
        let seeds = ["1|5|unix|/tmp/plugin1|grpc|\n", "1|6|unix|plugin2|grpc\r\n"];
        crate::fuzz::run_on_text(&seeds, |line| {
            let Ok((protocol, address)) = parse_line(line) else {
                return false;
            };
            assert!(line.starts_with(&format!("1|{}|unix|{address}|grpc", protocol as u8)));
            true
        });
    }
}
