//! A `cloud` block, against a stand-in for the service that keeps state and leaves runs to the CLI.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

type State = Arc<Mutex<Vec<u8>>>;

fn answer(
    state: &State,
    url: &str,
    method: &Method,
    path: &str,
    body: &[u8],
) -> (StatusCode, Vec<u8>) {
    let mut state = state.lock().unwrap();
    let version = json!({ "hosted-state-download-url": format!("{url}/state") });
    let (kind, attributes) = match (method.as_str(), path.rsplit('/').next().unwrap()) {
        (_, "ping") => return (StatusCode::NO_CONTENT, Vec::new()),
        (_, "state") => return (StatusCode::OK, state.clone()),
        (_, "entitlement-set") => ("entitlement-sets", json!({ "operations": true })),
        (_, "orchard" | "lock" | "unlock" | "ws-1") => (
            "workspaces",
            json!({ "name": NAME, "execution-mode": "local", "terraform-version": "latest" }),
        ),
        (_, "current-state-version") if !state.is_empty() => ("state-versions", version),
        ("POST", "state-versions") => {
            let sent: Value = serde_json::from_slice(body).unwrap();
            // Told this, the CLI sends the state in the request itself.
            let Some(content) = sent["data"]["attributes"]["state"].as_str() else {
                let errors = json!({ "errors": [{ "title": "param is missing or the value is empty: state" }] });
                return (StatusCode::UNPROCESSABLE_ENTITY, errors.to_string().into());
            };
            *state = STANDARD.decode(content).unwrap();
            ("state-versions", version)
        }
        _ => return (StatusCode::NOT_FOUND, Vec::new()),
    };
    (
        StatusCode::OK,
        json!({ "data": { "id": "ws-1", "type": kind, "attributes": attributes } })
            .to_string()
            .into(),
    )
}

fn serve(state: State) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let own = url.clone();
    let handle = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        if headers["authorization"] != format!("Bearer {SECRET}") {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        let (code, body) = answer(&state, &own, &method, uri.path(), &body);
        (code, [("TFP-API-Version", "2.6")], body).into_response()
    };
    let serving = async {
        axum::serve(
            tokio::net::TcpListener::from_std(listener)?,
            axum::Router::new().fallback(handle),
        )
        .await
    };
    std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(serving));
    url
}

#[test]
fn a_cloud_block_is_passed_on_and_reviews_still_bind() {
    let (farm, state) = (Farm::new(), State::default());
    let host = format!(
        "host \"cloud.test\" {{\n services = {{ \"tfe.v2\" = \"{}/api/v2/\" }}\n}}",
        serve(state.clone())
    );
    farm.secret("corp", &[("corp.tfrc", &host)]);
    let block = format!(
        "cloud {{\norganization = \"farm\"\nworkspaces {{\nname = \"orchard\"\n}}\nhostname = \"cloud.test\"\ntoken = {SECRET:?}\n}}"
    );
    farm.secret("keys", &[("pin", "pin-7731-fake")]);
    let spec = json!({ "cloud": {}, "varsFrom": [{ "kind": "Secret", "name": "keys" }], "cliConfigSecretRef": { "name": "corp" }, "vars": [{ "name": "v", "value": "pear" }] });
    let module = "variable \"v\" {}\nresource \"terraform_data\" \"db\" { input = var.v }";
    let (pod, source) = (farm.pod(), Source::new(module).backend(&block).spec(spec));
    let has_pear = || String::from_utf8_lossy(&state.lock().unwrap()).contains("pear");
    let guarded = |source: &Source, action: &str| {
        let step = format!(
            "[[step]]\nname = \"keep\"\nuse = \"builtin:guard\"\nconfig.deny = [{{ actions = [{action:?}] }}]"
        );
        source.clone().file("tfbox.toml", step)
    };

    pod.reconcile(&farm, &guarded(&source, "create"))
        .fails(Code::Internal, "denied by `keep`");
    assert!(!has_pear());
    assert!(
        !pod.reconcile(&farm, &source)
            .unwrap()
            .plan_to("tfdrift")
            .unwrap()
            .flag(1)
            && has_pear()
    );
    // The service ranks a workspace's own variables above those of a file, and below those of a flag.
    let readable = source.clone().spec(json!({ "storeReadablePlan": "human" }));
    let round = pod
        .reconcile(
            &farm,
            &readable.file("new.tf", "output \"v\" { value = var.v }"),
        )
        .unwrap();
    let file = round.path("generated.auto.tfvars.json");
    assert_eq!(
        std::fs::read_to_string(&file).unwrap(),
        r#"{"pin":"pin-7731-fake","v":"pear"}"#
    );
    assert_eq!(farm.scratch.mode(file.to_str().unwrap()), 0o600);
    assert!(farm.readable_plan().contains("+ v = \"pear\""));
    let going = source.spec(json!({ "destroy": true }));
    pod.reconcile(&farm, &guarded(&going, "delete"))
        .fails(Code::Internal, "denied by `keep`");
    pod.reconcile(&farm, &guarded(&going, "create")).unwrap();
    assert!(!has_pear() && !pod.end().contains(SECRET));
}
