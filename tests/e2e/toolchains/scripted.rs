//! The Python and JavaScript helpers, against the same cases. A build takes a minute, so each
//! language gets one step: `tests/guests/scripted`, which also exports the other kinds' templates.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::projects::workshop;
use super::requests;
use crate::support::*;

const KINDS: [&str; 6] = ["vars", "backend", "files", "review", "outputs", "notify"];

/// `install` puts the package `greeting` into the project `all`, and returns the path of its code.
fn passes_every_case(language: &str, ending: &str, install: fn(&Stack) -> String) -> Stack {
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
    for name in ["step", "requests_step"].map(|name| format!("{name}.{ending}")) {
        stack.write(
            &format!("all/src/{name}"),
            fs::read(source.join(&name)).unwrap(),
        );
    }
    let package = install(&stack);
    stack.write(
        "all/step.toml",
        format!("name = \"all\"\nlanguage = \"{language}\"\nkinds = {KINDS:?}"),
    );
    let line = format!("-C all step test tests {}", source.join("tests").display());
    stack.tfbox(&line).succeeds().says("16 passed");
    requests::check(&stack);

    let step = "[[step]]\nname = \"all\"\nuse = \"all/all.wasm\"\nconfig.mode = \"chance\"\n";
    let allow =
        "allow = { write = [\"out/*\"], backend = { type = \"local\", keys = [\"path\"] } }";
    stack.configure(&format!("{step}{allow}"));
    assert_ne!(stack.rendered("v"), stack.rendered("v"));
    stack.tfbox("render --record rec").succeeds();
    stack.tfbox("step test rec").succeeds().says("3 passed");

    stack.write(&package, stack.read(&package).replace("hello", "howdy"));
    begins_a_new_interpreter(&stack);
    stack
}

/// Stops the build as soon as it runs the tool, which would take a minute.
fn begins_a_new_interpreter(stack: &Stack) {
    let mut command = stack.tfbox_command("-C all step build");
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut printed = BufReader::new(child.stderr.take().unwrap()).lines();
    let is_building = printed.any(|line| line.unwrap().contains("Building step"));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    printed.for_each(drop);
    child.wait().unwrap();
    assert!(is_building, "the interpreter with the old package was kept");
}

/// Also installs `speedy`, which has native code as pydantic does.
fn install_python_packages(stack: &Stack) -> String {
    let script =
        "python3 -m venv --without-pip all/.venv && echo all/.venv/lib/python*/site-packages";
    let ran = Ran::of(stack.command("sh").args(["-c", script])).succeeds();
    let dir = ran.stdout.trim();
    let greeting = format!("{dir}/greeting.py");
    stack
        .write(
            &format!("{dir}/speedy/__init__.py"),
            "from speedy._core import *",
        )
        .write(
            &format!("{dir}/speedy/_core.cpython-312-x86_64-linux-gnu.so"),
            "",
        )
        .write(&greeting, "def greet(name): return f'hello, {name}'");
    greeting
}

/// The package is an ES module, and depends on one in CommonJS that would like a module of Node.
fn install_javascript_packages(stack: &Stack) -> String {
    let greeting = "all/node_modules/greeting/index.js";
    stack
        .write("all/node_modules/greeting/package.json", r#"{"type": "module", "exports": "./index.js"}"#)
        .write(greeting, "export { readNatively } from 'reader'; export const greet = (name) => `hello, ${name}`;")
        .write("all/node_modules/reader/package.json", "{}")
        .write("all/node_modules/reader/index.js", "exports.readNatively = () => require('fs').readFileSync('a');");
    greeting.to_owned()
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
    let stack = passes_every_case("python", "py", install_python_packages);
    run(&stack, "throw").fails(&format!(
        "KeyError: 'absent'\n  {}, in explode",
        place(&stack, "src/step.py", "# fails")
    ));
    run(&stack, "wrong").fails("`vars` in src/step.py must return a");
    run(&stack, "socket")
        .fails("a step has no sockets")
        .says("only through tfbox");
    run(&stack, "native")
        .fails("`speedy` needs native code")
        .says("use a package in pure Python");
}

#[test]
fn the_javascript_helper() {
    let stack = passes_every_case("js", "js", install_javascript_packages);
    run(&stack, "throw")
        .fails("TypeError")
        .says(&place(&stack, "src/step.js", "// fails"))
        .never_says("sdk/");
    run(&stack, "wrong").fails("`vars` in src/step.js must return a");
    run(&stack, "native")
        .fails("`fs` is a module of Node")
        .says("use a package that also runs in a browser");
}
