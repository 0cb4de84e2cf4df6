//! What a platform needs to operate tfbox: events that it can store, and state that outlives a worker.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tfbox::{Control, ErrorKind, Policy, RescueStore, Runtime};

use crate::support::archive::Archive;
use crate::support::embedded::{apply, embedded};
use crate::support::http_backend::HttpBackend;
use crate::support::repository::{APPLY_ALL, LINK};
use crate::support::web::WebServer;
use crate::support::*;

/// Returns the run's id.
#[track_caller]
fn are_one_run(events: &[Value]) -> &Value {
    assert!(events.len() > 3);
    for (event, seq) in events.iter().zip(1..) {
        assert_eq!(
            (&event["seq"], &event["run_id"]),
            (&json!(seq), &events[0]["run_id"])
        );
        humantime::parse_rfc3339(event["time"].as_str().unwrap()).unwrap();
    }
    &events[0]["run_id"]
}

#[test]
fn each_line_of_json_has_its_time_its_run_and_its_number() {
    let server = WebServer::scripted();
    let top = Stack::repository(&[("a", LINK, &server.webhook("")), ("b", "broken {", "")]);
    let line = format!("{APPLY_ALL} --json");
    let events = top.tfbox(&line).exits(1).events();
    assert!(
        server.take()[0]
            .body
            .contains(are_one_run(&events).as_str().unwrap())
    );
    assert_ne!(
        are_one_run(&top.tfbox(&line).events()),
        &events[0]["run_id"]
    );
    assert_eq!(
        are_one_run(&top.with_env("TFBOX_RUN_ID", "job-7").tfbox(&line).events()),
        "job-7"
    );
}

#[test]
fn the_library_stamps_events_on_request() {
    let inner = async || {
        let events = Arc::new(Mutex::new(Vec::new()));
        let seen = events.clone();
        let control = Control::stamped(Some("job-7".into()), move |event| {
            seen.lock().unwrap().push(json!(event))
        });
        let stack = tfbox::Stack::open_trusted(".").unwrap();
        apply(&Runtime::new().unwrap(), &stack, &control)
            .await
            .unwrap();
        assert_eq!(are_one_run(&events.lock().unwrap()), "job-7");
    };
    embedded(|| Stack::new(DB, ""), inner, drop);
}

/// By the stack and the name.
type States = BTreeMap<(String, String), Vec<u8>>;

#[derive(Clone, Default)]
struct Bucket {
    states: Arc<Mutex<States>>,
    is_down: Arc<AtomicBool>,
}

impl RescueStore for Bucket {
    async fn keep(&self, stack: &str, name: &str, state: &[u8]) -> io::Result<()> {
        if self.is_down.load(Ordering::Relaxed) {
            return Err(io::Error::other("out of order"));
        }
        self.states
            .lock()
            .unwrap()
            .insert((stack.into(), name.into()), state.into());
        Ok(())
    }

    async fn waiting(&self, stack: &str) -> io::Result<Vec<String>> {
        let states = self.states.lock().unwrap();
        Ok(states
            .keys()
            .filter(|key| key.0 == stack)
            .map(|key| key.1.clone())
            .collect())
    }
}

#[test]
fn rescued_state_outlives_its_worker_and_holds_back_every_other() {
    let inner = async || {
        let (backend, bucket) = (HttpBackend::start(), Bucket::default());
        let policy = Policy::from_value(
            &json!({ "backends": { "http": { "address": backend.url, "retry_max": 0 } } }),
        )
        .unwrap();
        let apply_on = async |worker: &str| {
            let config = json!({ "backend": { "type": "http", "config": { "address": backend.url, "retry_max": 0 } } });
            let stack = Archive::new()
                .file("app/main.tf", DB)
                .stack()
                .unwrap()
                .path("app")
                .policy(&policy)
                .config(&config);
            let runtime = Runtime::builder()
                .state_dir(format!("../{worker}"))
                .build()
                .unwrap();
            apply(
                &runtime,
                &stack.rescue_store(bucket.clone()).open().unwrap(),
                &Control::default(),
            )
            .await
        };
        let is_unsaved = |error: tfbox::Error, place: &str| {
            matches!(error.kind(), ErrorKind::StateNotSaved { .. })
                && error.to_string().contains(place)
        };

        backend.stored().refuses_writes = true;
        bucket.is_down.store(true, Ordering::Relaxed);
        assert!(is_unsaved(apply_on("first").await.unwrap_err(), "/first/"));
        bucket.is_down.store(false, Ordering::Relaxed);
        assert!(is_unsaved(
            apply_on("first").await.unwrap_err(),
            "the rescue store"
        ));
        bucket.states.lock().unwrap().clear();
        assert!(is_unsaved(
            apply_on("second").await.unwrap_err(),
            "the rescue store"
        ));

        backend.stored().refuses_writes = false;
        assert!(is_unsaved(
            apply_on("third").await.unwrap_err(),
            "the rescue store"
        ));
        assert_eq!(backend.stored().state, "");

        let ((stack, _), state) = bucket.states.lock().unwrap().pop_first().unwrap();
        assert_eq!(stack, "app");
        backend.stored().state = String::from_utf8(state.clone()).unwrap();
        apply_on("third").await.unwrap();
        let id = |state: &[u8]| {
            serde_json::from_slice::<Value>(state).unwrap()["resources"][0]["instances"][0]["attributes"]["id"].take()
        };
        assert!(id(&state).is_string() && id(backend.stored().state.as_bytes()) == id(&state));
    };
    embedded(|| Stack::new("", "").with_policy(""), inner, drop);
}
