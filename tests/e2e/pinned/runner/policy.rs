//! A runner under the operator's policy.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

/// The example's, for a runner outside a cluster.
pub fn bounded(more: &str) -> Farm {
    let farm = Farm::new();
    let example = std::fs::read_to_string(checkout().join("deploy/policy.toml")).unwrap();
    let authority = farm
        .scratch
        .read("kubeconfig")
        .parse::<serde_json::Value>()
        .unwrap()["clusters"][0]["cluster"]["certificate-authority"]
        .take();
    let paths = format!("{:?}, {authority}", farm.scratch.dir.join("kubeconfig"));
    let policy = example
        .replace("\"/var/run/secrets/kubernetes.io/serviceaccount\"", &paths)
        .replace("config_path = \"*\"", "config_path = \"**\"");
    farm.with_policy(&format!("{policy}\n{more}"))
}

#[test]
fn the_module_and_the_controllers_backend_are_held_to_it() {
    for version in Version::BOTH {
        let farm = bounded(
            "[[step]]\nname = \"owner\"\nuse = \"builtin:vars\"\nconfig.values.v = \"operator\"",
        );
        let source = Source::new(&format!(
            "{DB}{}resource \"random_pet\" \"a\" {{}}",
            echo("v")
        ))
        .by(version);
        let source = source.file("v.tfvars", "v = \"file\"").spec(
            json!({ "vars": [{ "name": "v", "value": "tenant" }], "tfVarsFiles": ["v.tfvars"] }),
        );
        let pod = farm.pod();
        assert_eq!(
            pod.reconcile(&farm, &source).unwrap().output("v"),
            "operator"
        );
        let code = if version == Version::Old {
            Code::Unknown
        } else {
            Code::Internal
        };
        pod.set_up(&farm, &source.clone().file("a.tf", policy::running("true")))
            .fails(code, "add `provisioners = [\"local-exec\"]`");
        pod.set_up(&farm, &source.backend("backend \"pg\" {}"))
            .fails(code, "the policy does not allow the `pg` backend");
    }
}

#[test]
fn a_resource_cannot_steer_the_cli_around_it() {
    let farm = bounded("");
    farm.secret("corp", &[("corp.tfrc", "")])
        .secret("state", &[("host", "https://127.0.0.1:1")]);
    let (pod, source) = (farm.pod(), Source::new(DB));
    let config = source
        .clone()
        .spec(json!({ "cliConfigSecretRef": { "name": "corp" } }));
    pod.set_up(&farm, &config)
        .fails(Code::Unknown, "add `inherit = [\"TF_CLI_CONFIG_FILE\"]`");
    pod.set_up(&farm, &source.clone().mapping("a", "home", ".gitconfig"))
        .fails(Code::Unknown, "a file mapping to `home`");
    let settings = source
        .clone()
        .spec(json!({ "backendConfigsFrom": [{ "kind": "Secret", "name": "state" }] }));
    pod.set_up(&farm, &settings)
        .fails(Code::Internal, "`host` in the `kubernetes` backend");
    let template = source.clone().file("main.tf.tpl", policy::running("true"));
    pod.set_up(&farm, &template)
        .fails(Code::Internal, "the provisioner");

    let mut redirected = source;
    redirected.env = vec![("KUBE_HOST", "https://127.0.0.1:1")];
    pod.reconcile(&farm, &redirected).unwrap();
    assert_eq!(farm.resources(), ["db"]);
}

#[test]
fn a_stored_plan_brings_no_code_that_the_policy_has_not_seen() {
    let farm = bounded("");
    let (ran, honest) = (
        farm.home().join("ran"),
        Source::new("resource \"terraform_data\" \"run\" {}"),
    );
    let plant = |module: &str| {
        let mut unbounded = farm.command("");
        unbounded.env_remove("TFBOX_POLICY");
        Pod::start(&farm, unbounded)
            .set_up(&farm, &Source::new(module))
            .unwrap()
            .plan_and_save()
            .unwrap();
    };
    plant(DB);
    let pod = farm.pod();
    pod.set_up(&farm, &honest).unwrap().load_and_apply().fails(
        Code::Internal,
        "a stored plan that the source no longer gives",
    );
    // Its changes are the same, so only the source's own code may run.
    plant(&policy::running(&format!("touch {}", ran.display())));
    pod.set_up(&farm, &honest)
        .unwrap()
        .load_and_apply()
        .unwrap();
    assert!(farm.resources() == ["run"] && !ran.exists());

    let going = Source {
        is_deleted: true,
        ..honest
    };
    farm.pod()
        .set_up(&farm, &going)
        .unwrap()
        .plan_and_save()
        .unwrap();
    pod.set_up(&farm, &going).unwrap().load_and_apply().unwrap();
    assert_eq!(farm.resources(), [""; 0]);
}

#[test]
fn a_source_can_neither_overwrite_the_state_nor_move_it() {
    let farm = bounded("");
    let (pod, source) = (farm.pod(), Source::new(DB));
    let local = pod
        .reconcile(
            &farm,
            &Source::new("resource \"terraform_data\" \"planted\" {}").without_backend(),
        )
        .unwrap();
    let planted = std::fs::read(local.path("terraform.tfstate")).unwrap();
    pod.reconcile(&farm, &source).unwrap();
    pod.set_up(&farm, &source.clone().file("terraform.tfstate", planted))
        .fails(Code::Internal, "state migration");
    assert_eq!(farm.resources(), ["db"]);
    let moved = source.file("z_override.tf", "terraform {\n backend \"local\" {}\n}");
    pod.set_up(&farm, &moved).fails(
        Code::Internal,
        "z_override.tf to override the controller's backend",
    );
}
