//! Many tenants in one process.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::{fs, io};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;
use tfbox::{Control, ErrorKind, Policy, Runtime, SecretStore};
use tokio::sync::Notify;

use crate::support::archive::Archive;
use crate::support::embedded::*;
use crate::support::web::WebServer;
use crate::support::*;

const ORDINARY: usize = 16;

const MODULE: &str = r#"
variable "token" { sensitive = true }
resource "random_id" "own" { byte_length = 8 }
resource "local_sensitive_file" "own" {
  filename = "own"
  content  = var.token
}
output "token" {
  value     = local_sensitive_file.own.content
  sensitive = true
}
"#;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Ordinary,
    Looping,
    Failing,
    /// At that event.
    Stopped(usize),
    Dropped(usize),
}

fn secret(tenant: usize) -> String {
    format!("{SECRET}-{tenant:02}")
}

struct Own(usize);

impl SecretStore for Own {
    async fn get(&self, _: &str) -> io::Result<Option<String>> {
        Ok(Some(secret(self.0)))
    }
}

/// Each tenant's policy allows one server, and its module also tries its neighbour's.
static SERVERS: LazyLock<Vec<WebServer>> =
    LazyLock::new(|| Vec::from_iter((0..2 * ORDINARY).map(|_| WebServer::scripted())));

fn calling(tenant: usize) -> String {
    let call = |server: &WebServer| {
        let place = server.url.trim_start_matches("http://").replace(':', "/");
        format!(
            "(exec 3<>/dev/tcp/{place} && printf 'GET /{tenant} HTTP/1.0\\r\\n\\r\\n' >&3 && read -r _ <&3)"
        )
    };
    let script = format!("{}; {}", call(&SERVERS[tenant + 1]), call(&SERVERS[tenant]));
    let program = json!(["bash", "-c", format!("{script} && echo {{}}")]);
    format!("data \"external\" \"call\" {{ program = {program} }}\n")
}

fn stack(tenant: usize, fate: Fate) -> tfbox::Stack {
    let policy = json!({
        "allow": { "secrets": ["*"] },
        "limits": { "time": if fate == Fate::Looping { "3s" } else { "10m" } },
        "network": { "allow": [SERVERS[tenant].url.trim_start_matches("http://")] },
        "cli": { "programs": true },
        "sources": { "providers": ["hashicorp/random", "hashicorp/local", "hashicorp/external"], "steps": ["*"], "secret_store": ["*"] },
    });
    let last = match fate {
        Fate::Looping => json!("spin"),
        Fate::Failing => json!({ "panic": "<0>" }),
        _ => json!({ "log": "<0>" }),
    };
    let config = json!({
        "cli": if tenant.is_multiple_of(2) { "terraform" } else { "tofu" },
        "secrets": { "token": { "from": { "store": "token" } } },
        "step": [{
            "name": "p", "use": "p.wasm", "allow": { "secrets": ["token"] },
            "config": { "vars": [{ "secret": "token" }, { "set": ["token", "<0>"] }, last] },
        }],
    });
    let archive = Archive::new()
        .file("main.tf", calling(tenant) + MODULE)
        .file("p.wasm", fs::read(guest("probe")).unwrap());
    let stack = archive
        .stack()
        .unwrap()
        .policy(&Policy::from_value(&policy).unwrap())
        .config(&config);
    stack
        .secret_store(Own(tenant))
        .state_dir(format!("states/{tenant}"))
        .open()
        .unwrap()
}

/// Returns all that the tenant was told.
async fn run(runtime: Runtime, tenant: usize, fate: Fate) -> String {
    let (told, reached, count) = (
        Arc::new(Mutex::new(String::new())),
        Arc::new(Notify::new()),
        AtomicUsize::new(0),
    );
    let (seen, notify) = (told.clone(), reached.clone());
    let control = Control::new(move |event| {
        *seen.lock().unwrap() += &format!("{event:?}\n");
        let count = count.fetch_add(1, Ordering::Relaxed);
        if fate == Fate::Stopped(count) || fate == Fate::Dropped(count) {
            notify.notify_one();
        }
    });
    let stack = stack(tenant, fate);
    let mut applying = Box::pin(apply(&runtime, &stack, &control));
    let ended = tokio::select! {
        ended = &mut applying => ended,
        () = reached.notified() => {
            if matches!(fate, Fate::Dropped(_)) {
                return told.lock().unwrap().clone();
            }
            control.stop();
            applying.await
        }
    };
    match (
        fate,
        ended
            .as_ref()
            .map_err(|error| (error.kind(), error.to_string())),
    ) {
        (Fate::Ordinary | Fate::Stopped(_) | Fate::Dropped(_), Ok(outputs)) => {
            assert_eq!(outputs["token"].reveal().0.to_text(), secret(tenant));
        }
        (Fate::Stopped(_), Err((ErrorKind::Stopped | ErrorKind::OutputsAfterApply, _))) => {}
        (Fate::Looping, Err((_, message))) if message.contains("`time` limit") => {}
        (Fate::Failing, Err((_, message))) if message.contains("crashed") => {}
        _ => panic!("{tenant} {fate:?}: {ended:?}\n{}", told.lock().unwrap()),
    }
    format!("{}{ended:?}", told.lock().unwrap())
}

#[test]
fn sixteen_stacks_run_at_once_from_a_cold_cache_among_others_that_fail() {
    let inner = async || {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[5; 32]);
        let mut fates = vec![Fate::Looping, Fate::Failing, Fate::Looping, Fate::Failing];
        for _ in 0..4 {
            let mut event = || random.next_u32() as usize % 32;
            fates.extend([Fate::Stopped(event()), Fate::Dropped(event())]);
        }
        fates.extend([Fate::Ordinary; ORDINARY]);
        let runtime = runtime_with_helper();
        let start = |(tenant, &fate)| tokio::spawn(run(runtime.clone(), tenant, fate));
        for task in fates.iter().enumerate().map(start).collect::<Vec<_>>() {
            assert!(!task.await.unwrap().contains(SECRET));
        }
        runtime.idle().await;

        // No lock is left either: whoever was cut short goes on from their own state.
        for (tenant, fate) in fates.iter().enumerate() {
            if matches!(fate, Fate::Stopped(_) | Fate::Dropped(_)) {
                run(runtime.clone(), tenant, Fate::Ordinary).await;
            } else if *fate != Fate::Ordinary {
                continue;
            }
            let state = fs::read_to_string(format!("states/{tenant}/terraform.tfstate")).unwrap();
            let holders: Vec<_> = (0..fates.len())
                .filter(|&it| state.contains(&secret(it)))
                .collect();
            assert_eq!(holders, [tenant]);
            let callers = BTreeSet::from_iter(
                SERVERS[tenant]
                    .take()
                    .into_iter()
                    .map(|request| request.target),
            );
            assert_eq!(callers, [format!("/{tenant}")].into());
        }
        assert_eq!(children(), "");
    };
    embedded(
        || Stack::new("", "").with_policy("").with_own_cache(),
        inner,
        |stack| {
            assert_eq!(stack.temporary_files(), [""; 0]);
            assert_eq!(processes_in(stack.dir.parent().unwrap()), [""; 0]);
            let left = [
                "..",
                "-name",
                "tfbox-*",
                "-o",
                "-name",
                ".tfbox*",
                "-o",
                "-name",
                "*.lock.info",
            ];
            assert_eq!(
                Ran::of(stack.command("find").args(left)).succeeds().stdout,
                ""
            );
            assert!(
                stack
                    .files_holding(SECRET)
                    .iter()
                    .all(|it| it.contains("/states/"))
            );
        },
    );
}
