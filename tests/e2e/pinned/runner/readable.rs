//! The copy of a plan that people read.

use serde_json::{Value, json};
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

const BASE: &str = "tfplan-default-orchard";
const NAME_LABEL: &str = "infra.contrib.fluxcd.io/plan-name";

const REVIEWS: &str = r#"
[[step]]
name = "rules"
use = "builtin:guard"
config.warn = [{ actions = ["create"], message = "tell finance\n```" }]
config.deny = [{ actions = ["delete"], message = "ask the data team" }]

[[step]]
name = "quiet"
use = "builtin:guard"
config.deny = [{ actions = ["forget"] }]
"#;

fn zoned(zone: &str, form: &str) -> Source {
    let module =
        "variable \"zone\" {}\nresource \"terraform_data\" \"db\" { triggers_replace = var.zone }";
    let spec = json!({ "vars": [{ "name": "zone", "value": zone }], "storeReadablePlan": form });
    Source::new(module).file("tfbox.toml", REVIEWS).spec(spec)
}

#[test]
fn a_readable_copy_is_stored_on_request() {
    let module = r#"
        variable "pin" {}
        resource "terraform_data" "a" { input = var.pin }
        output "crop" { value = "pear" }"#;
    let farm = Farm::new();
    farm.secret("keys", &[("pin", SECRET)]);
    let (pod, source) = (
        farm.pod(),
        Source::new(module).spec(json!({ "varsFrom": [{ "kind": "Secret", "name": "keys" }] })),
    );
    let readable = |kind: &str| source.clone().spec(json!({ "storeReadablePlan": kind }));
    pod.set_up(&farm, &readable("human"))
        .unwrap()
        .plan_and_save()
        .unwrap();
    let stored = farm.get(&format!("configmaps/{BASE}")).unwrap();
    let text = stored["data"]["tfplan"].as_str().unwrap();
    assert!(
        text.contains("+ crop = \"pear\"")
            && text.contains("input  = (sensitive value)")
            && !text.contains(SECRET),
        "{text}"
    );
    assert_eq!(stored["metadata"]["ownerReferences"][0]["uid"], UID);
    assert_eq!(stored["metadata"]["labels"][NAME_LABEL], NAME);
    assert_eq!(stored["metadata"]["annotations"]["encoding"], Value::Null);

    pod.set_up(&farm, &readable("json"))
        .unwrap()
        .plan_and_save()
        .unwrap();
    let name = format!("{BASE}.json");
    let plan: Value = serde_json::from_slice(&farm.unzipped(&[&name])).unwrap();
    assert_eq!(plan["output_changes"]["crop"]["after"], "pear");
    assert_eq!(
        farm.get(&format!("secrets/{name}")).unwrap()["metadata"]["labels"][NAME_LABEL],
        "orchard.json"
    );
    pod.finalize(&farm, &source, "").unwrap();
    assert_eq!(
        (
            farm.names("secrets", "tfplan"),
            farm.names("configmaps", "tfplan")
        ),
        (vec![name], vec![BASE.to_owned()])
    );
}

#[test]
fn it_has_each_verdict_and_a_denied_plan_takes_the_place_of_the_last() {
    for has_file in [true, false] {
        let farm = Farm::new();
        let pod = farm.pod();
        let reconcile = |zone, form| {
            let source = zoned(zone, form);
            let own = source.clone().file("own.tf", source.backend_text(&farm));
            let source = if has_file {
                source
            } else {
                own.without_backend()
            };
            pod.reconcile(&farm, &source).map(drop)
        };
        reconcile("north", "human").unwrap();
        let text = farm.readable_plan();
        let verdicts = "Review `rules`: passed with warnings\n  warn: terraform_data.db: tell finance\n    | ``` (the plan would create it)\nReview `quiet`: passed\n";
        assert!(
            text.starts_with(verdicts) && text.contains("db will be created"),
            "{text}"
        );

        reconcile("south", "human").fails(
            Code::Internal,
            &format!("the plan is in the ConfigMap {BASE}"),
        );
        let text = farm.readable_plan();
        for part in [
            "This plan will not be applied: the plan was denied by `rules`\n",
            "Review `rules`: denied\n",
            "  deny: terraform_data.db: ask the data team",
            "\"north\" -> \"south\"",
        ] {
            assert!(text.contains(part), "{text}");
        }
        let stored = farm.get(&format!("configmaps/{BASE}")).unwrap();
        assert_eq!(stored["metadata"]["annotations"]["savedPlan"], "refused");

        reconcile("west", "none").fails(Code::Internal, "with `storeReadablePlan: human`");
        assert_eq!(farm.names("configmaps", "tfplan"), [""; 0]);
    }
}

#[test]
fn as_json_it_has_the_verdicts_in_one_more_member() {
    let farm = Farm::new();
    let pod = farm.pod();
    let stored =
        || -> Value { serde_json::from_slice(&farm.unzipped(&[format!("{BASE}.json")])).unwrap() };
    pod.reconcile(&farm, &zoned("north", "json")).unwrap();
    assert_eq!(
        stored()["tfbox"]["reviews"][0]["findings"][0]["address"],
        "terraform_data.db"
    );
    assert_eq!(stored()["tfbox"]["refusal"], Value::Null);

    pod.reconcile(&farm, &zoned("south", "json"))
        .fails(Code::Internal, "denied");
    assert_eq!(stored()["tfbox"]["reviews"][0]["verdict"], "denied");
    assert_eq!(stored()["variables"]["zone"]["value"], "south");
}
