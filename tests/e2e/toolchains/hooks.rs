//! The example steps that talk to a service, each with the real one.

use serde_json::{Value, json};

use super::examples::copy_of_examples;
use crate::support::services::Service;
use crate::support::*;

const PASSWORD: &str = "pw \"Xk29\" \\ é";

/// A stack with the example `name` built and tested, whose secret `token` may go to `service`.
fn using(name: &str, service: &Service, config: &str, allow: &str) -> Stack {
    let stack = copy_of_examples()
        .with_env("TOKEN", &service.token)
        .with_env("TF_VAR_password", PASSWORD);
    stack
        .tfbox(&format!("-C {name} step test"))
        .succeeds()
        .says("1 passed");
    let step = format!(
        "{TOKEN}to.http = [\"URL\"]\n[[step]]\nname = \"{name}\"\nuse = \"./{name}/{name}.wasm\"\n\
         config = {{ token = \"token\", {config} }}\nallow = {{ secrets = [\"token\"], {allow} }}\n"
    );
    let module = format!(
        "{DB}{}output \"port\" {{ value = 5432 }}",
        echo_sensitive("password")
    );
    stack
        .write("main.tf", module)
        .configure(&step.replace("URL", &service.url));
    stack
}

#[test]
fn a_plan_is_commented_on_its_pull_request_in_gitea() {
    const REPOSITORY: &str = "/api/v1/repos/shop/infra";
    let gitea = Service::gitea();
    gitea.ask(
        "POST /api/v1/user/repos",
        &json!({ "name": "infra", "private": true, "auto_init": true, "default_branch": "main" }),
    );
    let change = gitea.ask(
        &format!("POST {REPOSITORY}/contents/main.tf"),
        &json!({ "content": "IyBkYgo=", "new_branch": "db" }),
    );
    gitea.ask(
        &format!("POST {REPOSITORY}/pulls"),
        &json!({ "title": "Add the database", "base": "main", "head": "db" }),
    );

    let config = format!("repository = \"URL{REPOSITORY}\"");
    let stack = using(
        "comment",
        &gitea,
        &config,
        &format!("http = [\"URL{REPOSITORY}/**\"], plan_values = true"),
    );
    let stack = stack.with_env("TFBOX_COMMIT", change["commit"]["sha"].as_str().unwrap());
    stack
        .tfbox("plan --record rec")
        .succeeds()
        .never_says("warning");

    let comments = gitea.ask(&format!("GET {REPOSITORY}/issues/1/comments"), &Value::Null);
    assert_eq!(comments.as_array().unwrap().len(), 1);
    let comment = comments[0]["body"].as_str().unwrap();
    assert!(
        comment.contains("terraform_data.db") && !comment.contains("Xk29"),
        "{comment}"
    );
    assert!(
        stack
            .read("rec/comment.notify.toml")
            .contains("Bearer <secret token>")
    );
    assert_eq!(stack.files_holding(&gitea.token), [""; 0]);
}

#[test]
fn a_sensitive_output_is_stored_in_vault_where_the_grant_says() {
    const ENTRY: &str = "/v1/secret/data/shop";
    let vault = Service::vault();
    let config = format!("url = \"URL{ENTRY}\", outputs = [\"port\", \"password\"]");
    let grant = format!("{{ url = \"{}{ENTRY}\", sensitive = true }}", vault.url);
    let stack = using(
        "vault",
        &vault,
        &config,
        &format!("http = [{grant}], sensitive = [\"password\"]"),
    );
    stack.apply().succeeds().never_says("Xk29");
    stack.tfbox("output").succeeds();

    let stored = vault.ask(&format!("GET {ENTRY}"), &Value::Null)["data"].take();
    assert_eq!(
        stored["data"],
        json!({ "port": 5432, "password": PASSWORD })
    );
    assert_eq!(stored["metadata"]["version"], 1);

    stack.configure(&stack.read("tfbox.toml").replace(", sensitive = true", ""));
    stack
        .apply()
        .exits(4)
        .says("may not send the sensitive value `password`")
        .says(&grant);
}
