//! A server for the `http` backend on loopback, which a test can make fail.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Default)]
pub struct Stored {
    pub state: String,
    /// The holder's description of the lock.
    pub lock: Option<String>,
    pub refuses_writes: bool,
    pub authorization: String,
}

pub struct HttpBackend {
    pub url: String,
    stored: Arc<Mutex<Stored>>,
}

impl HttpBackend {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/state", listener.local_addr().unwrap());
        let stored = Arc::<Mutex<Stored>>::default();
        let shared = stored.clone();
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|client| drop(serve(&client, &shared)))
        });
        Self { url, stored }
    }

    pub fn stored(&self) -> MutexGuard<'_, Stored> {
        self.stored.lock().unwrap()
    }

    /// A `[backend]` table, which more keys can follow.
    pub fn table(&self) -> String {
        let url = &self.url;
        format!(
            "[backend]\ntype = \"http\"\nconfig = {{ address = \"{url}\", lock_address = \"{url}\", \
             unlock_address = \"{url}\", username = \"me\", retry_max = 0 }}\n"
        )
    }
}

fn serve(mut client: &TcpStream, stored: &Mutex<Stored>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let header = |name: &str| {
        let mut fields = head.iter().filter_map(|line| line.split_once(": "));
        fields
            .find(|(it, _)| it.eq_ignore_ascii_case(name))
            .unwrap_or_default()
            .1
    };
    let mut body = String::new();
    reader
        .take(header("Content-Length").parse().unwrap_or(0))
        .read_to_string(&mut body)?;

    let mut stored = stored.lock().unwrap();
    stored.authorization = header("Authorization").to_owned();
    let method = head
        .first()
        .and_then(|line| line.split(' ').next())
        .unwrap_or_default();
    let (status, reply) = match (method, stored.lock.clone()) {
        ("GET", _) if stored.state.is_empty() => (404, String::new()),
        ("GET", _) => (200, stored.state.clone()),
        ("LOCK", Some(holder)) => (423, holder),
        ("POST", _) if stored.refuses_writes => (403, String::new()),
        _ => {
            match method {
                "POST" => stored.state = body,
                "LOCK" => stored.lock = Some(body),
                _ => stored.lock = None,
            }
            (200, String::new())
        }
    };
    write!(
        client,
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{reply}",
        reply.len()
    )
}
