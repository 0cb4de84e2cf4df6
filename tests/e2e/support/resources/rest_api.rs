//! A REST API on loopback, for the `restapi` provider.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Held {
    /// By their paths.
    pub objects: BTreeMap<String, String>,
    pub authorization: String,
}

pub struct RestApi {
    pub url: String,
    held: Arc<Mutex<Held>>,
}

impl RestApi {
    pub fn start() -> Self {
        let held = Arc::<Mutex<Held>>::default();
        let shared = held.clone();
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let (mut held, mut path) = (shared.lock().unwrap(), uri.path().to_owned());
            held.authorization = headers
                .get("authorization")
                .map_or("", |it| it.to_str().unwrap())
                .to_owned();
            if method == Method::POST {
                path = format!(
                    "{path}/{}",
                    serde_json::from_str::<Value>(&body).unwrap()["id"]
                        .as_str()
                        .unwrap()
                );
            }
            let found = match method {
                Method::GET => held.objects.get(&path).cloned(),
                Method::DELETE => held.objects.remove(&path),
                _ => Some(held.objects.entry(path).insert_entry(body).get().clone()),
            };
            found.ok_or(StatusCode::NOT_FOUND)
        };
        Self {
            url: super::serve_http(axum::Router::new().fallback(answer)),
            held,
        }
    }

    pub fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap()
    }

    pub fn config(&self) -> Value {
        json!({ "uri": self.url, "write_returns_object": true })
    }
}
