//! A call of the CLI that passes a limit is stopped, saves its state, and is told which.

use crate::support::embedded::processes_in;
use crate::support::http_backend::HttpBackend;
use crate::support::policy::*;
use crate::support::*;

/// `db` is made, and then a provisioner runs the Python `script` under the limit `line`.
fn loses_nothing(line: &str, script: &str, message: &str) {
    let backend = HttpBackend::start();
    let module = running_python("").replace(
        "  provisioner",
        "  depends_on = [terraform_data.db]\n  provisioner",
    ) + DB;
    let policy = format!(
        "{}{line}\n[backends.http]\naddress = {:?}\nlock_address = \"**\"\nunlock_address = \"**\"\nusername = \"*\"\nretry_max = \"*\"\n",
        with_python(),
        backend.url
    );
    let stack = Stack::new(&module, &backend.table()).with_policy(&policy);
    let ran = stack.write("script.py", script).fenced_apply().exits(1);
    let error = ran
        .stderr
        .lines()
        .rfind(|line| line.starts_with("error: "))
        .unwrap();
    assert!(error.contains(message), "{error}");
    assert!(backend.stored().state.contains("\"db\"") && backend.stored().lock.is_none());
    // One that is still giving its memory back has no command line any more.
    assert_eq!(processes_in(&stack.dir).concat(), "");
}

#[test]
fn memory() {
    let script = "import signal\nheld = b'x' * (1 << 30)\nsignal.pause()";
    loses_nothing(
        "memory = \"600MiB\"",
        script,
        "used more than 600 MiB of memory, which is the policy's `cli.memory`",
    );
}

#[test]
fn time() {
    loses_nothing(
        "time = \"10s\"",
        "import signal\nsignal.pause()",
        "took longer than 10s, which is the policy's `cli.time`",
    );
}

#[test]
fn printing() {
    loses_nothing(
        "printed = \"100KiB\"",
        "while True: print('x' * 1000)",
        "printed more than 100 KiB",
    );
}

#[test]
fn processes() {
    let script = "import os, signal\nfor _ in range(200):\n  try:\n    if not os.fork(): break\n  except OSError: pass\nsignal.pause()";
    loses_nothing("processes = 20", script, "had more than 20 processes");
}

#[test]
fn threads() {
    let script = "import signal, threading\nfor _ in range(400): threading.Thread(target=signal.pause).start()";
    loses_nothing("processes = 10", script, "too many threads");
}

#[test]
fn processes_that_have_ended_do_not_count() {
    let module = running("for _ in $(seq 200); do env true && (true &) || exit; done");
    let stack = Stack::new(&module, "").with_policy(&format!("{LOCAL_EXEC}[cli]\nprocesses = 30"));
    stack.fenced_apply().succeeds();
}

#[test]
fn an_expression_or_a_provider_cannot_take_all_memory() {
    let policy = "sources.providers = [\"hashicorp/local\"]\ncli.memory = \"400MiB\"";
    let stack = Stack::new("", "").with_policy(policy);
    std::fs::File::create(stack.dir.join("large"))
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    for module in [
        "output \"n\" { value = length(setproduct(range(1000), range(1000), range(3))) }",
        "data \"local_file\" \"it\" { filename = \"large\" }",
    ] {
        stack
            .write("main.tf", module)
            .fenced("plan")
            .fails("used more than 400 MiB of memory");
    }
}
