//! tfbox is killed at seeded moments of an apply against a slow API. No later run makes an object twice.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::Method;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::relay::{descendants, send};
use crate::support::resources::*;
use crate::support::*;

const ROUNDS: usize = 6;
const NAMES: [&str; 3] = ["first", "second", "third"];

/// It makes an object as soon as it is asked, and answers later. Nothing keeps it from making two.
struct SlowApi {
    url: String,
    made: Arc<Mutex<Vec<String>>>,
}

impl SlowApi {
    fn start() -> Self {
        let made = Arc::<Mutex<Vec<String>>>::default();
        let shared = made.clone();
        let answer = async move |method: Method, uri: axum::http::Uri, body: String| {
            if method != Method::POST {
                return json!({ "id": uri.path().rsplit('/').next() }).to_string();
            }
            let name = serde_json::from_str::<Value>(&body).unwrap()["id"]
                .as_str()
                .unwrap()
                .to_owned();
            shared.lock().unwrap().push(name);
            tokio::time::sleep(Duration::from_millis(150)).await;
            body
        };
        Self {
            url: serve_http(axum::Router::new().fallback(answer)),
            made,
        }
    }

    /// A chain of objects, whose ids begin with `prefix`.
    fn module(&self, prefix: &str) -> String {
        let mut module = format!(
            "terraform {{\n  required_providers {{\n    restapi = {{ source = \"hashicorp/restapi\" }}\n  }}\n}}\n\
             provider \"restapi\" {{ uri = \"{}\" }}\n",
            self.url
        );
        for (index, name) in NAMES.iter().enumerate() {
            let earlier = if index == 2 {
                "restapi_object.first"
            } else {
                ""
            };
            module += &format!(
                "resource \"restapi_object\" \"{name}\" {{\n  path = \"/things\"\n  data = jsonencode({{ id = \"{prefix}{name}\" }})\n  depends_on = [{earlier}]\n}}\n"
            );
        }
        module
    }

    fn spec(&self) -> Vec<Value> {
        let object = |name: &str| {
            let attributes =
                json!({ "path": "/things", "data": json!({ "id": name }).to_string() });
            resource(
                "hashicorp/restapi/3.0.0",
                &format!("restapi_object.{name}"),
                attributes,
            )
            .with("providerMeta", json!({ "uri": self.url }))
        };
        vec![
            object(NAMES[0]),
            object(NAMES[1]),
            object(NAMES[2]).after("restapi_object.first"),
        ]
    }
}

/// `members` are the stacks' directories, and `set_up` gives them a new API in each round.
fn survives_kills(line: &str, members: &[&str], set_up: impl Fn(&SlowApi) -> Stack) {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut held_back = 0;
    for round in 0..ROUNDS {
        let api = SlowApi::start();
        let stack = set_up(&api);
        let mut run = stack
            .tfbox_command(&format!("{line} --json"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();

        // The moment is some time after one of the events from the review on.
        let mut events = BufReader::new(run.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap);
        let passed = random.next_u32() as usize % (2 * NAMES.len() * members.len());
        events
            .by_ref()
            .skip_while(|event| !event.contains(r#""type":"review""#))
            .nth(passed);
        std::thread::sleep(Duration::from_millis(u64::from(random.next_u32() % 100)));
        // Every other round is as when the machine goes down.
        let others = if round % 2 == 1 {
            descendants(run.id())
        } else {
            Vec::new()
        };
        for process in [run.id()].into_iter().chain(others) {
            send(Signal::KILL, process);
        }
        run.wait().unwrap();
        for lock in members
            .iter()
            .filter_map(|dir| std::fs::File::open(stack.dir.join(dir).join(".tfbox/lock")).ok())
        {
            lock.lock().unwrap();
        }

        let rerun = stack.tfbox(line);
        let mut made = api.made.lock().unwrap().clone();
        made.sort();
        assert!(
            made.windows(2).all(|pair| pair[0] != pair[1]),
            "round {round} made {made:?}:\n{}",
            rerun.text()
        );
        if rerun.code == Some(0) {
            assert_eq!(made.len(), NAMES.len() * members.len());
        } else {
            rerun.fails("may exist outside the state");
            held_back += 1;
        }
    }
    assert!(held_back > 0, "no kill met a request");
}

#[test]
fn of_an_apply() {
    survives_kills("apply --auto-approve", &["."], |api| {
        Stack::new(&api.module(""), "")
    });
}

#[test]
fn of_an_apply_of_all_stacks() {
    survives_kills(repository::APPLY_ALL, &["a", "b"], |api| {
        Stack::repository(&[
            ("a", &api.module("a-"), ""),
            ("b", &api.module("b-"), "cli = \"tofu\""),
        ])
    });
}

#[test]
fn of_an_apply_of_single_resources() {
    survives_kills(APPLY, &["."], |api| Stack::listing("", &api.spec()));
}
