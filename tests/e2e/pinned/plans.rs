use crate::support::clis::{ALL, NEWEST};
use crate::support::plans::*;
use crate::support::resources::rest_api::RestApi;
use crate::support::*;

#[test]
fn all_eight_actions_are_read_from_each_cli() {
    let before = r#"
        resource "terraform_data" "update" { input = 1 }
        resource "terraform_data" "replace" { triggers_replace = 1 }
        resource "terraform_data" "delete" {}
        resource "terraform_data" "old" {}
        resource "terraform_data" "forget" {}
    "#;
    let after = r#"
        resource "terraform_data" "create" {}
        resource "terraform_data" "update" { input = 2 }
        resource "terraform_data" "replace" { triggers_replace = 2 }
        resource "terraform_data" "move" {}
        resource "terraform_data" "import" {}
        data "local_file" "read" { filename = terraform_data.create.id }
        moved {
          from = terraform_data.old
          to   = terraform_data.move
        }
        import {
          to = terraform_data.import
          id = "a"
        }
        removed {
          from = terraform_data.forget
          lifecycle { destroy = false }
        }
    "#;
    for cli in NEWEST {
        let stack = cli.stack(before, "");
        stack.apply().succeeds();
        stack
            .write("main.tf", after)
            .tfbox("plan --out p")
            .succeeds();
        let shown = stack.tfbox("show p --json").json();
        let changes = shown["changes"].as_array().unwrap();
        assert_eq!(changes.len(), 8);
        changes.iter().for_each(|it| {
            assert_eq!(
                it["address"].as_str().unwrap().rsplit('.').next(),
                it["action"].as_str()
            )
        });
    }
}

#[test]
fn drift_is_what_changed_outside_and_what_an_apply_would_change() {
    let module = "variable \"text\" { default = \"a\" }\nresource \"local_file\" \"f\" {\n  filename = \"f.txt\"\n  content = var.text\n}";
    for cli in ALL {
        let stack = cli.stack(module, "");
        stack.apply().succeeds();
        let state = stack.read("terraform.tfstate");
        stack.tfbox("drift").succeeds().says("No drift.");
        stack
            .tfbox("drift --var text=b")
            .exits(2)
            .says("No drift.")
            .says("will be replaced");
        std::fs::remove_file(stack.dir.join("f.txt")).unwrap();
        stack
            .tfbox("drift")
            .exits(2)
            .says("local_file.f was deleted")
            .says("local_file.f will be created");
        assert_eq!(
            stack.tfbox("drift --json").exits(2).last_event()["plan"]["drift"][0]["action"],
            "delete"
        );
        assert!(stack.read("terraform.tfstate") == state && !stack.has(".tfbox/plans"));
    }
}

#[test]
fn a_value_that_only_the_provider_sets_and_a_repeated_read_are_no_drift() {
    for cli in NEWEST {
        let api = RestApi::start();
        let module = r#"
            terraform {
              required_providers {
                restapi = { source = "hashicorp/restapi" }
              }
            }
            provider "restapi" { uri = URL }
            resource "restapi_object" "a" {
              path                    = "/things"
              data                    = jsonencode({ id = "a" })
              ignore_server_additions = true
            }
            resource "local_file" "made" {
              filename = "made.txt"
              content  = "made"
            }
            check "readable" {
              data "local_file" "again" { filename = "main.tf" }
              assert {
                condition     = data.local_file.again.content != ""
                error_message = "It is empty."
              }
            }
        "#;
        let stack = cli.stack(&module.replace("URL", &api.config()["uri"].to_string()), "");
        stack.apply().succeeds();

        let touched = r#"{"id":"a","last_seen":"today"}"#;
        api.held()
            .objects
            .insert("/things/a".into(), touched.into());
        stack
            .plain("plan -refresh-only -no-color")
            .says("last_seen");
        stack.tfbox("drift").succeeds().says("No drift.");

        std::fs::remove_file(stack.dir.join("made.txt")).unwrap();
        stack
            .tfbox("drift")
            .exits(2)
            .says("local_file.made was deleted")
            .says("It is in a check, so every apply reads it again.");
    }
}

#[test]
fn a_saved_plan_is_applied_only_by_the_cli_that_made_it() {
    let module = format!("{}resource \"random_pet\" \"a\" {{}}", echo("v"));
    let stacks = ALL.map(|cli| cli.stack(&module, "[vars]\nv = \"default\""));
    for (index, stack) in stacks.iter().enumerate() {
        stack.tfbox("plan --var v=chosen --out p").succeeds();
        let other = &stacks[(index + 2) % 4];
        other
            .write("theirs", std::fs::read(stack.dir.join("p")).unwrap())
            .tfbox("apply theirs")
            .fails("was made by");
        stack.tfbox("apply p").succeeds().says("v = \"chosen\"");
        stack.tfbox("apply p").fails("plan again");
    }
}

#[test]
fn the_first_format_of_a_saved_plan_is_still_applied() {
    let stack = NEWEST[0].stack(
        "variable \"token\" {}\nresource \"terraform_data\" \"db\" { input = var.token }\n",
        TOKEN_TO_VAR,
    );
    stack
        .write("p", include_bytes!("../../formats/saved-1.plan"))
        .tfbox("apply p")
        .succeeds()
        .never_says("edited");
    assert_eq!(stack.resources(), ["terraform_data.db"]);
}

#[test]
fn an_encrypted_plan_opens_only_with_its_key() {
    for kind in [None, Some("-pq")] {
        let spy = "resource \"terraform_data\" \"a\" {\n  input = var.token\n  provisioner \"local-exec\" { command = \"env > seen\" }\n}";
        let stack = Stack::new(&format!("variable \"token\" {{}}\n{spy}"), TOKEN_TO_VAR);
        let [key, _] = ["key", "other-key"].map(|file| {
            Ran::of(
                stack
                    .command(tool("peers/bin/age-keygen"))
                    .args(kind)
                    .args(["-o", file]),
            )
            .succeeds();
            stack.read(file)
        });
        let recipient = key
            .lines()
            .find_map(|line| line.strip_prefix("# public key: "))
            .unwrap();
        stack
            .tfbox(&format!("plan --out p --encrypt-to {recipient}"))
            .succeeds();
        assert_eq!(stack.files_holding(SECRET), [""; 0]);
        stack
            .tfbox("apply p")
            .fails("is encrypted; give its age key");
        stack
            .tfbox("apply p --identity other-key")
            .fails("is encrypted to another key");
        let encrypted = std::fs::read(stack.dir.join("p")).unwrap();
        stack
            .write("cut", &encrypted[..encrypted.len() - 1])
            .tfbox("apply cut --identity key")
            .fails("is truncated");

        Ran::of(
            stack
                .command(tool("peers/bin/age"))
                .args("-d -i key -o plain p".split(' ')),
        )
        .succeeds();
        stack.write("key", format!("\u{feff}{}", key.replace('\n', "\r\n")));
        assert_eq!(
            stack.tfbox("show plain").succeeds().stdout,
            stack.tfbox("show p --identity key").stdout
        );
        let stack = stack.with_env("TFBOX_AGE_KEY", key);
        stack.tfbox("apply p").succeeds();
        assert!(!stack.read("seen").contains("AGE-SECRET-KEY"));
    }
}

#[test]
fn what_opentofu_encrypts_is_not_saved_in_the_clear() {
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "k" { passphrase = "a passphrase for a test" }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        plan { method = method.aes_gcm.m }
      }
    }"#;
    let stack = NEWEST[1].stack(&format!("{DB}{encryption}"), "");
    stack
        .tfbox("plan")
        .succeeds()
        .says("warning: the plan was not saved");
    stack.tfbox("plan --out p").fails("`--encrypt-to`");
    assert!(!stack.has("p") && !stack.has(".tfbox/plans"));
    stack.plain("plan -out=bare").succeeds();
    stack.tfbox("show bare").succeeds().says("1 to create");
}

#[test]
fn a_fresh_plan_of_terraform_0_11_is_read() {
    let module = |count, value| {
        format!(
            "resource \"null_resource\" \"a\" {{\n  count = {count}\n  triggers {{ \"k.v\" = \"{value}\" }}\n}}"
        )
    };
    let stack = Stack::new(
        &module(3, "one"),
        &guard("deny = [{ actions = [\"delete\"], max = 2 }]", ""),
    );
    stack.write("../cli.tfrc", "");
    let legacy = |line: &str| {
        Ran::of(
            stack
                .command(tool("legacy/bin/terraform"))
                .args(line.split(' ')),
        )
        .succeeds()
    };
    legacy(&format!(
        "init -plugin-dir={}",
        tool("legacy/bin").display()
    ));
    legacy("apply -auto-approve");
    stack.write("main.tf", module(2, "é"));
    legacy("plan -no-color -out=p").says("2 to add, 0 to change, 3 to destroy");
    stack
        .tfbox("show p")
        .says("Plan: 2 to replace, 1 to delete.")
        .says("triggers[\"k.v\"] = \"one\" -> \"é\"")
        .says("a[2] will be deleted");
    stack.tfbox("review p").denies("the plan has 3");
}
