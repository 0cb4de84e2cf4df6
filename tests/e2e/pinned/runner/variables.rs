//! `vars`, `varsFrom` and variables files, judged by what the CLI receives.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

use serde_json::Value;

use crate::support::clis::ALL;

/// Declares `names` with no type, and gives all of them as the output `all`.
pub fn echoing(names: &str) -> Source {
    let declared = names
        .split(' ')
        .map(|it| format!("variable \"{it}\" {{ default = \"unset\" }}\n"));
    let all = names.split(' ').map(|it| format!("{it} = var.{it}, "));
    Source::new(&format!(
        "{}output \"all\" {{ value = {{ {} }} }}",
        String::from_iter(declared),
        String::from_iter(all)
    ))
}

pub fn received(pod: &Pod, farm: &Farm, source: &Source) -> Answer<Value> {
    let round = pod.set_up(farm, source)?;
    round.plan_to("tfplan")?;
    Ok(round
        .show("ShowPlanFile", "tfplan")?
        .parse::<Value>()
        .unwrap()["output_changes"]["all"]["after"]
        .take())
}

pub fn secret(name: &str, more: Value) -> Value {
    let mut reference = json!({ "kind": "Secret", "name": name });
    reference
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    reference
}

fn from(references: impl Into<Value>) -> Value {
    json!({ "varsFrom": references.into() })
}

#[test]
fn vars_keep_their_types_and_vars_from_rank_above_them() {
    let farm = Farm::new();
    farm.secret("one", &[("a", "1"), ("b", "2"), ("crop", "plum")])
        .secret("two", &[("a", "9"), ("c", " 3\n"), ("empty", "")]);
    let data = json!({ "metadata": { "name": "open" }, "data": { "fruit": "lime" }, "binaryData": { "raw": "Yf8=" } });
    farm.create("configmaps", &data);
    let vars = json!([
        { "name": "site", "value": { "rows": 12, "wet": true } }, { "name": "kinds", "value": ["fig", "${yew}"] },
        { "name": "crop", "value": "pear" }, { "name": "none" }, { "name": "undeclared", "value": 1 },
    ]);
    let references = [
        secret("one", json!(null)),
        secret("two", json!(null)),
        json!({ "kind": "ConfigMap", "name": "open" }),
    ];
    let source = echoing("site kinds crop none a b c empty fruit raw")
        .spec(json!({ "vars": vars }))
        .spec(from(references));
    let expected = json!({
        "site": { "rows": 12, "wet": true }, "kinds": ["fig", "${yew}"], "crop": "plum", "none": null,
        "a": "9", "b": "2", "c": " 3\n", "empty": "", "fruit": "lime", "raw": "a\u{fffd}",
    });
    let pod = farm.pod();
    for version in Version::BOTH {
        assert_eq!(
            received(&pod, &farm, &source.clone().by(version)).unwrap(),
            expected
        );
    }
}

#[test]
fn keys_select_and_rename() {
    let farm = Farm::new();
    farm.secret("keys", &[("a", "1"), ("b", "2"), ("fruit-name", "fig")]);
    farm.create(
        "configmaps",
        &json!({ "metadata": { "name": "open" }, "data": { "b": "3" } }),
    );
    let pod = farm.pod();
    let with =
        |reference: Value| received(&pod, &farm, &echoing("a b crop").spec(from([reference])));
    let keys = |keys: &[&str]| with(secret("keys", json!({ "varsKeys": keys })));
    assert_eq!(
        keys(&["a"]).unwrap(),
        json!({ "a": "1", "b": "unset", "crop": "unset" })
    );
    assert_eq!(keys(&["fruit-name:crop"]).unwrap()["crop"], "fig");
    for (entry, text) in [
        ("x:y:z", ""),
        ("x:", " new name:"),
        (":y", " old name:"),
        (":y:", ""),
    ] {
        let expected = format!("invalid rename pattern{text} \"{entry}\"");
        assert_eq!(keys(&[entry]).fails(Code::Unknown, "").message(), expected);
    }
    let open = with(json!({ "kind": "ConfigMap", "name": "open", "varsKeys": ["a", "b"] }));
    assert_eq!(
        open.unwrap(),
        json!({ "a": "unset", "b": "3", "crop": "unset" })
    );
}

#[test]
fn optional_excuses_only_what_is_missing() {
    let farm = Farm::new();
    let pod = farm.pod();
    let with = |name, more| received(&pod, &farm, &echoing("a").spec(from([secret(name, more)])));
    assert_eq!(
        with("gone", json!(null)).fails(Code::Unknown, "").message(),
        "secrets \"gone\" not found"
    );
    assert_eq!(
        with("gone", json!({ "optional": true })).unwrap()["a"],
        "unset"
    );
    assert_eq!(
        with("gone", json!({ "optional": true, "varsKeys": ["a"] })).unwrap()["a"],
        ""
    );
    with(Farm::TLS_SECRET, json!({ "optional": true }))
        .fails(Code::Unknown, "holds the controller's keys");
    farm.revoke_role();
    with("gone", json!({ "optional": true })).fails(Code::Unknown, "is forbidden");
}

#[test]
fn stored_outputs_keep_their_types_and_a_missing_one_is_empty() {
    let outputs = r#"
        output "zones" { value = ["z1", "z2"] }
        output "limits" { value = { cpu = 2 } }
        output "text" { value = "[\"z1\"]" }
        output "ip" { value = null }"#;
    let consumer = r#"
        variable "zones" { type = list(string) }
        variable "limits" { type = map(number) }
        variable "text" { type = string }
        variable "ip" { default = null }
        output "all" { value = [var.zones, var.limits, var.text, var.ip] }"#;
    let farm = Farm::new();
    let pod = farm.pod();
    pod.reconcile(&farm, &Source::new(outputs).named("network"))
        .unwrap()
        .write_outputs("network")
        .unwrap();
    let with = |optional: bool| {
        let reference = secret(
            "network",
            json!({ "varsKeys": ["zones", "limits", "text", "ip"], "optional": optional }),
        );
        received(&pod, &farm, &Source::new(consumer).spec(from([reference])))
    };
    for optional in [true, false] {
        assert_eq!(
            with(optional).unwrap(),
            json!([["z1", "z2"], { "cpu": 2 }, "[\"z1\"]", ""])
        );
    }
}

#[test]
fn a_wrong_variable_is_named_and_no_value_is_quoted() {
    for cli in ALL {
        let module = "variable \"token\" {}\nvariable \"pin\" { type = list(string) }\nvariable \"zones\" { type = list(string) }";
        let farm = Farm::with_cli(cli);
        farm.secret("keys", &[("token", SECRET), ("pin", "4821")]);
        let source =
            Source::new(module).spec(json!({ "vars": [{ "name": "zones", "value": "north" }] }));
        let pod = farm.pod();
        let failure = received(
            &pod,
            &farm,
            &source.spec(from([secret("keys", json!(null))])),
        )
        .fails(Code::Internal, "zones");
        let log = pod
            .end()
            .lines()
            .map(|it| it.parse::<Value>().unwrap())
            .map(|it| format!("{}{}", it["error"], it["detail"]))
            .collect::<String>();
        for value in [SECRET, "4821", "north"] {
            assert!(
                !failure.message().contains(value) && !log.contains(value),
                "{failure}"
            );
        }
    }
}

#[test]
fn files_rank_as_they_do_under_upstreams_runner() {
    for cli in ALL {
        let vars = ["a", "b", "c", "d", "e"].map(|it| json!({ "name": it, "value": "resource" }));
        let mut source = echoing("a b c d e f")
            .spec(json!({ "path": "./app", "vars": vars, "tfVarsFiles": ["./app/env/qa.tfvars"] }));
        source = source.clone().file("app/main.tf", &source.files["main.tf"]);
        source = source
            .file("app/terraform.tfvars", "a = \"plain\"")
            .file("app/early.auto.tfvars", "b = \"early\"")
            .file("app/late.auto.tfvars", "c = \"late\"\nd = \"late\"")
            .file("app/generated.auto.tfvars.json", r#"{"f": "stale"}"#)
            .file("app/tfbox.toml", "vars = { d = \"step\", e = \"step\" }")
            .file("app/env/qa.tfvars", "d = \"q${1 + 1}\"");
        let farm = Farm::with_cli(cli);
        let pod = farm.pod();
        let expected = json!({ "a": "resource", "b": "resource", "c": "late", "d": "q2", "e": "resource", "f": "unset" });
        assert_eq!(
            pod.reconcile(&farm, &source).unwrap().output("all"),
            expected
        );
        for (file, text) in [
            (
                "../../etc/hostname",
                "plan: tfvars file's path does not exist: /",
            ),
            ("app/env", "Plan: tfvars file's path is a directory: /"),
        ] {
            received(
                &pod,
                &farm,
                &source.clone().spec(json!({ "tfVarsFiles": [file] })),
            )
            .fails(Code::Unknown, text);
        }
    }
}

#[test]
fn a_stored_plan_keeps_its_variables_and_gets_ephemeral_ones_again() {
    let farm = Farm::new();
    let with = |value: &str| {
        let spec =
            json!({ "vars": [{ "name": "a", "value": value }], "tfVarsFiles": ["b.tfvars"] });
        echoing("a b").file("b.tfvars", "b = \"file\"").spec(spec)
    };
    let pod = farm.pod();
    pod.set_up(&farm, &with("planned"))
        .unwrap()
        .plan_and_save()
        .unwrap();
    let round = pod.set_up(&farm, &with("rotated")).unwrap();
    round.load_and_apply().unwrap();
    assert_eq!(round.output("all"), json!({ "a": "planned", "b": "file" }));
    let ephemeral = with("new")
        .file("c.tf", "variable \"c\" { ephemeral = true }")
        .file("b.tfvars", "c = 1");
    assert_eq!(
        pod.reconcile(&farm, &ephemeral).unwrap().output("all")["a"],
        "new"
    );
}

#[test]
fn a_secrets_value_is_marked_unless_the_module_cannot_take_that() {
    let farm = Farm::new();
    farm.secret("keys", &[("token", SECRET)]);
    let from_secret = json!({ "varsFrom": [{ "kind": "Secret", "name": "keys" }] });
    let part = "variable \"token\" {}\nresource \"terraform_data\" \"db\" { input = substr(var.token, 4, 4) }\n";
    let pod = farm.pod();
    let round = pod
        .set_up(&farm, &Source::new(part).spec(from_secret.clone()))
        .unwrap();
    round.plan_to("tfplan").unwrap();
    let text = round.show("ShowPlanFileRaw", "tfplan").unwrap();
    assert!(
        text.contains("(sensitive value)") && !text.contains("5521"),
        "{text}"
    );

    let each = "variable \"token\" {}\nresource \"terraform_data\" \"db\" { for_each = toset([substr(var.token, 0, 3)]) }\n";
    pod.reconcile(&farm, &Source::new(each).spec(from_secret))
        .unwrap();
    assert_eq!(farm.resources().len(), 1);
}
