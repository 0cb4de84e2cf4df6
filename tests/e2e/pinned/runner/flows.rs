//! Each of the controller's flows, for both its versions, with state in the `kubernetes` backend.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

use crate::support::clis::{ALL, NEWEST};

const CROP: &str = r#"
variable "crop" {}
resource "terraform_data" "db" { input = var.crop }
output "crop" { value = terraform_data.db.output }
"#;

fn growing(crop: &str, version: Version) -> Source {
    Source::new(CROP)
        .by(version)
        .spec(json!({ "vars": [{ "name": "crop", "value": crop }] }))
}

/// Controller 0.9 passes only the port.
fn pod(farm: &Farm, version: Version) -> Pod {
    if version == Version::Old {
        farm.pod_with("")
    } else {
        farm.pod()
    }
}

#[test]
fn every_cli_takes_a_resource_from_creation_to_deletion() {
    for (cli, version) in ALL
        .into_iter()
        .flat_map(|cli| Version::BOTH.map(|it| (cli, it)))
    {
        let (farm, source) = (Farm::with_cli(cli), growing("pear", version));
        let pod = pod(&farm, version);
        let round = pod.reconcile(&farm, &source).unwrap();
        round.write_outputs("harvest").unwrap();
        let stored = pod
            .call(
                "GetOutputs",
                Message::of(&farm.namespace).with(2, "harvest"),
            )
            .unwrap();
        assert_eq!(
            [stored.part(1).text(1), stored.part(1).text(2)],
            ["crop", "pear"]
        );
        assert_eq!(farm.resources(), ["db"]);
        assert!(!round.plan_to("tfdrift").unwrap().flag(1));
        round.clean_up();

        let round = pod
            .reconcile(
                &farm,
                &Source {
                    is_deleted: true,
                    ..source.clone()
                },
            )
            .unwrap();
        pod.finalize(&farm, &source, "harvest").unwrap();
        round.clean_up();
        assert_eq!(farm.resources(), [""; 0]);
        assert!(
            farm.names("secrets", "tfplan").is_empty() && farm.get("secrets/harvest").is_none()
        );
        assert_eq!(farm.scratch.temporary_files(), [""; 0]);
    }
}

#[test]
fn a_plan_waits_for_approval_and_is_applied_by_another_pod() {
    for (cli, version) in NEWEST
        .into_iter()
        .flat_map(|cli| Version::BOTH.map(|it| (cli, it)))
    {
        let (farm, source) = (Farm::with_cli(cli), growing("pear", version));
        let first = pod(&farm, version);
        let round = first.set_up(&farm, &source).unwrap();
        assert!(round.plan_and_save().unwrap().flag(1));
        assert!(round.outputs().is_empty());
        let saved = std::fs::read(round.path("tfplan")).unwrap();
        first.end();
        assert_eq!(farm.resources(), [""; 0]);

        // What was approved is applied, whatever the resource says by now.
        let edited = source.file(
            "main.tf",
            format!("{CROP}resource \"terraform_data\" \"more\" {{}}"),
        );
        let second = pod(&farm, version);
        let round = second
            .set_up(&farm, &edited.spec(json!({ "refreshBeforeApply": true })))
            .unwrap();
        round.load_and_apply().unwrap();
        assert_eq!(std::fs::read(round.path("tfplan")).unwrap(), saved);
        assert_eq!(
            (round.output("crop"), farm.resources()),
            (json!("pear"), vec!["db".to_owned()])
        );
        round
            .load_and_apply()
            .unwrap_err()
            .message()
            .find("Saved plan is stale")
            .unwrap();
    }
}

#[test]
fn manual_approval_in_the_new_version_plans_again_and_shows_webhooks_the_plan() {
    let (farm, source) = (Farm::new(), growing("pear", Version::New));
    farm.pod()
        .set_up(&farm, &source)
        .unwrap()
        .plan_and_save()
        .unwrap();
    let pod = farm.pod();
    let round = pod.set_up(&farm, &source.approved()).unwrap();
    round.plan_to("tfplan").unwrap();
    let shown: serde_json::Value = round
        .show("ShowPlanFile", "tfplan")
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(
        shown["resource_changes"][0]["change"]["after"]["input"],
        "pear"
    );
    round.save(REVISION).unwrap();
    round.load_and_apply().unwrap();
    assert_eq!(farm.resources(), ["db"]);
}

#[test]
fn force_applies_even_with_no_changes() {
    for version in Version::BOTH {
        let (farm, source) = (
            Farm::new(),
            growing("pear", version).spec(json!({ "force": true })),
        );
        let pod = pod(&farm, version);
        let round = pod.reconcile(&farm, &source).unwrap();
        assert!(!round.plan_and_save().unwrap().flag(1));
        round
            .load(if version == Version::New {
                ""
            } else {
                version.plan_id()
            })
            .unwrap();
        assert_eq!(
            pod.call("Apply", round.apply_request("tfplan"))
                .unwrap()
                .text(1),
            "ok"
        );
    }
}

#[test]
fn drift_is_described_and_then_mended() {
    for version in Version::BOTH {
        let farm = Farm::new();
        let sign = farm.home().join("sign");
        let source = Source::new(&format!(
            "resource \"local_file\" \"sign\" {{\nfilename = {sign:?}\ncontent = \"a\"\n}}"
        ));
        let (pod, source) = (pod(&farm, version), source.by(version));
        pod.reconcile(&farm, &source).unwrap().clean_up();
        std::fs::remove_file(&sign).unwrap();
        let round = pod.set_up(&farm, &source).unwrap();
        assert!(round.plan_to("tfdrift").unwrap().flag(1));
        assert!(
            round
                .show("ShowPlanFileRaw", "tfdrift")
                .unwrap()
                .contains("# local_file.sign will be created")
        );
        assert!(!sign.exists());
        round.plan_and_save().unwrap();
        round.load_and_apply().unwrap();
        assert!(sign.exists());
    }
}

#[test]
fn with_nothing_to_destroy_no_plan_is_created() {
    let (farm, source) = (Farm::new(), growing("pear", Version::New));
    let (pod, going) = (farm.pod(), source.clone().spec(json!({ "destroy": true })));
    let flags = |source: &Source| {
        let planned = pod
            .set_up(&farm, source)
            .unwrap()
            .plan_to("tfplan")
            .unwrap();
        (planned.flag(1), planned.flag(4))
    };
    assert_eq!(
        (flags(&going), flags(&source)),
        ((false, false), (true, true))
    );
    pod.reconcile(&farm, &source).unwrap();
    assert_eq!(
        (flags(&going), flags(&source)),
        ((true, true), (false, true))
    );
    assert_eq!(flags(&going.without_backend()), (false, false));
}

#[test]
fn a_deletion_may_be_a_pods_only_call() {
    for version in Version::BOTH {
        let (farm, source) = (Farm::new(), growing("pear", version));
        let first = pod(&farm, version);
        first
            .reconcile(&farm, &source)
            .unwrap()
            .write_outputs("harvest")
            .unwrap();
        first.end();
        let second = pod(&farm, version);
        second.finalize(&farm, &source, "").unwrap();
        second.call("CleanupDir", Message::default()).unwrap();
        let text = if version == Version::New {
            "no existing plan secrets found to delete"
        } else {
            "not found"
        };
        second
            .finalize(&farm, &source, "harvest")
            .fails(Code::NotFound, text);
        assert!(farm.get("secrets/harvest").is_some());
        assert_eq!(farm.resources(), ["db"]);

        second
            .set_up(&farm, &source)
            .unwrap()
            .plan_and_save()
            .unwrap();
        second
            .finalize(&farm, &source, "gone")
            .fails(Code::NotFound, "secrets \"gone\" not found");
        farm.revoke_role();
        let code = if version == Version::New {
            Code::Unknown
        } else {
            Code::Internal
        };
        second
            .finalize(&farm, &source, "")
            .fails(code, "is forbidden");
    }
}

#[test]
fn a_workspace_has_its_own_state_and_plan() {
    for cli in NEWEST {
        let module = format!("{DB}output \"in\" {{ value = terraform.workspace }}");
        let (farm, source) = (
            Farm::with_cli(cli),
            Source::new(&module).spec(json!({ "workspace": "blue" })),
        );
        let pod = farm.pod();
        for _ in ["created", "selected"] {
            assert_eq!(pod.reconcile(&farm, &source).unwrap().output("in"), "blue");
        }
        assert_eq!(farm.names("secrets", "tfplan"), ["tfplan-blue-orchard"]);
        assert_eq!(
            (farm.resources_in("blue").len(), farm.resources().len()),
            (1, 0)
        );
        pod.finalize(&farm, &source, "").unwrap();
        assert_eq!(farm.names("secrets", "tfplan"), [""; 0]);
        let unfit = source.spec(json!({ "workspace": "-help" }));
        pod.set_up(&farm, &unfit)
            .fails(Code::Unknown, "failed to select workspace -help");
    }
}

#[test]
fn with_the_backend_disabled_the_modules_own_is_used() {
    for version in Version::BOTH {
        let (farm, source) = (Farm::new(), growing("pear", version));
        let source = source
            .clone()
            .file("own.tf", source.backend_text(&farm))
            .without_backend();
        let pod = pod(&farm, version);
        let round = pod.set_up(&farm, &source).unwrap();
        let planned = round.plan_and_save().unwrap();
        assert!(planned.flag(1) && !planned.flag(4));
        assert_eq!(farm.unzipped(&["tfplan-default-orchard"]), b"dummy plan");
        let stored = farm.get("secrets/tfplan-default-orchard").unwrap();
        assert_eq!(
            stored["metadata"]["annotations"]["savedPlan"],
            version.plan_id()
        );
        round.load_and_apply().unwrap();
        assert_eq!(farm.resources(), ["db"]);

        let deleted = Source {
            is_deleted: true,
            ..source.clone()
        };
        let kept = json!({ "destroyResourcesOnDeletion": false });
        for going in [
            deleted.clone(),
            source.clone().spec(json!({ "destroy": true })),
        ] {
            pod.reconcile(&farm, &deleted.clone().spec(kept.clone()))
                .unwrap();
            assert_eq!(farm.resources(), ["db"]);
            pod.reconcile(&farm, &going).unwrap();
            assert_eq!(farm.resources(), [""; 0]);
        }
    }
}

#[test]
fn only_the_new_versions_backend_overrides_the_modules() {
    let (farm, source) = (
        Farm::new(),
        Source::new(&format!("{DB}terraform {{\n backend \"local\" {{}}\n}}")),
    );
    let pod = farm.pod();
    pod.set_up(&farm, &source.clone().by(Version::Old))
        .fails(Code::Unknown, "Duplicate");
    pod.reconcile(
        &farm,
        &source.file("tfbox.toml", "backend.type = \"local\""),
    )
    .unwrap();
    assert_eq!(farm.resources(), ["db"]);
}

#[test]
fn whoever_breaks_the_glass_can_run_the_plain_cli() {
    let (farm, source) = (Farm::new(), growing("pear", Version::New));
    let pod = farm.pod();
    let round = pod.set_up(&farm, &source).unwrap();
    assert!(
        round
            .root
            .ends_with(&format!("/{}-orchard", farm.namespace))
    );
    let ask = |rpc| {
        pod.call(rpc, Message::default())
            .map(|it| (it.text(1), it.flag(2)))
            .unwrap()
    };
    assert_eq!(
        ask("StartBreakTheGlassSession"),
        ("break the glass session started".into(), true)
    );
    assert_eq!(
        ask("HasBreakTheGlassSessionDone"),
        ("break the glass session not done".into(), false)
    );
    let mut plain = farm.scratch.command("terraform");
    Ran::of(
        plain
            .args(["plan", "-no-color", "-input=false"])
            .current_dir(&round.dir),
    )
    .succeeds()
    .says("\"pear\"");
    assert_eq!(std::fs::read_to_string("/tmp/.break-glass").unwrap(), "1");
    std::fs::remove_file("/tmp/.break-glass").unwrap();
    assert_eq!(
        ask("HasBreakTheGlassSessionDone"),
        ("break the glass session done".into(), true)
    );

    // A pod that is deleted ends the session, or the controller would ask for ever.
    ask("StartBreakTheGlassSession");
    pod.terminate();
    while !ask("HasBreakTheGlassSessionDone").1 {}
    std::fs::remove_file("/tmp/.break-glass").unwrap();
}

#[test]
fn a_resource_can_have_its_module_from_a_source() {
    let farm = Farm::new();
    let source = Source::new("")
        .file("tfbox.toml", "source = \"./module\"")
        .file("module/db.tf", format!("{DB}{}", echo("v")))
        .spec(serde_json::json!({ "vars": [{ "name": "v", "value": "given" }] }));
    assert_eq!(
        farm.pod().reconcile(&farm, &source).unwrap().output("v"),
        "given"
    );
    assert_eq!(farm.resources(), ["db"]);
}

#[test]
fn a_controller_is_served_as_what_it_is_or_refused() {
    let (farm, source) = (Farm::new(), growing("pear", Version::Middle));
    let pod = farm.pod();
    let round = pod.reconcile(&farm, &source).unwrap();
    assert_eq!(round.output("crop"), "pear");
    let stored = farm.get("secrets/tfplan-default-orchard").unwrap();
    assert_eq!(
        stored["metadata"]["ownerReferences"][0]["apiVersion"],
        "infra.contrib.fluxcd.io/v1alpha1"
    );

    let later = source.resource(&farm).replace("v1alpha1", "v2");
    let cli = pod
        .call("LookPath", Message::of("terraform"))
        .unwrap()
        .text(1);
    let request = Message::of(&round.dir)
        .with(2, cli)
        .with(3, later)
        .with(4, "r-2");
    pod.call("NewTerraform", request)
        .fails(Code::Unknown, "does not serve a resource of version");

    let round = pod
        .instance(&farm, &source.clone().by(Version::Old))
        .unwrap();
    pod.call(
        "Init",
        Message::of(&round.id).with(4, source.resource(&farm)),
    )
    .fails(Code::Unknown, "does not serve controller 0.12");
}

#[test]
fn opentofu_under_the_name_terraform_is_opentofu() {
    let farm = Farm::new();
    let links = farm.scratch.dir.join("links");
    std::fs::remove_file(links.join("terraform")).unwrap();
    std::fs::copy(tool("clis/bin/tofu"), links.join("terraform")).unwrap();
    let module = "variable \"size\" { default = \"small\" }\noutput \"size\" { value = var.size }";

    let spec = json!({ "vars": [{ "name": "size", "value": "large" }] });
    let source = Source::new("").file("more.tofu", module).spec(spec);
    let size = farm.pod().reconcile(&farm, &source).unwrap().output("size");
    assert_eq!(size, "large");

    let stack =
        Stack::new("", "cli = \"terraform\"\nvars.size = \"large\"").with_env("PATH", links);
    stack.write("more.tofu", module).apply().succeeds();
    assert_eq!(stack.output("size"), "\"large\"");
}
