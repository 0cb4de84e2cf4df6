use crate::support::http_backend::HttpBackend;
use crate::support::*;

/// Another checkout, with the plan `p` of `planned`.
fn handed_on(planned: &Stack, module: &str, configuration: &str) -> Stack {
    let other = Stack::new(module, configuration);
    other.write("p", std::fs::read(planned.dir.join("p")).unwrap());
    other
}

fn saved_id(stack: &Stack) -> String {
    stack.tfbox("plan --json").succeeds().last_event()["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_plan_is_kept_privately_by_its_id_until_it_is_applied() {
    let stack = Stack::new(DB, "");
    let id = saved_id(&stack);
    assert_eq!(stack.mode(&format!(".tfbox/plans/{id}")), 0o600);
    stack
        .tfbox(&format!("show {id}"))
        .succeeds()
        .says("1 to create");
    stack
        .write("main.tf", DB.replace("db", "edited"))
        .tfbox(&format!("apply {id}"))
        .succeeds()
        .says("has been edited since");
    assert_eq!(stack.resources(), ["terraform_data.db"]);
    stack
        .tfbox(&format!("apply {id}"))
        .fails("is not a plan saved here");
}

#[test]
fn an_id_names_one_plan_and_old_ones_go() {
    let stack = Stack::new(DB, "");
    (0..12).for_each(|old| _ = stack.write(&format!(".tfbox/plans/{old}"), ""));
    let id = saved_id(&stack);
    assert_eq!(
        stack.dir.join(".tfbox/plans").read_dir().unwrap().count(),
        10
    );
    stack
        .tfbox(&format!("plan --destroy --out .tfbox/plans/{id}"))
        .succeeds();
    stack
        .tfbox(&format!("apply {id}"))
        .fails("has been replaced by another plan");
}

#[test]
fn a_plan_is_applied_in_another_checkout_with_its_own_variables() {
    let backend = HttpBackend::start();
    let module = format!("{DB}{}{}", echo("v"), echo_sensitive("token"));
    let configuration = format!(
        "[vars]\nv = \"default\"\n{TOKEN_TO_VAR}{}{}",
        backend.table(),
        export("json", "out.json", "")
    );
    let planned = Stack::new(&module, &configuration);
    planned
        .tfbox("plan --var v=chosen --out p")
        .succeeds()
        .says("tfbox apply p");
    assert_eq!(planned.mode("p"), 0o600);
    let other = handed_on(&planned, &module, &configuration).with_env("TOKEN", "rotated-since");
    other
        .tfbox("apply p --var v=another")
        .fails("--var changes `v`, which the saved plan has fixed");
    other.tfbox("apply p").succeeds().never_says(SECRET);
    assert_eq!(other.read("out.json"), "{\n  \"v\": \"chosen\"\n}\n");
    assert_eq!(other.output("token"), format!("\"{SECRET}\""));
}

#[test]
fn a_stale_plan_is_refused() {
    let stack = Stack::new(DB, "");
    stack.tfbox("plan --out first").succeeds();
    stack.tfbox("apply first").succeeds();
    stack.tfbox("plan --destroy --out second").succeeds();
    stack
        .write("more.tf", DB.replace("db", "web"))
        .apply()
        .succeeds();
    stack.tfbox("apply second").fails("the plan is stale");
    assert_eq!(
        stack.tfbox("apply first --json").exits(1).last_event()["kind"],
        "plan_file"
    );
    assert_eq!(stack.resources().len(), 2);
}

#[test]
fn a_plan_of_another_workspace_backend_or_lock_file_is_refused() {
    let local = |path| format!("[backend]\ntype = \"local\"\nconfig = {{ path = \"{path}\" }}\n");
    let planned = Stack::new(DB, &local("a.tfstate"));
    planned.tfbox("plan --out p").succeeds();
    let refused = |other: &Stack, line, cause| {
        other.tfbox(line).fails(cause).never_says("creating");
    };
    refused(
        &handed_on(&planned, DB, &local("a.tfstate")),
        "apply p --workspace dev",
        "is for the workspace `default`",
    );
    refused(
        &handed_on(&planned, DB, &local("b.tfstate")),
        "apply p",
        "another `path` for the backend",
    );
    refused(
        &handed_on(&planned, DB, &HttpBackend::start().table()),
        "apply p",
        "is for the `local` backend",
    );
    refused(
        handed_on(&planned, DB, &local("a.tfstate")).write(".terraform.lock.hcl", "# new"),
        "apply p",
        "another .terraform.lock.hcl",
    );
}

#[test]
fn a_stack_is_known_by_its_path_in_a_repository_and_else_by_its_name() {
    let scratch = Stack::new("", "");
    for dir in [
        "one/dev/app",
        "two/dev/app",
        "two/prod/app",
        "plain/app",
        "plain/web",
        "top",
        "same-top",
        "other-top",
    ] {
        scratch.write(
            &format!("{dir}/main.tf"),
            if dir == "other-top" { "locals {}" } else { DB },
        );
    }
    ["one", "two", "top", "same-top", "other-top"]
        .iter()
        .for_each(|root| _ = scratch.write(&format!("{root}/.git"), ""));
    let file = scratch.dir.join("p").display().to_string();
    let run = |dir, command| scratch.tfbox(&format!("-C {dir} {command} {file}"));
    run("one/dev/app", "plan --out").succeeds();
    run("two/prod/app", "apply").fails("is for the stack `dev/app`, and this is `prod/app`");
    run("plain/web", "apply").fails("is for the stack `app`, and this is `web`");
    run("two/dev/app", "apply").succeeds();
    run("plain/app", "apply").succeeds();
    run("top", "plan --out").succeeds();
    run("other-top", "apply").fails("whose module differs");
    run("same-top", "apply").succeeds();
}

#[test]
fn a_plan_that_would_not_do_what_it_shows_is_refused() {
    use sha2::{Digest, Sha256};
    let stack = Stack::new(DB, "");
    stack.tfbox("plan --out p").succeeds();
    let mut content = std::fs::read(stack.dir.join("p")).unwrap();
    content.truncate(content.len() - 32);
    let at = content
        .windows(10)
        .rposition(|it| it == b"[\"create\"]")
        .unwrap();
    content[at..at + 10].copy_from_slice(b"[\"update\"]");
    content.extend(Sha256::digest(&content));
    stack
        .write("p", content)
        .tfbox("show p")
        .succeeds()
        .says("1 to update");
    stack
        .tfbox("apply p")
        .fails("it would not do what it shows");
    assert!(stack.resources().is_empty());
}

#[test]
fn saving_overwrites_only_a_plan_and_adds_no_secret_to_it() {
    let stack = Stack::new(DB, &format!("{TOKEN}to = {{ env = \"KEY\" }}"));
    stack
        .write("code.zip", "PK\x03\x04 lambda.py")
        .tfbox("plan --out code.zip")
        .fails("is not a plan");
    stack
        .tfbox("plan --workspace dev --out p")
        .says("tfbox apply p --workspace dev");
    stack
        .tfbox("plan --out main.tf")
        .fails("is not a plan, so it was left alone");
    assert_eq!(stack.read("main.tf"), DB);
    stack.tfbox("plan --out p").succeeds();
    stack.tfbox("plan --out p").succeeds();
    assert_eq!(stack.files_holding(SECRET), [""; 0]);
    stack
        .tfbox("plan --encrypt-to AGE-SECRET-KEY-1OOPS")
        .fails("begins with `age1`")
        .never_says("OOPS");
}

#[test]
fn a_saved_destroy_removes_the_exports() {
    let stack = Stack::new(DB, &export("json", "out.json", ""));
    stack.apply().succeeds();
    stack.tfbox("plan --destroy --out p").succeeds();
    stack.tfbox("apply p").succeeds().says("Removed out.json");
}
