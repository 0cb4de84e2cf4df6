//! From nothing to an applied step, in each language, outside the checkout.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use crate::support::*;

pub const KINDS: [&str; 5] = ["vars", "backend", "files", "review", "outputs"];

/// A stack whose `PATH` has the toolchains. The Rust projects share their dependencies' build.
pub fn workshop(module: &str) -> Stack {
    let mut stack = Stack::new(module, "").with_own_cache();
    let path = format!(
        "{}:{}",
        tool("clis/bin").display(),
        provided("TFBOX_TEST_PATH").display()
    );
    let inherited =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    let is_for_cargo = |name: &str| {
        ["CARGO_HOME", "RUSTUP_", "SSL_CERT_"]
            .iter()
            .any(|it| name.starts_with(it))
            || name.to_lowercase().ends_with("_proxy")
    };
    stack
        .env
        .extend(inherited.filter(|(name, _)| is_for_cargo(name)));
    stack
        .with_env("PATH", path)
        .with_env("CARGO_TARGET_DIR", checkout().join("target/steps"))
}

/// Projects of the same name would overwrite each other's component in that shared build.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn new_build_test_apply(language: &str) -> Stack {
    let stack = workshop(&echo("name"));
    stack
        .tfbox(&format!(
            "step new first --kind vars --lang {language} --add"
        ))
        .succeeds();
    let built = stack
        .tfbox("-C first step build")
        .succeeds()
        .says("Built first.wasm: vars");
    assert!(language == "rust" || built.stderr.contains("Compiling step first"));
    stack
        .tfbox("-C first step test")
        .succeeds()
        .says("1 passed")
        .never_says("Building");
    stack
        .tfbox("step inspect first/first.wasm")
        .succeeds()
        .says("Names resources")
        .says("prefix (string");
    stack.apply().succeeds();
    assert_eq!(stack.output("name"), "\"app-stack-default\"");
    stack
}

#[test]
fn rust_goes_from_new_to_apply_and_a_change_is_rebuilt() {
    let stack = new_build_test_apply("rust");
    let versions = |lock: &str| {
        lock.lines()
            .filter(|line| line.starts_with("checksum"))
            .collect::<String>()
    };
    assert_eq!(
        versions(&stack.read("first/Cargo.lock")),
        versions(include_str!("../../../sdk/templates/rust/step.cargo.lock"))
    );
    let component = fs::read(stack.dir.join("first/first.wasm")).unwrap();
    assert!(
        !String::from_utf8_lossy(&component)
            .contains(&format!("{}/.cargo", stack.env["HOME"].display()))
    );

    let source = stack.read("first/src/lib.rs");
    stack.write(
        "first/src/lib.rs",
        source.replace(
            "let name",
            "assert!(prefix == \"app\", \"no way\"); let name",
        ),
    );
    stack
        .tfbox("-C first step test")
        .fails("crashed: it panicked at src/lib.rs:16:9: no way");
    // As an editor would, while the build runs.
    let edit = r#"fn main() { std::fs::write("src/notes", format!("{:?}", std::time::SystemTime::now())).unwrap() }"#;
    stack
        .write("first/src/lib.rs", &source)
        .write("first/build.rs", edit)
        .tfbox("-C first step build")
        .succeeds();
    stack
        .tfbox("-C first step test")
        .succeeds()
        .says("Building");
    stack.write("first/src/lib.rs", source.replace("let name", "let nome"));
    stack
        .tfbox("-C first step run")
        .fails("src/lib.rs:17")
        .says("cargo could not build the step");
}

/// Checks that the edited sources are tested and shipped, with the interpreter as it was.
fn takes_the_edit(stack: &Stack) {
    stack
        .tfbox("-C first step test")
        .fails("edited")
        .never_says("Building")
        .never_says("Compiling");
    assert_eq!(stack.rendered("name"), "edited");

    let tested = fs::read(stack.dir.join("first/first.wasm")).unwrap();
    stack
        .remove("first/first.wasm")
        .tfbox("-C first step build")
        .succeeds();
    assert!(tested == fs::read(stack.dir.join("first/first.wasm")).unwrap());
}

/// Checks that each text of `file` fails the build with its message, and replaces no component.
fn explains(stack: &Stack, file: &str, mistakes: &[(&str, &str)]) {
    for (source, message) in mistakes {
        let ran = stack.write(file, source).tfbox("-C first step build");
        ran.fails(message).never_says("Building");
    }
    assert_eq!(stack.rendered("name"), "edited");
}

#[test]
fn python_goes_from_new_to_apply_and_an_edit_needs_no_tool() {
    let stack = new_build_test_apply("python");
    stack
        .write("first/src/words/__init__.py", "from .only import WORD")
        .write(
            "first/src/words/only.py",
            "\u{feff}import csv\r\nWORD = next(csv.reader(['edited,no']))[0]",
        )
        .write(
            "first/src/step.py",
            "import words\ndef vars(*_): return {'name': words.WORD}",
        );
    takes_the_edit(&stack);

    let mistakes = [
        ("\ndef vars(:", "at src/step.py:2"),
        ("", "src/step.py needs `def vars(...)`"),
        (
            "import absent",
            "`absent` is not installed; add its package to requirements.txt",
        ),
        (
            "__import__('zipfile')",
            "add `import zipfile` to src/step.py",
        ),
        (
            "b'a'.decode('windows-1252')",
            "add `import encodings.cp1252`",
        ),
        ("open('prices.csv')", "only through tfbox.read"),
        (
            "import tfbox\ntfbox.read('a')",
            "call tfbox inside the step's function",
        ),
    ];
    explains(&stack, "first/src/step.py", &mistakes);
    explains(
        &stack,
        "first/src/json.py",
        &[("", "src/json.py would hide")],
    );
    stack.write(
        "first/requirements.txt",
        "Componentize_Py == 0.1.0 # old\r\n",
    );
    stack
        .tfbox("-C first step build")
        .fails("requirements.txt pins 0.1.0")
        .says("pip install");
}

#[test]
fn javascript_goes_from_new_to_apply_and_an_edit_needs_no_tool() {
    let stack = new_build_test_apply("js");
    let step = "import { StepError } from '../sdk/tfbox.js'; const { word } = await import('./word.js');\n\
                export const vars = () => ({ name: StepError && word });";
    stack
        .write("first/src/words.json", r#"["edited"]"#)
        .write(
            "first/src/word.js",
            "import words from './words.json'; export const [word] = words;",
        )
        .write("first/src/step.js", step);
    takes_the_edit(&stack);

    let mistakes = [
        ("\nexport function vars( {", "at src/step.js:2:"),
        (
            "function vars() {}",
            "src/step.js needs `export function vars(...)`",
        ),
        ("import 'zod/v4';", "run `npm install zod`"),
        ("import './absent.js';", "`./absent.js` does not exist"),
        (
            "import { absent } from '../sdk/tfbox.js'; absent();",
            "\"absent\" is not exported",
        ),
        ("import 'node:fs';", "`node:fs` is a module of Node"),
        (
            "console.log(process.env.HOME);",
            "a step does not run in Node",
        ),
        (
            "await fetch('https://localhost/');",
            "call tfbox inside the step's function",
        ),
    ];
    explains(&stack, "first/src/step.js", &mistakes);
}

#[test]
fn every_kind_of_new_rust_step_passes_its_case_and_its_grants_suffice() {
    let stack = workshop(&(echo("name") + DB));
    for kind in KINDS {
        stack
            .tfbox(&format!("step new {kind} --kind {kind} --add"))
            .succeeds();
        stack
            .tfbox(&format!("-C {kind} step test"))
            .succeeds()
            .says("1 passed")
            .never_says("warning");
    }
    stack
        .apply()
        .succeeds()
        .says("summary = \"stack has name\"");
    assert_eq!(
        stack.read("out/variables.txt"),
        "Variables of stack:\n- name\n"
    );
    assert!(stack.has("state/stack.tfstate"));
    stack
        .tfbox("destroy --auto-approve")
        .denies("it would be deleted");
}
