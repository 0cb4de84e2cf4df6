//! After a kill or a full disk, nothing is lost or silently made twice.

use rustix::process::Signal;

use crate::support::background::{HeldApply, SLOW, wait_until_free};
use crate::support::policy::{LOCAL_EXEC, running};
use crate::support::*;

const JOURNAL: &str = ".tfbox/journal.jsonl";

#[test]
fn state_that_the_disk_refuses_is_found_and_can_be_pushed() {
    let stack = Stack::new(DB, "");
    stack.apply().succeeds();
    stack
        .write("more.tf", running("echo made >>made"))
        .write(".tfbox/rescued", "no directory");
    // With directories in their places, the CLI can write neither file.
    stack
        .write("terraform.tfstate.backup/file", "")
        .write("errored.tfstate/file", "");
    let failure = stack
        .tfbox("apply --auto-approve --json")
        .exits(1)
        .last_event();
    let rescued = failure["rescued"].as_str().unwrap();

    stack
        .remove("terraform.tfstate.backup")
        .apply()
        .fails("never reached the backend");
    stack
        .tfbox("tf --unreviewed -- apply -auto-approve")
        .fails("never reached the backend");
    stack
        .tfbox(&format!("tf --unreviewed -- state push {rescued}"))
        .succeeds();
    stack.remove(rescued).apply().succeeds().says("No changes.");
    assert_eq!(stack.read("made"), "made\n");
    assert!(!stack.has(JOURNAL));
}

#[test]
fn a_state_that_was_cut_short_is_never_offered_for_a_push() {
    let stack = Stack::new(DB, "");
    stack.write("errored.tfstate", "{\"version\": 4, \"resou");
    stack
        .apply()
        .fails("errored.tfstate is a state that was cut short")
        .never_says("state push");
}

#[test]
fn rescued_state_holds_up_a_run_with_a_policy_and_one_without() {
    let stack = Stack::new(DB, "").with_policy("");
    stack
        .write(".tfbox/rescued/a.tfstate", "{}")
        .fenced_apply()
        .fails("never reached the backend");
    assert!(!stack.is_live("."));
}

#[test]
fn after_a_kill_only_what_was_begun_is_in_doubt() {
    let waiting = "resource \"terraform_data\" \"later\" { depends_on = [terraform_data.slow] }\n";
    let stack = Stack::new(&format!("{SLOW}{waiting}"), "");
    let run = HeldApply::start(&stack);
    run.signal(Signal::KILL);
    run.wait();
    wait_until_free(&stack);
    // The state has `slow` as tainted, and `later` was never begun.
    stack
        .write("main.tf", SLOW.replace("3000", "1") + waiting)
        .apply()
        .succeeds()
        .never_says("may exist");
    assert!(!stack.has(JOURNAL));
}

#[test]
fn the_first_format_of_the_journal_holds_back_what_may_exist() {
    let stack = Stack::new(DB, "");
    stack.write(JOURNAL, include_bytes!("../../formats/journal-1.jsonl"));
    stack
        .tfbox("plan")
        .succeeds()
        .says("terraform_data.earlier, terraform_data.failed may exist");
    stack
        .tfbox("doctor")
        .says("may exist")
        .never_says("unbegun");
    // It may be the same resource under a new name.
    assert_eq!(
        stack
            .tfbox("apply --auto-approve --json")
            .exits(1)
            .last_event()["kind"],
        "may_exist"
    );
    stack
        .tfbox("tf --unreviewed -- apply -auto-approve")
        .fails("may exist");
    let stack = stack.with_policy("");
    stack.fenced_apply().fails("an apply was cut short");
    assert!(!stack.is_live("."));

    stack
        .tfbox("apply --auto-approve --workspace other")
        .succeeds();
    stack.remove(JOURNAL).apply().succeeds();
}

#[test]
fn a_state_that_an_apply_has_emptied_holds_back_the_next() {
    let stack = Stack::new(DB, "");
    stack.apply().succeeds();
    stack
        .write("more.tf", running("kill -9 $PPID"))
        .apply()
        .exits(1);
    // As when the CLI dies between truncating the file and filling it.
    stack
        .write("terraform.tfstate", "")
        .remove("more.tf")
        .apply()
        .fails("the state is empty, and had resources");
}

#[test]
fn only_a_held_lock_is_a_lock() {
    let stack = Stack::new(DB, "");
    stack.link(".terraform.tfstate.lock.info", "/dev/full");
    let failed = stack
        .tfbox("plan --json")
        .exits(1)
        .says("Error acquiring the state lock");
    assert_eq!(failed.last_event()["kind"], "cli");
}

#[test]
fn a_step_never_costs_a_file_that_tfbox_did_not_write() {
    let stack = Stack::new(
        &format!("{DB}output \"region\" {{ value = \"north\" }}"),
        &export("dotenv", ".env", ""),
    );
    stack
        .write(".env", "KEY=only-copy")
        .apply()
        .exits(4)
        .says("would overwrite .env, which tfbox did not write");
    stack.tfbox("destroy --auto-approve").succeeds();
    assert_eq!(stack.read(".env"), "KEY=only-copy");

    // One that git has is not lost, as in a new clone with its exports committed.
    stack.commit().apply().succeeds();
    assert_eq!(stack.read(".env"), "region='north'\n");
    stack
        .write(".env", "KEY=an-edit")
        .tfbox("output")
        .succeeds()
        .says("the edited file is kept as .tfbox/replaced/");
    assert_eq!(stack.files_holding("KEY=an-edit").len(), 1);
}

#[test]
fn data_from_the_cli_is_true_or_an_error() {
    let module = format!(
        "{}output \"text\" {{ value = \"a\\r\\u001b[1mb\" }}",
        echo_sensitive("token")
    );
    let stack = Stack::new(&module, TOKEN_TO_VAR);
    stack.apply().succeeds();
    for line in [
        "state pull",
        "output -raw token",
        "output -json",
        "show -json",
    ] {
        assert_eq!(
            stack
                .tfbox(&format!("tf -- {line}"))
                .fails("`--show-sensitive`")
                .stdout,
            ""
        );
        stack
            .tfbox(&format!("--json tf -- {line}"))
            .exits(1)
            .never_says(SECRET)
            .never_says("cli_output");
        assert_eq!(
            stack
                .tfbox(&format!("tf --show-sensitive -- {line}"))
                .succeeds()
                .stdout,
            stack.plain(line).stdout
        );
    }
    assert_eq!(
        stack.tfbox("tf -- output -raw text").succeeds().stdout,
        "a\r\x1b[1mb"
    );
}

#[test]
fn a_damaged_compiled_step_is_compiled_again() {
    let stack = Stack::new(&echo("v"), "[backend]\ntype = \"local\"").with_own_cache();
    stack.tfbox("render").succeeds();
    let compiled = std::fs::read_dir(stack.dir.join("../cache/compiled"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut code = std::fs::read(&compiled).unwrap();
    code[8192..12288].fill(0);
    std::fs::write(&compiled, code).unwrap();
    stack
        .tfbox("render --verbose")
        .succeeds()
        .says("Compiling step");
    stack
        .tfbox("render --verbose")
        .succeeds()
        .never_says("Compiling step");
}

#[test]
fn what_may_exist_is_remembered_when_the_checkout_moves() {
    // The provisioner's parent is the CLI, which so saves nothing.
    let stack = Stack::new(&running("kill -9 $PPID"), "").with_policy(LOCAL_EXEC);
    stack.fenced_apply().exits(1);
    let stack = stack.moved();
    stack
        .write("main.tf", running("touch again"))
        .fenced("plan")
        .succeeds();
    stack.fenced_apply().fails("an apply was cut short");
    stack.apply().fails("an apply was cut short");
    assert!(!stack.has("again"));
}

#[test]
fn an_apply_of_the_users_own_is_on_record_too() {
    const OWN: &str = "tf --unreviewed -- apply -auto-approve";
    let stack = Stack::new(&running("false"), "");
    stack.tfbox(OWN).exits(1);
    assert!(!stack.has(JOURNAL));
    stack
        .write("main.tf", running("kill -9 $PPID"))
        .tfbox(OWN)
        .exits(1);
    stack
        .write("main.tf", DB)
        .apply()
        .fails("`tf -- apply` created may exist");
}

#[test]
fn a_steps_file_is_still_its_own_after_a_policy_is_added() {
    let stack = Stack::new(&echo("v"), &export("json", "out.json", ""))
        .with_policy("allow.write = [\"*\"]");
    stack
        .tfbox("apply --auto-approve --var v=before")
        .succeeds();
    stack
        .fenced("apply --auto-approve --var v=after")
        .succeeds();
    assert!(stack.read("out.json").contains("after"));
}
