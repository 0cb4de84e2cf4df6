//! A server for the `http` backend on loopback, which a test can make fail.

use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard};

use super::web::{Received, WebServer, reply};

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
        let stored = Arc::<Mutex<Stored>>::default();
        let shared = stored.clone();
        let server = WebServer::start(move |request| answer(request, &mut shared.lock().unwrap()));
        let url = format!("{}/state", server.url);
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

fn answer(request: &Received, stored: &mut Stored) -> Box<dyn Read> {
    stored.authorization = request.header("Authorization").to_owned();
    match (&*request.method, &stored.lock) {
        ("GET", _) if stored.state.is_empty() => return reply(404, "", ""),
        ("GET", _) => return reply(200, "", &stored.state),
        ("LOCK", Some(holder)) => return reply(423, "", holder),
        ("POST", _) if stored.refuses_writes => return reply(403, "", ""),
        ("POST", _) => stored.state = request.body.clone(),
        ("LOCK", None) => stored.lock = Some(request.body.clone()),
        _ => stored.lock = None,
    }
    reply(200, "", "")
}
