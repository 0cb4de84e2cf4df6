//! The routes that macOS takes, in a build that does without Landlock, seccomp, `/proc` and files in memory.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::support::background::{HeldApply, SLOW, wait_until_free};
use crate::support::clis::NEWEST;
use crate::support::plans::guard;
use crate::support::resources::{APPLY, RANDOM, resource};
use crate::support::terminal::Terminal;
use crate::support::*;

const PET: &str = "resource \"random_pet\" \"db\" {}\n";

/// As on a Mac, the temporary directory has a long name, and a link leads to it.
fn as_on_macos(mut stack: Stack) -> Stack {
    stack.program = provided("TFBOX_TEST_WITHOUT_LINUX");
    let real = "private/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T";
    fs::create_dir_all(stack.dir.with_file_name(real)).unwrap();
    stack.link("../T", real);
    let link = stack.dir.with_file_name("T");
    stack.with_env("TMPDIR", link)
}

#[test]
fn a_stack_with_a_provider_a_secret_and_a_review_goes_from_plan_to_destroy() {
    let module = format!("{PET}variable \"token\" {{}}\n{}", echo("v"));
    let review = guard("deny = [{ actions = [\"replace\"] }]", "");
    for cli in NEWEST {
        let configuration = format!("var_files = [\"v.tfvars\"]\n{TOKEN_TO_VAR}{review}");
        let stack = as_on_macos(cli.stack(&module, &configuration));
        stack
            .write("v.tfvars", "v = 6 * 7")
            .apply()
            .succeeds()
            .never_says(SECRET);
        assert_eq!(stack.output("v"), "42");

        stack.tfbox("plan --replace random_pet.db").exits(3);
        stack.tfbox("plan --destroy --out p").succeeds();
        stack.tfbox("apply p").succeeds();
        assert_eq!(stack.resources(), [""; 0]);
        assert_eq!(stack.temporary_files(), [""; 0]);
    }
}

#[test]
fn a_killed_run_keeps_its_state_and_the_next_removes_its_secrets() {
    let stack = as_on_macos(Stack::new(
        &format!("{SLOW}{PET}variable \"token\" {{}}"),
        TOKEN_TO_VAR,
    ));
    let run = HeldApply::start(&stack);
    run.signal(Signal::KILL);
    run.wait();
    wait_until_free(&stack);
    assert!(stack.resources().contains(&"terraform_data.db".to_owned()));

    let on_disk = || stack.files_holding(SECRET);
    assert!(on_disk().iter().any(|path| path.starts_with("private/")));
    stack.tfbox("output").succeeds();
    assert_eq!(on_disk(), [""; 0]);
}

#[test]
fn what_needs_confinement_is_refused_and_never_run_without_it() {
    let check = "[[step]]\nname = \"lint\"\nuse = \"builtin:check\"\n\
                 config.command = [\"touch\", \"ran\"]\nallow.exec = [[\"touch\", \"ran\"]]\n";
    let stack = as_on_macos(Stack::new(DB, check));
    stack.apply().says("Linux");
    assert!(!stack.has("ran") && stack.resources().is_empty());
    stack
        .configure(&check.replace("allow.exec", "allow.exec_unconfined"))
        .apply()
        .succeeds();
    assert!(stack.has("ran"));

    let tenants = as_on_macos(Stack::new(DB, "").with_policy(""));
    tenants.fenced_apply().fails("Linux");
    tenants
        .set_policy("[cli]\nunconfined = true")
        .fenced_apply()
        .succeeds();
}

#[test]
fn a_single_resource_and_the_console_work() {
    let stack = as_on_macos(Stack::listing(
        "",
        &[resource(RANDOM, "random_pet.a", json!({}))],
    ));
    stack.tfbox(APPLY).succeeds();
    assert_eq!(stack.records().len(), 1);

    let stack = as_on_macos(Stack::new(DB, ""));
    let console = Terminal::run(&stack, "tf -- console");
    console
        .wait_for("> ")
        .typing("6 * 7\r")
        .wait_for("42")
        .wait_for("> ")
        .typing("exit\r")
        .finish()
        .succeeds();
}
