//! The operator's proxy, through which a gate makes the connections that it has allowed.

use std::fmt;
use std::io;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::os::Environment;

const VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

const MAX_HEAD_BYTES: usize = 16 << 10;

/// The values of the host's [`VARIABLES`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Proxies([String; 4]);

/// The proxy for one destination.
pub(super) struct Proxy(Intercept);

impl Proxies {
    /// A name in upper case goes before the same in lower case.
    pub fn of(environment: &Environment) -> Self {
        Self(VARIABLES.map(|name| {
            let value = environment
                .non_empty(name)
                .or(environment.non_empty(&name.to_lowercase()));
            value.unwrap_or_default().to_string_lossy().into_owned()
        }))
    }

    /// Whether `name` leads a program to a proxy. Behind a gate it needs none, and could hide its
    /// destinations from the gate with one.
    pub fn is_variable(name: &str) -> bool {
        VARIABLES
            .iter()
            .any(|variable| name.eq_ignore_ascii_case(variable))
    }

    /// `host` is a name, or an address as it stands in a URL. Only ports 80 and 443 tell their scheme.
    pub(super) fn for_host(&self, host: &str, port: u16) -> Option<Proxy> {
        let [http, https, all, exceptions] = &self.0;
        let matcher = Matcher::builder()
            .http(http)
            .https(https)
            .all(all)
            .no(exceptions)
            .build();
        let schemes = match port {
            80 => &["http"][..],
            443 => &["https"],
            _ => &["https", "http"],
        };
        let proxy = |scheme| matcher.intercept(&format!("{scheme}://{host}").parse().ok()?);
        schemes.iter().find_map(proxy).map(Proxy)
    }
}

/// The values may hold a password.
impl fmt::Debug for Proxies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxies").finish_non_exhaustive()
    }
}

impl Proxy {
    /// Asks for a tunnel to `authority`. `None` if the proxy's own rules forbid that.
    pub async fn tunnel(&self, authority: &str) -> io::Result<Option<TcpStream>> {
        let url = self.0.uri();
        // The program gets the very socket, so nothing can be wrapped around its bytes.
        if url.scheme_str() != Some("http") {
            return Err(io::Error::from_raw_os_error(libc::EPROTONOSUPPORT));
        }
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let mut stream = TcpStream::connect((host, url.port_u16().unwrap_or(80))).await?;

        let login = self.0.basic_auth().and_then(|value| value.to_str().ok());
        let login = login.map(|value| format!("Proxy-Authorization: {value}\r\n"));
        let request = format!(
            "CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{}\r\n",
            login.unwrap_or_default()
        );
        stream.write_all(request.as_bytes()).await?;

        // A byte at a time, since what follows the head is the program's.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
            head.push(stream.read_u8().await?);
        }
        match head.split(|byte| byte.is_ascii_whitespace()).nth(1) {
            Some([b'2', _, _]) if head.len() < MAX_HEAD_BYTES => Ok(Some(stream)),
            Some(b"403" | b"405") => Ok(None),
            _ => Err(io::Error::from_raw_os_error(libc::ECONNREFUSED)),
        }
    }
}
