//! Projects with the SDK of the last release, which has the author's code built into its interpreter.

use std::fs;

use super::projects::workshop;
use crate::support::*;

/// A new project, with the frozen files of its language in the place of today's.
fn passes_its_case(language: &str) -> Stack {
    let (stack, frozen) = (workshop(""), checkout().join("tests/formats/project-1"));
    stack
        .tfbox(&format!("step new old --lang {language}"))
        .succeeds();
    fs::remove_dir_all(stack.dir.join("old/sdk")).unwrap();
    stack.write(
        "old/sdk/wit/step.wit",
        fs::read(frozen.join("step.wit")).unwrap(),
    );
    Ran::of(
        stack
            .command("cp")
            .arg("-R")
            .arg(frozen.join(language).join("."))
            .arg("old"),
    )
    .succeeds();

    stack.tfbox("-C old step test").succeeds().says("1 passed");
    let info = stack
        .tfbox("-C old step inspect --json")
        .succeeds()
        .never_says("Building")
        .json();
    assert_eq!(info["wit_version"], "1.0.0");
    stack
}

#[test]
fn a_python_project_still_builds() {
    passes_its_case("python")
        .write("old/src/step.py", "def vars(:")
        .tfbox("-C old step build")
        .fails("File \"src/step.py\", line 1");
}

#[test]
fn a_javascript_project_still_builds_and_is_told_how_to_get_packages() {
    passes_its_case("js")
        .write("old/src/step.js", "import 'zod'; export function vars() {}")
        .tfbox("-C old step build")
        .fails("to upgrade, delete sdk/");
}
