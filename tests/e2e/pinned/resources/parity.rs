//! tfbox plans and stores what Terraform does, from the same input.

use serde_json::{Value, json};

use crate::support::resources::fake::{FAKE, Fake, unpack};
use crate::support::resources::rest_api::RestApi;
use crate::support::resources::twins::Twins;
use crate::support::resources::*;
use crate::support::*;

const NULL: [&str; 2] = ["hashicorp/null/3.2.4", "hashicorp/null/2.1.2"];
const TLS: [&str; 2] = ["hashicorp/tls/4.1.0", "hashicorp/tls/2.2.0"];
const OLD_LOCAL: &str = "hashicorp/local/1.4.0";
const OLD_RANDOM: &str = "hashicorp/random/2.2.1";
const REST: &str = "hashicorp/restapi/3.0.0";

#[test]
fn files() {
    for provider in [LOCAL, OLD_LOCAL] {
        let file = |content: &str| json!({ "filename": "out/note", "content": content, "file_permission": "0600" });
        let remove = |stack: &Stack| std::fs::remove_file(stack.dir.join("out/note")).unwrap();
        Twins::new(provider, "local_file", "")
            .apply(file("cafe\u{301}"), "create")
            .apply(file("caf\u{e9}"), "none")
            .apply(file("two"), "replace")
            .meddle(|stack| _ = stack.write("out/note", "by hand"))
            .apply(file("two"), "create")
            .meddle(|stack| {
                assert_eq!(
                    (&*stack.read("out/note"), stack.mode("out/note")),
                    ("two", 0o600)
                )
            })
            .delete("delete")
            .meddle(|stack| assert!(!stack.has("out/note")))
            .apply(file("three"), "create")
            .meddle(remove)
            .delete("none");
    }
}

#[test]
fn random_values() {
    for provider in [RANDOM, OLD_RANDOM] {
        let id = if provider == RANDOM {
            "result bcrypt_hash"
        } else {
            "result"
        };
        Twins::new(provider, "random_password", id)
            .apply(json!({ "length": "12", "special": "false" }), "create")
            .apply(json!({ "length": 12, "special": false }), "none")
            .apply(json!({ "length": 14, "keepers": { "a": 1 } }), "replace")
            .delete("delete");
        Twins::new(provider, "random_integer", "")
            .import("7,1,9", json!({ "min": 1, "max": 9 }), "import")
            .apply(json!({ "min": 1, "max": 9 }), "none")
            .apply(
                json!({ "min": 1, "max": 9007199254740993_u64, "seed": "s" }),
                "replace",
            );
    }
    Twins::new(RANDOM, "random_shuffle", "")
        .apply(json!({ "input": ["a", 2, true], "seed": "s" }), "create");
}

#[test]
fn null_resources() {
    for provider in NULL {
        let mut twins = Twins::new(provider, "null_resource", "id");
        twins
            .apply(json!({}), "create")
            .apply(json!({ "triggers": { "a": "1", "b": "1" } }), "replace");
        twins.ignored = vec![r#"triggers["b"]"#];
        twins.apply(json!({ "triggers": { "a": "1", "b": "2" } }), "none");
        twins
            .apply(json!({ "triggers": { "a": "2", "b": "2" } }), "replace")
            .delete("delete");
    }
}

#[test]
fn keys_and_certificates() {
    let keys = "id private_key_openssh private_key_pem private_key_pem_pkcs8 public_key_fingerprint_md5 \
                public_key_fingerprint_sha256 public_key_openssh public_key_pem";
    for provider in TLS {
        let mut twins = Twins::new(provider, "tls_private_key", keys);
        let key = |curve| json!({ "algorithm": "ECDSA", "ecdsa_curve": curve });
        twins
            .apply(key("P256"), "create")
            .apply(key("P256"), "none")
            .apply(key("P384"), "replace");
        let pem = twins.stacks[1].attributes("tls_private_key.it")["private_key_pem"].take();
        twins.delete("delete");

        let certificate = |name: &str, early: u8| {
            let mut all = json!({
                "private_key_pem": pem, "subject": { "common_name": name }, "allowed_uses": ["server_auth"],
                "validity_period_hours": 100, "early_renewal_hours": early,
            });
            all.as_object_mut()
                .unwrap()
                .extend((provider == TLS[1]).then(|| ("key_algorithm".to_owned(), json!("ECDSA"))));
            all
        };
        Twins::new(
            provider,
            "tls_self_signed_cert",
            "id cert_pem validity_start_time validity_end_time",
        )
        .apply(certificate("a", 1), "create")
        .apply(certificate("a", 1), "none")
        .apply(certificate("a", 2), "update")
        .apply(certificate("b", 2), "replace");
    }
}

#[test]
fn times() {
    let offset = |days: u8, trigger: &str| json!({ "base_rfc3339": "2020-02-12T06:36:13Z", "offset_days": days, "triggers": { "a": trigger } });
    Twins::new(TIME, "time_offset", "")
        .apply(offset(1, "a"), "create")
        .apply(offset(1, "a"), "none")
        .apply(offset(2, "a"), "update")
        .apply(offset(2, "b"), "replace")
        .delete("delete");
    Twins::new(TIME, "time_static", "").import(
        "2020-02-12T06:36:13Z",
        json!({ "triggers": {} }),
        "import",
    );
}

#[test]
fn rest_objects_over_protocol_6() {
    let apis = [RestApi::start(), RestApi::start()];
    let set = |body: &str| {
        for api in &apis {
            api.held()
                .objects
                .insert("/things/1".to_owned(), body.to_owned());
        }
    };
    let object = |size: u8, force: &str| json!({ "path": "/things", "data": json!({ "id": "1", "size": size }).to_string(), "force_new": [force] });
    let mut twins = Twins::new(REST, "restapi_object", "");
    twins.configs = apis.each_ref().map(RestApi::config);
    twins
        .apply(object(1, "size"), "create")
        .apply(object(1, "size"), "none")
        .apply(object(2, "size"), "replace");
    twins
        .apply(object(2, "id"), "update")
        .apply(object(3, "id"), "update");
    set(r#"{"id":"1","size":9}"#);
    twins.apply(object(3, "id"), "update");
    assert_eq!(
        apis[1].held().objects["/things/1"],
        r#"{"id":"1","size":3}"#
    );
    twins.delete("delete");
    assert!(apis[1].held().objects.is_empty());
    set(r#"{"id":"1","size":4}"#);
    twins.import("/things/1", object(5, "id"), "update");
}

#[test]
fn terraform_data() {
    Twins::new(BUILT_IN, "terraform_data", "id")
        .apply(json!({}), "create")
        .apply(
            json!({ "input": { "a": [1, "b", null], "c": 0.1 } }),
            "update",
        )
        .apply(
            json!({ "input": { "c": 0.10, "a": [1, "b", null] } }),
            "none",
        )
        .apply(json!({ "input": "1" }), "update")
        .apply(json!({ "input": 1 }), "update")
        .apply(json!({ "input": 1, "triggers_replace": [true] }), "replace")
        .apply(json!({ "triggers_replace": [true] }), "update")
        .delete("delete")
        .import("mine", json!({ "input": true }), "update");
}

/// The last plan request is compared too: the prior state, the proposed one and the configuration.
#[test]
fn blocks_and_dynamic_and_write_only_attributes() {
    let mut twins = Twins::new(FAKE, "fake_thing", "");
    let fakes = twins.stacks.each_mut().map(Fake::install);
    let rules = |ports: &[u8]| Value::from_iter(ports.iter().map(|it| json!({ "port": it })));
    let thing = |name: &str, ports: &[u8]| {
        json!({
            "name": name, "password": "hunter2-hunter2", "any": { "ports": ports }, "sizes": [3, 10, "3", 0.5],
            "main": { "port": ports[0], "key": "a key of some length" }, "others": { "k": { "port": ports[1] } },
            "in_order": rules(ports), "in_no_order": rules(ports), "by_key": { "k": { "port": ports[0] } },
            "loose": [{ "any": "a" }, { "any": ports }], "timeouts": { "create": "1m" },
        })
    };
    for (attributes, action) in [
        (json!({}), "create"),
        (thing("a", &[1, 2]), "replace"),
        (thing("a", &[1, 2]), "none"),
        (thing("a", &[2, 3, 4]), "update"),
        (json!({ "name": "a" }), "update"),
    ] {
        twins.apply(attributes, action);
        let [theirs, ours] = fakes.each_ref().map(|fake| {
            let request = fake
                .take("PlanResourceChange")
                .into_iter()
                .rfind(|it| !unpack(it, 4).is_nil())
                .unwrap();
            [2, 3, 4].map(|field| in_no_order(unpack(&request, field)).to_string())
        });
        assert_eq!(ours, theirs);
    }
    assert_eq!(twins.stacks[1].files_holding("hunter2"), [""; 0]);
    twins.delete("delete");
}

fn in_no_order(object: rmpv::Value) -> rmpv::Value {
    let rmpv::Value::Map(mut members) = object else {
        return object;
    };
    for (key, member) in &mut members {
        if let (Some("sizes" | "in_no_order"), rmpv::Value::Array(items)) = (key.as_str(), member) {
            items.sort_by_key(ToString::to_string);
        }
    }
    members.into()
}

#[test]
fn schemas() {
    let check = |stack: &Stack, provider: &str| {
        let (source, version) = provider.rsplit_once('/').unwrap();
        let (address, module) = match source.strip_prefix("hashicorp/") {
            Some(name) => {
                let required = json!({ "required_providers": { name: { "source": source, "version": version } } });
                (
                    format!("registry.terraform.io/{source}"),
                    json!({ "terraform": required }),
                )
            }
            None => (
                provider.to_owned(),
                json!({ "resource": { "terraform_data": { "a": {} } } }),
            ),
        };
        stack
            .write("main.tf.json", module.to_string())
            .plain("init")
            .succeeds();
        let mut theirs =
            stack.plain("providers schema -json").succeeds().json()["provider_schemas"][address]
                .take();
        let mut ours = stack
            .tfbox(&format!("provider schema {provider} --json"))
            .succeeds()
            .json();
        for key in ["provider", "resource_schemas", "data_source_schemas"] {
            if provider == BUILT_IN {
                [&mut ours, &mut theirs].into_iter().for_each(without_words);
            }
            assert_eq!(ours[key], theirs[key], "{key} of {provider}");
        }
    };
    for provider in [LOCAL, OLD_LOCAL, RANDOM, OLD_RANDOM, TIME, REST, BUILT_IN]
        .into_iter()
        .chain(NULL)
        .chain(TLS)
    {
        check(&Stack::new("", ""), provider);
    }
    let mut stack = Stack::new("", "");
    Fake::install(&mut stack);
    check(&stack, FAKE);
}

/// The built-in provider's descriptions are Terraform's own.
fn without_words(schema: &mut Value) {
    if let Some(members) = schema.as_object_mut() {
        members.retain(|key, _| !key.starts_with("description"));
        members.values_mut().for_each(without_words);
    }
}
