use std::sync::{Arc, Mutex};

use tfbox::{Action, Control, ErrorKind, Event, PlanOptions, RunOptions, Runtime};

use crate::support::background::{SLOW, wait_until_free};
use crate::support::embedded::embedded;
use crate::support::*;

#[test]
fn a_run_can_be_spawned_and_reports_typed_events() {
    let inner = async || {
        let stack = tfbox::Stack::open_trusted(".").unwrap();
        let events = Arc::new(Mutex::new(Vec::new()));
        let seen = events.clone();
        let control = Control::new(move |event| seen.lock().unwrap().push(event));
        let task = tokio::spawn(async move {
            let run = Runtime::new()?
                .start(&stack, &RunOptions::default(), &control)
                .await?;
            let planned = run.plan(&PlanOptions::default()).await?;
            assert_eq!(planned.plan().changes[0].action, Action::Create);
            planned.review().await?.apply().await
        });
        let outputs = task.await.unwrap().unwrap();
        assert_eq!(outputs["token"].value(), None);
        assert_eq!(outputs["token"].reveal().0.to_text(), SECRET);
        assert!(
            events
                .lock()
                .unwrap()
                .iter()
                .any(|event| matches!(event, Event::Applied))
        );
        assert!(!format!("{outputs:?} {events:?}").contains(SECRET));
    };
    let stack = || Stack::new(&format!("{DB}{}", echo_sensitive("token")), TOKEN_TO_VAR);
    embedded(stack, inner, |stack| {
        assert_eq!(stack.resources(), ["terraform_data.db"])
    });
}

#[test]
fn dropping_an_apply_stops_the_cli_safely() {
    let inner = async || {
        let stack = tfbox::Stack::open_trusted(".").unwrap();
        let reached = Arc::new(tokio::sync::Notify::new());
        let notify = reached.clone();
        let control = Control::new(move |event| {
            if matches!(event, Event::ResourceOutput { .. }) {
                notify.notify_one();
            }
        });
        let (runtime, options) = (Runtime::new().unwrap(), RunOptions::default());
        let run = runtime.start(&stack, &options, &control).await.unwrap();
        let planned = run
            .plan(&PlanOptions::default())
            .await
            .unwrap()
            .review()
            .await
            .unwrap();
        assert_eq!(
            runtime
                .start(&stack, &options, &control)
                .await
                .err()
                .unwrap()
                .kind(),
            &ErrorKind::Busy
        );
        tokio::select! {
            ended = planned.apply() => panic!("{ended:?}"),
            () = reached.notified() => {}
        }
        runtime.idle().await;
        std::fs::File::open(".tfbox/lock")
            .unwrap()
            .try_lock()
            .unwrap();
    };
    embedded(
        || Stack::new(SLOW, ""),
        inner,
        |stack| {
            wait_until_free(&stack);
            assert!(stack.resources().contains(&"terraform_data.db".to_owned()));
        },
    );
}
