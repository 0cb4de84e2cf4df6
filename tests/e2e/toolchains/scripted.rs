//! The Python and JavaScript helpers, against the same cases. A build takes a minute, so each
//! language gets one step: `tests/guests/scripted`, which also exports the other kinds' templates.

use std::fs;

use super::projects::{KINDS, workshop};
use crate::support::*;

fn passes_every_case(language: &str, ending: &str) -> Stack {
    let (stack, source) = (
        workshop(&echo("v")),
        checkout().join("tests/guests/scripted"),
    );
    stack
        .tfbox(&format!("step new all --lang {language}"))
        .succeeds();
    for kind in &KINDS[1..] {
        stack
            .tfbox(&format!("step new {kind} --kind {kind} --lang {language}"))
            .succeeds();
        stack.write(
            &format!("all/src/{kind}_step.{ending}"),
            stack.read(&format!("{kind}/src/step.{ending}")),
        );
        let case = stack.read(&format!("{kind}/tests/example.toml"));
        stack.write(
            &format!("all/tests/{kind}.toml"),
            format!("kind = \"{kind}\"\n{case}"),
        );
    }
    stack.write("all/tests/plan.json", stack.read("review/tests/plan.json"));
    fs::remove_file(stack.dir.join("all/tests/example.toml")).unwrap();
    stack.write(
        &format!("all/src/step.{ending}"),
        fs::read(source.join(format!("step.{ending}"))).unwrap(),
    );
    stack.write(
        "all/step.toml",
        format!("name = \"all\"\nlanguage = \"{language}\"\nkinds = {KINDS:?}"),
    );
    let line = format!("-C all step test tests {}", source.join("tests").display());
    stack.tfbox(&line).succeeds().says("10 passed");

    let step = "[[step]]\nname = \"all\"\nuse = \"all/all.wasm\"\nconfig.mode = \"chance\"\n";
    let allow =
        "allow = { write = [\"out/*\"], backend = { type = \"local\", keys = [\"path\"] } }";
    stack.configure(&format!("{step}{allow}"));
    assert_ne!(stack.rendered("v"), stack.rendered("v"));
    stack.tfbox("render --record rec").succeeds();
    stack.tfbox("step test rec").succeeds().says("3 passed");
    stack
}

fn run(stack: &Stack, mode: &str) -> Ran {
    stack
        .write(
            "case.toml",
            format!("kind = \"vars\"\nconfig.mode = \"{mode}\""),
        )
        .tfbox("step run case.toml --use all/all.wasm")
}

/// `file:line` of the line with that comment.
fn place(stack: &Stack, file: &str, comment: &str) -> String {
    let index = stack
        .read(&format!("all/{file}"))
        .lines()
        .position(|line| line.ends_with(comment));
    format!("at {file}:{}", index.unwrap() + 1)
}

#[test]
fn the_python_helper() {
    let stack = passes_every_case("python", "py");
    run(&stack, "throw").fails(&format!(
        "KeyError: 'absent'\n  {}, in explode",
        place(&stack, "src/step.py", "# fails")
    ));
    run(&stack, "wrong").fails("`vars` in src/step.py must return a");
}

#[test]
fn the_javascript_helper() {
    let stack = passes_every_case("js", "js");
    run(&stack, "throw")
        .fails("TypeError")
        .says(&place(&stack, "src/step.js", "// fails"))
        .never_says("sdk/");
    run(&stack, "wrong").fails("`vars` in src/step.js must return a");
}
