use serde_json::json;

use crate::support::*;

#[test]
fn the_example_applies() {
    let stack = Stack::new("", "");
    for name in [
        "main.tf",
        "tfbox.toml",
        "common.yaml",
        "dev.tfvars",
        "db_password.txt",
    ] {
        stack.write(
            name,
            std::fs::read(checkout().join("examples/hello").join(name)).unwrap(),
        );
    }
    let ran = stack
        .apply()
        .succeeds()
        .says("Hello, world!")
        .says("input.tags.team")
        .never_says("not-a-real-password");
    assert!(!ran.stdout.contains("Running") && ran.stderr.contains("terraform_data.app: created"));
    assert!(
        stack.read("out/app.json").contains("not-a-real-password") && stack.has("hello.tfstate")
    );
    assert_eq!(stack.output("greeting"), "\"Hello, world!\"");
    stack
        .tfbox("doctor")
        .succeeds()
        .says("step app-config: it loads");
}

#[test]
fn a_plain_directory_needs_no_configuration() {
    let stack = Stack::new(DB, "");
    std::fs::remove_file(stack.dir.join("tfbox.toml")).unwrap();
    stack.tfbox("plan").succeeds();
    stack.tfbox("plan --detailed-exitcode").exits(2);
    stack.tfbox("apply").fails("--auto-approve");
    assert!(stack.resources().is_empty());
    stack.apply().succeeds().says("Applied: 1 created.");
    stack
        .tfbox("plan --detailed-exitcode")
        .succeeds()
        .says("No changes.");
    stack
        .tfbox("plan --destroy")
        .succeeds()
        .says("Plan: 1 to delete.");
    stack.tfbox("destroy").fails("--auto-approve");
    assert_eq!(stack.resources(), ["terraform_data.db"]);
    stack.tfbox("destroy --auto-approve").succeeds();
    assert!(stack.resources().is_empty());
    assert_eq!(stack.mode(".tfbox"), 0o700);
}

#[test]
fn a_directory_with_no_module_is_refused_and_left_alone() {
    let stack = Stack::new(DB, "");
    stack
        .tfbox("-C .. apply --auto-approve")
        .fails("has no Terraform files");
    assert!(!stack.has("../.tfbox"));
}

#[test]
fn a_module_is_found_by_a_relative_path() {
    let stack = Stack::new("", "");
    stack.write("lib/role/main.tf", DB).write(
        "envs/test/db/main.tf",
        "module \"role\" { source = \"../../../lib/role\" }",
    );
    stack
        .tfbox("-C envs/test/db plan")
        .succeeds()
        .says("module.role.terraform_data.db will be created");
}

#[test]
fn run_flags_reach_the_cli() {
    let stack = Stack::new(&(DB.to_owned() + &DB.replace("db", "web")), "");
    stack.tfbox("apply --auto-approve --target terraform_data.db --parallelism 1 --lock-timeout 5s --upgrade").succeeds();
    assert_eq!(stack.resources(), ["terraform_data.db"]);
    stack
        .tfbox("plan --replace terraform_data.db --json")
        .says("replace_by_request")
        .says("resource_refreshing");
    stack
        .tfbox("plan --no-refresh --json")
        .succeeds()
        .never_says("resource_refreshing");
}

#[test]
fn a_workspace_is_used_without_being_selected() {
    let stack = Stack::new("output \"at\" { value = terraform.workspace }", "");
    stack.apply().succeeds();
    stack
        .tfbox("apply --auto-approve --workspace dev")
        .succeeds();
    assert_eq!(stack.tfbox("output at --workspace dev").stdout, "dev\n");
    assert_eq!(stack.output("at"), "\"default\"");
    for line in [
        "output --workspace deb",
        "tf --workspace deb -- state list",
        "unlock id --workspace deb",
    ] {
        stack
            .tfbox(line)
            .fails("there is no workspace `deb`\nhelp: did you mean `dev`?");
    }
    stack.tfbox("plan --workspace=").fails("name is empty");
}

#[test]
fn a_run_with_json_is_one_event_a_line() {
    let stack = Stack::new(&format!("{DB}output \"o\" {{ value = 1 }}"), "");
    let ran = stack.tfbox("apply --auto-approve --json").succeeds();
    let mut types: Vec<_> = ran
        .events()
        .iter()
        .map(|it| it["type"].as_str().unwrap().to_owned())
        .collect();
    types.retain(|it| !it.starts_with("cli_"));
    assert_eq!(
        types,
        [
            "plan",
            "review",
            "resource_started",
            "resource_finished",
            "applied",
            "outputs"
        ]
    );
    assert_eq!(
        ran.last_event()["outputs"],
        json!({ "o": { "sensitive": false, "type": "number", "value": 1 } })
    );
    assert_eq!(ran.stderr, "");

    let failed = stack
        .write("main.tf", "output \"o\" { value = var.nope }")
        .tfbox("plan --json")
        .exits(1);
    let diagnostic = failed
        .events()
        .into_iter()
        .find(|it| it["type"] == "diagnostic")
        .unwrap();
    assert_eq!(diagnostic["location"], "main.tf:1:22");
    assert_eq!(
        [&failed.last_event()["type"], &failed.last_event()["kind"]],
        ["error", "cli"]
    );
}

#[test]
fn output_has_terraforms_shape_and_hides_what_is_sensitive() {
    let stack = Stack::new(
        &(echo_sensitive("token") + "output \"zones\" { value = [\"a\"] }"),
        TOKEN_TO_VAR,
    );
    stack.apply().succeeds();
    assert_eq!(
        stack.tfbox("output --json --show-sensitive").json(),
        stack.plain("output -json").json()
    );
    assert_eq!(
        stack.tfbox("output").stdout,
        "token = (sensitive)\nzones = [\"a\"]\n"
    );
    stack.tfbox("output --json").succeeds().never_says(SECRET);
    stack
        .tfbox("output token")
        .fails("--show-sensitive")
        .never_says(SECRET);
    assert_eq!(
        stack.tfbox("output token --show-sensitive").stdout,
        format!("{SECRET}\n")
    );
    stack
        .tfbox("output zone")
        .fails("the stack has token, zones");
}

#[test]
fn tf_has_the_stacks_variables_and_changes_nothing_unless_unreviewed() {
    let stack = Stack::new(&format!("{DB}{}", echo("v")), "[vars]\nv = \"from-tfbox\"");
    stack
        .tfbox("tf -- plan -detailed-exitcode")
        .exits(2)
        .says("from-tfbox");
    stack
        .tfbox("tf -- apply -auto-approve")
        .fails("--unreviewed");
    assert!(stack.resources().is_empty());
    stack
        .tfbox("tf --unreviewed -- apply -auto-approve")
        .succeeds();
    assert_eq!(
        stack.tfbox("tf -- state list").stdout,
        "terraform_data.db\n"
    );
    stack.tfbox("tf -- state show terraform_data.nope").exits(1);
}
