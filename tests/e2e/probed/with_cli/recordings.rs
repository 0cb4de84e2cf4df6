use crate::probed::http::*;
use crate::support::plans::reviewer;
use crate::support::web::WebServer;
use crate::support::*;

#[test]
fn every_kind_is_recorded_with_labels_for_secrets_and_replays() {
    let config = r#"vars = [{ secret = "token" }, { set = ["url", "db://<0>@host"] }, { read = "notes" }, { log = "<2>" }],
        backend = [{ type = "local" }, { set = ["path", "kept.tfstate"] }],
        files = [{ encode = ["<url>", "base64"] }, { write = ["../out/a", "<0>"] }],
        outputs = [{ set = ["copy", "<url>"] }, { remove = "url" }]"#;
    let allow = r#"secrets = ["token"], sensitive = ["url"], read = ["notes"], write = ["../out/*"], backend = { type = "local", keys = ["path"] }"#;
    let review = reviewer(
        "r",
        r#"findings = [["warn", "look", "terraform_data.db"]]"#,
        "plan_values = true",
    );
    let module = echo_sensitive("url")
        + "resource \"terraform_data\" \"db\" { input = nonsensitive(var.url) }";
    let stack = Stack::new(
        &module,
        &format!("{TOKEN}{}{review}", probe("p", config, allow)),
    );
    let ran = stack
        .write("notes", format!("it is {SECRET}"))
        .tfbox("apply --auto-approve --record ../rec --json");
    assert_eq!(
        ran.succeeds()
            .events()
            .iter()
            .filter(|it| it["type"] == "step_recorded")
            .count(),
        6
    );

    assert!(
        !stack
            .files_holding(SECRET)
            .iter()
            .any(|path| path.starts_with("rec/"))
    );
    for (name, part) in [
        ("p.vars", "url = \"db://<secret token>@host\""),
        ("p.vars", "content = \"it is (sensitive)\""),
        ("p.backend", "path = \"kept.tfstate\""),
        ("p.files", "\"../out/a\" = \"<secret url as base64>\""),
        ("r.review", "\"input\": \"(sensitive)\""),
        ("p.outputs", "copy = \"<secret url>\""),
    ] {
        let text = stack.read(&format!("../rec/{name}.toml"));
        assert!(text.contains(part), "{part} is missing from:\n{text}");
    }
    let elsewhere = Stack::new("", "").with_env("PATH", "/nowhere");
    let line = format!("step test {}/../rec", stack.dir.display());
    elsewhere.tfbox(&line).succeeds().says("6 passed, 0 failed");
}

#[test]
fn a_secret_that_only_the_plan_or_the_apply_reveals_leaves_earlier_recordings() {
    for (value, line) in [
        ("file(\"key\")", "plan"),
        (
            "terraform_data.db.id == \"\" ? \"\" : file(\"key\")",
            "apply --auto-approve",
        ),
    ] {
        let module = format!("{DB}output \"key\" {{\n  value = {value}\n  sensitive = true\n}}");
        let stack = Stack::new(
            &module,
            &probe("p", r#"files = [{ read = "key" }]"#, r#"read = ["key"]"#),
        );
        stack
            .write("key", SECRET)
            .tfbox(&format!("{line} --record rec"))
            .succeeds();
        assert!(
            stack
                .read("rec/p.files.toml")
                .contains("content = \"(sensitive)\""),
            "{line}"
        );
        stack.tfbox("step test rec").succeeds();
    }
}

#[test]
fn a_request_replays_with_no_server_and_holds_no_secret() {
    let server = WebServer::scripted();
    let actions = [
        GET_TOKEN,
        WITH_BEARER,
        r#"{ try = { get = "https://other.test" } }"#,
        r#"{ upper = "<1>" }"#,
    ];
    let stack = asking(&server, &actions, ALLOW_TOKEN, TO_SERVER);
    stack.tfbox("plan --record rec").succeeds();
    assert_eq!(server.take().len(), 1);
    let recording = stack.read("rec/p.vars.toml");
    assert!(
        recording.contains("authorization: Bearer <secret token>"),
        "{recording}"
    );
    assert_eq!(stack.files_holding(SECRET), [""; 0]);

    stack.tfbox("step test rec").succeeds().says("0 failed");
    assert!(server.take().is_empty());
}
