//! Stacks from archives, through the library.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tfbox::{
    Control, ErrorKind, Event, PlanFile, PlanOptions, PlanStore, Policy, RunOptions, Runtime,
    SecretStore,
};

use crate::support::archive::Archive;
use crate::support::background::SLOW;
use crate::support::embedded::*;
use crate::support::policy::*;
use crate::support::*;

fn in_own_process(inner: impl AsyncFnOnce(Runtime)) {
    let inner = async || inner(runtime_with_helper()).await;
    embedded(
        || Stack::new("", "").with_policy(""),
        inner,
        |it| assert_eq!(it.temporary_files(), [""; 0]),
    );
}

#[test]
fn links_executable_bits_and_relative_modules_work_as_in_plain_terraform() {
    in_own_process(async |runtime| {
        let module = format!(
            "module \"role\" {{ source = \"../../../lib/role\" }}\n\
             output \"o\" {{ value = \"${{var.shared}} ${{module.role.name}}\" }}\n{}",
            running("scripts/id.sh && test ! -x scripts/plain.sh")
        );
        let archive = Archive::new()
            .file("envs/test/db/main.tf", module)
            .link("envs/test/db/shared.tf", "../../../common/shared.tf")
            .file_with_mode(
                "envs/test/db/scripts/id.sh",
                0o755,
                "#!/bin/sh\ntouch ran\n",
            )
            .file("envs/test/db/scripts/plain.sh", "")
            .file(
                "common/shared.tf",
                "variable \"shared\" { default = \"linked\" }",
            )
            .file("lib/role/main.tf", "output \"name\" { value = \"role\" }");
        let stack = archive
            .stack()
            .unwrap()
            .path("envs/test/db")
            .state_dir("../state");
        let stack = stack
            .policy(&Policy::parse(LOCAL_EXEC).unwrap())
            .open()
            .unwrap();
        let outputs = apply(&runtime, &stack, &Control::default()).await.unwrap();
        assert_eq!(outputs["o"].value().unwrap().to_text(), "linked role");
        assert!(stack.dir().join("ran").exists());
    });
}

#[test]
fn state_is_never_left_in_an_archives_directory() {
    in_own_process(async |runtime| {
        let (archive, control) = (
            || Archive::new().file("main.tf", DB).stack().unwrap(),
            Control::default(),
        );
        let refused = apply(&runtime, &archive().open().unwrap(), &control)
            .await
            .unwrap_err();
        assert_eq!(
            refused.to_string(),
            "the state would be lost with the archive's directory"
        );

        apply(
            &runtime,
            &archive().state_dir("../state").open().unwrap(),
            &control,
        )
        .await
        .unwrap();
        let again = archive().state_dir("../state").open().unwrap();
        let run = runtime
            .start(&again, &RunOptions::default(), &control)
            .await
            .unwrap();
        assert!(
            !run.plan(&PlanOptions::default())
                .await
                .unwrap()
                .plan()
                .has_changes
        );
    });
}

#[test]
fn a_dropped_apply_saves_its_state_before_the_archive_goes() {
    in_own_process(async |runtime| {
        let server = http_backend::HttpBackend::start();
        server.stored().refuses_writes = true;
        let settings = [
            "address",
            "lock_address",
            "unlock_address",
            "username",
            "retry_max",
        ];
        let settings = HashMap::from(settings.map(|key| (key, "**")));
        let policy = json!({ "terraform": { "provisioners": ["local-exec"] }, "backends": { "http": settings }, "network": { "allow": ["127.0.0.1:*"] } });
        let archive = Archive::new()
            .file("main.tf", SLOW)
            .file("tfbox.toml", server.table());
        let stack = archive
            .stack()
            .unwrap()
            .policy(&Policy::from_value(&policy).unwrap())
            .open()
            .unwrap();
        let reached = Arc::new(tokio::sync::Notify::new());
        let notify = reached.clone();
        let control = Control::new(move |event| {
            if matches!(event, Event::ResourceOutput { .. }) {
                notify.notify_one();
            }
        });
        tokio::select! {
            ended = apply(&runtime, &stack, &control) => panic!("{ended:?}"),
            () = reached.notified() => {}
        }
        drop(stack);
        runtime.idle().await;
        assert_eq!(server.stored().lock, None);
        let found = Ran::of(std::process::Command::new("grep").args(["-rl", "\"db\"", "../kept"]));
        found.succeeds().says("/rescued/");
    });
}

struct Vault;

impl SecretStore for Vault {
    async fn get(&self, key: &str) -> io::Result<Option<String>> {
        Ok((key == "db").then(|| SECRET.to_owned()))
    }
}

#[derive(Default)]
struct Shelf(Mutex<HashMap<String, Vec<u8>>>);

impl PlanStore for Shelf {
    async fn put(&self, id: &str, plan: Vec<u8>) -> io::Result<()> {
        self.0.lock().unwrap().insert(id.to_owned(), plan);
        Ok(())
    }

    async fn get(&self, id: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.lock().unwrap().get(id).cloned())
    }
}

#[test]
fn the_embedder_configures_a_stack_and_keeps_its_secrets_and_plans() {
    in_own_process(async |runtime| {
        let spans = Arc::new(std::fs::File::create("../spans").unwrap());
        let closing = tracing_subscriber::fmt::format::FmtSpan::CLOSE;
        tracing_subscriber::fmt()
            .with_writer(spans)
            .with_span_events(closing)
            .init();

        let policy = Policy::from_value(&json!({ "sources": { "secret_store": ["*"] } })).unwrap();
        let stack = |key: &str| {
            let config = json!({
                "vars": { "v": "\"]\n${a}" },
                "secrets": { "token": { "from": { "store": key }, "to": { "var": "token" } } },
            });
            let archive = Archive::new().file("main.tf", echo("v") + &echo_sensitive("token"));
            let stack = archive
                .file("tfbox.toml", "not read")
                .stack()
                .unwrap()
                .policy(&policy);
            stack
                .config(&config)
                .secret_store(Vault)
                .state_dir("../state")
                .open()
                .unwrap()
        };
        let ((control, events), options, shelf) =
            (observed(), RunOptions::default(), Shelf::default());
        let missing = runtime
            .start(&stack("other"), &options, &control)
            .await
            .err()
            .unwrap();
        assert_eq!(missing.kind(), &ErrorKind::Secret);

        let run = runtime
            .start(&stack("db"), &options, &control)
            .await
            .unwrap();
        let reviewed = run
            .plan(&PlanOptions::default())
            .await
            .unwrap()
            .review()
            .await
            .unwrap();
        let id = reviewed.save_to(&shelf, &[]).await.unwrap();
        drop(reviewed);
        shelf
            .put("0123456789abcdef", shelf.get(&id).await.unwrap().unwrap())
            .await
            .unwrap();
        for (id, problem) in [
            ("../a", "is not the id"),
            ("0000000000000000", "not in the store"),
            ("0123456789abcdef", "replaced"),
        ] {
            assert!(
                PlanFile::load(&shelf, id, None)
                    .await
                    .err()
                    .unwrap()
                    .to_string()
                    .contains(problem)
            );
        }
        let file = PlanFile::load(&shelf, &id, None).await.unwrap();
        let planned = runtime
            .resume(&stack("db"), &file, &options, &control)
            .await
            .unwrap();
        let outputs = planned.review().await.unwrap().apply().await.unwrap();
        assert_eq!(outputs["v"].value().unwrap().to_text(), "\"]\n${a}");
        assert_eq!(outputs["token"].reveal().0.to_text(), SECRET);

        let spans = std::fs::read_to_string("../spans").unwrap();
        for span in [
            ":start:step{name=\"[vars]\" kind=vars sha256=",
            ":plan:cli{command=\"plan\"}",
            ":review:",
            ":apply:",
        ] {
            assert!(
                spans
                    .lines()
                    .any(|line| line.contains("run{stack=") && line.contains(span)),
                "{span}\n{spans}"
            );
        }
        assert!(!format!("{spans} {events:?}").contains(SECRET));
    });
}
