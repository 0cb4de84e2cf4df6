use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_step_starts_with_nothing() {
    let stack = Stack::new(
        &echo("v"),
        &probe("p", r#"vars = ["ambient", { set = ["v", "<0>"] }]"#, ""),
    );
    assert_eq!(
        stack.rendered("v"),
        "env=0 args=0 dir=false file=false tcp=false udp=false"
    );
}

#[test]
fn a_step_is_told_its_context() {
    let stack = Stack::new(DB, &probe("p", r#"vars = [{ log = "<context>" }]"#, ""));
    stack
        .tfbox("render --workspace dev")
        .succeeds()
        .says("p | p stack dev");
}

#[test]
fn a_component_is_compiled_once_into_a_private_cache() {
    let stack = Stack::new(DB, "[backend]\ntype = \"local\"").with_own_cache();
    stack.tfbox("render --verbose").succeeds().says("Compiling");
    stack
        .tfbox("render --verbose")
        .succeeds()
        .never_says("Compiling");
    assert_eq!(stack.mode("../cache/compiled"), 0o700);

    std::fs::set_permissions(
        stack.dir.join("../cache/compiled"),
        PermissionsExt::from_mode(0o777),
    )
    .unwrap();
    stack.tfbox("render --verbose").succeeds().says("Compiling");
    stack
        .tfbox("doctor")
        .says("steps are compiled on every run");
}

#[test]
fn a_backend_step_sets_only_the_granted_type_and_keys() {
    let script = r#"backend = [{ type = "http" }, { set = ["address", "x"] }]"#;
    let render = |allow| Stack::new(DB, &probe("p", script, allow)).tfbox("render");
    let line = r#"backend = { type = "http", keys = ["address"] }"#;
    render(line).succeeds().says("address = \"x\"");
    render("")
        .fails("may not choose the `http` backend")
        .says(line);
    render(r#"backend = { type = "s3", keys = ["address"] }"#)
        .fails("may not choose the `http` backend");
    render(r#"backend = { type = "http", keys = ["username"] }"#)
        .fails("may not set `address`")
        .says(line);
}

#[test]
fn a_backend_step_adds_to_the_same_type_and_replaces_another() {
    let after_http = |r#type: &str| {
        let script = format!(
            r#"backend = [{{ log = "<type> <settings>" }}, {{ type = "{type}" }}, {{ set = ["b", 2] }}]"#
        );
        let step = probe(
            "p",
            &script,
            &format!(r#"backend = {{ type = "{type}", keys = ["b"] }}"#),
        );
        let first =
            "[backend]\ntype = \"http\"\nconfig = { a = 1 }\nsecrets = { password = \"token\" }\n";
        Stack::new(DB, &format!("{TOKEN}{first}{step}"))
            .tfbox("render")
            .succeeds()
            .says(r#"http {"a":1,"password":null}"#)
    };
    after_http("http").says("a        = 1").says("b        = 2");
    after_http("s3").never_says("a = 1").says("b = 2");
}
