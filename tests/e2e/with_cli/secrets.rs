use crate::support::*;

fn running(command: &str) -> String {
    format!(
        "resource \"terraform_data\" \"run\" {{\n  provisioner \"local-exec\" {{ command = {command:?} }}\n}}\n"
    )
}

#[test]
fn each_source_reaches_a_variable() {
    for source in [
        "env = \"TOKEN\"",
        "file = \"key\"",
        "command = [\"cat\", \"key\"]",
    ] {
        let stack = Stack::new(
            &echo_sensitive("token"),
            &format!("[secrets.a]\nfrom = {{ {source} }}\nto = {{ var = \"token\" }}"),
        );
        stack
            .write("key", format!("\u{feff}{SECRET}\r\n"))
            .apply()
            .succeeds()
            .never_says(SECRET);
        assert_eq!(stack.output("token"), format!("\"{SECRET}\""));
    }
}

#[test]
fn a_secret_that_cannot_be_fetched_stops_the_run() {
    let leaky =
        format!("command = [\"sh\", \"-c\", \"echo {SECRET}; echo bad {SECRET} >&2; exit 3\"]");
    let leaky_field = |printed: &str| {
        let script = format!("echo '{printed}'; echo cannot renew {SECRET} >&2; exit 3");
        format!("command = ['sh', '-c', {script:?}], field = 'key'")
    };
    let whole = leaky_field(&format!(r#"{{"key": "{SECRET}"}}"#));
    let broken = leaky_field(&format!(r#"warning {{"key": "{SECRET}", "#));
    for (source, problem) in [
        ("env = \"UNSET\"", "UNSET: it is not set"),
        ("env = \"EMPTY\"", "it is empty"),
        ("file = \"gone\"", "the file gone"),
        ("command = [\"no-such-program\"]", "no such program"),
        (&leaky, "bad (sensitive)"),
        (&whole, "Run it yourself"),
        (&broken, "Run it yourself"),
    ] {
        let stack =
            Stack::new(DB, &format!("[secrets.a]\nfrom = {{ {source} }}")).with_env("EMPTY", "");
        stack
            .tfbox("plan")
            .fails("cannot get the secret `a`")
            .says(problem)
            .never_says(SECRET);
    }
}

#[test]
fn the_cli_gets_a_secret_only_under_the_name_that_was_given() {
    let stack = Stack::new(
        &running("echo [$TOKEN] [$API_KEY] [$OTHER] > seen"),
        &format!("{TOKEN}to = {{ env = \"API_KEY\" }}"),
    );
    let stack = stack.with_env("OTHER", "inherited");
    stack.apply().succeeds();
    assert_eq!(stack.read("seen"), format!("[] [{SECRET}] [inherited]\n"));
}

#[test]
fn a_variable_is_never_in_argv_the_environment_or_a_file() {
    let spy = "cat /proc/$PPID/cmdline /proc/$PPID/environ > seen; grep -rlE 'tok[-]5521' .. > found; true";
    let stack = Stack::new(
        &format!("variable \"token\" {{}}\n{}", running(spy)),
        TOKEN_TO_VAR,
    );
    stack.apply().succeeds();
    assert!(stack.read("seen").contains("apply"));
    assert_eq!(stack.read("found"), "");
    assert_eq!(stack.files_holding(SECRET), [""; 0]);
}

#[test]
fn what_the_cli_prints_is_redacted() {
    let printing = running("echo a $KEY; printf %s $KEY | base64; exit 1");
    let stack = Stack::new(&printing, &format!("{TOKEN}to = {{ env = \"KEY\" }}"))
        .with_env("TF_LOG", "trace");
    for line in [
        "apply --auto-approve --verbose",
        "apply --auto-approve --json",
        "tf --unreviewed -- apply -auto-approve",
    ] {
        stack
            .tfbox(line)
            .fails("a (sensitive)")
            .never_says("5521")
            .never_says("dG9rLTU1MjEt");
    }
}

#[test]
fn a_diagnostic_does_not_quote_a_secret() {
    let stack = Stack::new(
        "variable \"token\" {}\noutput \"o\" { value = cidrhost(var.token, 1) }",
        TOKEN_TO_VAR,
    );
    stack.tfbox("plan").fails("cidrhost").never_says(SECRET);
}

#[test]
fn an_output_that_lost_its_mark_is_sensitive_all_the_same() {
    let module = "variable \"token\" {}\nresource \"terraform_data\" \"a\" { input = var.token }\n\
                  output \"url\" { value = \"https://${terraform_data.a.output}@host\" }";
    let stack = Stack::new(
        module,
        &format!("{TOKEN_TO_VAR}{}", export("json", "out.json", "")),
    );
    stack
        .apply()
        .succeeds()
        .says("the output `url` holds a secret")
        .says("url = (sensitive)")
        .never_says(SECRET);
    assert_eq!(stack.read("out.json"), "{}\n");
    stack
        .with_env("TOKEN", "the-next-one")
        .tfbox("plan")
        .succeeds()
        .says("will be updated")
        .never_says(SECRET)
        .never_says("next-one");
}

#[test]
fn a_secret_that_is_too_short_to_mask_gets_a_warning() {
    Stack::new(DB, TOKEN)
        .with_env("TOKEN", "ab")
        .tfbox("plan")
        .succeeds()
        .says("`token` is too short to mask");
}

#[test]
fn a_mark_that_terraform_data_drops_is_restored_in_every_run() {
    let module = r#"
        variable "given" {
          default   = null
          sensitive = true
        }
        resource "terraform_data" "a" { input = { open = "shown", list = [1, var.given], keys = sensitive({ "k-5521" = 1 }), pin = sensitive("739"), user = sensitive("admin") } }
        locals { path = "/admin" }
        output "path" { value = local.path }
        output "role" { value = "admin" }
        output "open" { value = terraform_data.a.output.open }
        output "given" { value = terraform_data.a.output.list[1] }
        output "keys" { value = terraform_data.a.output.keys }
        output "pin" { value = terraform_data.a.output.pin }
    "#;
    let stack = Stack::new(module, &export("json", "out.json", ""));
    for line in [
        &format!("apply --auto-approve --var given={SECRET}"),
        "output",
    ] {
        stack
            .tfbox(line)
            .succeeds()
            .never_says("5521")
            .never_says("\"739\"");
        assert_eq!(
            stack.read("out.json"),
            "{\n  \"open\": \"shown\",\n  \"path\": \"/admin\",\n  \"role\": \"admin\"\n}\n"
        );
    }
}
