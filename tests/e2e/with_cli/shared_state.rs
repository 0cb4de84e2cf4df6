//! A run uses the state that was meant.

use crate::support::http_backend::HttpBackend;
use crate::support::repository::*;
use crate::support::*;

const SHARED: &str = "these stacks have one state";

fn local(path: &str) -> String {
    format!("[backend]\ntype = \"local\"\nconfig = {{ path = \"{path}\" }}\n")
}

#[test]
fn two_stacks_with_one_state_are_refused_whether_selected_or_not() {
    let extends = "extends = \"../env.toml\"";
    let top = Stack::repository(&[
        ("dev/app", DB, extends),
        ("prod/app", DB, extends),
        ("other", DB, ""),
    ]);
    for environment in ["dev", "prod"] {
        top.write(
            &format!("{environment}/env.toml"),
            local("../../{stack}.tfstate"),
        );
    }
    for selection in ["", "--include prod", "--include other"] {
        top.tfbox(&format!("{APPLY_ALL} {selection}"))
            .fails(SHARED)
            .says("dev/app, prod/app");
    }
    top.tfbox("doctor").fails(SHARED);

    // From below, the others are found through git.
    top.commit()
        .tfbox(&format!("-C prod {APPLY_ALL}"))
        .fails(SHARED)
        .says("../dev/app");
    top.tfbox("-C dev/app doctor").fails(SHARED);
    top.tfbox("-C other doctor").succeeds();
    assert!(!top.has("app.tfstate") && !top.is_live("other"));
}

#[test]
fn a_stack_that_is_run_alone_deletes_nothing_from_anothers_state() {
    let top = Stack::repository(&[("a", DB, &local("../one.tfstate"))]);
    top.commit().tfbox("-C a apply --auto-approve").succeeds();

    top.write("copy/main.tf", DB.replace("db", "other"));
    top.write("copy/tfbox.toml", local("../one.tfstate"));
    for command in ["apply", "destroy"] {
        top.tfbox(&format!("-C copy {command} --auto-approve"))
            .fails(SHARED)
            .says("../a");
    }
    top.write("copy/main.tf", DB.replace("{}", "{ triggers_replace = 1 }"));
    top.tfbox("-C copy apply --auto-approve").fails(SHARED);
    top.tfbox("-C a plan --detailed-exitcode").succeeds();

    top.remove("copy")
        .tfbox("-C a destroy --auto-approve")
        .succeeds();
}

#[test]
fn stacks_whose_jobs_say_where_their_state_is_are_not_taken_for_one() {
    let server = HttpBackend::start();
    for (backend, variable, value) in [
        (
            "local",
            "TF_CLI_ARGS_init",
            "-backend-config=path=../a.tfstate",
        ),
        ("http", "TF_HTTP_ADDRESS", &server.url),
    ] {
        let module = format!("terraform {{\n  backend \"{backend}\" {{}}\n}}\n{DB}");
        let top =
            Stack::repository(&[("a", &module, ""), ("b", &module, "")]).with_env(variable, value);
        top.commit().tfbox("-C a apply --auto-approve").succeeds();
        top.tfbox("-C a destroy --auto-approve")
            .succeeds()
            .says("1 deleted");
    }
}

#[test]
fn a_shared_state_is_found_however_the_backend_is_set() {
    let block = "terraform {\n  backend \"local\" { path = \"../s.tfstate\" }\n}\n";
    let step = "[[step]]\nname = \"b\"\nuse = \"builtin:backend\"\n\
                config = { type = \"local\", config = { path = \"../s.tfstate\" } }\n\
                allow = { backend = { type = \"local\", keys = [\"path\"] } }";
    let template = "[[step]]\nname = \"t\"\nuse = \"builtin:template\"\n\
                    config = { files = { \"backend.tf\" = \"../backend.txt\" } }\n\
                    allow = { read = [\"../backend.txt\"], write = [\"backend.tf\"], terraform_code = true }";
    for configuration in [step, template] {
        let top = Stack::repository(&[("a", block, ""), ("b", DB, configuration)]);
        top.write("backend.txt", block)
            .tfbox("plan --all")
            .fails(SHARED);
    }
}

#[test]
fn an_address_from_a_secret_goes_by_that_secrets_source() {
    let servers = [HttpBackend::start(), HttpBackend::start()];
    let from = |variable: &str| {
        format!(
            "[secrets.url]\nfrom = {{ env = \"{variable}\" }}\n[backend]\ntype = \"http\"\nsecrets = {{ address = \"url\" }}"
        )
    };
    let top = Stack::repository(&[("a", DB, &from("ONE")), ("b", DB, &from("TWO"))]);
    let top = top
        .with_env("ONE", &servers[0].url)
        .with_env("TWO", &servers[1].url);
    top.tfbox("plan --all").succeeds();
    top.write("b/tfbox.toml", from("ONE"))
        .tfbox("plan --all")
        .fails(SHARED);
}

#[test]
fn under_a_policy_a_changed_backend_stops_the_run() {
    let stack =
        Stack::new(DB, &local("one.tfstate")).with_policy("[backends.local]\npath = \"**\"");
    stack.fenced_apply().succeeds();
    for changed in [local("two.tfstate"), String::new()] {
        stack
            .configure(&changed)
            .fenced_apply()
            .fails("the backend has changed");
        stack
            .fenced("apply --auto-approve --migrate-state")
            .fails("`--migrate-state` cannot copy");
        assert!(!stack.has("two.tfstate") && !stack.is_live("."));
    }
    stack
        .configure(&local("two.tfstate"))
        .write("two.tfstate", stack.read("one.tfstate"));
    stack
        .fenced("plan --reconfigure")
        .succeeds()
        .says("No changes.");
    stack.fenced("plan").succeeds().says("No changes.");
}

#[test]
fn a_backend_that_changes_as_a_policy_is_added_stops_the_run() {
    let stack =
        Stack::new(DB, &local("one.tfstate")).with_policy("[backends.local]\npath = \"**\"");
    stack.apply().succeeds();
    stack
        .configure(&local("two.tfstate"))
        .fenced_apply()
        .fails("the backend has changed");
}

#[test]
fn the_first_format_of_a_remembered_backend_still_binds() {
    let stack =
        Stack::new(DB, &local("other.tfstate")).with_policy("[backends.local]\npath = \"**\"");
    stack.fenced("plan").succeeds();
    let [record] = &stack.files_holding("\"settings\"")[..] else {
        panic!("there is one record")
    };
    stack.write(
        &format!("../{record}"),
        include_bytes!("../../formats/backend-1.json"),
    );
    stack.fenced("plan").fails("the backend has changed");
    stack
        .configure(&local("one.tfstate"))
        .fenced("plan")
        .succeeds();
}

#[test]
fn a_rotated_credential_is_no_changed_backend() {
    let server = HttpBackend::start();
    let configuration = format!(
        "{TOKEN}{}secrets = {{ password = \"token\" }}\n",
        server.table()
    );
    let policy = "allow.secrets = [\"*\"]\nsources.secret_env = [\"TOKEN\"]\nnetwork.allow = [\"127.0.0.1:*\"]\n[backends.http]\n\
                  address = \"**\"\nlock_address = \"**\"\nunlock_address = \"**\"\nusername = \"*\"\npassword = \"**\"\nretry_max = \"*\"";
    for place in ["", "--policy ../policy.toml"] {
        server.stored().state.clear();
        let stack = Stack::new(DB, &configuration).with_policy(policy);
        stack
            .tfbox(&format!("{place} plan --out ../change.plan"))
            .succeeds();
        let first = server.stored().authorization.clone();

        let stack = stack.with_env("TOKEN", "rotated-token");
        stack
            .tfbox(&format!("{place} apply ../change.plan"))
            .succeeds();
        stack
            .tfbox(&format!("{place} plan"))
            .succeeds()
            .says("No changes.");
        assert_ne!(server.stored().authorization, first);

        let stack = stack.with_env("TOKEN", "rotated-again");
        stack.configure(&configuration.replace("/state", "/moved"));
        stack
            .tfbox(&format!("{place} plan"))
            .fails("the backend has changed");
    }
}

#[test]
fn settings_in_the_environment_count_towards_a_shared_state() {
    let block = "terraform {\n  backend \"local\" {}\n}\n";
    for flag in [
        "-backend-config=path=../s.tfstate",
        "-backend-config ../settings.hcl",
    ] {
        let top = Stack::repository(&[("a", block, ""), ("b", block, "")]);
        top.write("settings.hcl", "\u{feff}path = \"../s.tfstate\"\r\n");
        top.with_env("TF_CLI_ARGS_init", flag)
            .tfbox("plan --all")
            .fails(SHARED)
            .never_says("init");
    }
}

#[test]
fn a_backend_is_remembered_when_the_checkout_moves() {
    let stack =
        Stack::new(DB, &local("one.tfstate")).with_policy("[backends.local]\npath = \"**\"");
    stack.fenced_apply().succeeds();
    let stack = stack.moved();
    stack
        .configure(&local("two.tfstate"))
        .fenced_apply()
        .fails("the backend has changed");
    stack
        .configure(&local("one.tfstate"))
        .fenced_apply()
        .succeeds()
        .says("No changes.");
    stack
        .moved()
        .configure(&local("two.tfstate"))
        .fenced_apply()
        .fails("the backend has changed");
}
