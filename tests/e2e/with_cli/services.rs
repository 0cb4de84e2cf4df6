//! An embedder's own services, which steps reach by the grant `http`.

use std::io;
use std::sync::{Arc, Mutex};

use http::{Request, Response};
use serde_json::{Value, json};
use tfbox::{PlanOptions, Policy, RunOptions, Runtime, Service, ServiceCaller};

use crate::support::embedded::*;
use crate::support::*;

#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Vec<(ServiceCaller, Value)>>>);

impl Service for Inbox {
    async fn handle(
        &self,
        request: Request<Vec<u8>>,
        caller: &ServiceCaller,
    ) -> io::Result<Response<Vec<u8>>> {
        self.0
            .lock()
            .unwrap()
            .push((caller.clone(), serde_json::from_slice(request.body())?));
        Ok(Response::new(Vec::new()))
    }
}

/// Plans a tenant's stack whose webhook has the grant `granted`. Returns the events as JSON.
async fn plan(runtime: &Runtime, granted: &str) -> String {
    let policy =
        Policy::parse(r#"allow.http = ["https://*", "https://inbox.tfbox.internal"]"#).unwrap();
    let config =
        json!({ "url": "https://inbox.tfbox.internal/runs", "body": { "by": "{{ .actor }}" } });
    let step = json!({ "name": "tell", "use": "builtin:webhook", "config": config, "allow": { "http": [granted] } });
    let stack = tfbox::Stack::from_dir(".").policy(&policy).tenant("shop");
    let stack = stack.config(&json!({ "step": [step] })).open().unwrap();

    let mut options = RunOptions::default();
    options.context.actor = Some("kim".to_owned());
    let (control, events) = observed();
    let run = runtime.start(&stack, &options, &control).await.unwrap();
    let planned = run.plan(&PlanOptions::default()).await.unwrap();
    planned.review().await.unwrap().finish(None).await;
    serde_json::to_string(&*events.lock().unwrap()).unwrap()
}

#[test]
fn a_service_learns_who_calls_and_needs_a_grant_that_names_it() {
    let inner = async || {
        let inbox = Inbox::default();
        let runtime = Runtime::builder()
            .service("inbox", inbox.clone())
            .build()
            .unwrap();

        let events = plan(&runtime, "https://*").await;
        assert!(
            events.contains("may not send POST https://inbox.tfbox.internal/runs"),
            "{events}"
        );
        assert!(inbox.0.lock().unwrap().is_empty());

        let events = plan(&runtime, "https://inbox.tfbox.internal/runs").await;
        assert!(
            events.contains(r#""grant":"http","target":"POST https://inbox.tfbox.internal/runs""#),
            "{events}"
        );
        let (caller, body) = inbox.0.lock().unwrap().remove(0);
        assert_eq!(
            (caller.tenant.as_deref(), &*caller.step),
            (Some("shop"), "tell")
        );
        assert_eq!(caller.context.actor.as_deref(), Some("kim"));
        assert_eq!(body, json!({ "by": "kim" }));

        assert!(Runtime::builder().service("In Box", inbox).build().is_err());
    };
    embedded(
        || {
            Stack::new(DB, "")
                .with_policy("")
                .with_env("TFBOX_ACTOR", "host")
        },
        inner,
        drop,
    );
}
