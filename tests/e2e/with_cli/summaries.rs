//! A summary leaves out nothing that will happen, or that went wrong.

use serde_json::json;

use crate::support::plans::*;
use crate::support::*;

const HALF_FAILING: &str = r#"
resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "exit 1" }
}
resource "terraform_data" "third" { depends_on = [terraform_data.second] }
"#;

#[test]
fn a_failed_apply_says_how_far_it_got() {
    for (line, listed) in [
        (
            "apply --auto-approve",
            "terraform_data.third: never began to create",
        ),
        (
            "apply --auto-approve --format markdown",
            "`terraform_data.second`: failed to create",
        ),
        (
            "apply --all --auto-approve",
            "terraform_data.first: created",
        ),
        (
            "apply --all --auto-approve --format markdown",
            "`terraform_data.first`: created",
        ),
    ] {
        Stack::new(HALF_FAILING, "")
            .tfbox(line)
            .fails("1 created, 1 failed, 1 never begun")
            .says(listed)
            .says("main.tf:5");
    }

    let ran = Stack::new(HALF_FAILING, "").tfbox("apply --auto-approve --json");
    assert_eq!(
        ran.exits(1).last_event()["progress"]["resources"],
        json!([
            { "address": "terraform_data.first", "deposed": null, "action": "create", "status": "done", "done": ["create"] },
            { "address": "terraform_data.second", "deposed": null, "action": "create", "status": "failed", "done": [] },
            { "address": "terraform_data.third", "deposed": null, "action": "create", "status": "not_begun", "done": [] },
        ])
    );
}

#[test]
fn a_failed_apply_lists_the_moves_that_reached_the_state() {
    let stack = Stack::new(DB, "");
    stack.apply().succeeds();
    let moved = "moved {\n  from = terraform_data.db\n  to = terraform_data.first\n}";
    stack
        .write("main.tf", format!("{HALF_FAILING}{moved}"))
        .apply()
        .fails("1 moved, 1 failed, 1 never begun")
        .says("terraform_data.first: moved");
    assert_eq!(
        stack.resources(),
        ["terraform_data.first", "terraform_data.second"]
    );
}

#[test]
fn a_policy_sees_the_marks_that_the_author_wrote_and_not_tfboxs() {
    let module = r#"
        variable "token" {}
        output "bare" { value = var.token }
        output "marked" {
          value     = var.token
          sensitive = true
        }
    "#;
    let policy = r#"package main
        root := input.configuration.root_module
        warn contains sprintf("variable %s is plain", [name]) if {
          some name, variable in root.variables
          not variable.sensitive
        }
        warn contains sprintf("output %s is plain", [name]) if {
          some name, output in root.outputs
          not output.sensitive
          input.planned_values.outputs[name].sensitive == false
        }
    "#;
    let step = crate::offline::rego::rego("", "plan_values = true");
    let stack = Stack::new(module, &format!("{TOKEN_TO_VAR}\n{step}"));
    stack.write("policy/a.rego", policy);
    for line in ["plan --out p", "review p", "apply p"] {
        stack
            .tfbox(line)
            .succeeds()
            .says("variable token is plain")
            .says("output bare is plain")
            .never_says("output marked is plain")
            .never_says(SECRET);
    }
}

#[test]
fn a_failed_replacement_says_that_the_old_object_is_gone() {
    let stack = Stack::new(DB, "");
    stack.apply().succeeds();
    let failing =
        "{\n  triggers_replace = 1\n  provisioner \"local-exec\" { command = \"exit 1\" }\n}";
    stack
        .write("main.tf", DB.replace("{}", failing))
        .apply()
        .fails("terraform_data.db: failed to replace; the old one is deleted");
}

#[test]
fn a_plan_that_prevent_destroy_stops_is_shown_and_never_saved() {
    let module = "variable \"zone\" {}\nresource \"terraform_data\" \"db\" {\n  triggers_replace = var.zone\n  lifecycle { prevent_destroy = true }\n}";
    let stack = Stack::new(module, "");
    stack
        .tfbox("apply --auto-approve --var zone=north")
        .succeeds();
    for line in [
        "plan --out p",
        "plan --format markdown",
        "plan --all",
        "apply --auto-approve",
    ] {
        stack
            .tfbox(&format!("{line} --var zone=south"))
            .fails("Instance cannot be destroyed")
            .says(r#""north" -> "south"  # forces replacement"#)
            .says("cannot be applied");
    }
    assert!(!stack.has("p") && stack.read("terraform.tfstate").contains("north"));
}

#[test]
fn failed_checks_and_warnings_reach_a_saved_plan_and_markdown() {
    let check = "check \"size\" {\n  assert {\n    condition = terraform_data.db.input != null\n    error_message = \"Too small.\"\n  }\n}";
    let stack = Stack::new(&format!("{DB}{check}"), "");
    stack.write("terraform.tfvars", "stray = 1");
    stack.tfbox("plan --out p").succeeds();
    for line in [
        "show p",
        "show p --format markdown",
        "plan --format markdown",
    ] {
        let ran = stack.tfbox(line).succeeds();
        assert_eq!(
            ran.stdout.matches("Too small.").count(),
            1,
            "{}",
            ran.stdout
        );
        assert!(
            ran.stdout.contains("Value for undeclared variable"),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn an_import_or_a_move_counts_beside_an_update() {
    let stack = Stack::new(DB, "");
    stack.apply().succeeds();
    let module = r#"
        resource "terraform_data" "renamed" { input = 1 }
        resource "terraform_data" "found" { input = 1 }
        moved {
          from = terraform_data.db
          to   = terraform_data.renamed
        }
        import {
          to = terraform_data.found
          id = "existing"
        }
    "#;
    stack.write("main.tf", module);
    for line in ["plan", "plan --format markdown"] {
        stack
            .tfbox(line)
            .succeeds()
            .says("Plan: 2 to update, 1 to import, 1 to move")
            .says("It is imported first, with the ID ");
    }
}

#[test]
fn markdown_has_values_only_while_every_secret_is_known() {
    let module = "variable \"token\" {}\nresource \"terraform_data\" \"a\" { input = [\"open-value\", var.token] }";
    let mut stack = Stack::new(module, TOKEN_TO_VAR);
    for line in ["plan --out p --format markdown", "show p --format markdown"] {
        stack
            .tfbox(line)
            .succeeds()
            .says("<details>")
            .says("open-value")
            .never_says(SECRET);
    }
    stack
        .tfbox("show p --format markdown-names")
        .succeeds()
        .never_says("open-value");

    stack.env.remove("TOKEN");
    stack
        .tfbox("show p --format markdown")
        .succeeds()
        .says("Values are left out")
        .never_says("open-value");
}

#[test]
fn a_rule_can_deny_a_provisioner() {
    let ran = Stack::new(
        HALF_FAILING,
        &guard(r#"deny = [{ provisioner = "*-exec" }]"#, ""),
    )
    .apply();
    ran.denies(
        "terraform_data.second: the plan would create it, and it has a `local-exec` provisioner",
    )
    .says("1 denial");
}

#[test]
fn an_export_names_each_output_that_it_leaves_out_for_a_secret() {
    let module = format!(
        "{}output \"url\" {{ value = \"https://${{nonsensitive(var.token)}}@host\" }}\n\
         variable \"user\" {{\n  default = \"admin\"\n  sensitive = true\n}}\n\
         output \"console\" {{ value = \"https://host/admin\" }}",
        echo_sensitive("token")
    );
    let stack = Stack::new(
        &module,
        &(TOKEN_TO_VAR.to_owned() + &export("json", "out", "")),
    );
    stack
        .apply()
        .succeeds()
        .says("leaves out the output `url`, which holds a secret")
        .never_says("leaves out the output `token`");
    assert_eq!(
        stack.read("out").parse::<serde_json::Value>().unwrap(),
        json!({ "console": "https://host/admin" })
    );
}
