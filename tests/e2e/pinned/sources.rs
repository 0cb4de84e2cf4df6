//! Sources, `[providers]` and `[retry]` with real providers and every CLI.

use std::io::{self, Read};

use crate::support::clis::{ALL, NEWEST};
use crate::support::web::*;
use crate::support::*;
use crate::with_cli::retries::RETRY;
use crate::with_cli::sources::{APP, GIT, archived_modules, tagged, with_modules};

const REST: &str = r#"
terraform {
  required_providers {
    restapi = { source = "hashicorp/restapi" }
  }
}
resource "restapi_object" "a" {
  path = "/objects"
  data = jsonencode({ id = "1" })
}
"#;

#[test]
fn every_cli_fetches_a_source_and_leaves_its_lock_file_and_workspace_in_the_stack() {
    for cli in ALL {
        let mut top = with_modules(&cli.chosen(GIT));
        top.env
            .insert("PATH".to_owned(), cli.stack("", "").env["PATH"].clone());
        top.write(
            "modules/app/main.tf",
            format!("{APP}resource \"random_pet\" \"a\" {{}}"),
        );
        let top = tagged(top);
        top.tfbox("-C live/app tf --unreviewed -- workspace new blue")
            .succeeds();
        top.tfbox("-C live/app apply --auto-approve").succeeds();
        assert!(top.has("live/app/terraform.tfstate.d/blue/terraform.tfstate"));
        assert!(top.read("live/app/.terraform.lock.hcl").contains("3.7.2"));

        top.remove("live/app/.tfbox")
            .tfbox("-C live/app plan --detailed-exitcode")
            .succeeds();
        top.write(
            "live/app/.terraform.lock.hcl",
            top.read("live/app/.terraform.lock.hcl")
                .replace("3.7.2", "3.0.0"),
        );
        top.tfbox("-C live/app plan").fails("init");
        top.remove("live/app/.terraform.lock.hcl")
            .tfbox("-C live/app plan --detailed-exitcode")
            .succeeds();
    }
}

#[test]
fn a_registrys_module_is_taken_at_its_version() {
    for cli in NEWEST {
        let top = with_modules("");
        let tar = archived_modules(&top);
        let registry =
            WebServer::start(
                move |request| match request.target.split('?').next().unwrap() {
                    "/v1/shop/app/any/versions" => reply(
                        200,
                        "",
                        r#"{"modules":[{"versions":[{"version":"1.0.0"},{"version":"2.0.0"}]}]}"#,
                    ),
                    "/v1/shop/app/any/1.0.0/download" => {
                        reply(204, "X-Terraform-Get: /m.tar.gz//modules/label\r\n", "")
                    }
                    "/m.tar.gz" => reply(200, "", &tar),
                    _ => reply(404, "", ""),
                },
            );
        let hosts = format!(
            "host \"registry.test\" {{ services = {{ \"modules.v1\" = \"{}/v1/\" }} }}\n",
            registry.url
        );
        top.write("../cli.tfrc", hosts);

        let source = |version| {
            cli.chosen(&format!(
                "source = \"registry.test/shop/app/any?version={version}\"\nvars.name = \"a\""
            ))
        };
        top.write("live/app/tfbox.toml", source("~> 1.0"))
            .tfbox("-C live/app apply --auto-approve")
            .succeeds()
            .says(".:a");
        top.write("live/app/tfbox.toml", source("3.0.0"))
            .tfbox("-C live/app plan")
            .fails("registry.test/shop/app/any at 3.0.0");
    }
}

/// A stack whose one object is created at a server that answers the first try with `first`.
fn creating(first: fn() -> Box<dyn Read>) -> (Stack, WebServer) {
    let has_failed = std::sync::atomic::AtomicBool::new(false);
    let server = WebServer::start(move |request| {
        if request.method == "POST" && !has_failed.swap(true, std::sync::atomic::Ordering::Relaxed)
        {
            return first();
        }
        reply(200, "", r#"{"id":"1"}"#)
    });
    let configuration = format!(
        "vars.team = \"${{a}} \\\" %{{b}}\"\n{}[providers.restapi]\nuri = {:?}\nheaders = {{ x-team = \"{{var.team}}\" }}\n",
        RETRY.replace("503", "."),
        server.url
    );
    (Stack::new(REST, &configuration), server)
}

fn creations(server: &WebServer) -> Vec<Received> {
    server
        .take()
        .into_iter()
        .filter(|request| request.method == "POST")
        .collect()
}

#[test]
fn a_create_that_was_refused_is_tried_again_through_a_generated_provider_block() {
    let (stack, server) = creating(|| reply(409, "", "busy"));
    stack.apply().succeeds().says("attempt 2 of 3");
    let creations = creations(&server);
    assert_eq!(creations.len(), 2);
    assert_eq!(creations[1].header("x-team"), "${a} \" %{b}");

    stack
        .write("main.tf", DB)
        .configure("")
        .tfbox("tf -- validate")
        .succeeds();
    assert!(!stack.has("zz_tfbox_providers.tf.json"));
}

#[test]
fn a_create_that_got_no_answer_is_never_tried_again() {
    let (stack, server) = creating(|| Box::new(io::empty()));
    stack
        .apply()
        .fails("restapi_object.a may have been created");
    assert_eq!(creations(&server).len(), 1);
}

#[test]
fn plans_of_many_stacks_can_be_encrypted() {
    let top = Stack::repository(&[("a", &echo_sensitive("token"), TOKEN_TO_VAR)]);
    let made = Ran::of(
        top.command(tool("peers/bin/age-keygen"))
            .args(["-o", "../key"]),
    )
    .succeeds();
    let recipient = made.stderr.split_whitespace().last().unwrap();
    top.tfbox(&format!(
        "plan --all --out ../plans --encrypt-to {recipient}"
    ))
    .succeeds();
    assert_eq!(top.files_holding(SECRET), [""; 0]);
    top.tfbox("apply --all ../plans").fails("encrypted");
    top.tfbox("apply --all ../plans --identity ../key")
        .succeeds();
}

#[test]
fn a_directory_of_plans_in_format_1_is_applied() {
    let top = Stack::repository(&[("a", DB, "")]);
    top.write(
        "../plans/plans.json",
        include_bytes!("../../formats/plans-1/plans.json"),
    )
    .write(
        "../plans/a/stack.plan",
        include_bytes!("../../formats/plans-1/a/stack.plan"),
    );
    top.tfbox("apply --all ../plans").succeeds();
    assert!(top.is_live("a"));
}
