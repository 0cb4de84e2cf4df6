//! A web server on loopback that answers as a test says, and keeps what it was sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Received {
    pub method: String,
    /// The path with its query.
    pub target: String,
    headers: Vec<String>,
    pub body: String,
}

impl Received {
    /// A header's value, which is empty if it is missing.
    pub fn header(&self, name: &str) -> &str {
        let mut fields = self.headers.iter().filter_map(|line| line.split_once(": "));
        fields
            .find(|(it, _)| it.eq_ignore_ascii_case(name))
            .unwrap_or_default()
            .1
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|cause| panic!("{cause} in {self:?}"))
    }

    fn read(client: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(client);
        let mut head = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let line = head.next().unwrap_or_default();
        let mut words = line.split(' ').map(str::to_owned);
        let mut request = Self {
            method: words.next().unwrap_or_default(),
            target: words.next().unwrap_or_default(),
            headers: head.collect(),
            body: String::new(),
        };
        let length = request.header("Content-Length").parse().unwrap_or(0);
        reader.take(length).read_to_string(&mut request.body)?;
        Ok(request)
    }
}

/// A whole reply. Each of `headers` ends with CRLF.
pub fn reply(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Box<dyn Read> {
    let body = body.as_ref();
    let head = format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n",
        body.len()
    );
    Box::new(io::Cursor::new([head.as_bytes(), body].concat()))
}

pub struct WebServer {
    /// The origin, such as `http://127.0.0.1:4000`.
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl WebServer {
    /// `answer` gives all the bytes to send back.
    pub fn start(answer: impl Fn(&Received) -> Box<dyn Read> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            received: Arc::default(),
        };
        let received = server.received.clone();
        let serve = move |mut client: TcpStream| {
            let request = Received::read(&client)?;
            received.lock().unwrap().push(request.clone());
            io::copy(&mut answer(&request), &mut client)?;
            client.flush()
        };
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|client| drop(serve(client)))
        });
        server
    }

    /// Answers `/to?URL` with a redirect, `/endless` for ever, `/fail` with 500, and all else with
    /// what it was sent.
    pub fn scripted() -> Self {
        Self::start(
            |request| match (&*request.target, request.target.strip_prefix("/to?")) {
                (_, Some(url)) => reply(307, &format!("Location: {url}\r\n"), ""),
                ("/endless", _) => Box::new(b"HTTP/1.1 200 -\r\n\r\n".chain(io::repeat(b'x'))),
                ("/fail", _) => reply(500, "", "out of order"),
                (target, _) => {
                    let given = request.header("Authorization");
                    reply(
                        200,
                        &format!("X-Given: {given}\r\n"),
                        format!("{target} {given} {}", request.body),
                    )
                }
            },
        )
    }

    /// Returns the requests since the last call.
    pub fn take(&self) -> Vec<Received> {
        std::mem::take(&mut self.received.lock().unwrap())
    }

    /// A `builtin:webhook` step that tells this server of every outcome.
    pub fn webhook(&self, more_allowed: &str) -> String {
        let url = &self.url;
        format!(
            "[[step]]\nname = \"tell\"\nuse = \"builtin:webhook\"\nconfig.url = \"{url}/hook\"\n\
             allow = {{ http = [\"{url}/hook\"], {more_allowed} }}\n"
        )
    }

    /// Each notice since the last call, as `STACK OPERATION OUTCOME`.
    pub fn take_notices(&self) -> Vec<String> {
        let describe = |notice: Value| {
            ["stack", "operation", "outcome"]
                .map(|key| notice[key].as_str().unwrap_or("-"))
                .join(" ")
        };
        self.take()
            .iter()
            .map(|request| describe(request.json()))
            .collect()
    }
}
