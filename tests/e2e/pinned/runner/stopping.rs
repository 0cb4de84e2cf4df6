//! SIGTERM and cancels lose nothing, and never leave the controller waiting.

use tonic::Code;

use crate::support::background::{SLOW, is_running};
use crate::support::flux::*;
use crate::support::*;

/// Plans and begins to apply. Returns the call and the id of the provisioner's shell, once that runs.
fn begin_slow_apply(pod: &Pod, round: &Round<'_>) -> (Pending, u32) {
    round.plan_to("tfplan").unwrap();
    let applying = pod.begin("Apply", round.apply_request("tfplan"));
    let id = |entry: &serde_json::Value| entry["message"].as_str()?.parse().ok();
    (
        applying,
        id(&pod.wait_for(|entry| id(entry).is_some())).unwrap(),
    )
}

#[test]
fn sigterm_lets_the_cli_save_state_and_unlock() {
    let farm = Farm::new();
    let pod = farm.pod();
    let round = pod.set_up(&farm, &Source::new(SLOW)).unwrap();
    let (applying, shell) = begin_slow_apply(&pod, &round);
    assert!(farm.is_locked() && is_running(pod.id()));
    pod.terminate();
    applying.wait().fails(Code::Internal, "the run was stopped");
    round
        .plan_to("tfplan")
        .fails(Code::Aborted, "the runner is stopping");
    round.ask("GetInventory").unwrap();
    round.clean_up();
    assert_eq!(pod.end().matches("\"stopping\"").count(), 1);
    assert!(farm.resources().contains(&"db".to_owned()) && !farm.is_locked() && !is_running(shell));
    assert_eq!(farm.scratch.temporary_files(), [""; 0]);
}

#[test]
fn a_cancel_does_too_and_the_next_call_waits_for_that() {
    let farm = Farm::new();
    let pod = farm.pod();
    let round = pod.set_up(&farm, &Source::new(SLOW)).unwrap();
    let (applying, shell) = begin_slow_apply(&pod, &round);
    applying.cancel();
    assert!(round.plan_to("tfdrift").unwrap().flag(1));
    assert!(farm.resources().contains(&"db".to_owned()) && !is_running(shell));
    assert!(
        !round
            .show("ShowPlanFileRaw", "tfdrift")
            .unwrap()
            .contains("terraform_data.db will")
    );
}

#[test]
fn a_cancelled_apply_holds_up_the_last_call_only_if_that_would_end_the_pod() {
    let (farm, server) = (Farm::new(), http_backend::HttpBackend::start());
    let disposable = serde_json::json!({ "alwaysCleanupRunnerPod": true });
    let source = super::commands::on_http(&server, SLOW).spec(disposable);
    let pod = farm.pod();
    let round = pod.set_up(&farm, &source).unwrap();
    let (applying, _) = begin_slow_apply(&pod, &round);
    let stored = server.stored();
    applying.cancel();
    let cleaning = pod.begin("CleanupDir", Message::of(&round.root));

    // This takes as long as the call above would have waited.
    a_pod_that_is_kept_answers_while_its_apply_goes_on();
    assert!(!cleaning.is_answered());
    drop(stored);
    cleaning.wait().unwrap();
    assert!(server.stored().state.contains("\"db\""));
}

#[test]
fn sigterm_ends_a_runner_whose_controller_has_gone() {
    let farm = Farm::new();
    let mut pod = farm.pod();
    pod.set_up(&farm, &Source::new(DB)).unwrap();
    pod.hang_up();
    pod.end();
    assert_eq!(farm.scratch.temporary_files(), [""; 0]);
}

#[test]
fn a_cancelled_init_is_ended_though_its_backend_never_answers() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let (farm, backend) = (
        Farm::new(),
        format!("backend \"http\" {{\naddress = \"http://{address}\"\n}}"),
    );
    let pod = farm.pod();
    let round = pod
        .instance(&farm, &Source::new(DB).backend(&backend))
        .unwrap();
    let initialising = pod.begin("Init", Message::of(&round.id));
    let _held = silent.accept().unwrap();
    initialising.cancel();

    round.clean_up();
    assert_eq!(farm.scratch.temporary_files(), [""; 0]);
    pod.reconcile(&farm, &Source::new(DB)).unwrap();
}

fn a_pod_that_is_kept_answers_while_its_apply_goes_on() {
    let (farm, server) = (Farm::new(), http_backend::HttpBackend::start());
    let pod = farm.pod();
    let round = pod
        .set_up(&farm, &super::commands::on_http(&server, SLOW))
        .unwrap();
    let (applying, _) = begin_slow_apply(&pod, &round);

    // The backend answers nothing while this is held.
    let stored = server.stored();
    applying.cancel();
    let root = std::path::PathBuf::from(&round.root);
    round.clean_up();
    assert!(root.exists());
    drop(stored);

    pod.call("LookPath", Message::of("terraform")).unwrap();
    assert!(!root.exists());
    let stored = server.stored();
    assert!(stored.state.contains("\"db\"") && stored.lock.is_none());
}
