//! Providers that fail, hang, crash or are stopped. What they made stays in the state, and none is left running.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open};
use serde_json::{Value, json};

use crate::support::embedded::processes_in;
use crate::support::resources::fake::{FAKE, Fake, unpack};
use crate::support::resources::*;
use crate::support::*;

fn thing(name: &str, fails: &str) -> Value {
    resource(
        FAKE,
        &format!("fake_thing.{name}"),
        json!({ "fails": fails, "password": "$tfbox_secret.token" }),
    )
}

fn with_fake(resources: &[Value]) -> (Stack, Fake) {
    let mut stack = Stack::listing(TOKEN, resources);
    let fake = Fake::install(&mut stack);
    (stack, fake)
}

/// An apply in which `a` has been made, and `slow` has begun.
struct Sleeping {
    stack: Stack,
    child: Child,
    events: std::io::Lines<BufReader<ChildStdout>>,
    provider: Pid,
}

impl Sleeping {
    fn start() -> Self {
        let slow = resource(TIME, "time_sleep.slow", json!({ "create_duration": "10m" }))
            .after("terraform_data.a");
        let stack = Stack::listing(
            "",
            &[data("a", 1), slow, data("z", 1).after("time_sleep.slow")],
        );
        let mut child = stack
            .tfbox_command(&format!("{APPLY} --json"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut events = BufReader::new(child.stdout.take().unwrap()).lines();
        events
            .find(|line| {
                line.as_ref()
                    .unwrap()
                    .contains(r#""resource_started","address":"time_sleep.slow""#)
            })
            .unwrap()
            .unwrap();
        let threads = std::fs::read_dir(format!("/proc/{}/task", child.id()))
            .unwrap()
            .flatten();
        let children: String = threads
            .filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok())
            .collect();
        let is_provider = |id: &&str| {
            std::fs::read_to_string(format!("/proc/{id}/cmdline"))
                .unwrap()
                .contains("terraform-provider-time")
        };
        let provider = Pid::from_raw(
            children
                .split_whitespace()
                .find(is_provider)
                .unwrap()
                .parse()
                .unwrap(),
        )
        .unwrap();
        Self {
            stack,
            child,
            events,
            provider,
        }
    }

    fn error(&mut self) -> Value {
        let last = self.events.by_ref().last().unwrap().unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(1));
        assert_eq!(
            (self.stack.recorded(), processes_in(&self.stack.dir)),
            (vec!["a".to_owned()], vec![])
        );
        serde_json::from_str(&last).unwrap()
    }
}

#[test]
fn a_signal_stops_the_provider() {
    let mut sleeping = Sleeping::start();
    kill_process(Pid::from_child(&sleeping.child), Signal::INT).unwrap();
    assert_eq!(sleeping.error()["kind"], "stopped");
}

#[test]
fn a_crash_is_reported_with_the_providers_last_words() {
    let mut sleeping = Sleeping::start();
    kill_process(sleeping.provider, Signal::QUIT).unwrap();
    let error = sleeping.error();
    let message = error["message"].as_str().unwrap();
    assert!(
        message.contains("time_sleep:slow: the provider crashed") && message.contains("SIGQUIT"),
        "{message}"
    );
}

#[test]
fn a_provider_does_not_outlive_a_tfbox_that_is_killed() {
    let mut sleeping = Sleeping::start();
    let provider = pidfd_open(sleeping.provider, PidfdFlags::empty()).unwrap();
    sleeping
        .child
        .kill()
        .and_then(|()| sleeping.child.wait())
        .unwrap();
    let (mut ended, patience) = (
        [rustix::event::PollFd::new(
            &provider,
            rustix::event::PollFlags::IN,
        )],
        rustix::event::Timespec {
            tv_sec: 300,
            tv_nsec: 0,
        },
    );
    assert_eq!(rustix::event::poll(&mut ended, Some(&patience)), Ok(1));
    assert_eq!(
        sleeping.stack.planned(),
        ["create time_sleep.slow", "create terraform_data.z"]
    );
}

#[test]
fn what_fails_half_way_is_kept_and_then_replaced() {
    let (stack, fake) = with_fake(&[
        thing("a", "half way"),
        thing("b", "").after("fake_thing.a"),
        thing("c", "at once"),
        thing("d", ""),
    ]);
    stack
        .tfbox(APPLY)
        .fails("fake_thing:a: It broke: with \"(sensitive)\"")
        .says("fake_thing:c: It broke: at once");
    assert_eq!(
        (stack.recorded(), stack.files_holding(SECRET)),
        (vec!["a".to_owned(), "d".to_owned()], vec![])
    );
    stack
        .list(&[thing("a", "")])
        .tfbox(APPLY)
        .succeeds()
        .says("It is tainted");

    // The private bytes go from the plan to the apply, and from there through the state.
    fake.take("");
    stack
        .list(&[thing("a", "at once")])
        .tfbox(APPLY)
        .fails("at once");
    assert_eq!(
        fake.take("PlanResourceChange")[0].text(5),
        "planned, applied"
    );
    assert_eq!(stack.records()[0]["object"]["attributes"]["fails"], "");
}

#[test]
fn a_diagnostic_quotes_no_part_of_a_marked_value_of_any_length() {
    let long = format!("its-start-{}-its-end", "0123456789".repeat(30));
    for password in ["hunt3r", &long] {
        let written = resource(
            FAKE,
            "fake_thing.a",
            json!({ "fails": "half way", "password": password }),
        );
        with_fake(&[written])
            .0
            .tfbox(APPLY)
            .fails("It broke: with \"(sensitive)\"");
    }
    for length in [6, 300] {
        let generated = resource(
            RANDOM,
            "random_password.a",
            json!({ "length": length, "special": false }),
        );
        let taken = resource(
            TIME,
            "time_sleep.b",
            json!({ "create_duration": reference("random_password.a.result") }),
        );
        let stack = Stack::listing("", &[generated, taken]);
        let ran = stack.tfbox(APPLY).fails("got: (sensitive)");
        let password = stack.records()[0]["object"]["attributes"]["result"].take();
        ran.never_says(&password.as_str().unwrap()[length - 6..]);
    }
}

#[test]
fn more_secrets_than_a_run_can_search_for_cost_no_object() {
    let keys =
        Vec::from_iter((0..9000).map(|it| json!({ "key": format!("{it:06}-+/ \"Aa").repeat(10) })));
    let (stack, _fake) = with_fake(&[resource(FAKE, "fake_thing.a", json!({ "keys": keys }))]);
    stack.tfbox(APPLY).succeeds().never_says("008999-");
    stack.tfbox(DELETE).succeeds().says("1 deleted");
}

#[test]
fn a_result_that_is_not_the_plan_is_an_error_and_is_kept() {
    let (stack, _fake) = with_fake(&[thing("a", "its plan")]);
    stack
        .tfbox(APPLY)
        .fails("the provider has a bug: `fails`: it differs from the plan");
    assert_eq!(stack.records()[0]["object"]["tainted"], true);
}

#[test]
fn a_timeout_reaches_the_provider_and_then_stops_it_and_no_other() {
    let limited = |fails| {
        thing("a", fails).with(
            "tfbox/timeouts",
            json!({ "create": "200ms", "default": "1h" }),
        )
    };
    let (stack, fake) = with_fake(&[limited("to end"), thing("b", "")]);
    stack
        .tfbox(&format!("{APPLY} --parallelism 1"))
        .fails("took longer than 200ms: It broke: when it was stopped");
    let timeouts = unpack(&fake.take("ApplyResourceChange")[0], 4)["timeouts"].to_string();
    assert_eq!(
        (&*timeouts, stack.recorded().len()),
        (r#"{"create": "200ms", "delete": "3600000ms"}"#, 2)
    );

    let (stack, _fake) = with_fake(&[limited("to stop")]);
    stack.tfbox(APPLY).fails("it did not stop, and was killed");
    assert_eq!(processes_in(&stack.dir), [""; 0]);
}

#[test]
fn independent_resources_are_worked_on_at_once() {
    let (stack, _fake) = with_fake(&[thing("a", "to end"), thing("b", "to end"), thing("c", "")]);
    let mut child = stack
        .tfbox_command(&format!("{APPLY} --json"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut events = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    events
        .find(|line| line.contains(r#""resource_finished","address":"fake_thing.c""#))
        .unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(events.last().unwrap().contains(r#""kind":"stopped""#));
    assert_eq!(
        (child.wait().unwrap().code(), stack.recorded().len()),
        (Some(1), 3)
    );
}

#[test]
fn a_program_that_is_no_provider_is_explained() {
    let (stack, _fake) = with_fake(&[thing("a", "")]);
    let program = format!(
        "../fakes/registry.terraform.io/{FAKE}/{}/terraform-provider-fake",
        platform()
    );
    for (script, message) in [
        ("echo 'no libfoo' >&2; exit 1", "no libfoo"),
        ("echo '1|4|unix|/nowhere|netrpc'", "speaks protocol 4"),
        ("echo '1|5|unix|none|grpc|'", "cannot connect"),
    ] {
        stack
            .write(&program, format!("#!/bin/sh\n{script}\n"))
            .tfbox(APPLY)
            .fails(message);
    }
}

#[test]
fn a_wrong_value_is_named_by_its_path() {
    let (stack, _fake) = with_fake(&[]);
    for (attributes, message) in [
        (
            json!({ "in_order": [{}, { "port": "$tfbox_secret.token" }] }),
            "fake_thing:a: `in_order.1.port`: expected a number",
        ),
        (
            json!({ "others": { "k": { "prot": 1 } } }),
            "`others.k.prot`: there is no such attribute",
        ),
        (
            json!({ "tags": { "a": [] } }),
            "`tags.a`: expected a string",
        ),
    ] {
        stack
            .list(&[resource(FAKE, "fake_thing.a", attributes)])
            .tfbox(APPLY)
            .fails(message)
            .never_says(SECRET);
    }
    let listed = [
        file("a", "a"),
        resource(RANDOM, "random_password.b", json!({ "length": 0 })),
        resource(RANDOM, "random_password.c", json!({})),
    ];
    let stack = Stack::listing("", &listed);
    stack
        .tfbox(APPLY)
        .fails("random_password:b: `length`: Invalid Attribute Value")
        .says("random_password:c: `length`: is required");
    assert!(!stack.has("a"));
    stack
        .list(&[file("a", "a").with("kusionstack.io/import-id", json!("a"))])
        .tfbox(APPLY)
        .fails("Import Not Implemented");
}

#[test]
fn a_record_that_cannot_be_written_is_rescued() {
    let stack = Stack::listing("", &[data("a", 1)]);
    stack.tfbox(APPLY).succeeds();
    let record = stack.record_files().remove(0);
    stack.tfbox(DELETE).succeeds();
    let obstacle = resource(
        LOCAL,
        "local_file.in_the_way",
        json!({ "filename": record.join("file"), "content": "" }),
    );
    stack.list(&[obstacle, data("a", 1).after("local_file.in_the_way")]);
    let error = stack
        .tfbox(&format!("{APPLY} --json"))
        .exits(1)
        .last_event();
    assert_eq!(error["kind"], "state_not_saved");
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .contains(error["rescued"].as_str().unwrap())
    );
    std::fs::remove_dir_all(&record)
        .and_then(|()| std::fs::rename(error["rescued"].as_str().unwrap(), &record))
        .unwrap();
    assert_eq!(stack.recorded(), ["a", "in_the_way"]);
}

#[test]
fn a_renamed_resource_is_forgotten_though_its_dependant_cannot_be_deleted() {
    let stuck = resource(
        TIME,
        "time_sleep.stuck",
        json!({ "destroy_duration": "10m" }),
    )
    .with("tfbox/timeouts", json!({ "delete": "1ms" }))
    .after("terraform_data.old");
    let stack = Stack::listing("", &[data("old", 1), stuck.clone()]);
    stack.tfbox(APPLY).succeeds();
    let id = stack.attributes("terraform_data.old")["id"].take();
    let renamed = data("new", 1).with("kusionstack.io/import-id", id);
    stack
        .list(&[data("old", 1), stuck, renamed])
        .tfbox(APPLY)
        .succeeds();
    stack.list(&[data("new", 1)]).tfbox(APPLY).fails("stuck");
    assert_eq!(stack.planned(), ["delete time_sleep.stuck"]);
}
