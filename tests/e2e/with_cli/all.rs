//! `--all`.

use std::fs;

use rustix::process::Signal;

use crate::support::background::{HeldApply, SLOW, is_running};
use crate::support::repository::*;
use crate::support::*;

fn all(top: &Stack, command: &str) -> Ran {
    top.tfbox(&format!("{command} --all --json"))
}

fn chain() -> Stack {
    let mocked = |name| after(name) + "defaults.id = \"made-up\"";
    Stack::repository(&[
        ("app", LINK, &mocked("db")),
        ("db", LINK, &mocked("net")),
        ("net", LINK, ""),
    ])
}

#[test]
fn a_chain_goes_through_its_life_and_is_destroyed_in_reverse() {
    let top = chain();
    let each = |status: &str| ["net", "db", "app"].map(|it| format!("{it} {status}"));
    assert_eq!(
        all(&top, "plan --detailed-exitcode").exits(2).statuses(),
        each("changes")
    );
    top.tfbox("plan --all")
        .succeeds()
        .says("== db ==")
        .says("1 to create, on default inputs");

    let applied = all(&top, "apply --auto-approve").succeeds();
    assert_eq!(
        (applied.statuses(), applied.count("input_reading")),
        (each("applied").into(), 0)
    );
    let outputs = all(&top, "output").succeeds().json();
    assert!(
        top.read("app/terraform.tfstate")
            .contains(outputs["db"]["id"]["value"].as_str().unwrap())
    );
    assert_eq!(all(&top, "drift").succeeds().statuses(), each("unchanged"));
    top.write("db/more.tf", "resource \"terraform_data\" \"more\" {}");
    assert_eq!(
        all(&top, "drift").exits(2).statuses(),
        ["net unchanged", "db changes", "app unchanged"]
    );

    top.tfbox("destroy --all").fails("--auto-approve");
    let events = all(&top, "destroy --auto-approve").succeeds().events();
    let deleted = events.iter().filter(|it| it["type"] == "resource_finished");
    assert_eq!(
        Vec::from_iter(deleted.map(|it| &it["stack"])),
        ["app", "db", "net"]
    );
    all(&top, "destroy --auto-approve").succeeds();
}

#[test]
fn a_failure_or_a_denial_skips_its_dependants_and_the_worst_sets_the_exit_code() {
    let guard = "[[step]]\nname = \"no\"\nuse = \"builtin:guard\"\nconfig.deny = [{ actions = [\"create\"] }]";
    let top = Stack::repository(&[
        ("broken", "resource {", ""),
        ("denied", LINK, guard),
        ("fine", LINK, ""),
        ("x", LINK, &after("broken")),
        ("y", LINK, &after("denied")),
        ("z", LINK, &after("y")),
    ]);
    assert_eq!(
        all(&top, "apply --auto-approve").exits(1).statuses(),
        [
            "broken failed",
            "denied denied",
            "fine applied",
            "x skipped",
            "y skipped",
            "z skipped"
        ]
    );
    let ran = top
        .tfbox(&format!(
            "{APPLY_ALL} --exclude broken --exclude x --format markdown"
        ))
        .exits(3);
    assert!(ran.stdout.starts_with("| Stack | Result | Changes |\n|---|---|---|\n| `denied` | **denied** | 1 to create |\n| `fine` | unchanged |"), "{}", ran.stdout);
    assert!(!top.has("denied/terraform.tfstate") && !top.has("y/.terraform"));
}

#[test]
fn a_destroy_spares_what_a_failed_stack_depends_on() {
    let top = chain();
    top.tfbox(APPLY_ALL).succeeds();
    top.write("db/more.tf", "resource {");
    assert_eq!(
        all(&top, "destroy --auto-approve --include app --include db")
            .exits(1)
            .statuses(),
        ["app failed", "db skipped"]
    );
    top.write("db/more.tf", "")
        .write("app/more.tf", "resource {");
    assert_eq!(
        all(&top, "destroy --auto-approve --exclude db --despite db")
            .exits(1)
            .statuses(),
        ["app failed", "net skipped"]
    );
}

#[test]
fn a_source_that_is_not_selected_is_read_once_for_all() {
    let top = Stack::repository(&[
        ("a", LINK, &after("net")),
        ("b", LINK, &after("net")),
        ("net", LINK, ""),
    ]);
    top.tfbox("-C net apply --auto-approve").succeeds();
    assert_eq!(
        all(&top, "apply --auto-approve --exclude net")
            .succeeds()
            .count("input_reading"),
        1
    );
}

#[test]
fn no_more_than_jobs_run_at_once() {
    let top = Stack::repository(&["a", "b", "c", "d"].map(|it| (it, DB, "")));
    let (mut running, mut most) = (std::collections::BTreeSet::new(), 0);
    for event in all(&top, "plan --jobs 2").succeeds().events() {
        match event["type"].as_str().unwrap() {
            "cli_started" => running.insert(event["stack"].to_string()),
            _ => event["type"] == "stack_finished" && running.remove(&event["stack"].to_string()),
        };
        most = most.max(running.len());
    }
    assert_eq!(most, 2);
}

#[test]
fn a_stop_lets_every_running_stack_save_and_begins_no_other() {
    let top = Stack::repository(&[("a", SLOW, ""), ("b", SLOW, ""), ("c", DB, "")]);
    let mut held = HeldApply::of(top.tfbox_command(&format!("{APPLY_ALL} --json --jobs 2")));
    let first = held.provisioner;
    let second = held.wait_for(|event| {
        event["message"]
            .as_str()?
            .parse()
            .ok()
            .filter(|&it| it != first)
    });
    held.signal(Signal::INT);
    held.signal(Signal::TERM);
    assert_eq!(
        held.wait().exits(1).statuses(),
        ["a failed", "b failed", "c skipped"]
    );
    for name in ["a", "b"] {
        top.plain(&format!("-chdir={name} state list"))
            .says("terraform_data.db");
        assert!(!top.has(&format!("{name}/.terraform.tfstate.lock.info")));
    }
    assert!(!is_running(first) && !is_running(second));
}

#[test]
fn one_stacks_secret_stays_out_of_anothers_report() {
    let net =
        echo_sensitive("token") + "output \"id\" { value = nonsensitive(\"url/${var.token}\") }";
    let top = Stack::repository(&[("net", &net, TOKEN_TO_VAR), ("app", LINK, &after("net"))]);
    for command in [
        "apply --auto-approve",
        "plan",
        "output",
        "destroy --auto-approve",
    ] {
        top.tfbox(&format!("{command} --all --verbose"))
            .succeeds()
            .never_says(SECRET);
    }
}

#[test]
fn the_example_is_applied_guarded_and_destroyed() {
    let top = Stack::repository(&[]).with_policy("");
    let listed = Ran::of(
        top.command("find")
            .current_dir(checkout().join("examples/repository"))
            .args([
                ".",
                "-type",
                "f",
                "-not",
                "-path",
                "*/.t*",
                "-not",
                "-name",
                "*.tfstate*",
            ]),
    );
    for path in listed.succeeds().stdout.lines() {
        top.write(
            path,
            fs::read(checkout().join("examples/repository").join(path)).unwrap(),
        );
    }
    let run = |command| all(&top, &format!("--policy policy.toml {command}"));
    assert_eq!(run("plan").succeeds().statuses().len(), 6);
    let applied = run("apply --auto-approve").succeeds();
    assert!(applied.statuses().iter().all(|it| it.ends_with(" applied")));
    let outputs = run("output").succeeds().json();
    assert_eq!(
        outputs["prod/app"]["summary"]["value"],
        "prod/app has 3 replicas on database.prod.internal"
    );
    assert_eq!(outputs["dev/database"]["password"]["sensitive"], true);

    let file = "prod/database/tfbox.toml";
    top.write(file, top.read(file).replace("postgres", "mysql"));
    assert_eq!(
        run("apply --auto-approve --include prod")
            .exits(3)
            .statuses(),
        [
            "prod/network unchanged",
            "prod/database denied",
            "prod/app skipped"
        ]
    );
    assert_eq!(
        run("destroy --auto-approve")
            .succeeds()
            .count("resource_finished"),
        6
    );
    assert_eq!(
        run("output").succeeds().json()["prod/network"],
        serde_json::json!({})
    );
}

#[test]
fn a_backend_is_read_again_after_an_apply() {
    let reading = "[inputs.state]\nbackend = \"http\"\nvars.from = \"id\"\nconfig.address = ";
    let server = http_backend::HttpBackend::start();
    let reading = format!("{reading}{:?}\n", server.url);
    let top = Stack::repository(&[
        ("first", &echo("from"), &reading),
        (
            "net",
            "output \"id\" { value = 1 }",
            &(server.table() + "[inputs.first]\nstack = \"../first\""),
        ),
        (
            "last",
            &echo("from"),
            &(reading.clone() + "[inputs.net]\nstack = \"../net\""),
        ),
    ]);
    top.tfbox("-C net apply --auto-approve").succeeds();
    top.write("net/main.tf", "output \"id\" { value = 2 }")
        .tfbox(APPLY_ALL)
        .succeeds();
    assert_eq!(top.output_of("last", "from"), 2);
}

#[test]
fn flags_reach_a_source_and_its_outputs_steps_fail_only_its_readers() {
    let top = Stack::repository(&[
        ("net", &(echo("flag") + LINK), ""),
        ("app", LINK, &after("net")),
    ]);
    top.tfbox("-C net apply --auto-approve --var flag=1")
        .succeeds();
    top.write(
        "net/tfbox.toml",
        export("json", "out.json", "").replace("format =", "only = [\"new\"], format ="),
    );
    assert_eq!(
        all(&top, "plan --var flag=1").exits(1).statuses(),
        ["net unchanged", "app failed"]
    );
    top.write("net/tfbox.toml", "");
    all(&top, "plan --include app --var flag=1").succeeds();
    all(&top, "plan --include app --var flag=1 --var stray=1")
        .exits(1)
        .says("`stray`, which no stack declares");
}
