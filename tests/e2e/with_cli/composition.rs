//! Lists for `extends`, `[env]`, references, paths into outputs, and secrets that share a call.

use serde_json::json;

use crate::support::policy::running;
use crate::support::repository::APPLY_ALL;
use crate::support::*;

#[test]
fn a_file_that_is_reached_twice_counts_once_and_order_changes_no_name() {
    let step = "[[step]]\nname = \"once\"\nuse = \"builtin:vars\"\n";
    for list in [
        r#"["../../root.toml", "../../common/app.toml", "../env.toml"]"#,
        r#"["../env.toml", "../../common/app.toml", "../../root.toml"]"#,
    ] {
        let top = Stack::repository(&[(
            "prod/app",
            &(echo("name") + &echo("size")),
            &format!("extends = {list}"),
        )]);
        top.write(
            "root.toml",
            format!("vars = {{ name = \"{{stack}}\", size = 1 }}\n{step}"),
        )
        .write(
            "common/app.toml",
            "extends = \"../root.toml\"\nvars.size = 2",
        )
        .write("prod/env.toml", "");
        let variables =
            top.tfbox("-C prod/app render --json").succeeds().json()["variables"].take();
        assert_eq!(
            [&variables["name"]["value"], &variables["size"]["value"]],
            [&json!("prod/app"), &json!(2)]
        );
    }
}

#[test]
fn references_take_final_values_and_environment_variables() {
    let root = r#"
        vars = { bucket = "{env.PREFIX:-shop}-{var.stage}", copy = "{var.zones}", stage = "none" }
        backend = { type = "local", config.path = "{var.bucket}.tfstate" }
    "#;
    let own = "extends = \"../root.toml\"\nvars = { stage = \"dev\", zones = [1, 2] }";
    let top = Stack::repository(&[("app", &(echo("bucket") + &echo("copy")), own)]);
    top.write("root.toml", root)
        .tfbox(APPLY_ALL)
        .succeeds()
        .never_says("warning");
    assert!(top.has("app/shop-dev.tfstate"));
    assert_eq!(top.output_of("app", "copy"), json!([1, 2]));

    let top = top.with_env("PREFIX", "{var.stage}");
    top.tfbox("-C app render --var stage=prod")
        .succeeds()
        .says("{var.stage}-prod.tfstate");
}

#[test]
fn two_stacks_whose_references_give_one_state_are_refused() {
    let own = "vars.stage = \"dev\"\nbackend = { type = \"local\", config.path = \"../{var.stage}.tfstate\" }";
    Stack::repository(&[("a", DB, own), ("b", DB, own)])
        .tfbox(APPLY_ALL)
        .fails("these stacks have one state");
}

#[test]
fn a_reference_that_cannot_be_followed_names_its_cause() {
    let module = echo("v") + &echo_sensitive("pw");
    for (value, cause) in [
        ("{var.nmae}", "did you mean `name`"),
        ("{var.v}", "v -> v"),
        ("{env.UNSET}", "UNSET is not set"),
        ("{var.pw}", "would make a secret plain"),
        ("{env.TOKEN}", "would make a secret plain"),
        ("a{var.list}", "cannot be part of a text"),
    ] {
        let configuration =
            format!("vars = {{ v = {value:?}, name = \"a\", pw = \"Xk29-pass\", list = [] }}");
        Stack::new(&module, &configuration)
            .tfbox("render")
            .fails(cause)
            .never_says("Xk29")
            .never_says(SECRET);
    }
    let stack = Stack::new(&echo("v"), "vars.v = \"{env.HOME}\"").with_policy("");
    stack.fenced("render").refuses("HOME");
}

#[test]
fn env_reaches_the_cli_unless_tfbox_must_know_it() {
    let stack = Stack::new(
        &running("echo $TEAM $COUNT $OTHER > seen"),
        "[env]\nTEAM = \"a b\"\nCOUNT = 2\nOTHER = \"{env.UNSET:-x}\"",
    );
    stack.apply().succeeds();
    assert_eq!(stack.read("seen"), "a b 2 x\n");

    stack
        .configure("env.TF_VAR_a = \"1\"")
        .tfbox("plan")
        .fails("set the variable under `[vars]`");
    stack
        .configure(&format!("env.A = \"1\"\n{TOKEN}to.env = \"A\""))
        .tfbox("plan")
        .fails("both `[env]` and a secret set A");
    let stack = Stack::new(DB, "env.LD_PRELOAD = \"a\"").with_policy("cli.stack_env = [\"*\"]");
    stack.fenced("plan").refuses("LD_PRELOAD");
}

#[test]
fn an_input_takes_a_part_of_an_output() {
    let net = r#"output "net" { value = { subnets = ["s-1", "s-2"] } }"#;
    let input = |path: &str| {
        format!(
            "[inputs.net]\nstack = \"../net\"\nvars.subnet = {path:?}\ndefaults.net.subnets = [\"d-1\", \"d-2\"]\n"
        )
    };
    let top = Stack::repository(&[
        ("net", net, ""),
        ("app", &echo("subnet"), &input("net.subnets[1]")),
    ]);
    top.tfbox("-C app plan").succeeds().says("d-2");
    top.tfbox(APPLY_ALL).succeeds();
    assert_eq!(top.output_of("app", "subnet"), "s-2");
    top.write("app/tfbox.toml", input("net.subnets[2]"))
        .tfbox(APPLY_ALL)
        .fails("nothing at `net.subnets[2]`");
}

#[test]
fn the_parts_of_a_lease_come_from_one_call_for_all_stacks() {
    let secret = |name: &str| {
        format!(
            "[secrets.{name}]\nfrom = {{ command = [\"./lease\"], field = \"data.{name}\" }}\nto.env = \"{name}\"\n"
        )
    };
    let module = running("echo $id $key > seen");
    let top = Stack::repository(&[
        ("a", &module, "extends = \"../root.toml\""),
        ("b", &module, "extends = \"../root.toml\""),
    ]);
    top.write("root.toml", secret("id") + &secret("key"))
        .write("lease", "#!/bin/sh\necho >>calls; echo '{\"data\": {\"id\": \"id-Xk29-'$$'\", \"key\": \"key-Xk29-'$$'\"}}'")
        .make_executable("lease");
    top.tfbox(APPLY_ALL).succeeds().never_says("Xk29");
    assert_eq!(top.read("calls"), "\n");
    assert!(top.read("a/seen").starts_with("id-Xk29") && top.read("a/seen") == top.read("b/seen"));

    top.write("root.toml", secret("other"))
        .tfbox("-C a plan")
        .fails("has nothing at `data.other`")
        .never_says("Xk29");
}

#[test]
fn a_shared_variable_is_a_warning_only_if_no_stack_uses_it() {
    let own = "extends = \"../root.toml\"\n";
    let top = Stack::repository(&[("a", &echo("region"), own), ("b", DB, own), ("c", DB, own)]);
    top.write(
        "root.toml",
        "vars = { region = \"north\", regoin = \"typo\" }",
    );
    for line in ["plan --all", "-C b plan"] {
        let text = top
            .tfbox(line)
            .succeeds()
            .never_says("sets `region`")
            .text();
        assert_eq!(text.matches("sets `regoin`").count(), 1, "{text}");
    }
    top.write("b/tfbox.toml", format!("{own}vars.region = \"own\""))
        .tfbox("plan --all")
        .says("[vars] sets `region`");
}

#[test]
fn a_command_runs_in_every_stack() {
    let top = Stack::repository(&[
        ("a", DB, ""),
        ("b", &DB.replace("db", "www"), "inputs.a.stack = \"../a\""),
    ]);
    top.tfbox("tf --all -- state list")
        .exits(1)
        .says("error: a:")
        .says("error: b:");
    top.tfbox(APPLY_ALL).succeeds();
    let listed = top.tfbox("tf --all -- state list").succeeds().stdout;
    assert_eq!(
        Vec::from_iter(listed.split_whitespace().filter(|word| *word != "==")),
        ["a", "terraform_data.db", "b", "terraform_data.www"]
    );
    top.tfbox("tf --all -- taint terraform_data.db")
        .fails("--unreviewed");
    top.tfbox("tf --all --unreviewed -- destroy -auto-approve")
        .fails("destroy --all");
}

#[test]
fn a_reference_does_not_make_the_login_in_an_address_plain() {
    let stack = Stack::new(&echo("url"), "vars.url = \"{env.DATABASE_URL}\"")
        .with_env("DATABASE_URL", "postgres://admin:hunter22@db/main");
    stack
        .tfbox("plan")
        .fails("would make a secret plain")
        .never_says("hunter22");
}
