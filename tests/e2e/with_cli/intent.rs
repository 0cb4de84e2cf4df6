//! What the plain CLI would obey is obeyed or refused.

use crate::support::repository::*;
use crate::support::*;

const NODES: &str =
    "variable \"n\" { default = 1 }\nresource \"terraform_data\" \"node\" { count = var.n }\n";
const IN_WORKSPACE: &str = "resource \"terraform_data\" \"db\" { input = terraform.workspace }\n";

#[test]
fn flags_for_an_apply_or_a_destroy_are_never_dropped() {
    let stack = Stack::new(NODES, "");
    stack
        .write("prod.tfvars", "n = 3")
        .tfbox("apply --auto-approve --var n=3")
        .succeeds();

    let stack = stack.with_env(
        "TF_CLI_ARGS_destroy",
        "-no-color -target 'terraform_data.node[2]'",
    );
    stack
        .tfbox("destroy --auto-approve")
        .fails("TF_CLI_ARGS_destroy has `-target`")
        .says("`--target`");
    let stack = stack.with_env("TF_CLI_ARGS_apply", "-var-file=prod.tfvars");
    stack.apply().fails("TF_CLI_ARGS_apply has `-var-file`");
    stack
        .tfbox(APPLY_ALL)
        .fails("TF_CLI_ARGS_apply has `-var-file`");
    assert_eq!(stack.resources().len(), 3);

    // Once the plan gets it too, it ranks as a flag does.
    let stack = stack.with_env("TF_CLI_ARGS_plan", "--var-file prod.tfvars");
    stack
        .configure("[vars]\nn = 2")
        .apply()
        .succeeds()
        .says("No changes.");
    stack.tfbox("plan --var n=4").succeeds().says("1 to create");
}

#[test]
fn harmless_flags_pass_and_a_destroy_in_disguise_does_not() {
    let stack = Stack::new(DB, "").with_env("TF_CLI_ARGS_apply", "-parallelism=2 -no-color");
    stack.apply().succeeds();
    let stack = stack.with_env("TF_CLI_ARGS_plan", "-destroy");
    stack.apply().fails("TF_CLI_ARGS_plan has `-destroy`");
    assert_eq!(stack.resources(), ["terraform_data.db"]);
}

#[test]
fn a_plan_that_reported_an_error_is_not_applied() {
    let stack = Stack::new(NODES, "");
    stack.tfbox("apply --auto-approve --var n=3").succeeds();
    stack
        .write("prod.tfvars", "n = 3 +")
        .write("more.tfvars", "n = [\"a\" \"b\"]");
    for file in ["prod.tfvars", "more.tfvars"] {
        let mut command = stack.tfbox_command("apply --auto-approve");
        Ran::of(command.env("TF_CLI_ARGS_plan", format!("-var-file={file}"))).exits(1);
        assert_eq!(stack.resources().len(), 3);
    }
}

#[test]
fn under_a_policy_the_environments_workspace_is_obeyed() {
    let stack = Stack::new(IN_WORKSPACE, "").with_policy("");
    stack.fenced_apply().succeeds();
    let stack = stack.with_env("TF_WORKSPACE", "staging");
    stack.fenced_apply().succeeds().says("1 created");
    assert!(stack.is_live("terraform.tfstate.d/staging"));
    stack.fenced("destroy --auto-approve").succeeds();
    assert!(stack.is_live(".") && !stack.is_live("terraform.tfstate.d/staging"));
}

#[test]
fn under_a_policy_what_the_cli_would_not_get_is_refused() {
    for (name, value) in [("TF_VAR_n", "3"), ("TF_CLI_ARGS_plan", "-var n=3")] {
        let stack = Stack::new(NODES, "")
            .with_policy("")
            .with_env(name, value)
            .with_env("TF_VAR_other", "x");
        let remedy = stack.fenced_apply().refuses(name).remedy();
        stack
            .set_policy(&remedy)
            .fenced_apply()
            .succeeds()
            .says("3 created");
    }
    let overridden = Stack::new(NODES, "[vars]\nn = 2")
        .with_policy("")
        .with_env("TF_VAR_n", "3");
    overridden.fenced("plan").succeeds().says("2 to create");

    let selected = Stack::new(IN_WORKSPACE, "").with_policy("");
    selected
        .write(".terraform/environment", "staging")
        .fenced_apply()
        .fails("`--workspace`");
    selected.fenced("plan --workspace default").succeeds();
}

#[test]
fn a_variable_is_not_dropped_for_being_a_secrets_source() {
    let stack =
        Stack::new(NODES, "[secrets.n]\nfrom = { env = \"TF_VAR_n\" }").with_env("TF_VAR_n", "3");
    stack
        .apply()
        .fails("TF_VAR_n is the source of a secret")
        .says("to = { var = \"n\" }");
}

#[test]
fn a_variable_that_is_named_for_this_stack_must_be_declared() {
    let stack = Stack::new(NODES, "");
    stack
        .tfbox("apply --auto-approve --var nn=3")
        .fails("--var sets `nn`")
        .says("did you mean `n`?");
    stack
        .configure(TOKEN_TO_VAR)
        .apply()
        .fails("secret `token` sets `token`");
    // A shared file is for many modules.
    stack
        .write("../base.toml", TOKEN_TO_VAR)
        .configure("extends = \"../base.toml\"");
    stack
        .tfbox("plan")
        .succeeds()
        .says("warning: secret `token` sets `token`");

    let misspelt = after("a").replace("from", "form");
    let top = Stack::repository(&[("a", LINK, ""), ("b", LINK, &misspelt), ("c", NODES, "")]);
    top.tfbox(&format!("{APPLY_ALL} --var nn=2"))
        .fails("`nn`, which no stack declares");
    assert!(!top.is_live("a"));
    top.tfbox(&format!("{APPLY_ALL} --var n=2 --include a"))
        .succeeds();
    top.tfbox("-C b apply --auto-approve")
        .fails("input `a` sets `form`")
        .says("did you mean `from`?");
}

#[test]
fn only_a_plan_and_an_apply_create_a_workspace() {
    let stack = Stack::new(DB, "");
    stack.apply().succeeds();
    for line in [
        "destroy --auto-approve",
        "plan --destroy",
        "drift",
        "output",
        "tf --unreviewed -- state rm a.b",
    ] {
        Ran::of(stack.tfbox_command(line).env("TF_WORKSPACE", "stagin"))
            .fails("there is no workspace `stagin`");
    }
    stack
        .tfbox("destroy --all --auto-approve --workspace stagin")
        .fails("there is no workspace `stagin`");
    assert!(!stack.has("terraform.tfstate.d"));

    let top = Stack::repository(&[("a", DB, ""), ("b", DB, "")]);
    top.tfbox("-C b apply --auto-approve --workspace trial")
        .succeeds();
    let destroyed = top
        .tfbox("destroy --all --auto-approve --workspace trial --json")
        .succeeds();
    assert_eq!(destroyed.statuses(), ["b applied", "a unchanged"]);
    assert!(!top.has("a/terraform.tfstate.d"));
}
