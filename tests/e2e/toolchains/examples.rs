//! `examples/steps`, and the tutorial.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::projects::{take_turn, workshop};
use crate::support::*;

/// Makes the stack a repository, and returns its commit.
fn commit(stack: &Stack) -> String {
    let script = "git init -q && git -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m first && git rev-parse --short=7 HEAD";
    Ran::of(stack.command("sh").args(["-c", script]))
        .succeeds()
        .stdout
        .trim()
        .to_owned()
}

/// A stack that is `examples/steps`, less whatever trying them in the checkout has left.
pub fn copy_of_examples() -> Stack {
    let stack = workshop("");
    let copy = "tar -cC \"$1\" --exclude='./.t*' --exclude={out,sdk,target,.venv,node_modules,'*.wasm','zz_*'} . | tar -x";
    Ran::of(
        stack
            .command("bash")
            .args(["-c", copy, "-"])
            .arg(checkout().join("examples/steps")),
    )
    .succeeds();
    stack
}

#[test]
fn the_examples_pass_their_cases_and_apply_together() {
    let stack = copy_of_examples();
    for name in ["naming", "state", "cost", "secret"] {
        let _turn = (name == "naming").then(take_turn);
        stack
            .tfbox(&format!("-C {name} step test"))
            .succeeds()
            .says("2 passed");
    }
    Ran::of(
        stack
            .command("cargo")
            .args(["test", "--manifest-path", "naming/Cargo.toml"]),
    )
    .succeeds()
    .says("1 passed");

    let commit = commit(&stack);
    stack.apply().succeeds().says("would cost 7.50 a month");
    assert_eq!(
        stack.output("tags"),
        format!(r#"{{"commit":"{commit}","team":"core"}}"#)
    );
    assert!(stack.has("out/dev.tfstate"));
    let manifest: Value = serde_json::from_str(&stack.read("out/secret.json")).unwrap();
    assert_eq!(
        manifest["data"]["password"],
        STANDARD.encode(stack.output("password").trim_matches('"'))
    );
    assert_eq!(stack.mode("out/secret.json"), 0o600);
    stack.write(
        "prices.csv",
        "\u{feff}\r\nType, Attribute, Value, Monthly\r\n\r\nterraform_data,input,large, 140.00\r\n",
    );
    stack
        .tfbox("plan --var size=large")
        .denies("would cost 140.00 a month");
    stack.tfbox("plan --var size=huge").denies("has no price");
    for row in [
        ",input,small,1",
        "terraform_data,input,small,NaN",
        "terraform_data,input,small,7,50",
    ] {
        stack
            .write("prices.csv", format!("type,attribute,value,monthly\n{row}"))
            .tfbox("plan")
            .denies("prices.csv:2: expected");
    }
}

/// A `sh` block is run, and a block whose fence names a file is written to it.
#[test]
fn the_tutorial_works_as_written() {
    let (stack, _turn) = (workshop(""), take_turn());
    let commit = commit(&stack);
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_tfbox"))
        .parent()
        .unwrap();
    let path = format!("{}:{}", binary.display(), stack.env["PATH"].display());
    let mut printed = String::new();
    for block in include_str!("../../../docs/tutorial.md")
        .split("```")
        .skip(1)
        .step_by(2)
    {
        let (fence, content) = block.split_once('\n').unwrap();
        match fence.split_once(' ') {
            Some((_, file)) => drop(stack.write(file, content)),
            None if fence == "sh" => {
                printed = Ran::of(
                    stack
                        .command("sh")
                        .args(["-ec", content])
                        .env("PATH", &path),
                )
                .succeeds()
                .text()
            }
            None => content
                .lines()
                .filter(|line| *line != "...")
                .for_each(|line| {
                    assert!(
                        printed.contains(&line.replace("4f2a9c1", &commit))
                            || printed.contains(line),
                        "{line:?} is missing from:\n{printed}"
                    )
                }),
        }
    }
    assert!(stack.output("tags").contains(&commit));
}
