//! Reviews bind on every route to a change, and steps reach no credential.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

fn denying(action: &str) -> String {
    format!(
        "[[step]]\nname = \"keep\"\nuse = \"builtin:guard\"\nconfig.deny = [{{ actions = [{action:?}], address = \"*.db\" }}]\n"
    )
}

#[track_caller]
fn is_denied<T>(answer: Answer<T>, version: Version) {
    let code = if version == Version::Old {
        Code::Unknown
    } else {
        Code::Internal
    };
    answer.fails(
        code,
        "the plan was denied by `keep`\nkeep: terraform_data.db: ",
    );
}

#[test]
fn a_denied_plan_is_not_offered_and_a_drift_check_only_looks() {
    for version in Version::BOTH {
        let (farm, source) = (
            Farm::new(),
            Source::new(DB)
                .by(version)
                .file("tfbox.toml", denying("create")),
        );
        let pod = farm.pod();
        let round = pod.set_up(&farm, &source).unwrap();
        is_denied(round.plan_to("tfplan"), version);
        round
            .save(REVISION)
            .fails(Code::Unknown, "cannot read the plan");
        assert!(round.plan_to("tfdrift").unwrap().flag(1));
        is_denied(pod.call("Apply", round.apply_request("tfdrift")), version);
        assert_eq!(farm.resources(), [""; 0]);
    }
}

#[test]
fn a_plan_from_another_pod_meets_the_reviews_now_in_force() {
    for (version, refresh) in Version::BOTH
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let (farm, source) = (
            Farm::new(),
            Source::new(DB)
                .by(version)
                .spec(json!({ "refreshBeforeApply": refresh })),
        );
        farm.pod()
            .set_up(&farm, &source)
            .unwrap()
            .plan_and_save()
            .unwrap();
        let guarded = source
            .file("main.tf", "")
            .file("tfbox.toml", denying("create"));
        is_denied(
            farm.pod().set_up(&farm, &guarded).unwrap().load_and_apply(),
            version,
        );
        assert_eq!(farm.resources(), [""; 0]);
    }
}

#[test]
fn a_disabled_backend_and_destroy_are_reviewed_too() {
    for version in Version::BOTH {
        let (farm, source) = (Farm::new(), Source::new(DB).by(version));
        let source = source
            .clone()
            .file("own.tf", source.backend_text(&farm))
            .without_backend();
        let pod = farm.pod();
        is_denied(
            pod.reconcile(&farm, &source.clone().file("tfbox.toml", denying("create"))),
            version,
        );
        assert_eq!(farm.resources(), [""; 0]);
        let source = source.file("tfbox.toml", denying("delete"));
        pod.reconcile(&farm, &source).unwrap();
        let going = source.spec(json!({ "destroy": true }));
        is_denied(pod.reconcile(&farm, &going), version);
        // The controller cannot report a failure of `Destroy`, so the call before it fails.
        if version == Version::New {
            let round = pod.set_up(&farm, &going).unwrap();
            is_denied(round.load(version.plan_id()), version);
        }
        assert_eq!(farm.resources(), ["db"]);
    }
}

#[test]
fn the_plan_on_disk_is_not_the_one_that_counts() {
    let farm = Farm::new();
    let pod = farm.pod();
    let other = pod
        .set_up(
            &farm,
            &Source::new("resource \"terraform_data\" \"other\" {}"),
        )
        .unwrap();
    other.plan_to("tfplan").unwrap();
    let planted = std::fs::read(other.path("tfplan")).unwrap();
    let round = pod
        .set_up(&farm, &Source::new(DB).file("tfplan", &planted))
        .unwrap();
    pod.call("Apply", round.apply_request("tfplan"))
        .fails(Code::Unknown, "was made or loaded");
    round.plan_to("tfplan").unwrap();
    std::fs::write(round.path("tfplan"), planted).unwrap();
    round.save(REVISION).unwrap();
    round.load_and_apply().unwrap();
    assert_eq!(farm.resources(), ["db"]);
}

#[test]
fn with_no_policy_a_step_gets_no_grant_that_reaches_the_pods_credentials() {
    let farm = Farm::new();
    farm.secret("corp", &[("corp.tfrc", "")])
        .secret("keys", &[("token", SECRET)]);
    let pod = farm.pod();
    let with = |configuration: &str| {
        let spec = json!({ "cliConfigSecretRef": { "name": "corp" }, "varsFrom": [{ "kind": "Secret", "name": "keys" }] });
        let source = Source::new(&format!("{}{}", echo("v"), echo("token")))
            .spec(spec)
            .mapping("v = 1", "workspace", "mapped");
        pod.reconcile(
            &farm,
            &source
                .file("s.wasm", frozen_step())
                .file("own", "mine")
                .file("tfbox.toml", configuration),
        )
    };
    let step = |rest: &str| with(&format!("[[step]]\nname = \"s\"\nuse = \"s.wasm\"\n{rest}"));
    for allow in [
        format!("read = [{:?}]", farm.scratch.dir.join("token")),
        "read = [\"../*\"]".into(),
        "exec = [[\"env\"]]".into(),
        "exec_unconfined = [[\"env\"]]".into(),
        "terraform_code = true".into(),
        "backend.type = \"kubernetes\"".into(),
        "backend.type = \"local\"".into(),
    ] {
        step(&format!("allow.{allow}")).fails(Code::Internal, "the policy does not allow");
    }
    for from in [
        "env = \"TOKEN\"",
        "command = [\"env\"]",
        "file = \"/etc/hostname\"",
    ] {
        with(&format!("secrets.s.from.{from}")).fails(Code::Internal, "the policy does not allow");
    }
    let reading = |file: &str| {
        step(&format!(
            "allow.read = [\"**\"]\nconfig.vars = [{{ read = {file:?} }}, {{ set = [\"v\", \"<0>\"] }}]"
        ))
    };
    assert_eq!(reading("own").unwrap().output("v"), "mine");
    for file in ["mapped", "corp.tfrc", "backend_override.tf"] {
        reading(file).fails(Code::Internal, "it came from a Secret");
    }
    let template =
        "[[step]]\nname = \"t\"\nuse = \"builtin:template\"\nconfig.vars.v = \"{{ .token }}\"";
    with(template).fails(
        Code::Internal,
        "`token` is sensitive; add `sensitive = [\"token\"]`",
    );
    assert!(!pod.end().contains(SECRET));
}

#[test]
fn a_step_gets_at_nothing_from_a_secret_by_a_detour() {
    let farm = Farm::new();
    let pod = farm.pod();
    let with_step = |source: Source, rest: &str| {
        let step = format!(
            "[[step]]\nname = \"s\"\nuse = \"s.wasm\"\nallow = {{ read = [\"*.tf\"], write = [\"out/*\"] }}\n{rest}"
        );
        pod.set_up(
            &farm,
            &source
                .file("s.wasm", frozen_step())
                .file("tfbox.toml", step),
        )
    };
    farm.create(
        "configmaps",
        &json!({ "metadata": { "name": "more" }, "data": { "config_path": "out/config" } }),
    );
    let redirected = Source::new(DB)
        .spec(json!({ "backendConfigsFrom": [{ "kind": "ConfigMap", "name": "more" }] }));
    with_step(
        redirected,
        "config.files = [{ write = [\"out/config\", \"\"] }]",
    )
    .fails(Code::Internal, "which Terraform would load");
    let rendered = Source::new("").mapping(DB, "workspace", "main.tf.tpl");
    with_step(rendered, "config.vars = [{ read = \"main.tf\" }]")
        .fails(Code::Internal, "it came from a Secret");

    let template = "[[step]]\nname = \"t\"\nuse = \"builtin:template\"\nconfig.vars.v = \"{{ .dsn | upper }}\"";
    let mapped = Source::new(&echo("dsn")).mapping("dsn = \"db7\"", "workspace", "s.auto.tfvars");
    pod.set_up(&farm, &mapped.file("tfbox.toml", template))
        .fails(Code::Internal, "`dsn` is sensitive");
}
