//! What is loaded as a step, and what a step says of itself.

use serde_json::json;
use sha2::{Digest, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};

use crate::support::*;

const STEP: &str = "[[step]]\nname = \"mine\"\nuse = \"step.wasm\"\n";

/// Replaces names by others of the same length.
fn renamed(names: &[(&str, &str)]) -> Vec<u8> {
    let mut bytes = frozen_step();
    for (from, to) in names {
        let places: Vec<_> = (0..bytes.len())
            .filter(|&at| bytes[at..].starts_with(from.as_bytes()))
            .collect();
        assert!(!places.is_empty(), "{from}");
        places
            .into_iter()
            .for_each(|at| bytes[at..at + from.len()].copy_from_slice(to.as_bytes()));
    }
    bytes
}

pub fn describing(section: &str) -> Vec<u8> {
    let mut bytes = frozen_step();
    CustomSection {
        name: "tfbox-step".into(),
        data: section.as_bytes().into(),
    }
    .append_to_component(&mut bytes);
    bytes
}

#[test]
fn what_is_not_a_step_is_refused_with_what_was_found_and_the_remedy() {
    let (stack, whole) = (Stack::new(DB, STEP), frozen_step());
    stack
        .tfbox("render")
        .fails("step `mine` cannot be loaded from step.wasm");
    let (build, upgrade) = ("tfbox step new", "upgrade tfbox");
    for (content, problem, remedy) in [
        (
            b"#!/bin/sh\n".to_vec(),
            "it is not a WebAssembly component",
            build,
        ),
        (Vec::new(), "it is not a WebAssembly component", build),
        (
            b"\0asm\x01\0\0\0".to_vec(),
            "it is a core WebAssembly module",
            "wasm32-wasip2",
        ),
        (
            b"\0asm\x0d\0\x01\0".to_vec(),
            "it exports no step interface",
            build,
        ),
        (
            whole[..whole.len() / 2].to_vec(),
            "it is damaged",
            "download it again",
        ),
        (
            renamed(&[("tfbox:step", "other:task")]),
            "no step interface, but `other:task/",
            build,
        ),
        (
            renamed(&[("@1.0.0", "@2.0.0")]),
            "built for tfbox:step@2.0.0, and this tfbox has 1.2.0",
            upgrade,
        ),
        (
            renamed(&[("@1.0.0", "@1.9.0"), ("step/files", "step/drift")]),
            "with no `drift` interface",
            upgrade,
        ),
        (
            renamed(&[("@1.0.0", "@1.9.0"), ("step/process", "step/network")]),
            "`tfbox:step/network@1.9.0`",
            upgrade,
        ),
        (
            renamed(&[("wasi:cli/exit", "acme:cli/exit")]),
            "`acme:cli/exit@",
            "may import tfbox:step and WASI 0.2",
        ),
        (
            describing(r#"{"format":2,"description":[]}"#),
            "section has format 2",
            upgrade,
        ),
        (
            describing("{"),
            "section cannot be read",
            "build the step again",
        ),
        (
            describing(r##"{"format":1,"config":{"$ref":"#"}}"##),
            "the schema of its config is wrong at `$ref`",
            "",
        ),
    ] {
        let ran = stack.write("step.wasm", content).tfbox("render");
        ran.fails("step `mine` cannot be loaded")
            .says(problem)
            .says(remedy);
    }
}

#[test]
fn a_step_for_a_newer_wit_runs_if_it_uses_nothing_new() {
    let stack = Stack::new(
        &echo("v"),
        &format!("{STEP}config = {{ vars = [{{ set = [\"v\", 1] }}] }}"),
    );
    assert_eq!(
        stack
            .write("step.wasm", renamed(&[("@1.0.0", "@1.4.0")]))
            .rendered("v"),
        1
    );
}

#[test]
fn inspect_shows_what_a_step_is() {
    let stack = Stack::new(DB, "");
    let mut info = stack
        .write("step.wasm", frozen_step())
        .tfbox("step inspect step.wasm --json")
        .succeeds()
        .json();
    let digest: String = Sha256::digest(frozen_step())
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    assert_eq!(
        info["config_schema"].take()["properties"]["vars"]["description"],
        "A script"
    );
    let expected = json!({
        "description": "The test probe, with all five kinds",
        "kinds": ["vars", "backend", "files", "review", "outputs"],
        "wit_version": "1.0.0",
        "sha256": digest,
        "bytes": frozen_step().len(),
        "capabilities": ["fs.list", "fs.read", "fs.write", "log.write", "process.run", "secrets.encode", "secrets.get"],
        "config_schema": null,
        "pin": null,
    });
    assert_eq!(info, expected);
    let export = stack.tfbox("step inspect builtin:export").succeeds();
    export
        .says("Imports      fs.write, log.write, secrets.encode\n")
        .says("format (json | yaml | dotenv | shell, required)");
}

#[test]
fn what_a_step_says_of_itself_cannot_drive_the_terminal() {
    let text = r"\u001b]0;title\u0007\nDigest       forged";
    let section = format!(
        r#"{{"format":1,"description":"{text}","config":{{"properties":{{"{text}":{{"description":"{text}"}}}}}}}}"#
    );
    let stack = Stack::new(DB, "");
    let ran = stack
        .write("step.wasm", describing(&section))
        .tfbox("step inspect step.wasm");
    ran.succeeds()
        .says("title")
        .never_says("\x1b")
        .never_says("\nDigest       forged");
}

#[test]
fn a_config_is_held_against_its_schema_before_anything_runs() {
    let secret = "[secrets.token]\nfrom = { command = [\"touch\", \"fetched\"] }\n";
    let first = "[[step]]\nname = \"first\"\nuse = \"step.wasm\"\nconfig = { vars = [{ log = \"called\" }] }\n";
    let stack = Stack::new(
        DB,
        &format!("{secret}{first}{}", export("jsno", "out.json", "")),
    );
    // It is never started.
    stack
        .write("step.wasm", frozen_step())
        .write("../bin/terraform", "")
        .make_executable("../bin/terraform");
    let path = format!("{}/../bin:/usr/bin:/bin", stack.dir.display());
    let stack = stack.with_env("PATH", path);
    let ran = stack
        .apply()
        .fails("`config.format` has an unknown value\nhelp: did you mean `json`?");
    ran.never_says("called");
    assert!(!stack.has("fetched"));
    stack
        .tfbox("doctor")
        .fails("step `export-jsno` is configured wrongly");
}

#[test]
fn a_panic_shows_its_message_and_place() {
    let stack = Stack::new(
        DB,
        &format!("{STEP}config = {{ vars = [{{ panic = \"no way\" }}] }}"),
    );
    let ran = stack.write("step.wasm", frozen_step()).tfbox("render");
    ran.fails("error: step `mine` crashed: it panicked at src/actions.rs:")
        .says(": no way\n");
}

#[test]
fn an_address_that_is_wrong_is_refused_unquoted() {
    for (address, problem) in [
        (
            format!("https://me:{SECRET}@localhost/a.wasm"),
            "may not hold a user or a password",
        ),
        (
            format!("oci://me:{SECRET}@localhost/a"),
            "credentials come from `docker login`",
        ),
        (
            "http://localhost/a.wasm".to_owned(),
            "`oci://` or `https://`",
        ),
        ("oci://localhost".to_owned(), "a registry and a repository"),
        (
            "oci://localhost/a/../b".to_owned(),
            "must have a repository",
        ),
        ("oci://localhost/a:b?c".to_owned(), "must have a tag"),
        (
            "oci://localhost/a@sha256:abc".to_owned(),
            "64 hexadecimal digits",
        ),
    ] {
        let stack = Stack::new(DB, &STEP.replace("step.wasm", &address));
        stack
            .tfbox("render")
            .fails("tfbox.toml:3:7")
            .says(problem)
            .never_says(SECRET);
    }
    let pinned = format!("{STEP}sha256 = \"{}\"", "0".repeat(64));
    Stack::new(DB, &pinned)
        .tfbox("render")
        .fails("is only for an https address");
}
