use rustix::process::Signal;
use serde_json::json;

use crate::support::background::{HeldApply, SLOW};
use crate::support::clis::{ALL, NEWEST};
use crate::support::http_backend::HttpBackend;
use crate::support::*;

#[test]
fn the_whole_pipeline_runs_on_each() {
    let module = format!(
        "{}{}resource \"random_password\" \"p\" {{ length = 20 }}\nresource \"terraform_data\" \"copy\" {{ input = random_password.p.result }}\n\
         output \"made\" {{\n  value = random_password.p.result\n  sensitive = true\n}}",
        echo("v"),
        echo_sensitive("token"),
    );
    // OpenTofu would evaluate this path in a block, or in unescaped HCL.
    let backend = "[backend]\ntype = \"local\"\nconfig = { path = '${upper(\"a\")}.tfstate' }\n";
    let configuration = format!(
        "var_files = [\"v.json\"]\n{TOKEN_TO_VAR}{backend}{}",
        export("json", "out.json", "sensitive = [\"token\"]")
    );
    let value = r#"{"a":"hi ${user} %{ if x } $${kept}","n":123456789012345678901}"#;
    for cli in ALL {
        let stack = cli
            .stack(&module, &configuration)
            .with_env("TF_VAR_token", "overridden");
        stack
            .write("v.json", format!("{{\"v\": {value}}}"))
            .write("terraform.tfvars", "v = \"overridden\"");
        stack
            .apply()
            .succeeds()
            .says(&format!("Running {} apply", cli.name))
            .never_says(SECRET);
        assert_eq!(stack.output("v"), value);
        assert!(stack.has("${upper(\"a\")}.tfstate") && stack.read("out.json").contains(SECRET));
        stack.tfbox("plan --detailed-exitcode").succeeds();
        stack
            .tfbox("tf -- state list")
            .succeeds()
            .says("random_password.p");
        let made: String = serde_json::from_str(&stack.output("made")).unwrap();
        stack
            .tfbox("destroy --auto-approve")
            .succeeds()
            .never_says(json!(made).as_str().unwrap())
            .never_says(SECRET);
        assert!(stack.resources().is_empty());
    }
}

#[test]
fn a_type_error_echoes_no_secret_on_any() {
    let module = "variable \"token\" {}\nvariable \"zones\" { type = list(string) }";
    for cli in ALL {
        cli.stack(module, &format!("[vars]\nzones = \"oops\"\n{TOKEN_TO_VAR}"))
            .tfbox("plan --verbose")
            .fails("zones")
            .never_says(SECRET);
    }
}

#[test]
fn a_stop_a_lock_and_a_refused_write_are_handled_on_each() {
    for cli in ALL {
        let backend = HttpBackend::start();
        let stack = cli.stack(SLOW, &backend.table());
        let run = HeldApply::start(&stack);
        run.signal(Signal::TERM);
        run.wait().fails("stopped");
        assert!(backend.stored().state.contains("\"db\""));

        assert_eq!(
            backend
                .stored()
                .lock
                .replace(r#"{"ID":"held-by-another"}"#.to_owned()),
            None
        );
        stack.tfbox("plan").fails("`tfbox unlock held-by-another`");
        stack.tfbox("unlock held-by-another").succeeds();

        backend.stored().refuses_writes = true;
        stack
            .write(
                "main.tf",
                "resource \"terraform_data\" \"a\" { input = sensitive(\"only-in-state\") }",
            )
            .write("errored.tfstate/file", "");
        stack
            .apply()
            .fails("which is now in .tfbox/rescued/")
            .never_says("only-in-state");
    }
}

#[test]
fn state_is_migrated_on_each() {
    for cli in ALL {
        let backend = HttpBackend::start();
        let stack = cli.stack(DB, "");
        stack.apply().succeeds();
        stack
            .configure(&cli.chosen(&backend.table()))
            .tfbox("plan")
            .fails("`--migrate-state`");
        stack
            .tfbox("plan --migrate-state")
            .succeeds()
            .says("No changes.");
        assert!(backend.stored().state.contains("\"db\""));
    }
}

#[test]
fn an_ephemeral_variable_reaches_the_apply_and_no_file() {
    let module = "variable \"token\" { ephemeral = true }\nresource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" {\n    \
                  command = \"echo ${length(var.token)} > length\"\n  }\n}";
    for cli in NEWEST {
        let stack = cli.stack(module, TOKEN_TO_VAR);
        stack.apply().succeeds();
        assert_eq!(stack.read("length").trim_end(), SECRET.len().to_string());
        assert_eq!(stack.files_holding(SECRET), [""; 0]);
    }
}

#[test]
fn opentofu_gets_variables_wherever_it_evaluates_them_early() {
    let module = "variable \"file\" {}\nterraform {\n  backend \"local\" { path = var.file }\n}\noutput \"o\" { value = 1 }";
    for cli in ALL.into_iter().filter(|cli| cli.name == "tofu") {
        let stack = cli.stack(module, "[vars]\nfile = \"chosen.tfstate\"");
        stack.apply().succeeds();
        assert!(stack.has("chosen.tfstate"));
        assert_eq!(stack.tfbox("output o").succeeds().stdout, "1\n");
    }
}

#[test]
fn a_tofu_file_replaces_its_namesake_only_for_opentofu() {
    let shown = NEWEST.map(|cli| {
        let stack = cli.stack(&echo("v"), "[vars]\nv = \"value\"");
        stack.write("main.tofu", echo_sensitive("v")).rendered("v")
    });
    assert_eq!(shown, [json!("value"), json!(null)]);
}

#[test]
fn a_local_state_is_read_where_the_cli_has_it() {
    const PULL: &str = r#""command":"state""#;
    let module = "output \"where\" {\n value = terraform.workspace\n sensitive = true\n}";
    let through_link = "workspace_dir = \"link/../w\"";
    for (cli, settings) in ALL.into_iter().zip([
        "",
        "path = \"a/b\"",
        "workspace_dir = \"../w\"",
        through_link,
    ]) {
        let stack = cli.stack(
            module,
            &format!("backend = {{ type = \"local\", config = {{ {settings} }} }}"),
        );
        stack.write("deep/er/file", "").link("link", "deep/er");
        for workspace in ["default", "other"] {
            let mut command = stack.tfbox_command(&format!(
                "apply --auto-approve --json --workspace {workspace}"
            ));
            Ran::of(&mut command).succeeds().never_says(PULL);
            Ran::of(command.env("TF_CLI_ARGS", ""))
                .succeeds()
                .says(PULL);
        }
        // The CLI lists its workspaces through the link, though it keeps none there.
        stack.write(
            "deep/w/other/terraform.tfstate",
            r#"{"version":4,"outputs":{},"resources":[]}"#,
        );
        stack.plain("workspace select other").succeeds();
        for (flags, workspace) in [("", "other"), ("--workspace default", "default")] {
            let mut command =
                stack.tfbox_command(&format!("output where --show-sensitive {flags}"));
            let direct = Ran::of(&mut command).succeeds();
            let pulled = Ran::of(command.env("TF_CLI_ARGS", "")).succeeds();
            assert_eq!([direct.stdout.trim(), pulled.stdout.trim()], [workspace; 2]);
        }
        let args = format!("backend = 'local'\nworkspace = 'other'\nconfig = {{ {settings} }}");
        let args: serde_json::Value = toml::from_str(&args).unwrap();
        stack.write("args.json", args.to_string());
        let read =
            "provider read terraform.io/builtin/terraform terraform_remote_state -f args.json";
        stack.tfbox(read).succeeds().says("where");
    }
}
