//! OpenTofu evaluates a `backend` block, so only its `init` can tell where the state is.

use crate::support::http_backend::HttpBackend;
use crate::support::repository::*;
use crate::support::*;

const TOFU: &str = "cli = \"tofu\"\n";
const SHARED: &str = "these stacks have one state";

fn at(path: &str) -> String {
    format!("{LINK}terraform {{\n  backend \"local\" {{ path = \"{path}\" }}\n}}\n")
}

#[test]
fn two_stacks_that_compute_one_state_are_refused() {
    let module = at("../${local.stage}.tfstate") + "locals { stage = \"dev\" }";
    let top = Stack::repository(&[("a", &module, TOFU), ("b", &module, TOFU)]);
    for selection in ["", "--include a"] {
        top.tfbox(&format!("{APPLY_ALL} {selection}"))
            .fails(SHARED)
            .never_says("creating");
    }
    top.write("b/main.tf", module.replace("dev", "prod"))
        .remove("b/.terraform")
        .tfbox(APPLY_ALL)
        .succeeds();
}

#[test]
fn a_state_that_follows_from_an_input_is_checked_once_that_is_known() {
    let source =
        "output \"id\" { value = \"net/terraform\" }\nresource \"terraform_data\" \"net\" {}";
    let reader = at("../${var.from}.tfstate");
    let top = Stack::repository(&[
        ("net", source, TOFU),
        ("app", &reader, &(TOFU.to_owned() + &after("net"))),
    ]);
    top.tfbox(&format!("{APPLY_ALL} --reconfigure"))
        .fails(SHARED)
        .never_says("deleting");
    assert!(top.read("net/terraform.tfstate").contains("\"net\""));
}

#[test]
fn a_computed_password_can_be_rotated_and_stays_out_of_git() {
    let server = HttpBackend::start();
    let module = format!(
        "variable \"token\" {{}}\nterraform {{\n  backend \"http\" {{ password = nonsensitive(var.token) }}\n}}\n{DB}"
    );
    let stack = Stack::new(&module, &format!("{TOFU}{TOKEN_TO_VAR}{}", server.table()));
    stack.git("init");
    stack
        .write("missing.tf", "resource \"no_such\" \"thing\" {}")
        .tfbox("plan")
        .exits(1);
    stack.git("check-ignore .terraform/terraform.tfstate");

    stack.remove("missing.tf").apply().succeeds();
    stack
        .with_env("TOKEN", "rotated-5521-fake")
        .apply()
        .succeeds()
        .says("No changes.");
}
