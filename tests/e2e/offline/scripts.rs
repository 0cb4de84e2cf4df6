//! Components that are an interpreter and a program, with no toolchain.

use crate::support::*;

const FROZEN: &str = include_str!("../../formats/script-1.wat");
const SECTION: &str = r#"(@custom "tfbox-script" "\01first program")"#;

/// The frozen component, with `sections` in the place of its program's.
fn ending_in(sections: &str) -> Vec<u8> {
    wat::parse_str(FROZEN.replace(SECTION, sections)).unwrap()
}

fn table(name: &str) -> String {
    format!("[[step]]\nname = \"{name}\"\nuse = \"{name}.wasm\"\n")
}

#[test]
fn steps_that_share_an_interpreter_each_run_their_own_program() {
    let (first, second) = (table("first"), table("second"));
    let stack = Stack::new(DB, &format!("{first}{second}")).with_own_cache();
    stack
        .write("first.wasm", wat::parse_str(FROZEN).unwrap())
        .write(
            "second.wasm",
            ending_in(&SECTION.replace("first", "second")),
        );
    stack.tfbox("render").fails("failed: first program");
    stack
        .configure(&format!("{second}{first}"))
        .tfbox("render")
        .fails("failed: second program");

    let compiled = std::path::Path::new(&stack.env["TFBOX_CACHE_DIR"]).join("compiled");
    assert_eq!(compiled.read_dir().unwrap().count(), 1);
    let digest = |name: &str| {
        let line = format!("step inspect {name}.wasm --json");
        stack.tfbox(&line).succeeds().json()["sha256"].take()
    };
    assert_ne!(digest("first"), digest("second"));
}

#[test]
fn a_program_that_is_missing_newer_or_out_of_place_is_refused() {
    let stack = Stack::new(DB, &table("step"));
    for (sections, problem, remedy) in [
        (
            String::new(),
            "section is missing or empty",
            "do not strip it",
        ),
        (
            r#"(@custom "tfbox-script" "")"#.to_owned(),
            "section is missing or empty",
            "build the step again",
        ),
        (
            SECTION.replace(r"\01", r"\02"),
            "section has format 2",
            "upgrade tfbox",
        ),
        (
            SECTION.repeat(2),
            "it has two programs",
            "download it again",
        ),
        (
            format!("{SECTION} (core module)"),
            "it has code after its program",
            "download it again",
        ),
    ] {
        let ran = stack
            .write("step.wasm", ending_in(&sections))
            .tfbox("render");
        ran.fails("step `step` cannot be loaded")
            .says(problem)
            .says(remedy);
    }
}
