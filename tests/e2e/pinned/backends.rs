use rustix::process::Signal;

use crate::support::background::{HeldApply, SLOW};
use crate::support::servers::{self, Store};
use crate::support::*;

const CLIS: [&str; 2] = ["terraform", "tofu"];

fn stack(store: &Store, cli: &str, name: &str, module: &str) -> Stack {
    let configuration = format!(
        "cli = \"{cli}\"\n{}",
        store.configuration_for(&format!("{cli}{name}"))
    );
    Stack::new(module, &configuration).with_env("AWS_EC2_METADATA_DISABLED", "true")
}

fn applies_and_the_plain_cli_agrees(store: &Store) {
    for cli in CLIS {
        let module = format!("{DB}output \"id\" {{ value = terraform_data.db.id }}");
        let mut first = stack(store, cli, "applied", &module);
        first
            .tfbox("apply --auto-approve --verbose")
            .succeeds()
            .never_says(SECRET);
        assert!(!first.has("terraform.tfstate"));
        let from_elsewhere = stack(store, cli, "applied", &module)
            .tfbox("output id --json")
            .succeeds()
            .stdout;
        first.env.extend(
            store
                .credentials
                .iter()
                .map(|&(name, value)| (name.to_owned(), value.into())),
        );
        assert_eq!(first.output("id"), from_elsewhere.trim_end());
    }
}

fn a_lock_is_reported_and_freed(store: &Store) {
    for cli in CLIS {
        let (holder, other) = (
            stack(store, cli, "locked", SLOW),
            stack(store, cli, "locked", SLOW),
        );
        let run = HeldApply::start(&holder);
        let error = other.tfbox("plan --json").exits(1).last_event();
        assert_eq!(error["kind"], "state_locked");
        run.signal(Signal::TERM);
        run.wait().exits(1);
        other
            .tfbox("plan")
            .succeeds()
            .never_says("terraform_data.db will");

        let _run = HeldApply::start(&holder);
        let error = other.tfbox("plan --json").exits(1).last_event();
        other
            .tfbox(&format!("unlock {}", error["lock_id"].as_str().unwrap()))
            .succeeds();
        other.tfbox("plan").succeeds();
    }
}

#[test]
fn s3() {
    let store = servers::s3();
    applies_and_the_plain_cli_agrees(&store);
    a_lock_is_reported_and_freed(&store);

    let migrated = Stack::new(DB, "").with_env("AWS_EC2_METADATA_DISABLED", "true");
    migrated.apply().succeeds();
    migrated
        .configure(&store.configuration_for("migrated"))
        .tfbox("plan --migrate-state")
        .succeeds()
        .says("No changes.");
    migrated
        .tfbox("apply --auto-approve --workspace new")
        .succeeds()
        .says("1 created");
}

#[test]
fn pg() {
    applies_and_the_plain_cli_agrees(&servers::postgres());
}

#[test]
fn kubernetes() {
    let store = servers::kubernetes();
    applies_and_the_plain_cli_agrees(&store);
    a_lock_is_reported_and_freed(&store);
}

#[test]
fn a_setting_that_is_a_block_reaches_the_backend() {
    let configuration = r#"
        [backend]
        type = "kubernetes"
        [backend.config]
        secret_suffix = "a"
        host = "https://127.0.0.1:1"
        exec = { api_version = "client.authentication.k8s.io/v1beta1", command = "false" }
    "#;
    for cli in CLIS {
        // Both CLIs read the block, and their client then lacks a setting that no block can give.
        Stack::new(DB, &format!("cli = {cli:?}\n{configuration}"))
            .tfbox("plan")
            .fails("to use exec authentication plugin");
    }
}
