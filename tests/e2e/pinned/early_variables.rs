//! What a CLI needs before it plans: variables for encryption and for modules' sources, and its own version.

use crate::support::clis::{ALL, NEWEST};
use crate::support::*;

#[test]
fn every_opentofu_gets_the_passphrase_of_an_encrypted_plan_and_no_other_variable() {
    let settings = r#"
        key_provider "pbkdf2" "key" {
          passphrase = local.padded
          iterations = 200000
        }
        method "aes_gcm" "it" { keys = key_provider.pbkdf2.key }
        state { method = method.aes_gcm.it }
        plan { method = method.aes_gcm.it }
    "#;
    let module = format!(
        "variable \"token\" {{}}\nvariable \"other\" {{}}\nvariable \"padding\" {{ type = list(string) }}\n\
         locals {{ padded = \"${{var.token}}${{var.padding[0]}}\" }}\n{}",
        policy::running("test -z \"$TF_VAR_other\"")
    );
    let configuration =
        format!("vars = {{ other = 1, padding = [\"${{x}} and more\"] }}\n{TOKEN_TO_VAR}");
    for cli in ALL.into_iter().filter(|cli| cli.name == "tofu") {
        let in_block = cli.stack(
            &format!("{module}terraform {{\nencryption {{{settings}}}\n}}"),
            &configuration,
        );
        let in_environment = cli
            .stack(&module, &configuration)
            .with_env("TF_ENCRYPTION", settings);
        for stack in [in_block, in_environment] {
            stack.apply().succeeds().never_says(SECRET);
            assert!(stack.read("terraform.tfstate").contains("encrypted_data"));

            stack.write("terraform.tfvars", "token = \"a-placeholder\"");
            let applied = stack.tfbox("apply --auto-approve --replace terraform_data.run");
            if cli.is_newest() {
                applied.succeeds();
            } else {
                applied.fails("would encrypt the state with the `token` of terraform.tfvars");
            }
            stack.tfbox("plan").succeeds();
        }
    }
}

#[test]
fn state_show_finds_a_module_whose_source_is_a_variable() {
    for cli in NEWEST {
        let constant = if cli.name == "terraform" {
            "const = true"
        } else {
            ""
        };
        let module = format!(
            "variable \"v\" {{ {constant} }}\nmodule \"m\" {{ source = \"./${{var.v}}\" }}"
        );
        let stack = cli.stack(&module, "vars.v = \"child\"");
        stack.write("child/main.tf", DB).apply().succeeds();
        stack
            .tfbox("tf -- state show module.m.terraform_data.db")
            .succeeds()
            .says("resource \"terraform_data\" \"db\"");
        assert!(!stack.has("zz_tfbox_override.tf"));
    }
}

#[test]
fn a_language_block_asks_for_a_recent_opentofu() {
    let native = "language {\n compatible_with {\n opentofu = \"< 3\"\n other = 1\n }\n}";
    let json = r#"{ "language": { "compatible_with": [{ "opentofu": "< 3" }] } }"#;
    for (file, block) in [("versions.tf", native), ("versions.tf.json", json)] {
        let module = format!("{DB}terraform {{ required_version = \"~> 1.5.0\" }}");
        let stack = Stack::new(&module, "").with_own_cache().with_policy("");
        stack
            .write(file, block)
            .tfbox("plan")
            .fails("tofu is version 1.11.5, which does not suit")
            .says(&format!("`< 3` for the `language` block in {file}"))
            .never_says("1.5.0");

        // No release that knows the block is at hand, so this one claims to be one, and must refuse it itself.
        let script = format!(
            "#!/bin/sh\n[ \"$1\" = version ] && {{ {0} \"$@\" | sed s/1.11.5/1.12.0/; exit; }}\nexec {0} \"$@\"\n",
            tool("clis/bin/tofu").display()
        );
        stack
            .write("../bin/tofu", script)
            .make_executable("../bin/tofu");
        let path = format!("{}/../bin:/usr/bin:/bin", stack.dir.display());
        let stack = stack.with_env("PATH", path);
        stack
            .set_policy("[cli]\nunconfined = true")
            .fenced("plan")
            .fails("`tofu ")
            .never_says("the policy does not allow");
    }
}
