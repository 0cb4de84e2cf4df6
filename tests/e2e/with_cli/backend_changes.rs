use crate::support::*;

fn local(path: &str) -> String {
    format!("[backend]\ntype = \"local\"\nconfig = {{ path = \"{path}\" }}\n")
}

fn applied(module: &str, configuration: &str) -> Stack {
    let stack = Stack::new(module, configuration);
    stack.apply().succeeds();
    stack
}

#[test]
fn a_changed_location_is_refused_until_the_state_is_migrated() {
    for (before, after) in [
        (local("a.tfstate"), local("b.tfstate")),
        (String::new(), local("b.tfstate")),
        (local("a.tfstate"), String::new()),
    ] {
        let stack = applied(DB, &before);
        stack
            .configure(&after)
            .tfbox("plan")
            .fails("the backend has changed")
            .says("`--migrate-state`");
        stack
            .tfbox("plan --migrate-state")
            .succeeds()
            .says("No changes.");
        stack.tfbox("plan").succeeds().says("No changes.");
        assert_eq!(stack.resources(), ["terraform_data.db"]);
    }
}

#[test]
fn reconfigure_leaves_the_old_state_behind() {
    for after in [local("b.tfstate"), String::new()] {
        let stack = applied(DB, &local("a.tfstate"));
        stack
            .configure(&after)
            .tfbox("plan --reconfigure")
            .succeeds()
            .says("1 to create");
        assert!(stack.read("a.tfstate").contains("terraform_data"));
    }
}

#[test]
fn a_migration_never_overwrites_another_state() {
    let other = applied(&DB.replace("db", "other"), "").read("terraform.tfstate");
    let stack = applied(DB, &local("a.tfstate"));
    stack
        .write("b.tfstate", &other)
        .configure(&local("b.tfstate"));
    stack
        .tfbox("plan --migrate-state")
        .fails("already holds one");
    assert_eq!(stack.read("b.tfstate"), other);
    stack
        .tfbox("plan --migrate-state --force-copy")
        .succeeds()
        .says("No changes.");
}

#[test]
fn several_workspaces_are_migrated_only_by_force() {
    let at = |dir: &str| {
        format!(
            "[backend]\ntype = \"local\"\nconfig = {{ path = \"{dir}.tfstate\", workspace_dir = \"{dir}\" }}"
        )
    };
    let stack = applied(DB, &at("a"));
    stack
        .tfbox("apply --auto-approve --workspace prod")
        .succeeds();
    let other = applied(&DB.replace("db", "other"), "").read("terraform.tfstate");
    stack
        .write("b/prod/terraform.tfstate", &other)
        .configure(&at("b"));
    stack.tfbox("plan").fails("the backend has changed");
    stack.tfbox("plan --migrate-state").fails("`--force-copy`");
    assert_eq!(stack.read("b/prod/terraform.tfstate"), other);
    stack
        .tfbox("plan --migrate-state --force-copy --workspace prod")
        .succeeds()
        .says("No changes.");
}

#[test]
fn a_setting_that_is_removed_is_not_silently_kept() {
    let stack = applied(
        &format!("terraform {{\n  backend \"local\" {{}}\n}}\n{DB}"),
        &local("a.tfstate"),
    );
    stack
        .configure("")
        .tfbox("plan")
        .fails("the backend has changed");
    stack.tfbox("plan").fails("the backend has changed");
}

#[test]
fn the_modules_own_block_stands_when_the_type_is_the_same() {
    let module =
        format!("terraform {{\n  backend \"local\" {{ path = \"own.tfstate\" }}\n}}\n{DB}");
    let stack = applied(
        &module,
        "[backend]\ntype = \"local\"\nconfig = { workspace_dir = \"spaces\" }",
    );
    assert!(stack.has("own.tfstate") && !stack.has("zz_tfbox_override.tf"));
}

#[test]
fn another_type_replaces_the_modules_own_block() {
    let stack = applied(
        &format!("terraform {{\n  backend \"http\" {{}}\n}}\n{DB}"),
        &local("a.tfstate"),
    );
    assert!(stack.has("a.tfstate") && !stack.read("zz_tfbox_override.tf").contains("a.tfstate"));
}
