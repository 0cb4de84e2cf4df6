//! A `cloud` block, against a stand-in for the service that keeps state and leaves runs to the CLI.

use serde_json::json;
use tonic::Code;

use crate::support::cloud::Cloud;
use crate::support::flux::*;
use crate::support::*;

#[test]
fn a_cloud_block_is_passed_on_and_reviews_still_bind() {
    let (farm, cloud) = (Farm::new(), Cloud::start("local", false));
    farm.secret("corp", &[("corp.tfrc", &cloud.host_block())]);
    let block = format!(
        "cloud {{\norganization = \"farm\"\nworkspaces {{\nname = \"orchard\"\n}}\nhostname = \"cloud.test\"\ntoken = {SECRET:?}\n}}"
    );
    farm.secret("keys", &[("pin", "pin-7731-fake")]);
    let spec = json!({ "cloud": {}, "varsFrom": [{ "kind": "Secret", "name": "keys" }], "cliConfigSecretRef": { "name": "corp" }, "vars": [{ "name": "v", "value": "pear" }] });
    let module = "variable \"v\" {}\nresource \"terraform_data\" \"db\" { input = var.v }";
    let (pod, source) = (farm.pod(), Source::new(module).backend(&block).spec(spec));
    let has_pear = || cloud.state().contains("pear");
    let guarded = |source: &Source, action: &str| {
        let step = format!(
            "[[step]]\nname = \"keep\"\nuse = \"builtin:guard\"\nconfig.deny = [{{ actions = [{action:?}] }}]"
        );
        source.clone().file("tfbox.toml", step)
    };

    pod.reconcile(&farm, &guarded(&source, "create"))
        .fails(Code::Internal, "denied by `keep`");
    assert!(!has_pear());
    assert!(
        !pod.reconcile(&farm, &source)
            .unwrap()
            .plan_to("tfdrift")
            .unwrap()
            .flag(1)
            && has_pear()
    );
    // The service ranks a workspace's own variables above those of a file, and below those of a flag.
    let readable = source.clone().spec(json!({ "storeReadablePlan": "human" }));
    let round = pod
        .reconcile(
            &farm,
            &readable.file("new.tf", "output \"v\" { value = var.v }"),
        )
        .unwrap();
    let file = round.path("generated.auto.tfvars.json");
    assert_eq!(
        std::fs::read_to_string(&file).unwrap(),
        r#"{"pin":"pin-7731-fake","v":"pear"}"#
    );
    assert_eq!(farm.scratch.mode(file.to_str().unwrap()), 0o600);
    assert!(farm.readable_plan().contains("+ v = \"pear\""));
    let going = source.spec(json!({ "destroy": true }));
    pod.reconcile(&farm, &guarded(&going, "delete"))
        .fails(Code::Internal, "denied by `keep`");
    pod.reconcile(&farm, &guarded(&going, "create")).unwrap();
    assert!(!has_pear() && !pod.end().contains(SECRET));
}
