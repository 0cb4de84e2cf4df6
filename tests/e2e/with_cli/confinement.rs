//! What the kernel keeps from a CLI that the policy lets run code.

use rustix::process::Signal;

use crate::support::background::*;
use crate::support::embedded::processes_in;
use crate::support::policy::*;
use crate::support::*;

/// Runs each command in a provisioner, and returns those that worked.
fn worked<'a>(stack: &Stack, commands: &[&'a str]) -> Vec<&'a str> {
    let lines = commands
        .iter()
        .enumerate()
        .map(|(index, it)| format!("if ({it}); then touch worked-{index}; fi\n"));
    stack
        .write("try.sh", lines.collect::<String>())
        .write("main.tf", running("sh try.sh"));
    stack.fenced_apply().succeeds().never_says(SECRET);
    let worked = commands
        .iter()
        .enumerate()
        .filter(|(index, _)| stack.has(&format!("worked-{index}")));
    worked.map(|(_, it)| *it).collect()
}

#[test]
fn a_provisioner_has_only_its_own_runs_files() {
    let policy = format!(
        "{LOCAL_EXEC}[cli]\nread = [\"public\"]\nwrite = [\"drop\"]\ninherit = [\"SHARED_*\"]"
    );
    let stack = Stack::new("", "")
        .with_policy(&policy)
        .with_env("SHARED_REGION", "north")
        .with_own_cache();
    stack
        .write("../other/terraform.tfstate", SECRET)
        .write("../public/a", "")
        .write("../drop/a", "");
    stack.write("../tmp/tfbox-other/data", SECRET);
    let allowed = [
        "touch own \"$HOME/a\" \"$TMPDIR/a\" ../drop/b",
        "cat ../public/a",
        "test -n \"$GIT_CONFIG_NOSYSTEM\"",
        "test \"$SHARED_REGION\" = north",
        "mkdir -p \"$HOME/kept/deep\" && chmod 0 \"$HOME/kept/deep\" \"$HOME/kept\"",
    ];
    let denied = [
        "cat ../other/terraform.tfstate",
        "ln ../other/terraform.tfstate linked",
        "ls ..",
        "cat ../tmp/tfbox-other/data",
        "touch ../public/b",
        "echo >> ../policy.toml",
        "mkdir ../cache/compiled/a",
        "test -n \"$TOKEN$TFBOX_CACHE_DIR\"",
        "cat /proc/self/status",
        "setsid --wait true",
    ];
    assert_eq!(worked(&stack, &[&allowed[..], &denied].concat()), allowed);
    assert_eq!(stack.temporary_files(), ["tfbox-other"]);
}

#[test]
fn a_computed_path_is_still_confined() {
    let module = "variable \"path\" {}\noutput \"o\" { value = file(var.path) }";
    let stack = Stack::new(module, "").with_policy("[terraform]\ncomputed_paths = true");
    stack.write("../other.tfstate", SECRET).write("own", "mine");
    stack
        .fenced("apply --auto-approve --var path=own")
        .succeeds()
        .says("mine");
    let ran = stack.fenced("apply --auto-approve --var path=../other.tfstate");
    ran.fails("permission denied")
        .says("the policy confines the CLI")
        .never_says(SECRET);
    stack.set_policy("[terraform]\ncomputed_paths = true\n[cli]\nunconfined = true");
    stack
        .fenced("apply --auto-approve --var path=../other.tfstate")
        .succeeds()
        .says(SECRET);
}

#[test]
fn a_backend_runs_a_program_only_if_the_policy_says_so() {
    let backend = "terraform {\n backend \"kubernetes\" {\n secret_suffix = \"a\"\n config_path = \"kubeconfig\"\n }\n}";
    let server = http_backend::HttpBackend::start();
    let table = server.table();
    let cluster = serde_json::json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "a",
        "contexts": [{ "name": "a", "context": { "cluster": "a", "user": "a" } }],
        "clusters": [{ "name": "a", "cluster": { "server": table.split('"').nth(3).unwrap().replace("http", "https") } }],
        "users": [{ "name": "a", "user": { "exec": { "apiVersion": "client.authentication.k8s.io/v1beta1", "command": "touch", "args": ["ran"] } } }],
    });
    let policy = "[backends.kubernetes]\nsecret_suffix = \"*\"\nconfig_path = \"*\"\n";
    let stack = Stack::new(&format!("{DB}{backend}"), "").with_policy(policy);
    stack
        .write("kubeconfig", cluster.to_string())
        .fenced_apply()
        .fails("`programs = true`");
    assert!(!stack.has("ran"));
    stack
        .set_policy(&format!("{policy}[cli]\nprograms = true"))
        .fenced_apply()
        .exits(1);
    assert!(stack.has("ran"));
}

#[test]
fn what_a_provisioner_leaves_running_ends_with_the_cli() {
    let stack = Stack::new(&running("sleep 300 >/dev/null 2>&1 &"), "").with_policy(LOCAL_EXEC);
    stack.fenced_apply().succeeds();
    assert_eq!(processes_in(&stack.dir), [""; 0]);
}

#[test]
fn what_a_provisioner_leaves_running_ends_even_if_tfbox_is_killed() {
    // It holds the pipe open for as long as it lives.
    let module = SLOW.replace("for _ in", "sleep 300 >deep/pipe 2>&1 & for _ in");
    let stack = Stack::new(&module, "").with_policy(LOCAL_EXEC);
    Ran::of(
        stack
            .command("sh")
            .args(["-c", "mkdir deep && mkfifo deep/pipe"]),
    )
    .succeeds();
    let held =
        HeldApply::of(stack.tfbox_command("--policy ../policy.toml apply --auto-approve --json"));
    let mut pipe = std::fs::File::open(stack.dir.join("deep/pipe")).unwrap();
    held.signal(Signal::KILL);
    let (ended, ending) = std::sync::mpsc::channel();
    std::thread::spawn(move || ended.send(std::io::copy(&mut pipe, &mut std::io::sink())));
    assert!(
        ending
            .recv_timeout(std::time::Duration::from_secs(120))
            .is_ok()
    );
    assert!(stack.resources().contains(&"terraform_data.db".to_owned()));
}

#[test]
fn what_runs_share_may_not_lie_among_the_system_files() {
    let stack = Stack::new(DB, "")
        .with_policy("")
        .with_env("TFBOX_STATE_DIR", "/usr/share/none");
    stack
        .fenced("output")
        .fails("is among the system files in /usr/share");
}

#[test]
fn a_confined_apply_stops_safely_and_keeps_a_second_run_out() {
    let stack = Stack::new(SLOW, "").with_policy(LOCAL_EXEC);
    let held =
        HeldApply::of(stack.tfbox_command("--policy ../policy.toml apply --auto-approve --json"));
    stack
        .fenced("plan")
        .fails("another run of tfbox is using this directory");
    held.signal(Signal::TERM);
    held.wait().exits(1).says("stopped");
    assert!(stack.resources().contains(&"terraform_data.db".to_owned()));
    assert_eq!(stack.temporary_files(), [""; 0]);
}
