//! Secrets, stored objects and confinement with real providers, and the `provider` commands.

use serde_json::json;

use crate::support::http_backend::HttpBackend;
use crate::support::resources::rest_api::RestApi;
use crate::support::resources::*;
use crate::support::*;

const REMOTE_STATE: &str =
    "provider read terraform.io/builtin/terraform terraform_remote_state -f args.yaml --json";
const OUTPUTS: &str = "output \"zones\" { value = toset([\"a\"]) }\noutput \"key\" {\n value = \"only-in-state\"\n sensitive = true\n}\n";

#[test]
fn a_generated_secret_is_masked_where_it_is_taken_up_and_does_not_change_when_read() {
    let listed = [
        resource(
            RANDOM,
            "random_password.db",
            json!({ "length": 5, "special": false }),
        ),
        file("note", &reference("random_password.db.result")),
    ];
    let stack = Stack::listing("", &listed);
    let applied = stack.tfbox(&format!("{APPLY} --json")).succeeds();
    let (password, stored) = (stack.read("note"), stack.records());
    applied.never_says(&password);
    stack
        .tfbox("resource read -f spec.yaml")
        .succeeds()
        .never_says(&password);
    assert_eq!(
        stack.attributes("random_password.db")["bcrypt_hash"],
        stored[0]["object"]["attributes"]["bcrypt_hash"]
    );
    stack
        .list(&[listed[0].clone(), file("note", "plain")])
        .tfbox(PLAN)
        .succeeds()
        .never_says(&password);
}

#[test]
fn the_manuals_example_works() {
    let [page, spec] = ["docs/resources.md", "examples/resources/spec.yaml"]
        .map(|it| std::fs::read_to_string(checkout().join(it)).unwrap());
    assert!(page.contains(&spec));
    let stack = Stack::listing("", &[]);
    stack.write("spec.yaml", spec).tfbox(APPLY).succeeds();
    assert_eq!(stack.read("out/password").len(), 20);
}

#[test]
fn a_sensitive_attribute_in_a_block_is_masked_alone() {
    let keys = json!({ "keys": [{ "port": 8080 }, { "key": "pin" }] });
    let mut stack = Stack::listing("", &[resource(fake::FAKE, "fake_thing.a", keys)]);
    fake::Fake::install(&mut stack);
    stack
        .tfbox(APPLY)
        .succeeds()
        .says("keys[1]\n          key = (sensitive)")
        .says("8080");
    stack
        .tfbox("resource read -f spec.yaml")
        .succeeds()
        .never_says("pin")
        .says("8080");
}

#[test]
fn a_secret_configures_a_provider_and_is_not_stored() {
    let api = RestApi::start();
    let mut config = api.config();
    config["headers"] = json!({ "Authorization": "$tfbox_secret.token" });
    let object = resource(
        "hashicorp/restapi/3.0.0",
        "restapi_object.a",
        json!({ "path": "/things", "data": r#"{"id":"1"}"# }),
    );
    let stack = Stack::listing(TOKEN, &[object.with("providerMeta", config)]);
    stack
        .tfbox(&format!("{APPLY} --json --verbose"))
        .succeeds()
        .never_says(SECRET);
    assert_eq!(
        (&*api.held().authorization, stack.files_holding(SECRET)),
        (SECRET, vec![])
    );

    // It is deleted with the configuration that it had, and today's secret.
    stack
        .with_env("TOKEN", "rotated-1234")
        .list(&[])
        .tfbox(APPLY)
        .succeeds();
    let held = api.held();
    assert_eq!(
        (&*held.authorization, held.objects.len()),
        ("rotated-1234", 0)
    );
}

#[test]
fn a_credential_that_is_written_into_a_providers_configuration_is_not_printed() {
    let mut config = RestApi::start().config();
    config["headers"] = json!({ "X-Api-Key": "written-out", "Cookie": "by-any-name" });
    let object = resource(
        "hashicorp/restapi/3.0.0",
        "restapi_object.a",
        json!({ "path": "/things", "data": r#"{"id":"written-out"}"# }),
    );
    let stack = Stack::listing("", &[object.with("providerMeta", config)]);
    stack
        .tfbox(&format!("{APPLY} --json"))
        .succeeds()
        .never_says("written-out")
        .never_says("by-any-name");
}

#[test]
fn a_provider_gets_the_context_and_the_routed_secrets_and_not_their_sources() {
    let mut stack = Stack::listing(&format!("{TOKEN}to = {{ env = \"ROUTED\" }}"), &[]);
    fake::Fake::install(&mut stack);
    let program = format!(
        "../fakes/registry.terraform.io/{}/{}/terraform-provider-fake",
        fake::FAKE,
        platform()
    );
    stack.write(&program, "#!/bin/sh\necho \"$AWS_REGION $AWS_SECRET_ACCESS_KEY $ROUTED [$TOKEN$kubeconfig]\" | /usr/bin/tee seen >&2\n");
    let context = json!({ "AWS_REGION": "north", "AWS_SECRET_ACCESS_KEY": "written-out", "kubeconfig": "other" });
    stack.write("spec.yaml", json!({ "context": context, "resources": [resource(fake::FAKE, "fake_thing.a", json!({}))] }).to_string());
    stack.tfbox(PLAN).fails("north (sensitive) (sensitive) []");
    assert_eq!(
        stack.read("seen"),
        format!("north written-out {SECRET} []\n")
    );
}

#[test]
fn an_object_moves_to_a_later_schema_and_not_back() {
    let password = |provider| {
        [resource(
            provider,
            "random_password.db",
            json!({ "length": 12 }),
        )]
    };
    let stack = Stack::listing("", &password("hashicorp/random/2.2.1"));
    stack.tfbox(APPLY).succeeds();
    let old = stack.records().remove(0)["object"].take();
    stack
        .list(&password(RANDOM))
        .tfbox(APPLY)
        .succeeds()
        .says("No changes");
    let new = stack.records().remove(0)["object"].take();
    assert_eq!(
        (
            &new["attributes"]["result"],
            &old["schema_version"],
            &new["schema_version"]
        ),
        (&old["attributes"]["result"], &json!(0), &json!(3))
    );
    stack
        .list(&password("hashicorp/random/2.2.1"))
        .tfbox(APPLY)
        .fails("stored in version 3");
}

#[test]
fn a_tenants_provider_is_confined() {
    let stack = Stack::listing("", &[file("inside", "a")])
        .with_policy("[sources]\nproviders = [\"hashicorp/local\"]");
    stack.fenced(APPLY).succeeds();
    stack
        .list(&[resource(
            LOCAL,
            "local_file.a",
            json!({ "filename": "../outside", "content": "a" }),
        )])
        .fenced(APPLY)
        .fails("permission denied");
    stack
        .write("../other", SECRET)
        .fenced(&format!(
            "provider read {LOCAL} local_file filename=../other"
        ))
        .fails("permission denied");
    assert_eq!(
        (stack.has("../outside"), stack.temporary_files()),
        (false, vec![])
    );
}

#[test]
fn schemas_and_data_are_printed_for_people() {
    let stack = Stack::listing(TOKEN, &[]);
    stack
        .tfbox(&format!("provider schema {LOCAL}"))
        .succeeds()
        .says("Data sources\n  local_file\n");
    stack
        .tfbox(&format!("provider schema {LOCAL} local_file"))
        .succeeds()
        .says("  filename (string, required)\n");
    stack
        .tfbox(&format!("provider schema {LOCAL} local_fil"))
        .fails("did you mean `local_file`?");
    let read = |more: &str| stack.tfbox(&format!("provider read {LOCAL} {more}"));
    stack.write("note", "x".repeat(5 << 20));
    assert_eq!(
        read("local_file filename=note --json").succeeds().json()["content"]
            .as_str()
            .unwrap()
            .len(),
        5 << 20
    );
    stack.write("note", "a password");
    read("local_sensitive_file filename=note")
        .succeeds()
        .never_says("a password");
    read("local_sensitive_file filename=note --show-sensitive")
        .succeeds()
        .says("a password");
    read("local_file filename=$tfbox_secret.token")
        .fails("(sensitive)")
        .never_says(SECRET);
}

#[test]
fn remote_state_keeps_types_and_marks_from_any_backend() {
    let (http, postgres) = (HttpBackend::start(), servers::postgres());
    let check = |source: &Stack, reader: &Stack, backend: &str, config| {
        source.apply().succeeds();
        let arguments =
            json!({ "backend": backend, "config": config, "defaults": { "zones": 1, "size": 2 } });
        let read = reader
            .write("args.yaml", arguments.to_string())
            .tfbox(REMOTE_STATE)
            .succeeds()
            .never_says(SECRET);
        assert_eq!(
            read.json()["outputs"],
            json!({ "zones": ["a"], "size": 2, "key": "(sensitive)" })
        );
        reader
            .tfbox(&format!("{REMOTE_STATE} --show-sensitive"))
            .says("only-in-state");
        reader
            .tfbox(&format!("{REMOTE_STATE} workspace=other"))
            .fails("workspace");
        assert_eq!(reader.files_holding("only-in-state"), [""; 0]);
    };
    let (local, without_cli) = (Stack::new(OUTPUTS, ""), Stack::listing(TOKEN, &[]));
    check(
        &local,
        &without_cli,
        "local",
        json!({ "path": local.dir.join("terraform.tfstate") }),
    );
    check(
        &Stack::new(OUTPUTS, &http.table()),
        &without_cli,
        "http",
        json!({ "address": http.url, "username": "me", "password": "$tfbox_secret.token" }),
    );
    assert_eq!(
        http.stored().authorization,
        "Basic bWU6dG9rLTU1MjEtZmFrZQ=="
    );

    let configuration = postgres.configuration_for("it");
    let config = json!({ "conn_str": "$tfbox_secret.connection", "schema_name": "it" });
    check(
        &Stack::new(OUTPUTS, &configuration),
        &Stack::new("", &configuration),
        "pg",
        config,
    );
    without_cli
        .write("args.yaml", "backend: pg")
        .tfbox(REMOTE_STATE)
        .fails("the `pg` backend needs a CLI");
}

#[test]
fn remote_state_must_exist_and_be_allowed_and_may_be_old() {
    let stack = Stack::listing("", &[]).with_policy("");
    stack
        .write(
            "args.yaml",
            "{backend: local, config: {path: old.tfstate}, defaults: {a: 1}}",
        )
        .tfbox(REMOTE_STATE)
        .fails("has no state");
    let root = json!({ "path": ["root"], "outputs": { "a": { "type": "list", "value": ["x"], "sensitive": false } } });
    stack.write(
        "old.tfstate",
        json!({ "version": 3, "modules": [root] }).to_string(),
    );
    assert_eq!(
        stack.tfbox(REMOTE_STATE).succeeds().json()["outputs"],
        json!({ "a": ["x"] })
    );
    stack.fenced(REMOTE_STATE).refuses("remote state");
    stack
        .set_policy("[remote_state.local]\npath = \"**\"")
        .fenced(REMOTE_STATE)
        .succeeds();
    stack
        .write("args.yaml", "{backend: local, config: {path: ../cli.tfrc}}")
        .fenced(REMOTE_STATE)
        .refuses("outside the root");
}

#[test]
fn an_id_that_two_objects_share_spares_neither() {
    let password = |name: &str| {
        resource(
            RANDOM,
            &format!("random_password.{name}"),
            json!({ "length": 12 }),
        )
    };
    let stack = Stack::listing("", &[password("old")]);
    stack.tfbox(APPLY).succeeds();
    stack.list(&[password("new").with("kusionstack.io/import-id", json!("twelve-chars"))]);
    assert!(
        stack
            .planned()
            .contains(&"delete random_password.old".to_owned())
    );
}

#[test]
fn an_id_that_is_imported_from_another_server_is_neither_spared_nor_deleted() {
    let (here, there) = (RestApi::start(), RestApi::start());
    let thing = |name: &str, api: &RestApi| {
        let attributes = json!({ "path": "/things", "data": r#"{"id":"1"}"# });
        resource(
            "hashicorp/restapi/3.0.0",
            &format!("restapi_object.{name}"),
            attributes,
        )
        .with("providerMeta", api.config())
    };
    let stack = Stack::listing("", &[thing("old", &here)]);
    stack.tfbox(APPLY).succeeds();
    there
        .held()
        .objects
        .insert("/things/1".into(), r#"{"id":"1","is":"another"}"#.into());
    stack.list(&[thing("new", &there).with("kusionstack.io/import-id", json!("/things/1"))]);
    stack.tfbox(APPLY).fails("may be one object or two");
    assert_eq!(here.held().objects.len(), 1);
}

#[test]
fn a_renamed_object_is_spared_though_its_import_id_is_not_its_id() {
    let password = json!({ "length": 12, "keepers": { "not": "imported" } });
    for (r#type, attributes, import_id) in [
        (
            "random_integer",
            json!({ "min": 7, "max": 7 }),
            Some(json!("7,7,7")),
        ),
        ("random_password", password, None),
    ] {
        let named = |name: &str| resource(RANDOM, &format!("{type}.{name}"), attributes.clone());
        let stack = Stack::listing("", &[named("old")]);
        stack.tfbox(APPLY).succeeds();
        let id = import_id.unwrap_or(stack.attributes(&format!("{type}.old"))["result"].take());
        stack.list(&[named("new").with("kusionstack.io/import-id", id)]);
        assert_eq!(
            stack.tfbox(&format!("{DELETE} --json")).succeeds().begun(),
            [""; 0],
            "{type}"
        );
    }
}

#[test]
fn a_slow_resource_gives_a_sign_of_life() {
    let slow = resource(TIME, "time_sleep.slow", json!({ "create_duration": "12s" }));
    Stack::listing("", &[slow])
        .tfbox(APPLY)
        .succeeds()
        .says("slow: still creating after 1");
}
