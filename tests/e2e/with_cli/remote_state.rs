use crate::support::http_backend::HttpBackend;
use crate::support::*;

#[test]
fn a_secret_setting_reaches_the_backend_and_no_file_of_tfboxs() {
    let backend = HttpBackend::start();
    let stack = Stack::new(
        DB,
        &format!(
            "{TOKEN}{}secrets = {{ password = \"token\" }}",
            backend.table()
        ),
    );
    stack
        .tfbox("apply --auto-approve --verbose")
        .succeeds()
        .never_says(SECRET);
    assert_eq!(
        backend.stored().authorization,
        "Basic bWU6dG9rLTU1MjEtZmFrZQ=="
    );
    assert_eq!(
        stack.files_holding(SECRET),
        ["stack/.terraform/terraform.tfstate"]
    );
}

#[test]
fn state_that_the_backend_refuses_is_rescued_and_can_be_pushed() {
    // With a directory in the way of `errored.tfstate`, the CLI prints the state instead.
    for can_write_file in [true, false] {
        let backend = HttpBackend::start();
        backend.stored().refuses_writes = true;
        let stack = Stack::new(
            "resource \"terraform_data\" \"db\" { input = sensitive(\"only-in-state\") }",
            &backend.table(),
        );
        if !can_write_file {
            stack.write("errored.tfstate/file", "");
        }
        let error = stack
            .tfbox("apply --auto-approve --json")
            .exits(1)
            .never_says("only-in-state")
            .last_event();
        assert_eq!(error["kind"], "state_not_saved");
        let rescued = error["rescued"].as_str().unwrap();
        assert_eq!(stack.mode(rescued), 0o600);
        assert!(!stack.dir.join("errored.tfstate").is_file());

        backend.stored().refuses_writes = false;
        stack
            .tfbox("plan")
            .succeeds()
            .says("holds state that never reached the backend");
        stack.apply().fails("state push").never_says("creating");
        stack
            .tfbox(&format!("tf --unreviewed -- state push {rescued}"))
            .succeeds();
        std::fs::remove_file(rescued).unwrap();
        stack.apply().succeeds().says("No changes.");
    }
}

#[test]
fn a_lock_is_reported_with_its_id_and_can_be_freed() {
    let backend = HttpBackend::start();
    backend.stored().lock = Some(r#"{"ID":"held-by-another"}"#.to_owned());
    let stack = Stack::new(DB, &backend.table());
    let error = stack.tfbox("plan --json").exits(1).last_event();
    assert_eq!(
        [&error["kind"], &error["lock_id"]],
        ["state_locked", "held-by-another"]
    );
    stack.tfbox("plan").fails("`tfbox unlock held-by-another`");
    stack.tfbox("unlock held-by-another").succeeds();
    stack.tfbox("plan").succeeds();
}
