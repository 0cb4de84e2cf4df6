use serde_json::{Value, json};
use tfbox::legacy::{self, Mode, OnFailure, When};

use crate::support::plans::*;
use crate::support::*;

fn fixture(case: &str, file: &str) -> Vec<u8> {
    std::fs::read(
        checkout()
            .join("tests/fixtures/legacy-plans")
            .join(case)
            .join(file),
    )
    .unwrap()
}

fn parsed(case: &str) -> legacy::Plan {
    legacy::Plan::parse(&fixture(case, "plan.bin")).unwrap()
}

fn stack(case: &str, configuration: &str) -> Stack {
    let stack = holding(&Value::Null, configuration);
    stack.write("p", fixture(case, "plan.bin"));
    stack
}

fn pairs(plan: &Value) -> Vec<String> {
    let mut pairs: Vec<_> = plan["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["address"], it["action"]))
        .collect();
    pairs.sort();
    pairs
}

#[test]
fn each_fixture_has_the_changes_that_terraform_showed() {
    for case in [
        "create",
        "destroy",
        "nested-modules",
        "tainted",
        "targets",
        "update-replace",
    ] {
        let expected = serde_json::from_slice(&fixture(case, "expected.json")).unwrap();
        assert_eq!(
            pairs(&stack(case, "").tfbox("show p --json").succeeds().json()),
            pairs(&expected),
            "{case}"
        );
    }
}

#[test]
fn values_are_nested_and_masked() {
    stack("create", "")
        .tfbox("show p")
        .says("sensitive_content    = (sensitive)")
        .says(r#"input  = ["north", "south"]"#)
        .never_says("placeholder-not");
    stack("update-replace", "")
        .tfbox("show p")
        .says("- triggers.key_1 = \"set\"  # forces")
        .says("suffix will be replaced\n      # The new one is created first.");
    // The state does not say which of its values are secrets.
    stack("destroy", "")
        .tfbox("show p")
        .says("result = (sensitive)");
}

#[test]
fn a_legacy_plan_is_reviewed_but_never_applied() {
    let stack = stack(
        "update-replace",
        &guard(r#"deny = [{ provider = "tls", changed = "early_*" }]"#, ""),
    );
    assert_eq!(
        stack.tfbox("review p --json").exits(3).findings("address"),
        ["tls_self_signed_cert.site"]
    );
    stack.tfbox("apply p").fails("was not saved by tfbox");
}

#[test]
fn the_library_has_the_whole_file() {
    let create = parsed("create");
    assert_eq!(create.terraform_version, "0.11.14");
    assert_eq!(create.provider_sha256s["random"].len(), 64);
    assert!(create.variables.contains_key("greeting"));
    assert!(
        create.diff.modules[0].resources["local_file.note"].attributes["sensitive_content"]
            .sensitive
    );
    assert_eq!(
        create.state.modules[0].resources["data.null_data_source.now"]
            .primary
            .as_ref()
            .unwrap()
            .id,
        "static"
    );
    let config = &create.module.config;
    let ratio = config.locals.iter().find(|it| it.name == "ratio").unwrap();
    assert_eq!(ratio.body.arguments["value"].as_str(), "0.5");
    let labels = config
        .variables
        .iter()
        .find(|it| it.name == "labels")
        .unwrap();
    assert_eq!(
        serde_json::to_value(&labels.default).unwrap(),
        json!({ "team": "café", "tier": "2" })
    );
    let node = config
        .resources
        .iter()
        .find(|it| it.name == "node")
        .unwrap();
    assert_eq!(
        node.count.arguments["count"].to_text(),
        "${length(var.zones)}"
    );
    assert_eq!(
        config
            .resources
            .iter()
            .filter(|it| it.mode == Mode::Data)
            .count(),
        2
    );
    assert!(config.outputs[0].sensitive);

    let targets = parsed("targets");
    assert_eq!(targets.targets, ["null_resource.wanted[1]", "module.extra"]);
    assert_eq!(
        targets.backend.unwrap().config["path"].to_text(),
        "state/demo.tfstate"
    );
    assert_eq!(
        targets
            .module
            .config
            .terraform
            .unwrap()
            .backend
            .unwrap()
            .r#type,
        "local"
    );
    assert_eq!(
        parsed("nested-modules").module.children["blue"].children["store"].path,
        ["blue", "store"]
    );
    assert!(parsed("destroy").destroy && !create.destroy);
    let tainted = parsed("tainted");
    assert_eq!(
        tainted.state.modules[0].resources["null_resource.old"]
            .deposed
            .len(),
        1
    );
    let provisioners = tainted
        .module
        .config
        .resources
        .iter()
        .flat_map(|it| &it.provisioners);
    let provisioners: Vec<_> = provisioners
        .map(|it| (&*it.r#type, it.when, it.on_failure))
        .collect();
    assert_eq!(
        provisioners,
        [("local-exec", When::Create, OnFailure::Continue)]
    );
}
