//! Providers and resources through the public API.

use serde_json::json;
use tfbox::provider::{ChangeOptions, Content, Path, StoredObject, Type, Value};
use tfbox::resource::{Goal, Spec, Status};
use tfbox::{Action, Control, ErrorKind, Runtime};

use crate::support::embedded::{children, embedded};
use crate::support::resources::*;
use crate::support::*;

fn value(yaml: &str) -> Value {
    Value::from_yaml(yaml).unwrap()
}

fn open() -> (Runtime, tfbox::Stack, Control) {
    (
        Runtime::new().unwrap(),
        tfbox::Stack::open_trusted(".").unwrap(),
        Control::default(),
    )
}

#[test]
fn a_bridge_can_walk_a_schema_and_take_an_object_through_its_life() {
    let inner = async || {
        let ((runtime, stack, control), options) = (open(), ChangeOptions::default());
        let random = runtime
            .provider(&stack, &RANDOM.parse().unwrap(), &control)
            .await
            .unwrap();
        let result = &random.schemas().resources["random_password"]
            .block
            .attributes["result"];
        assert!(
            result.sensitive
                && result.computed
                && matches!(result.content, Content::Plain(Type::String))
        );
        let config = value("{length: 8, keepers: {a: 1, b: 1}}");
        random.validate("random_password", &config).await.unwrap();
        assert!(
            random
                .plan("random_password", None, &config, &options)
                .await
                .unwrap_err()
                .to_string()
                .contains("not configured")
        );
        random.configure(&Value::Null).await.unwrap();

        let unknown = Value::from_iter([("length", Value::Unknown)]);
        let early = random
            .plan("random_password", None, &unknown, &options)
            .await
            .unwrap();
        assert!(
            random
                .apply(&early)
                .await
                .error
                .unwrap()
                .to_string()
                .contains("unknowns")
        );
        let created = random
            .apply(
                &random
                    .plan("random_password", None, &config, &options)
                    .await
                    .unwrap(),
            )
            .await
            .object
            .unwrap();
        let stored: StoredObject =
            serde_json::from_str(&serde_json::to_string(&created.to_stored()).unwrap()).unwrap();
        let object = random
            .read(&random.upgrade(&stored).await.unwrap(), None)
            .await
            .unwrap()
            .unwrap();
        assert_eq!(object, created);

        let changed = value("{length: 8, keepers: {a: 2}}");
        let diff = random
            .plan("random_password", Some(&object), &changed, &options)
            .await
            .unwrap();
        let all = diff.attributes();
        let sides = |key: &str| (all[key].old.as_deref(), all[key].new.as_deref());
        assert_eq!(
            (diff.action(), sides("keepers.%"), sides("keepers.a")),
            (
                Some(Action::Replace),
                (Some("2"), Some("1")),
                (Some("1"), Some("2"))
            )
        );
        assert!(
            all["keepers.a"].requires_replacement
                && all["keepers.b"].removed
                && !all.contains_key("length")
        );
        assert!(
            all["result"].computed
                && all["result"].sensitive
                && !all["result"].requires_replacement
        );
        assert!(
            !format!("{diff:?} {all:?} {stored:?}")
                .contains(object.attributes().get("result").as_str().unwrap())
        );
        let replaced = random.apply(&diff).await.object.unwrap();
        assert_ne!(
            replaced.attributes().get("result"),
            object.attributes().get("result")
        );

        let mut ignoring = options.clone();
        ignoring.ignore.push(Path::parse("keepers"));
        assert_eq!(
            random
                .plan("random_password", Some(&replaced), &config, &ignoring)
                .await
                .unwrap()
                .action(),
            None
        );
        let deleted = random
            .apply(
                &random
                    .plan_delete(&replaced, options.timeouts)
                    .await
                    .unwrap(),
            )
            .await;
        assert!(deleted.object.is_none() && deleted.error.is_none());
        random.stop().await;
        assert_eq!(
            *random
                .import("random_password", "a", None)
                .await
                .unwrap_err()
                .kind(),
            ErrorKind::Provider
        );
        drop(random);
        assert_eq!(children(), "");
    };
    embedded(|| Stack::listing("", &[]), inner, drop);
}

#[test]
fn a_process_stays_warm_until_the_runtime_is_idle() {
    let inner = async || {
        let ((runtime, stack, control), source) = (open(), LOCAL.parse().unwrap());
        let read = async || {
            runtime
                .read_data(
                    &stack,
                    &source,
                    &Value::Null,
                    "local_file",
                    &value("filename: tfbox.toml"),
                    &control,
                )
                .await
                .unwrap()
        };
        read().await;
        let warm = children();
        assert!(read().await.masked().as_str().contains(r#""content":"""#));
        assert!(!warm.is_empty() && children() == warm);
        runtime.idle().await;
        assert_eq!(children(), "");
    };
    embedded(|| Stack::listing("", &[]), inner, drop);
}

#[test]
fn a_watch_follows_one_resource_and_a_dropped_apply_loses_nothing() {
    let inner = async || {
        let (runtime, stack, control) = open();
        let resources = runtime
            .resources(&stack, &Spec::open(&stack, "spec.yaml").unwrap(), &control)
            .await
            .unwrap();
        let planned = resources.plan(Goal::Apply).await.unwrap();
        assert_eq!(
            planned.resources()[0].attributes().reveal().as_str(),
            r#"{"input":1,"triggers_replace":null}"#
        );
        let reviewed = planned.review().await.unwrap();
        assert!(reviewed.watch("other").is_err());
        let [mut first, mut slow, mut last] =
            ["terraform_data.a", "time_sleep.slow", "terraform_data.z"]
                .map(|it| reviewed.watch(&id(it)).unwrap());
        tokio::select! {
            ended = reviewed.apply() => panic!("{ended:?}"),
            pulses = async { [slow.next().await, slow.next().await] } => assert_eq!(pulses, [Some(Status::Applying); 2]),
        }
        runtime.idle().await;
        assert_eq!(
            [
                first.next().await,
                slow.next().await,
                last.next().await,
                last.next().await
            ],
            [
                Some(Status::Succeeded),
                Some(Status::Failed),
                Some(Status::Skipped),
                None
            ]
        );
        assert_eq!(children(), "");
    };
    let slow = resource(TIME, "time_sleep.slow", json!({ "create_duration": "10m" }))
        .after("terraform_data.a");
    let listed = [data("a", 1), slow, data("z", 1).after("time_sleep.slow")];
    embedded(
        || Stack::listing("", &listed),
        inner,
        |stack| assert_eq!(stack.recorded(), ["a"]),
    );
}
