//! A variables file gives what it gives to the CLI's `-var-file`.

use serde_json::json;

use crate::support::clis::{ALL, NEWEST};
use crate::support::*;

const EXPRESSIONS: &str = r#"
a = [24 * 60, 0.1 + 0.2, 1 / 3, 9007199254740993 * 3, -(2), "2" + 1, 7 % 4, !true]
b = { for k, v in { z = 1, y = 12345678901234567890123 } : k => v + 1 if v > 0 }
c = [true ? 1 : "b", "n-${1 + 1}", [{ x = 1 }, { x = 2 }][*].x, { 1.0 = 2, a = 1, a = 2 }]
d = <<-EOT
    %{ for x in ["é", "$${b}"] ~}
    - ${x} "quoted"
    %{ endfor ~}
  EOT
e = "plain"
"#;

#[test]
fn every_cli_gets_from_tfbox_what_it_would_read_itself() {
    let module = ["a", "b", "c", "d", "e"].map(echo).concat();
    for cli in ALL {
        let (ours, theirs) = (
            cli.stack(&module, "var_files = [\"v.tfvars\"]"),
            cli.stack(&module, ""),
        );
        let saved = format!("\u{feff}{}", EXPRESSIONS.replace('\n', "\r\n"));
        ours.write("v.tfvars", saved).apply().succeeds();
        theirs
            .write("v.tfvars", EXPRESSIONS)
            .plain("apply -auto-approve -var-file v.tfvars")
            .succeeds();

        for name in ["a", "b", "c", "d", "e"] {
            assert_eq!(ours.output(name), theirs.output(name));
        }
        assert!(
            ours.output("a").contains(",0.3,") && ours.output("a").contains(",27021597764222979,")
        );
    }
}

#[test]
fn a_step_merges_computed_values_and_its_recording_replays() {
    let step = "[[step]]\nname = \"s\"\nuse = \"builtin:vars\"\nallow.read = [\"*.hcl\"]\n\
                config = { files = [\"a.hcl\", \"b.hcl\"], merge = \"deep\" }";
    let stack = Stack::new(&echo("v"), step);
    stack
        .write("a.hcl", "v = { x = 1 + 1 }")
        .write("b.hcl", "v = { y = 2 * 2 }");
    assert_eq!(stack.rendered("v"), json!({ "x": 2, "y": 4 }));
    stack.tfbox("plan --record seen").succeeds();
    stack.remove("a.hcl").tfbox("step test seen").succeeds();

    stack
        .configure(&step.replace("*.hcl", "a.hcl"))
        .write("a.hcl", "")
        .tfbox("render")
        .fails("b.hcl")
        .never_says("Running terraform");
}

#[test]
fn a_computed_secret_is_masked_wherever_it_is_written() {
    let module = format!("{}{}", echo_sensitive("token"), echo("url"));
    for (file, flags) in [
        ("terraform.tfvars", ""),
        ("v.tfvars", "--var-file v.tfvars"),
    ] {
        let stack = Stack::new(&module, &format!("vars.url = \"https://{SECRET}@host\""))
            .with_env("TF_LOG_PATH", "log")
            .with_env("TF_LOG", "trace");
        stack.write(file, "token = \"tok-${5520 + 1}-fake\"");
        stack
            .tfbox(&format!("render --verbose {flags}"))
            .succeeds()
            .says("url   = (sensitive)")
            .never_says("552");
        assert!(!stack.has("log"));
    }
}

#[test]
fn a_mistake_is_named_by_its_line_and_never_quoted() {
    for (line, problem) in [
        (format!("upper({SECRET:?})"), "Function calls not allowed"),
        (format!("\"{SECRET}${{var.x}}\""), "Variables not allowed"),
        (format!("'{SECRET}'"), "Invalid character"),
        (format!("{SECRET:?}], [1"), "expected the value to end"),
        (format!("{SECRET:?} + 1"), "Invalid operand"),
    ] {
        let stack = Stack::new(&echo("v"), "");
        stack
            .write(
                "v.tfvars",
                format!("a = [\n1 + 1]\nb = 2\nv = [1,\n{line}]\nw = 3 * 3"),
            )
            .tfbox("plan --verbose --var-file v.tfvars")
            .fails(&format!("v.tfvars:5: {problem}"))
            .never_says("5521");
    }
}

#[test]
fn a_tenants_expression_is_held_to_the_policys_limits() {
    let stack = Stack::new(&echo("v"), "var_files = [\"v.tfvars\"]")
        .with_policy("[allow]\nread = [\"v.tfvars\"]\n[cli]\nmemory = \"300MiB\"");
    stack
        .write("v.tfvars", "v = 6 * 7")
        .fenced("plan")
        .succeeds()
        .says("42");

    let nest = |inner, _| format!("[for x in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] : {inner}]");
    let bomb = (0..12).fold("x".to_owned(), nest);
    stack
        .write("v.tfvars", format!("v = {bomb}"))
        .fenced("plan")
        .fails("memory");
    assert_eq!(stack.temporary_files(), [""; 0]);
}

#[test]
fn with_no_cli_only_an_expression_that_is_needed_is_refused() {
    let stack = Stack::new(&(echo_sensitive("token") + &echo("size")), "")
        .with_env("PATH", "/nowhere")
        .with_own_cache();
    stack
        .write("terraform.tfvars", "size = 8 * 1024")
        .tfbox("render")
        .succeeds();
    stack
        .write("terraform.tfvars", "token = \"tok-${5521}\"")
        .tfbox("render")
        .fails("terraform.tfvars:1: this is no literal, so a CLI must evaluate it")
        .never_says("5521");
}

#[test]
fn a_computed_list_stays_a_list_for_a_variable_of_any_type() {
    let module =
        "variable \"v\" {}\nresource \"terraform_data\" \"db\" { triggers_replace = var.v }";
    for cli in NEWEST {
        let stack = cli.stack(module, "var_files = [\"v.tfvars\"]");
        stack
            .write("v.tfvars", "v = { a = true ? [\"<a>\"] : []\n b = 1 }")
            .tfbox("plan --out p")
            .succeeds();
        stack.tfbox("apply p").succeeds();
        stack
            .plain("plan -detailed-exitcode -var-file v.tfvars")
            .succeeds();
    }
}

#[test]
fn an_overridden_expression_is_passed_over_as_by_the_cli() {
    let stack = Stack::new(&(echo("a") + &echo("b")), "");
    stack
        .write("terraform.tfvars", "a = upper(\"x\")\nb = 2 * 3")
        .write("z.auto.tfvars", "a = 1");
    assert_eq!(stack.rendered("b"), 6);
}
