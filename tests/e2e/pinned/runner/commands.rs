//! How the CLI is called, and how its failures reach the controller.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

use serde_json::Value;
use tonic::Status;

use crate::support::clis::{ALL, NEWEST};
use crate::support::http_backend::HttpBackend;

/// Puts a script before the CLI that writes each command line to `calls`.
fn logging(farm: Farm) -> Farm {
    let (real, calls) = (tool("clis/bin/terraform"), farm.scratch.dir.join("calls"));
    let script = format!("#!/bin/sh\necho \"$@\" >>{calls:?}\nexec {real:?} \"$@\"\n");
    farm.scratch
        .write("bin/terraform", script)
        .make_executable("bin/terraform");
    let path = format!(
        "{}/bin:{}",
        farm.scratch.dir.display(),
        farm.scratch.env["PATH"].display()
    );
    farm.with_env("PATH", path)
}

fn last_call(farm: &Farm, command: &str) -> String {
    farm.scratch
        .read("calls")
        .lines()
        .rfind(|it| it.starts_with(command))
        .unwrap()
        .to_owned()
}

/// The type of the one detail, and its value.
fn detail(status: &Status) -> (String, Message) {
    let rich = Message(status.details().to_vec());
    assert_eq!(
        (rich.part(1).0, rich.text(2), rich.all(3).len()),
        (vec![13], status.message().to_owned(), 1)
    );
    (rich.part(3).text(1), rich.part(3).part(2))
}

pub fn on_http(server: &HttpBackend, module: &str) -> Source {
    let url = server.table().split('"').nth(3).unwrap().to_owned();
    let settings =
        ["address", "lock_address", "unlock_address"].map(|it| format!("{it} = {url:?}\n"));
    Source::new(module).backend(&format!(
        "backend \"http\" {{\n{}retry_max = 0\n}}",
        settings.concat()
    ))
}

#[test]
fn the_resource_decides_on_locking_and_pace() {
    let farm = logging(Farm::new());
    let pod = farm.pod();
    for (plan, flag) in [
        (json!(null), true),
        (json!({}), true),
        (json!({ "lock": true }), true),
        (json!({ "lock": false }), false),
    ] {
        let spec =
            json!({ "plan": plan, "parallelism": 3, "tfstate": { "lockTimeout": "1m30.5s" } });
        pod.reconcile(&farm, &Source::new(DB).spec(spec)).unwrap();
        let (plan, apply) = (last_call(&farm, "plan"), last_call(&farm, "apply"));
        assert!(
            plan.contains(&format!("-lock={flag} -lock-timeout=90500ms"))
                && !plan.contains("-parallelism"),
            "{plan}"
        );
        assert!(
            apply.contains("-parallelism=3") && !apply.contains("-lock"),
            "{apply}"
        );
    }
    assert!(last_call(&farm, "init").contains("-force-copy -upgrade"));
}

#[test]
fn a_lock_comes_with_its_id_and_can_be_forced() {
    for cli in ALL {
        let farm = Farm::with_cli(cli);
        let pod = farm.pod();
        let round = pod.set_up(&farm, &Source::new(DB)).unwrap();
        round.plan_and_save().unwrap();
        farm.hold_lock("33cc-44dd");
        let table = "error acquiring the state lock: Lock Info:\n  ID:        33cc-44dd\n  Path:      \n  Operation: OperationTypeApply\n  \
                     Who:       other@pod\n  Version:   1.15.5\n  Created:   2026-01-02 03:04:05 +0000 UTC\n";
        for (rpc, answer) in [
            ("Apply", round.load_and_apply()),
            ("Destroy", round.ask("Destroy")),
        ] {
            let (r#type, reply) = detail(&answer.fails(Code::Internal, table));
            assert_eq!(
                [r#type, reply.text(1), reply.text(2)],
                [
                    &format!("type.googleapis.com/runner.{rpc}Reply"),
                    "not ok",
                    "33cc-44dd"
                ]
            );
        }
        let (r#type, reply) = detail(&round.plan_to("tfplan").fails(Code::Internal, table));
        assert_eq!(
            [r#type, reply.text(2), reply.text(3)],
            [
                "type.googleapis.com/runner.PlanReply",
                "not ok",
                "33cc-44dd"
            ]
        );

        let old = pod
            .set_up(&farm, &Source::new(DB).by(Version::Old))
            .unwrap()
            .plan_to("tfplan");
        assert!(
            old.fails(Code::Unknown, "Error acquiring the state lock")
                .details()
                .is_empty()
        );

        let round = pod.set_up(&farm, &Source::new(DB)).unwrap();
        pod.call("ForceUnlock", Message::of("11aa-22bb"))
            .fails(Code::Unknown, "exit status 1");
        let unlocked = pod.call("ForceUnlock", Message::of("33cc-44dd")).unwrap();
        assert_eq!(
            unlocked.text(1),
            "Successfully unlocked state with lock identifier: 33cc-44dd"
        );
        assert!(unlocked.flag(2) && round.plan_to("tfplan").unwrap().flag(1));
    }
}

#[test]
fn a_lock_with_no_table_comes_with_an_empty_id() {
    let farm = Farm::new();
    let (pod, server) = (farm.pod(), HttpBackend::start());
    let round = pod.set_up(&farm, &on_http(&server, DB)).unwrap();
    server.stored().lock = Some("no JSON".to_owned());
    let status = round
        .plan_to("tfplan")
        .fails(Code::Internal, "error acquiring the state lock: ");
    assert_eq!(detail(&status).1.text(2), "not ok");
}

#[test]
fn another_failure_reads_as_the_plain_cli_prints_it() {
    for cli in NEWEST {
        let farm = Farm::with_cli(cli);
        let pod = farm.pod();
        let plain = |dir: &str, command: &str| {
            Ran::of(
                farm.scratch
                    .command(cli.name)
                    .args([command, "-no-color"])
                    .current_dir(dir),
            )
            .exits(1)
            .stderr
        };
        let round = pod
            .set_up(
                &farm,
                &Source::new("output \"a\" {\n  value = local.b\n}\n"),
            )
            .unwrap();
        let status = round.plan_to("tfplan").fails(Code::Internal, "");
        assert_eq!(
            status.message(),
            format!("exit status 1\n{}", plain(&round.dir, "plan"))
        );
        assert!(status.details().is_empty());

        let round = pod
            .instance(&farm, &Source::new("module \"m\" {}\n"))
            .unwrap();
        assert_eq!(
            round.init().fails(Code::Internal, "").message(),
            plain(&round.dir, "init")
        );
    }
}

#[test]
fn an_error_keeps_the_values_that_are_no_secret() {
    let check = |name: &str, condition: &str| {
        format!(
            "output \"{name}\" {{\nvalue = 1\nprecondition {{\ncondition = {condition}\nerror_message = \"No.\"\n}}\n}}\n"
        )
    };
    let module = format!(
        "variable \"size\" {{}}\nvariable \"token\" {{}}\nlocals {{ part = substr(var.token, 4, 4) }}\n{}{}",
        check("a", "var.size == \"huge\""),
        check("b", "local.part == \"\"")
    );
    // The CLI cannot take a mark here, so its second plan has none.
    let unmarked =
        "resource \"terraform_data\" \"a\" { for_each = toset([substr(var.token, 0, 1)]) }";
    for cli in ALL {
        let farm = Farm::with_cli(cli);
        farm.secret("keys", &[("token", SECRET)]);
        let spec = json!({ "vars": [{ "name": "size", "value": "hueg" }], "varsFrom": [{ "kind": "Secret", "name": "keys" }] });
        let (pod, source) = (farm.pod(), Source::new(&module).spec(spec));
        let failure = |source: &Source, text| {
            let planned = pod.set_up(&farm, source).unwrap().plan_to("tfplan");
            let status = planned.fails(Code::Internal, text);
            assert!(!status.message().contains("5521"), "{status}");
        };
        failure(&source, "│ var.size is \"hueg\"");
        failure(&source.clone().file("each.tf", unmarked), "No.");

        let values = json!({ "size": "hueg", "token": "${{ .keys.token }}" });
        let mixed = json!({ "values": values, "readInputsFromSecrets": [{ "name": "keys", "as": "keys" }] });
        let module = module.replace("var.token", "var.values.token") + "variable \"values\" {}";
        failure(&source.file("main.tf", module).spec(mixed), "No.");
    }
}

#[test]
fn targets_limit_a_run() {
    let (farm, source) = (
        Farm::new(),
        Source::new(&format!("{DB}resource \"terraform_data\" \"web\" {{}}")),
    );
    let pod = farm.pod();
    pod.reconcile(
        &farm,
        &source
            .clone()
            .spec(json!({ "targets": ["terraform_data.web"] })),
    )
    .unwrap();
    assert_eq!(farm.resources(), ["web"]);
    pod.reconcile(&farm, &source).unwrap();
    assert_eq!(farm.resources(), ["db", "web"]);
}

#[test]
fn an_apply_that_failed_succeeds_once_the_obstacle_is_gone() {
    let farm = Farm::new();
    let shed = farm.home().join("shed");
    let (pod, source) = (
        farm.pod(),
        Source::new(&policy::running(&format!("mkdir {}", shed.display()))),
    );
    std::fs::create_dir(&shed).unwrap();
    pod.reconcile(&farm, &source)
        .fails(Code::Internal, "File exists");
    std::fs::remove_dir(&shed).unwrap();
    pod.reconcile(&farm, &source).unwrap();
    assert!(shed.is_dir());
}

#[test]
fn a_plan_is_logged_before_its_apply_on_request() {
    for (setting, shows) in [("1", 1), ("0", 0)] {
        let farm = logging(Farm::new()).with_env("LOG_HUMAN_READABLE_PLAN", setting);
        let pod = farm.pod();
        let round = pod.set_up(&farm, &Source::new(DB)).unwrap();
        round.plan_to("other").unwrap();
        pod.call("Apply", round.apply_request("other")).unwrap();
        let calls = farm.scratch.read("calls");
        assert_eq!(
            calls
                .split("apply -")
                .next()
                .unwrap()
                .matches("show -no-color")
                .count(),
            shows
        );
        assert_eq!(
            pod.end()
                .matches("terraform_data.db will be created")
                .count(),
            shows
        );
    }
}

#[test]
fn backend_settings_from_secrets_stay_out_of_arguments_and_errors() {
    let (farm, server) = (logging(Farm::new()), HttpBackend::start());
    farm.secret(
        "login",
        &[("username", "me"), ("password", SECRET), ("unused", "1")],
    );
    let references = |keys: Value| json!({ "backendConfigsFrom": [{ "kind": "Secret", "name": "login", "keys": keys }] });
    let (pod, source) = (farm.pod(), on_http(&server, DB));
    pod.reconcile(
        &farm,
        &source
            .clone()
            .spec(references(json!(["username", "password"]))),
    )
    .unwrap();
    assert_eq!(
        server.stored().authorization,
        "Basic bWU6dG9rLTU1MjEtZmFrZQ=="
    );
    assert!(!farm.scratch.read("calls").contains(SECRET));
    pod.set_up(&farm, &source.spec(references(json!(["gone"]))))
        .fails(Code::Internal, "An argument named \"gone\" is not expected");

    let quoted =
        Source::new(DB).backend(&format!("backend \"http\" {{\n pasword = {SECRET:?}\n}}"));
    pod.set_up(&farm, &quoted)
        .fails(Code::Internal, "pasword = \"(sensitive)\"");

    farm.create(
        "configmaps",
        &json!({ "metadata": { "name": "more" }, "data": { "labels": "{ team = \"a\" }" } }),
    );
    pod.reconcile(
        &farm,
        &Source::new(DB)
            .spec(json!({ "backendConfigsFrom": [{ "kind": "ConfigMap", "name": "more" }] })),
    )
    .unwrap();
    assert_eq!(
        farm.get("secrets/tfstate-default-orchard").unwrap()["metadata"]["labels"]["team"],
        "a"
    );
    assert!(!pod.end().contains(SECRET));
}

#[test]
fn a_lock_can_block_init_too() {
    let farm = Farm::new();
    let pod = farm.pod();
    let local = pod
        .reconcile(&farm, &Source::new(DB).without_backend())
        .unwrap()
        .path("terraform.tfstate");
    let source = Source::new(DB).file("terraform.tfstate", std::fs::read(local).unwrap());
    pod.set_up(&farm, &Source::new(DB)).unwrap();
    farm.hold_lock("33cc-44dd");
    let (r#type, reply) = detail(
        &pod.set_up(&farm, &source)
            .fails(Code::Internal, "Lock Info:"),
    );
    assert_eq!(
        [r#type, reply.text(2)],
        ["type.googleapis.com/runner.InitReply", "33cc-44dd"]
    );
}
