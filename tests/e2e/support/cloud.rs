//! A stand-in for HCP Terraform, with the one workspace `orchard`. It keeps state, and runs nothing.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::SECRET;
use super::resources::serve_http;

pub struct Cloud {
    url: String,
    held: Arc<Mutex<Held>>,
}

#[derive(Default)]
struct Held {
    workspace: Value,
    state: Vec<u8>,
    /// The last part of the path of each POST.
    posts: Vec<String>,
}

impl Cloud {
    /// `mode` is the workspace's execution mode. The token is [`SECRET`].
    pub fn start(mode: &str, has_version_control: bool) -> Self {
        let workspace = json!({
            "name": "orchard", "execution-mode": mode, "operations": mode != "local", "terraform-version": "latest",
            "permissions": { "can-queue-run": true, "can-queue-apply": true },
            "vcs-repo": has_version_control.then(|| json!({ "identifier": "farm/orchard" })),
        });
        let held = Arc::new(Mutex::new(Held {
            workspace,
            ..Held::default()
        }));

        let served = held.clone();
        let handle = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            if headers["authorization"] != format!("Bearer {SECRET}") {
                return StatusCode::UNAUTHORIZED.into_response();
            }
            let (host, name) = (
                headers["host"].to_str().unwrap(),
                uri.path().rsplit('/').next().unwrap(),
            );
            let (code, body) = served.lock().unwrap().answer(host, &method, name, &body);
            (code, [("TFP-API-Version", "2.6")], body).into_response()
        };
        Self {
            url: serve_http(axum::Router::new().fallback(handle)),
            held,
        }
    }

    /// The CLI's configuration that makes it the host `cloud.test`.
    pub fn host_block(&self) -> String {
        let api = format!("{}/api/v2/", self.url);
        format!(
            "host \"cloud.test\" {{\n services = {{ \"tfe.v2\" = {api:?}, \"tfe.v2.1\" = {api:?} }}\n}}"
        )
    }

    pub fn state(&self) -> String {
        String::from_utf8_lossy(&self.held.lock().unwrap().state).into_owned()
    }

    /// Whether a CLI has begun to create a run, by uploading the module for it.
    pub fn was_asked_to_run(&self) -> bool {
        let posts = &self.held.lock().unwrap().posts;
        posts.iter().any(|name| name == "configuration-versions")
    }
}

impl Held {
    fn answer(
        &mut self,
        host: &str,
        method: &Method,
        name: &str,
        body: &[u8],
    ) -> (StatusCode, Vec<u8>) {
        self.posts
            .extend((method == Method::POST).then(|| name.to_owned()));
        let version = json!({ "hosted-state-download-url": format!("http://{host}/state") });
        let (kind, attributes) = match (method.as_str(), name) {
            (_, "ping") => return (StatusCode::NO_CONTENT, Vec::new()),
            (_, "state") => return (StatusCode::OK, self.state.clone()),
            (_, "entitlement-set") => ("entitlement-sets", json!({ "operations": true })),
            (_, "orchard" | "lock" | "unlock" | "ws-1") => ("workspaces", self.workspace.clone()),
            ("GET", "workspaces") => {
                let only =
                    json!({ "id": "ws-1", "type": "workspaces", "attributes": self.workspace });
                let page = json!({ "data": [only], "meta": { "pagination": { "current-page": 1, "total-pages": 1 } } });
                return (StatusCode::OK, page.to_string().into());
            }
            (_, "current-state-version") if !self.state.is_empty() => ("state-versions", version),
            ("POST", "state-versions") => {
                let sent: Value = serde_json::from_slice(body).unwrap();
                // Told this, the CLI sends the state in the request itself.
                let Some(content) = sent["data"]["attributes"]["state"].as_str() else {
                    let errors = json!({ "errors": [{ "title": "param is missing or the value is empty: state" }] });
                    return (StatusCode::UNPROCESSABLE_ENTITY, errors.to_string().into());
                };
                self.state = STANDARD.decode(content).unwrap();
                ("state-versions", version)
            }
            _ => return (StatusCode::NOT_FOUND, Vec::new()),
        };
        let document = json!({ "data": { "id": "ws-1", "type": kind, "attributes": attributes } });
        (StatusCode::OK, document.to_string().into())
    }
}
