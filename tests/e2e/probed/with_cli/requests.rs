//! Requests that carry what only a real run has.

use crate::support::web::WebServer;
use crate::support::*;

/// A probe that sets the sensitive variable `v` by `vars`, and later posts it to `store`.
fn posting(store: &WebServer, vars: &str) -> Stack {
    let url = &store.url;
    let config = format!(r#"vars = [{vars}], files = [{{ send = ["POST {url}", {{}}, "<v>"] }}]"#);
    let allow = format!(
        r#"secrets = ["token"], sensitive = ["v"], http = [{{ url = "{url}", sensitive = true }}]"#
    );
    Stack::new(
        &echo_sensitive("v"),
        &format!("{TOKEN}{}", probe("p", &config, &allow)),
    )
}

#[test]
fn a_secret_keeps_its_destinations_within_a_variable() {
    let store = WebServer::scripted();
    for value in ["<0>", "x<1>"] {
        let vars = format!(
            r#"{{ secret = "token" }}, {{ encode = ["<0>", "base64"] }}, {{ set = ["v", "{value}"] }}"#
        );
        posting(&store, &vars)
            .tfbox("plan")
            .fails("may not send the secret `token`");
    }
    assert!(store.take().is_empty());
}

#[test]
fn a_preview_sends_no_stand_in_for_a_sensitive_value() {
    let store = WebServer::scripted();
    let stack = posting(&store, "").with_env("TF_VAR_v", "Xk29-value");
    stack.tfbox("render").fails("only a stand-in");
    assert!(store.take().is_empty());
    stack.tfbox("plan").succeeds();
    assert_eq!(store.take()[0].body, "Xk29-value");
}

#[test]
fn after_a_failed_start_a_notify_step_reads_only_what_its_grant_names() {
    let chat = WebServer::scripted();
    let url = &chat.url;
    let config = format!(
        r#"notify = [{{ try = {{ read = "terraform.tfvars" }} }}, {{ read = "channel" }}, {{ send = ["POST {url}", {{}}, "<0> <1>"] }}]"#
    );
    let step = probe(
        "p",
        &config,
        &format!(r#"read = ["*", "channel"], http = ["{url}"]"#),
    );
    let stack = Stack::new(
        &echo_sensitive("v"),
        &format!("{}{step}", TOKEN.replace("TOKEN", "UNSET")),
    );
    stack
        .write("terraform.tfvars", "v = \"Xk29-value\"")
        .write("channel", "#infra");
    stack.tfbox("plan").fails("UNSET");
    let body = &chat.take()[0].body;
    assert!(body.ends_with("#infra") && !body.contains("Xk29"), "{body}");
}
