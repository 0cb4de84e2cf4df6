//! `step new` and `step.toml`, with no toolchain.

use crate::support::*;

fn bare(configuration: &str) -> Stack {
    Stack::new(DB, configuration).with_env("PATH", "/nowhere")
}

#[test]
fn a_missing_toolchain_gives_the_command_that_installs_it() {
    for (language, command) in [
        ("rust", "sh.rustup.rs"),
        ("python", "pip install -r requirements.txt"),
        ("js", "npm ci"),
    ] {
        let stack = bare("");
        stack
            .tfbox(&format!("step new a --lang {language}"))
            .succeeds()
            .says(command);
        stack
            .tfbox("-C a step build")
            .fails("is not installed")
            .says(command);
    }
}

#[test]
fn a_new_project_never_replaces_anything() {
    let stack = bare("[[step]]\nname = \"taken\"\nuse = \"a.wasm\"");
    stack
        .write("a/notes", "mine")
        .tfbox("step new a")
        .fails("a exists already");
    stack.tfbox("step new main.tf").fails("only ASCII letters");
    stack
        .tfbox("step new taken --add")
        .fails("as an earlier step is");
    assert!(!stack.has("taken") && !stack.has("a/step.toml"));
}

#[test]
fn a_new_step_joins_the_stack_on_request() {
    let stack = bare("# Mine.\r\n[vars]\r\na = 1");
    stack
        .tfbox("step new steps/b/ --kind files --add")
        .succeeds();
    let table = "[[step]]\nname = \"b\"\nuse = \"./steps/b/b.wasm\"\nallow = { write = [\"out/variables.txt\"] }\n";
    assert_eq!(
        stack.read("tfbox.toml"),
        format!("# Mine.\n[vars]\na = 1\n\n{table}").replace('\n', "\r\n")
    );
    stack
        .tfbox("render")
        .fails("build it with `tfbox -C './steps/b' step build`");
}

#[test]
fn a_mistake_in_step_toml_is_named_and_the_frozen_one_is_read() {
    let (stack, frozen) = (bare(""), include_str!("../../formats/step-1.toml"));
    stack.tfbox("step build").fails("there is no step.toml");
    for (from, to, problem) in [
        ("", "", "componentize-py is not installed"),
        ("\"python\"", "\"pyhton\"", "did you mean `python`?"),
        ("\"python\"", "\"rust\"", "`kinds` is not for Rust"),
        (
            "kinds = [\"vars\", \"review\"]",
            "",
            "the file needs `kinds`",
        ),
        (
            "\"string\"",
            "\"text\"",
            "`config` is wrong at `properties.prefix.type`",
        ),
        ("\"naming\"", "\"../naming\"", "must begin with a letter"),
    ] {
        stack
            .write("step.toml", frozen.replace(from, to))
            .tfbox("step build")
            .fails(problem);
    }
}
