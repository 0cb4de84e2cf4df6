//! The exact bytes that a review step is handed.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::clis::{ALL, Cli, NEWEST};
use crate::support::http_backend::HttpBackend;
use crate::support::plans::*;
use crate::support::*;

/// Every planted secret has `5521` in it, or is made by a provider.
const MODULE: &str = r#"
variable "token" {}
variable "marked" { sensitive = true }
variable "defaulted" {
  default   = "default-5521-fake"
  sensitive = true
}
variable "by_key" {
  default   = { "key-5521-fake" = [] }
  sensitive = true
}
variable "round" {}
locals { bare = nonsensitive(sensitive(var.token)) }

resource "terraform_data" "marked" { input = { secret = var.marked, open = "shown-${var.round}", map = var.by_key } }
resource "terraform_data" "downstream" { input = terraform_data.marked.output }
resource "terraform_data" "derived" { input = [base64encode(var.marked), upper(var.marked), var.defaulted] }
resource "terraform_data" "unmarked" {
  for_each         = toset([local.bare])
  input            = { (local.bare) = 1 }
  triggers_replace = { a = [base64encode("me:${local.bare}"), upper(local.bare)], b = { (local.bare) = var.round } }
}
resource "terraform_data" "big" { input = [9007199254740993, 123456789012345678901] }
resource "random_password" "made" {
  length  = 24
  special = false
}
resource "tls_private_key" "made" { algorithm = "ED25519" }
resource "terraform_data" "made" { input = [random_password.made.result, tls_private_key.made.private_key_pem] }
resource "random_id" "prefixed" {
  byte_length = 4
  prefix      = var.marked
}
resource "local_sensitive_file" "kept" {
  filename = "kept"
  content  = var.marked
}
data "local_file" "read_back" { filename = local_sensitive_file.kept.filename }
resource "terraform_data" "read_back" { input = [data.local_file.read_back.content, local_sensitive_file.kept.content_sha256] }
module "child" {
  source   = "./child"
  for_each = toset([local.bare])
}
check "quoting" {
  assert {
    condition     = var.round == "never"
    error_message = "saw ${local.bare}"
  }
}
output "unmarked" { value = "https://${local.bare}@host" }
output "lost_mark" { value = terraform_data.made.output }
output "literal" {
  value     = "literal-5521-fake"
  sensitive = true
}
output "made" {
  value     = [random_password.made.result, tls_private_key.made.private_key_pem, local_sensitive_file.kept.content_sha256, local_sensitive_file.kept.id]
  sensitive = true
}
"#;

fn dumping() -> String {
    dumping_with("dump = true")
}

fn dumping_with(config: &str) -> String {
    let limits = "limits.log = \"64MiB\"\n";
    reviewer("without", "dump = true", "")
        + limits
        + &reviewer("with", config, "plan_values = true")
        + limits
}

/// Without `plan_values`, and with it.
fn views(ran: &Ran) -> [String; 2] {
    ["without", "with"].map(|step| ran.dumped_by(step))
}

fn resource(view: &str, address: &str) -> Value {
    let mut view: Value = serde_json::from_str(view).unwrap();
    view["resource_changes"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find(|it| it["address"] == address)
        .unwrap()
        .take()
}

fn no_secret_reaches_a_review(cli: Cli) {
    let backend = HttpBackend::start();
    let secrets = format!(
        "{TOKEN_TO_VAR}[secrets.state]\nfrom = {{ env = \"STATE\" }}\n{}secrets = {{ password = \"state\" }}\n",
        backend.table()
    );
    let everything = r#"dump = true, sections = ["variables", "planned_values", "configuration"]"#;
    let stack = cli
        .stack(MODULE, &(secrets + &dumping_with(everything)))
        .with_env("STATE", "backend-5521-fake");
    stack
        .write("child/main.tf", DB)
        .write("terraform.tfvars", "marked = \"marked-5521-fake\"");
    let mut seen = Vec::from(views(
        &stack.tfbox("apply --auto-approve --var round=1").succeeds(),
    ));
    let made: Vec<String> = serde_json::from_str(&stack.output("made")).unwrap();

    // Now there is a prior state, drift, and a secret that replaces another.
    std::fs::remove_file(stack.dir.join("kept")).unwrap();
    stack.write("terraform.tfvars", "marked = \"rotated-5521-fake\"");
    seen.extend(views(&stack.tfbox("plan --var round=2 --out p").succeeds()));
    stack
        .plain(&format!("plan -var round=2 -var token={SECRET} -out=bare"))
        .succeeds();
    let raw = stack
        .plain("show -json bare")
        .succeeds()
        .says(&made[0])
        .says(&made[2])
        .says("resource_drift")
        .stdout;
    stack.write("plan.json", raw);
    for line in [
        "review p",
        "review plan.json",
        "review bare",
        "apply p",
        "plan --var round=2",
        "destroy --auto-approve --var round=2",
    ] {
        seen.extend(views(&stack.tfbox(line).succeeds()));
    }

    let planted = [
        "marked-5521-fake",
        "rotated-5521-fake",
        &format!("me:{SECRET}"),
    ]
    .map(|it| STANDARD.encode(it));
    let key_line = made[1].lines().nth(1).unwrap();
    for view in &seen {
        for secret in planted
            .iter()
            .map(String::as_str)
            .chain(["5521-", &made[0], key_line, &made[2], &made[3]])
        {
            assert!(!view.contains(secret), "{secret} is in:\n{view}");
        }
    }

    let [without, with] = [&seen[2], &seen[3]];
    assert!(!without.contains("shown-") && !without.contains("9007199254740993"));
    assert_eq!(
        resource(without, "terraform_data.marked")["change"],
        json!({ "actions": ["update"], "changed": ["input", "output"] })
    );
    assert_eq!(
        resource(without, "terraform_data.unmarked[\"(sensitive)\"]")["action"],
        "replace"
    );
    assert_eq!(
        resource(with, "terraform_data.marked")["change"]["after"]["input"],
        json!({ "map": "(sensitive)", "open": "shown-2", "secret": "(sensitive)" })
    );
    assert_eq!(
        resource(with, "random_password.made")["change"]["after"]["length"],
        24
    );
    assert!(with.contains("[9007199254740993,123456789012345678901]"));
}

#[test]
fn no_secret_reaches_a_review_on_terraform() {
    ALL.into_iter()
        .filter(|cli| cli.name == "terraform")
        .for_each(no_secret_reaches_a_review);
}

#[test]
fn no_secret_reaches_a_review_on_opentofu() {
    ALL.into_iter()
        .filter(|cli| cli.name == "tofu")
        .for_each(no_secret_reaches_a_review);
}

#[test]
fn an_ephemeral_variable_reaches_neither_a_review_nor_a_saved_plan() {
    let module = "variable \"token\" { ephemeral = true }\nresource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" {\n    \
                  command = \"echo ${length(var.token)} > length\"\n  }\n}";
    for cli in NEWEST {
        let stack = cli.stack(module, &format!("{TOKEN_TO_VAR}{}", dumping()));
        assert!(
            !views(&stack.tfbox("plan --out p").succeeds())
                .concat()
                .contains(SECRET)
        );
        assert_eq!(stack.files_holding(SECRET), [""; 0]);
        let stack = stack.with_env("TOKEN", "fresh");
        stack.tfbox("apply p").succeeds();
        assert_eq!(stack.read("length"), "5\n");
    }
}

#[test]
fn a_legacy_plans_unmarked_state_is_withheld() {
    let stack = Stack::new("", &dumping());
    let file = checkout().join("tests/fixtures/legacy-plans/update-replace/plan.bin");
    let [_, with] = views(
        &stack
            .tfbox(&format!("review {}", file.display()))
            .succeeds(),
    );
    let after = &resource(&with, "tls_self_signed_cert.site")["change"]["after"];
    assert_eq!(
        [&after["early_renewal_hours"], &after["private_key_pem"]],
        ["4", "(sensitive)"]
    );
}

#[test]
fn a_secret_with_no_text_to_search_for_is_hidden_at_any_depth() {
    let module = "variable \"token\" {}\nvariable \"keys\" { type = map(list(string)) }\n\
                  resource \"terraform_data\" \"a\" { input = { deep = [{ pin = var.token, keys = var.keys, open = 1 }] } }";
    let keys = "[secrets.keys]\nfrom = { env = \"KEYS\" }\nto = { var = \"keys\" }\n";
    let stack = Stack::new(module, &format!("{TOKEN_TO_VAR}{keys}{}", dumping()));
    let stack = stack
        .with_env("TOKEN", "q7z")
        .with_env("KEYS", r#"{"key-5521-fake": []}"#);
    for line in ["plan --out p", "review p"] {
        let [_, with] = views(&stack.tfbox(line).succeeds());
        assert_eq!(
            resource(&with, "terraform_data.a")["change"]["after"]["input"]["deep"],
            json!([{ "keys": "(sensitive)", "open": 1, "pin": "(sensitive)" }])
        );
    }
    stack
        .tfbox("show p")
        .succeeds()
        .never_says("q7z")
        .never_says("5521-");
}

#[test]
fn what_providers_mark_does_not_hide_ordinary_values() {
    let marked = |index, value: Value| {
        let resource = created(
            &format!("aws_secret.a[{index}]"),
            json!({ "value": value, "rule": [{ "cidr": "10.0.0.0/16" }] }),
        );
        with(resource, "change.after_sensitive.value", json!(true))
    };
    let document = |index: usize| {
        (0..300)
            .map(|part| format!("{:010x}", (index + 1) * (part + 7) * 2_654_435_761))
            .collect::<String>()
    };
    let ordinary = json!({ "stage": "production", "policy": "{\"a\":true}", "count": 154321, "copy": format!("<{}>", document(7)) });
    let mut changes = vec![
        created("aws_app.a", ordinary),
        marked(1000, json!({ "user": "prod", "port": 5432, "tls": "true" })),
    ];
    changes.extend((0..300).map(|index| marked(index, json!(document(index)))));
    let configured =
        json!([{ "address": "aws_app.a", "expressions": { "stage": {}, "policy": {} } }]);
    let plan = with(
        plan(&changes),
        "configuration.root_module.resources",
        configured,
    );
    let [_, shown] = views(
        &holding(&plan, &dumping())
            .tfbox("review plan.json")
            .succeeds(),
    );
    let expected = json!({ "stage": "production", "policy": "{\"a\":true}", "count": 154321, "copy": "(sensitive)" });
    assert_eq!(resource(&shown, "aws_app.a")["change"]["after"], expected);
    assert_eq!(
        resource(&shown, "aws_secret.a[0]")["change"]["after"]["rule"][0]["cidr"],
        "10.0.0.0/16"
    );
}
