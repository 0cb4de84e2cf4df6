use rustix::process::Signal;

use crate::support::background::{HeldApply, SLOW, is_running, wait_until_free};
use crate::support::http_backend::HttpBackend;
use crate::support::*;

/// On this backend, a CLI that ends badly loses the finished resource and leaves the lock.
fn loses_nothing(stop: impl FnOnce(&Stack, HeldApply)) {
    let backend = HttpBackend::start();
    let stack = Stack::new(SLOW, &backend.table());
    let run = HeldApply::start(&stack);
    let provisioner = run.provisioner;
    assert!(is_running(provisioner) && backend.stored().lock.is_some());
    stop(&stack, run);
    assert!(backend.stored().state.contains("\"db\""));
    assert_eq!(backend.stored().lock, None);
    assert!(!is_running(provisioner));
    stack
        .tfbox("plan --detailed-exitcode")
        .exits(2)
        .never_says("terraform_data.db will");
}

#[test]
fn a_signal_loses_nothing() {
    for (signal, name) in [
        (Signal::INT, "SIGINT"),
        (Signal::TERM, "SIGTERM"),
        (Signal::HUP, "SIGHUP"),
    ] {
        loses_nothing(|_, run| {
            run.signal(signal);
            run.wait().fails(&format!("the run was stopped by {name}"));
        });
    }
}

#[test]
fn many_signals_are_one_interrupt() {
    let backend = HttpBackend::start();
    let stack = Stack::new(SLOW, &backend.table());
    let mut run = HeldApply::start(&stack);
    // While this is held the backend does not answer, so the CLI is still saving state.
    let stored = backend.stored();
    run.signal(Signal::INT);
    run.wait_for(|event| (event["type"] == "stopping").then_some(()));
    [Signal::INT, Signal::TERM, Signal::HUP]
        .into_iter()
        .for_each(|signal| run.signal(signal));
    drop(stored);
    run.wait()
        .fails("stopped by SIGINT")
        .never_says("Two interrupts");
    assert!(backend.stored().state.contains("\"db\""));
    assert_eq!(backend.stored().lock, None);
}

#[test]
fn a_closed_stdout_loses_nothing() {
    loses_nothing(|_, mut run| {
        run.close_stdout();
        run.wait().exits(1);
    });
}

#[test]
fn killing_tfbox_interrupts_the_cli() {
    loses_nothing(|stack, run| {
        run.signal(Signal::KILL);
        assert_eq!(run.wait().code, None);
        wait_until_free(stack);
    });
}

#[test]
fn a_hang_up_is_ignored_under_nohup() {
    let stack = Stack::new(SLOW, "");
    let mut command = stack.command("nohup");
    command.args([
        env!("CARGO_BIN_EXE_tfbox"),
        "apply",
        "--auto-approve",
        "--json",
    ]);
    let run = HeldApply::of(command);
    run.signal(Signal::HUP);
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
    let ignored = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:\t"))
        .unwrap();
    assert_eq!(u64::from_str_radix(ignored, 16).unwrap() & 1, 1);
    run.signal(Signal::TERM);
    run.wait().fails("stopped by SIGTERM");
}

#[test]
fn a_timeout_stops_the_run() {
    let stack = Stack::new(SLOW, "");
    stack
        .tfbox("apply --auto-approve --timeout 2s")
        .fails("the run was stopped at its timeout of 2s");
    stack.tfbox("plan --detailed-exitcode").exits(2);
}

#[test]
fn a_second_run_in_the_directory_is_refused() {
    let stack = Stack::new(SLOW, "");
    let _first = HeldApply::start(&stack);
    stack
        .tfbox("plan")
        .fails("another run of tfbox is using this directory");
    stack.tfbox("render").succeeds();
}
