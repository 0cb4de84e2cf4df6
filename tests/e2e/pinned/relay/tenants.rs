//! Under a policy, the providers behind the relay are confined, and what they share cannot be changed.

use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::{Mutex, mpsc};

use crate::support::clis::ALL;
use crate::support::policy::{allowing, requesting};
use crate::support::relay::*;
use crate::support::web::{WebServer, reply};
use crate::support::*;

const POLICY: &str =
    "[sources]\nproviders = [\"hashicorp/*\"]\n[terraform]\ncomputed_paths = true\n";

#[test]
fn a_provider_reaches_neither_other_files_nor_the_cache() {
    for cli in ALL {
        let stack = cli.stack("", "").with_own_cache().with_policy(POLICY);
        let reading = |path: &str| {
            let path = stack.dir.join(path);
            format!(
                "data \"local_file\" \"it\" {{ filename = {path:?} }}\noutput \"it\" {{ value = data.local_file.it.content }}\n"
            )
        };
        stack
            .write("own", "own text")
            .write("main.tf", reading("own"));
        stack.fenced("plan").succeeds().says("own text");
        stack
            .write("../other", SECRET)
            .write("main.tf", reading("../other"));
        stack
            .fenced("plan")
            .fails("permission denied")
            .never_says(SECRET);

        let schemas = stack.dir.join("../cache/providers/schemas");
        assert_eq!(
            schemas.read_dir().unwrap().count(),
            2,
            "a schema and its lock"
        );
        let planting = format!(
            "resource \"local_file\" \"it\" {{\n  filename = {:?}\n  content = \"\"\n}}\n",
            schemas.join("planted")
        );
        stack
            .write("main.tf", planting)
            .fenced_apply()
            .fails("permission denied");
        assert_eq!(stack.temporary_files(), [""; 0]);
    }
}

#[test]
fn only_its_own_cli_is_served_and_a_provider_has_no_socket_to_connect_to() {
    let ((arriving, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let api = WebServer::start(move |_| {
        let _ = arriving.send(());
        let _ = released.lock().unwrap().recv();
        reply(200, "", r#"{"id":"1"}"#)
    });
    let stack = Stack::new(&requesting(&api.url), "")
        .with_policy(&format!("{POLICY}{}", allowing(&[&api.url])));
    let mut command = stack.tfbox_command("--policy ../policy.toml apply --auto-approve");
    let run = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    arrived.recv().unwrap();

    let sockets = Ran::of(stack.command("find").args(["../tmp", "-type", "s"])).stdout;
    let [socket] = sockets.lines().collect::<Vec<_>>()[..] else {
        panic!("only the relay should listen: {sockets}");
    };
    // A server of HTTP/2 speaks first.
    let mut stranger = UnixStream::connect(stack.dir.join(socket).canonicalize().unwrap()).unwrap();
    assert_eq!(std::io::Read::read(&mut stranger, &mut [0]).unwrap(), 0);

    let providers = descendants_with(run.id(), "terraform-provider-restapi");
    assert!(!providers.is_empty());
    for provider in providers {
        let status = std::fs::read_to_string(format!("/proc/{provider}/status")).unwrap();
        assert!(
            status.contains("Seccomp:\t2") && status.contains("NoNewPrivs:\t1"),
            "{status}"
        );
    }
    drop(release);
    Ran::from(run.wait_with_output().unwrap()).succeeds();
}
