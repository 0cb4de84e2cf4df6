use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::background::SLOW;
use crate::support::terminal::{QUESTION, Terminal};
use crate::support::*;

const GREEN: &str = "\x1b[32m";

#[test]
fn only_yes_applies() {
    let stack = Stack::new(DB, "");
    for typed in ["\n", "y\n", "no\n", "\x04"] {
        Terminal::run(&stack, "apply")
            .answer(typed)
            .fails("nothing was applied");
    }
    Terminal::run(&stack, "apply")
        .wait_for(QUESTION)
        .interrupt()
        .fails("nothing was applied");
    assert!(stack.resources().is_empty());
    Terminal::run(&stack, "apply")
        .answer("Yes\n")
        .succeeds()
        .says("will be created");
    assert_eq!(stack.resources(), ["terraform_data.db"]);
    Terminal::run(&stack, "apply")
        .finish()
        .succeeds()
        .never_says(QUESTION);
}

#[test]
fn a_resource_in_progress_has_a_live_line() {
    let stack = Stack::new(SLOW, "");
    let ran = Terminal::run(&stack, "apply --auto-approve")
        .wait_for("terraform_data.slow: creating")
        .interrupt();
    ran.fails("stopped by SIGINT")
        .says("\x1b[2K")
        .says("terraform_data.db: ");
}

#[test]
fn colour_is_for_a_terminal_without_no_color() {
    let stack = Stack::new(DB, "");
    Terminal::run(&stack, "plan").finish().says(GREEN);
    stack.tfbox("plan").succeeds().never_says("\x1b");
    Terminal::run(&stack.with_env("NO_COLOR", "1"), "plan")
        .finish()
        .succeeds()
        .never_says(GREEN)
        .never_says("\x1b[1m");
}

#[test]
fn with_no_terminal_a_slow_resource_gives_a_sign_of_life() {
    let stack = Stack::new(SLOW, "");
    let mut command = stack.tfbox_command("apply --auto-approve");
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let is_sign = |line: &String| line.starts_with("terraform_data.slow: still creating after 1");
    assert!(lines.by_ref().any(|line| is_sign(&line.unwrap())));

    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    lines.for_each(drop);
    child.wait().unwrap();
}
