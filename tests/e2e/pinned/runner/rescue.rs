//! State that the backend would not take, and what a lost pod may have made.

use serde_json::Value;
use tonic::Code;

use super::commands::on_http;
use crate::support::clis::NEWEST;
use crate::support::flux::*;
use crate::support::http_backend::HttpBackend;
use crate::support::*;

const WHY: &str =
    "the backend refused it: HTTP error: 403\nhelp: give the runner valid credentials";

#[test]
fn state_that_the_backend_refuses_outlasts_the_pod() {
    let (farm, server) = (Farm::new(), HttpBackend::start());
    let source = on_http(&server, DB);
    server.stored().refuses_writes = true;
    farm.pod()
        .reconcile(&farm, &source)
        .fails(Code::Internal, WHY);
    let rescued = farm.names("secrets", "tfstate-rescued");
    let state: Value = serde_json::from_slice(&farm.unzipped(&rescued)).unwrap();
    assert_eq!(state["resources"][0]["name"], "db");

    // The commit is reverted, or the resource deleted, and the backend's state is empty.
    server.stored().refuses_writes = false;
    let pod = farm.pod();
    let reverted = source.clone().file("main.tf", "");
    let deleted = Source {
        is_deleted: true,
        ..source.clone()
    };
    for source in [&source, &reverted, &deleted] {
        for file in ["tfplan", "tfdrift", ""] {
            let status = pod.set_up(&farm, source).unwrap().plan_to(file);
            let status = status.fails(Code::Unknown, &rescued[0]);
            assert!(status.message().contains(WHY), "{status}");
        }
    }
    pod.finalize(&farm, &source, "").fails(Code::Internal, WHY);

    server.stored().state = state.to_string();
    farm.delete(&format!("secrets/{}", rescued[0]));
    pod.reconcile(&farm, &source).unwrap();
    assert!(
        server.stored().state.contains(
            state["resources"][0]["instances"][0]["attributes"]["id"]
                .as_str()
                .unwrap()
        )
    );
}

#[test]
fn rescued_state_of_every_release_still_holds_up_an_apply() {
    let farm = Farm::new();
    farm.create(
        "secrets",
        &include_str!("../../../formats/rescued-secret-1.json")
            .parse()
            .unwrap(),
    );
    farm.pod()
        .reconcile(&farm, &Source::new(DB))
        .fails(Code::Unknown, "tfstate-rescued-orchard-1798000000-0");
}

#[test]
fn a_rescue_waits_for_the_api_server() {
    let (farm, server) = (Farm::new(), HttpBackend::start());
    Ran::of(farm.scratch.command("mkfifo").arg("pipe")).succeeds();
    let pipe = farm.scratch.dir.join("pipe");
    let (pod, source) = (
        farm.pod(),
        on_http(
            &server,
            &policy::running(&format!("cat {}", pipe.display())),
        ),
    );
    let round = pod.set_up(&farm, &source).unwrap();
    round.plan_to("tfplan").unwrap();
    let applying = pod.begin("Apply", round.apply_request("tfplan"));
    let held = std::fs::File::create(pipe).unwrap();
    server.stored().refuses_writes = true;
    farm.revoke_role();
    drop(held);
    pod.wait_for(|it| it["summary"] == "the rescued state is not stored yet");
    farm.grant_role();
    applying
        .wait()
        .fails(Code::Internal, "is in the Secrets tfstate-rescued-orchard-");
}

#[test]
fn what_a_lost_pod_may_have_made_holds_up_the_next_apply() {
    let (farm, server) = (Farm::new(), HttpBackend::start());
    // The provisioner's parent is the CLI, which so saves nothing.
    let source = on_http(&server, &policy::running("kill -9 $PPID"));
    farm.pod()
        .reconcile(&farm, &source)
        .fails(Code::Internal, "signal");
    server.stored().lock = None;

    let (pod, mended) = (farm.pod(), on_http(&server, &policy::running("true")));
    pod.reconcile(&farm, &mended).fails(
        Code::Internal,
        "terraform_data.run may exist outside the state, as the Secret tfbox-journal-orchard says",
    );
    farm.delete("secrets/tfbox-journal-orchard");
    pod.reconcile(&farm, &mended).unwrap();
    assert_eq!(farm.names("secrets", "tfbox-journal"), [""; 0]);
}

#[test]
fn a_state_that_is_too_large_is_not_to_be_pushed_to_the_same_backend() {
    // Terraform cuts a large state into several Secrets, and OpenTofu does not.
    let farm = Farm::with_cli(NEWEST[1]);
    let noise = "[for a in range(200) : [for b in range(100) : sha512(\"${a} ${b}\")]]";
    let source = Source::new(&format!("output \"noise\" {{ value = {noise} }}"));
    let status = farm.pod().reconcile(&farm, &source).map(drop);
    let status = status.fails(Code::Internal, "data: Too long");
    assert!(status.message().contains("give the resource another"));
}
