//! Outputs, their Secret, and the inventory.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

use crate::support::clis::NEWEST;

const OUTPUTS: &str = r#"
output "rows" { value = 12 }
output "wet" { value = true }
output "crop" { value = "pear" }
output "ports" { value = tolist([80, 443]) }
output "odd" { value = { text = "<é>", big = 123456789012345678901, none = [], deep = { a = {} } } }
output "pin" {
  value     = "4821"
  sensitive = true
}"#;

#[test]
fn outputs_are_the_clis_own_bytes() {
    for cli in NEWEST {
        let farm = Farm::with_cli(cli);
        let pod = farm.pod();
        let outputs = pod
            .reconcile(&farm, &Source::new(OUTPUTS))
            .unwrap()
            .outputs();
        for (name, r#type, value) in [
            ("rows", "\"number\"", "12"),
            ("wet", "\"bool\"", "true"),
            ("crop", "\"string\"", "\"pear\""),
            ("pin", "\"string\"", "\"4821\""),
            (
                "ports",
                "[\n      \"list\",\n      \"number\"\n    ]",
                "[\n      80,\n      443\n    ]",
            ),
        ] {
            assert_eq!(
                [outputs[name].text(2), outputs[name].text(3)],
                [r#type, value]
            );
            assert_eq!(outputs[name].flag(1), name == "pin");
        }
        assert!(outputs["odd"].text(3).contains("123456789012345678901"));
    }
}

#[test]
fn what_a_step_sets_is_laid_out_as_the_cli_would() {
    let copy = json!({ "big": 1, "deep": { "a": {} }, "none": [], "text": ["a", "b"] });
    let module = format!("{OUTPUTS}\noutput \"own\" {{ value = {copy} }}");
    let step = "[[step]]\nname = \"s\"\nuse = \"s.wasm\"\nconfig.outputs = [{ set = [\"copy\", { big = 1, deep.a = {}, none = [], text = [\"a\", \"b\"] }] }, { remove = \"rows\" }]";
    let farm = Farm::new();
    let pod = farm.pod();
    let plain = pod
        .reconcile(&farm, &Source::new(&module))
        .unwrap()
        .outputs();
    let source = Source::new(&module)
        .file("tfbox.toml", step)
        .file("s.wasm", frozen_step());
    let reshaped = pod.set_up(&farm, &source).unwrap().outputs();
    assert_eq!(
        [reshaped["copy"].text(2), reshaped["copy"].text(3)],
        [plain["own"].text(2), plain["own"].text(3)]
    );
    assert!(
        reshaped["odd"].0 == plain["odd"].0
            && reshaped["pin"].0 == plain["pin"].0
            && !reshaped.contains_key("rows")
    );
}

#[test]
fn the_secret_is_written_only_when_its_data_changes() {
    let farm = Farm::new();
    let pod = farm.pod();
    let round = pod.instance(&farm, &Source::new("")).unwrap();
    let stored = || farm.get("secrets/harvest").unwrap();
    let write = |data: &[_], label| {
        round
            .write_data("harvest", data, &[("team", label)])
            .unwrap()
            .flag(2)
    };
    assert!(write(&[("a", "1"), ("b", "2")], "first"));
    let created = stored();
    let owner = json!({ "apiVersion": "infra.contrib.fluxcd.io/v1alpha2", "kind": "Terraform", "name": NAME, "uid": UID, "controller": true });
    assert_eq!(created["metadata"]["ownerReferences"], json!([owner]));
    assert_eq!(created["data"], json!({ "a": "MQ==", "b": "Mg==" }));
    assert!(!write(&[("a", "1"), ("b", "2")], "second") && stored() == created);

    farm.delete("secrets/harvest");
    assert!(write(&[("a", "1"), ("b", "2")], "first") && stored()["data"] == created["data"]);
    assert!(write(&[("a", "3")], "second"));
    assert_eq!(stored()["data"], json!({ "a": "Mw==" }));
    assert_eq!(
        [
            &stored()["metadata"]["labels"]["team"],
            &stored()["metadata"]["annotations"]["team"]
        ],
        ["first"; 2]
    );

    pod.instance(&farm, &Source::new("").by(Version::Old))
        .unwrap()
        .write_data("harvest", &[("c", "4")], &[])
        .unwrap();
    let owner = json!({ "apiVersion": "infra.contrib.fluxcd.io/v1alpha1", "kind": "Terraform", "name": NAME, "uid": UID, "blockOwnerDeletion": true });
    assert_eq!(
        (
            &stored()["metadata"]["ownerReferences"][0],
            &stored()["data"]
        ),
        (&owner, &json!({ "c": "NA==" }))
    );
}

#[test]
fn a_secret_that_was_made_beforehand_is_written_unless_there_is_a_policy() {
    let write = |farm: &Farm| {
        let metadata = json!({ "name": "login", "annotations": { "copy-to": "shop" } });
        let secret = json!({ "metadata": metadata, "type": "kubernetes.io/basic-auth", "stringData": { "username": "old" } });
        farm.create("secrets", &secret);
        let pod = farm.pod();
        let round = pod.instance(farm, &Source::new("")).unwrap();
        round.write_data("login", &[("username", "shop")], &[])
    };
    let farm = Farm::new();
    assert!(write(&farm).unwrap().flag(2));
    let stored = farm.get("secrets/login").unwrap();
    assert_eq!(stored["type"], "kubernetes.io/basic-auth");
    assert_eq!(stored["metadata"]["annotations"]["copy-to"], "shop");
    assert_eq!(farm.data("login")["username"], b"shop");

    write(&super::policy::bounded("")).fails(Code::Unknown, "belongs to something else");
}

#[test]
fn no_other_secret_is_replaced_and_the_controllers_keys_are_not_read() {
    let farm = Farm::new();
    let pod = farm.pod();
    let neighbour = pod
        .instance(&farm, &Source::new("").named("other"))
        .unwrap();
    neighbour
        .write_data("theirs", &[("own", "1")], &[])
        .unwrap();
    farm.secret("tfstate-default-other", &[("own", "1")]);

    let round = pod.instance(&farm, &Source::new("")).unwrap();
    for name in ["theirs", "tfstate-default-other"] {
        round
            .write_data(name, &[("a", "1")], &[])
            .fails(Code::Unknown, "belongs to something else");
        assert!(farm.data(name).contains_key("own"));
    }
    let get = |name: &str| pod.call("GetOutputs", Message::of(&farm.namespace).with(2, name));
    get("gone").fails(
        Code::Unknown,
        "error getting terraform output for health checks: secrets \"gone\" not found",
    );
    get(Farm::TLS_SECRET).fails(Code::Unknown, "holds the controller's keys");
    get(&format!("x/../{}", Farm::TLS_SECRET))
        .fails(Code::Unknown, "is not a name that Kubernetes allows");
}

#[test]
fn the_inventory_lists_modules_depth_first_and_holds_no_secret() {
    let resource = |module: &str, name: &str, attributes| {
        let instances = json!([{ "schema_version": 0, "attributes": attributes }]);
        json!({ "module": module, "mode": "managed", "type": "terraform_data", "name": name, "instances": instances, "provider": "provider[\"terraform.io/builtin/terraform\"]" })
    };
    let resources = [
        resource(
            "module.b",
            "last",
            json!({ "id": format!("user/{SECRET}") }),
        ),
        resource("module.a.module.deep", "third", json!({ "id": null })),
        resource("module.a", "second", json!({ "id": "2" })),
        resource("", "sign", json!({ "id": "farm/sign" })),
    ];
    let state = json!({ "version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "a", "outputs": {}, "resources": resources });
    let farm = Farm::new();
    farm.secret("keys", &[("token", SECRET)]);
    let (pod, source) = (farm.pod(), Source::new(DB).without_backend());
    let listed = |source: &Source| {
        let all = pod
            .set_up(&farm, source)
            .unwrap()
            .ask("GetInventory")
            .unwrap()
            .all(1);
        all.iter()
            .map(|it| [1, 2, 3].map(|field| it.text(field)).join(" "))
            .collect::<Vec<_>>()
    };
    assert_eq!(listed(&source), [""; 0]);
    let source = source
        .file("terraform.tfstate", state.to_string())
        .spec(json!({ "varsFrom": [{ "kind": "Secret", "name": "keys" }] }));
    let expected = [
        "sign terraform_data farm/sign",
        "second terraform_data 2",
        "third terraform_data ",
        "last terraform_data user/(sensitive)",
    ];
    assert_eq!(listed(&source), expected);
    assert!(!pod.end().contains("farm/sign"));
}
