//! A variable that receives a secret is sensitive to each CLI, and nothing else changes for it.

use crate::support::clis::{ALL, NEWEST};
use crate::support::plans::guard;
use crate::support::*;

const PART: &str = "variable \"token\" {}\nresource \"terraform_data\" \"db\" { input = split(\"-\", var.token)[1] }\n";

#[test]
fn marks_follow_a_secrets_parts_into_the_state() {
    for cli in ALL {
        let stack = cli.stack(&format!("{PART}output \"part\" {{ value = substr(var.token, 4, 4) }}\noutput \"plain\" {{ value = 1 }}"), TOKEN_TO_VAR);
        stack.write(
            "json.tf.json",
            r#"{"output": {"in-json": {"value": "${substr(var.token, 4, 6)}"}}}"#,
        );
        stack
            .tfbox("tf -- plan -no-color")
            .succeeds()
            .says("(sensitive value)")
            .never_says("5521\"");
        stack
            .apply()
            .succeeds()
            .says("plain   = 1")
            .never_says("\"5521")
            .never_says("rror");
        assert!(!stack.has("zz_tfbox_override.tf"));
        stack
            .write("main.tf", "")
            .remove("json.tf.json")
            .configure(&cli.chosen(""));
        stack
            .tfbox("plan")
            .succeeds()
            .says("1 to delete")
            .never_says("\"5521");
    }
}

#[test]
fn a_change_of_marks_alone_is_no_change() {
    for cli in ALL {
        let rules = guard("deny = [{ actions = [\"update\"] }]", "");
        let stack = cli.stack(
            &format!("{PART}output \"whole\" {{ value = var.token }}"),
            &format!("{TOKEN_TO_VAR}{rules}"),
        );
        stack
            .plain(&format!("apply -auto-approve -var token={SECRET}"))
            .succeeds();
        stack
            .tfbox("plan --detailed-exitcode")
            .succeeds()
            .says("No changes.");
        stack.tfbox("drift").succeeds();
        stack
            .apply()
            .succeeds()
            .says("no resource changed")
            .never_says("terraform_data.db");
        assert!(stack.read("terraform.tfstate").contains("get_attr"));
    }
}

#[test]
fn a_new_mark_triggers_no_replacement() {
    let follower = "resource \"terraform_data\" \"server\" {\n  lifecycle { replace_triggered_by = [terraform_data.db] }\n}\n\
                    output \"server\" { value = terraform_data.server.id }\n";
    for cli in NEWEST {
        let stack = cli.stack(&format!("{PART}{follower}"), TOKEN_TO_VAR);
        stack
            .plain(&format!("apply -auto-approve -var token={SECRET}"))
            .succeeds();
        let server = stack.output("server");
        stack.tfbox("plan --detailed-exitcode").succeeds();
        stack.apply().succeeds().says("no resource changed");
        assert!(stack.read("terraform.tfstate").contains("get_attr"));
        assert_eq!(stack.output("server"), server);

        let stack = stack.with_env("TOKEN", "tok-7733-fake");
        stack
            .apply()
            .succeeds()
            .says("1 updated, 1 replaced")
            .never_says("\"7733");
    }
}

#[test]
fn an_output_that_a_mark_reaches_only_in_the_apply_is_marked_too() {
    let module = "variable \"token\" {}\nresource \"terraform_data\" \"names\" { input = [\"a\"] }\n\
                  output \"parts\" { value = [for name in terraform_data.names.output : substr(var.token, 4, 4)] }";
    for cli in NEWEST {
        cli.stack(module, TOKEN_TO_VAR)
            .apply()
            .succeeds()
            .says("parts = (sensitive)")
            .never_says("rror");
    }
}

#[test]
fn where_the_cli_takes_no_sensitive_value_the_fix_is_named() {
    let each = |keys: &str| {
        format!(
            "variable \"token\" {{}}\nresource \"terraform_data\" \"a\" {{ for_each = toset([{keys}]) }}"
        )
    };
    for cli in ALL {
        let stack = cli.stack(&each("substr(var.token, 0, 3)"), TOKEN_TO_VAR);
        stack
            .apply()
            .fails("a secret goes to `var.token`")
            .says("main.tf:2")
            .says("`nonsensitive()`");
        stack
            .write("main.tf", each("nonsensitive(substr(var.token, 0, 3))"))
            .tfbox("plan")
            .succeeds();
    }
}

#[test]
fn opentofus_own_files_select_it() {
    let uses_tofu = |stack: &Stack| {
        stack
            .tfbox("plan")
            .succeeds()
            .text()
            .contains("Running tofu plan")
    };
    let stack = Stack::new("module \"m\" { source = \"./m\" }", "");
    assert!(!uses_tofu(stack.write("m/main.tf", DB)));
    assert!(uses_tofu(stack.write("m/more.tofu", "")));
    assert!(!uses_tofu(stack.configure("cli = \"terraform\"")));

    let stack = Stack::new("resource \"null_resource\" \"a\" {}", "");
    Ran::of(stack.command("tofu").arg("init")).succeeds();
    assert!(uses_tofu(stack.write(".terraform-version", "latest")));
}

#[test]
fn the_second_format_of_a_saved_plan_still_binds_its_inputs() {
    let source = |value: &str| format!("output \"id\" {{ value = \"{value}\" }}");
    let top = Stack::repository(&[
        ("a", &source("other"), ""),
        ("b", repository::LINK, &repository::after("a")),
    ]);
    top.write("b/p", include_bytes!("../../formats/saved-2.plan"))
        .tfbox("-C a apply --auto-approve")
        .succeeds();
    top.tfbox("-C b apply p")
        .fails("which the saved plan has fixed");
    top.write("a/main.tf", source("net-1"))
        .tfbox("-C a apply --auto-approve")
        .succeeds();
    top.tfbox("-C b apply p").succeeds().says("1 created");
}
