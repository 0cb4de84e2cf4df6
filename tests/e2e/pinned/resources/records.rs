//! The state of single resources is found, and no object is deleted from under another record.

use serde_json::{Value, json};

use crate::support::plans::guard;
use crate::support::resources::rest_api::RestApi;
use crate::support::resources::*;
use crate::support::*;

const IMPORT: &str = "kusionstack.io/import-id";

fn thing(api: &RestApi, name: &str, path: &str) -> Value {
    let attributes = json!({ "path": path, "data": r#"{"id":"1"}"# });
    resource(
        "hashicorp/restapi/3.0.0",
        &format!("restapi_object.{name}"),
        attributes,
    )
    .with("providerMeta", api.config())
}

fn apply_other(stack: &Stack, resources: &[Value]) -> Ran {
    stack.write("other.yaml", json!({ "resources": resources }).to_string());
    stack.tfbox("resource apply -f other.yaml --auto-approve")
}

#[test]
fn an_object_that_another_record_holds_is_never_deleted() {
    let api = RestApi::start();
    let stack = Stack::listing(
        "",
        &[
            thing(&api, "old", "/things"),
            thing(&api, "namesake", "/others"),
        ],
    );
    stack.tfbox(APPLY).succeeds();
    apply_other(
        &stack,
        &[thing(&api, "new", "/things").with(IMPORT, json!("/things/1"))],
    )
    .succeeds();
    apply_other(&stack, &[thing(&api, "new", "/things")]).succeeds();

    assert_eq!(
        stack.list(&[]).planned(),
        [
            "delete restapi_object.namesake",
            "forget restapi_object.old"
        ]
    );
    stack.tfbox(APPLY).succeeds();
    assert_eq!(Vec::from_iter(api.held().objects.keys()), ["/things/1"]);
    apply_other(&stack, &[]).succeeds();
    assert!(api.held().objects.is_empty());
}

#[test]
fn two_files_with_one_id_are_two_objects() {
    let stack = Stack::listing("", &[file("a", "same"), file("b", "same")]);
    stack.tfbox(APPLY).succeeds();
    stack.list(&[file("b", "same")]).tfbox(APPLY).succeeds();
    assert!(!stack.has("a") && stack.has("b"));
}

#[test]
fn a_rename_cannot_take_a_resource_out_from_under_a_rule() {
    let api = RestApi::start();
    let stack = Stack::listing(
        &guard(
            "deny = [{ actions = [\"delete\"], address = \"*.db\" }]",
            "",
        ),
        &[thing(&api, "db", "/things")],
    );
    stack.tfbox(APPLY).succeeds();
    stack.list(&[thing(&api, "cache", "/things").with(IMPORT, json!("/things/1"))]);
    stack
        .tfbox(APPLY)
        .denies("would move it from restapi_object.db to restapi_object.cache");
}

#[test]
fn state_is_missed_loudly_after_a_policy_comes_or_goes_or_the_checkout_moves() {
    let trusted = Stack::listing("", &[data("db", "a")]).with_policy("");
    trusted.tfbox(APPLY).succeeds();
    trusted
        .fenced(APPLY)
        .fails("from a run with no policy")
        .says(".tfbox/resources");

    let fenced = Stack::listing("", &[data("db", "a")]).with_policy("");
    fenced.fenced(APPLY).succeeds();
    fenced.tfbox(APPLY).fails("from a run under a policy");
    let moved = fenced.moved();
    let refusal = moved
        .fenced(APPLY)
        .fails("when the stack was in another place")
        .stderr;

    let between = |start: &str, end: &str| {
        refusal
            .split_once(start)
            .unwrap()
            .1
            .split_once(end)
            .unwrap()
            .0
            .to_owned()
    };
    std::fs::rename(
        between("state, and ", " has one"),
        between("in it into ", ";"),
    )
    .unwrap();
    moved.fenced(APPLY).succeeds().says("No changes.");

    // A state that was begun, and then emptied, is no reason not to look.
    moved
        .write(".tfbox/resources/begun", "")
        .tfbox(APPLY)
        .fails("from a run under a policy");
    let cut_short = Stack::listing("", &[data("db", "a")]).with_policy("");
    cut_short
        .write(".tfbox/resources/intents/db.json", "{}")
        .fenced(APPLY)
        .fails("from a run with no policy");
}

#[test]
fn the_first_format_of_an_intent_holds_back_a_creation_until_its_object_is_imported() {
    let api = RestApi::start();
    api.held()
        .objects
        .insert("/things/1".to_owned(), r#"{"id":"1"}"#.to_owned());
    let stack = Stack::listing("", &[thing(&api, "db", "/things")]);
    stack.write(
        ".tfbox/resources/intents/db.json",
        include_bytes!("../../../formats/intent-1.json"),
    );
    stack
        .tfbox(APPLY)
        .fails("test:test:restapi_object:db may exist outside the state");
    assert_eq!(stack.recorded(), [""; 0]);

    stack
        .list(&[thing(&api, "db", "/things").with(IMPORT, json!("/things/1"))])
        .tfbox(APPLY)
        .succeeds();
    stack.tfbox(PLAN).succeeds().never_says("may exist");
}

#[test]
fn nothing_is_created_whose_intent_cannot_be_written() {
    let stack = Stack::listing("", &[file("a", "text")]);
    stack
        .write(".tfbox/resources/intents", "no directory")
        .tfbox(APPLY)
        .fails("cannot write")
        .never_says("creating");
    assert!(!stack.has("a"));
}
