//! What a resource takes from Secrets that is no secret: plain outputs, and settings beside keys.

use serde_json::json;

use crate::support::flux::*;
use crate::support::*;

const SUBNET: &str = "subnet-0a1b2c3d4e5f";

fn plan_text(pod: &Pod, farm: &Farm, source: &Source) -> String {
    let round = pod.set_up(farm, source).unwrap();
    round.plan_to("tfplan").unwrap();
    round.show("ShowPlanFileRaw", "tfplan").unwrap()
}

/// Puts each of `names` from the Secret `network` into a text.
fn using(names: &str) -> Source {
    let one = |name| {
        format!(
            "variable \"{name}\" {{}}\nresource \"terraform_data\" \"{name}\" {{ input = \"in ${{var.{name}}}\" }}\n"
        )
    };
    let module = String::from_iter(names.split(' ').map(one));
    Source::new(&module).spec(json!({ "varsFrom": [{ "kind": "Secret", "name": "network" }] }))
}

#[test]
fn an_output_is_a_secret_only_if_it_was_one_in_its_own_stack() {
    let network = format!(
        r#"
        locals {{ key = sensitive("key-7731-fake") }}
        resource "terraform_data" "copy" {{ input = sensitive("copy-9920-fake") }}
        output "subnet" {{ value = "{SUBNET}" }}
        output "zones" {{ value = ["north-a"] }}
        output "password" {{
          value     = local.key
          sensitive = true
        }}
        output "region" {{
          value     = "hidden-1-fake"
          sensitive = true
        }}
        output "url" {{ value = "pg://${{nonsensitive(local.key)}}" }}
        output "copy" {{ value = nonsensitive(sensitive(terraform_data.copy.output)) }}"#
    );
    let farm = Farm::new();
    let pod = farm.pod();
    let round = pod
        .reconcile(&farm, &Source::new(&network).named("network"))
        .unwrap();
    round.write_outputs("network").unwrap();

    let dependant = using("subnet zones password region url copy");
    let text = plan_text(&pod, &farm, &dependant);
    assert!(
        text.contains(&format!("in {SUBNET}"))
            && text.contains("north-a")
            && !text.contains("-fake"),
        "{text}"
    );

    let spec = json!({
        "readInputsFromSecrets": [{ "name": "network", "as": "net" }],
        "values": { "subnet": "${{ .net.subnet }}", "password": "${{ .net.password }}" },
    });
    let module = "variable \"values\" {}\nresource \"terraform_data\" \"a\" { input = var.values }";
    let text = plan_text(&pod, &farm, &Source::new(module).spec(spec));
    assert!(text.contains(SUBNET) && !text.contains("-fake"), "{text}");

    // Upstream's runner replaces the data, and leaves the annotation.
    farm.edit("secrets/network", |it| {
        it["stringData"] = json!({ "subnet": SECRET })
    });
    assert!(!plan_text(&pod, &farm, &dependant).contains(SECRET));
}

#[test]
fn an_alias_is_as_sensitive_as_its_output() {
    let network = format!(
        "output \"a\" {{ value = {SUBNET:?} }}\noutput \"b\" {{\nvalue = {SECRET:?}\nsensitive = true\n}}"
    );
    let swapped =
        json!({ "writeOutputsToSecret": { "name": "network", "outputs": ["a:b", "b:a"] } });
    let farm = Farm::new();
    let pod = farm.pod();
    let round = pod
        .reconcile(&farm, &Source::new(&network).named("network").spec(swapped))
        .unwrap();
    round.outputs();
    round
        .write_data("network", &[("b", SUBNET), ("a", SECRET)], &[])
        .unwrap();
    let text = plan_text(&pod, &farm, &using("a b"));
    assert!(text.contains(SUBNET) && !text.contains(SECRET), "{text}");
}

#[test]
fn output_secrets_of_every_release_still_tell_what_is_plain() {
    let farm = Farm::new();
    farm.create(
        "secrets",
        &include_str!("../../../formats/output-secret-1.json")
            .parse()
            .unwrap(),
    );
    let text = plan_text(&farm.pod(), &farm, &using("subnet password"));
    assert!(text.contains(SUBNET) && !text.contains(SECRET), "{text}");
}

#[test]
fn a_region_and_a_boolean_beside_the_keys_can_be_read() {
    let farm = Farm::new()
        .with_env("AWS_REGION", "eu-west-1")
        .with_env("BYPASS_PROXY", "true")
        .with_env("DSN", SECRET);
    farm.secret("aws", &[("AWS_REGION", "eu-west-1"), ("DSN", SECRET)])
        .secret("network", &[("region", "us-east-2"), ("public", "true")]);
    let more =
        format!("resource \"terraform_data\" \"a\" {{ input = [\"eu-west-1a\", {SECRET:?}] }}");
    let pod = farm.pod();

    // The runner may not read the second Secret, or it has gone since the pod began.
    for secret in ["aws", "unread"] {
        let template = json!({ "runnerPodTemplate": { "spec": { "envFrom": [{ "secretRef": { "name": secret } }] } } });
        let text = plan_text(
            &pod,
            &farm,
            &using("region public").file("a.tf", &more).spec(template),
        );
        for shown in ["eu-west-1a", "in us-east-2", "in true"] {
            assert!(text.contains(shown) && !text.contains(SECRET), "{text}");
        }
    }
}
