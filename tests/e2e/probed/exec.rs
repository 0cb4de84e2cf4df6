use std::io::{ErrorKind, Read};
use std::net::TcpListener;

use crate::support::*;

/// Runs `script` in bash under the grant `key`, and logs what it printed or why it failed.
fn shell(stack: &Stack, key: &str, script: &str) -> Ran {
    let config =
        format!(r#"vars = [{{ run = ["bash", "-c", {script:?}] }}, {{ log = "got [<0>]" }}]"#);
    stack
        .configure(&probe(
            "p",
            &config,
            &format!(r#"{key} = [["bash", "-c", "*"]]"#),
        ))
        .tfbox("render")
}

#[test]
fn only_granted_commands_run() {
    let run = |command: &str, allow| {
        let config = format!(r#"vars = [{{ pipe = ["abc", {command}] }}, {{ log = "got <0>" }}]"#);
        Stack::new(DB, &probe("p", &config, allow)).tfbox("render")
    };
    for allow in [
        r#"exec = [["tr", "*", "X"]]"#,
        r#"exec_unconfined = [["tr", "*", "X"]]"#,
    ] {
        run(r#"["tr", "b", "X"]"#, allow).succeeds().says("got aXc");
        run(r#"["tr", "-d", "X"]"#, allow)
            .fails("may not run `tr -d X`")
            .says(r#"`exec = [["tr", "-d", "X"]]`"#);
        run(r#"["tr", "b", "X", "more"]"#, allow).fails("may not run");
    }
    run(r#"["tr", "b", "X"]"#, "").fails("may not run");
    run(r#"["no-such-program"]"#, r#"exec = [["no-such-program"]]"#).fails("there is no program");
}

#[test]
fn a_program_has_no_environment_and_no_shell() {
    for key in ["exec", "exec_unconfined"] {
        let config =
            r#"vars = [{ run = ["env"] }, { run = ["echo", "$HOME; *"] }, { log = "[<0>] <1>" }]"#;
        let allow = format!(r#"{key} = [["env"], ["echo", "**"]]"#);
        Stack::new(DB, &probe("p", config, &allow))
            .tfbox("render")
            .succeeds()
            .says("[] $HOME; *");
    }
}

#[test]
fn a_confined_program_has_only_system_files_and_an_empty_directory() {
    let stack = Stack::new(DB, "");
    shell(&stack, "exec", "ls -A; ls /usr/share | cat > /dev/null")
        .succeeds()
        .says("got []");
    let dir = stack.dir.display();
    for script in [
        format!("cat {dir}/main.tf"),
        format!("ls {dir}"),
        "mkdir own".to_owned(),
        format!("echo a > {dir}/made"),
        format!("chmod 600 {dir}/main.tf"),
        "cat /proc/$PPID/environ".to_owned(),
        "kill -0 $PPID".to_owned(),
    ] {
        shell(&stack, "exec", &script)
            .fails("failed: status")
            .never_says(SECRET);
        shell(
            &stack,
            "exec_unconfined",
            &format!("({script}) > /dev/null"),
        )
        .succeeds();
    }
}

#[test]
fn a_confined_program_has_no_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let script = format!(
        "echo > /dev/tcp/127.0.0.1/{}",
        listener.local_addr().unwrap().port()
    );
    let stack = Stack::new(DB, "");
    shell(&stack, "exec", &script).fails("failed: status");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    shell(&stack, "exec_unconfined", &script).succeeds();
    listener.accept().unwrap();
}

#[test]
fn an_unconfined_program_runs_in_the_stack() {
    shell(&Stack::new(DB, ""), "exec_unconfined", "cat main.tf")
        .succeeds()
        .says("terraform_data");
}

#[test]
fn what_a_program_leaves_running_is_killed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    // The connection ends only when the process that inherited it has gone.
    let script =
        format!("exec 3<>/dev/tcp/127.0.0.1/{port}; (sleep 20; echo alive >&3) >/dev/null 2>&1 &");
    shell(&Stack::new(DB, ""), "exec_unconfined", &script).succeeds();
    let mut heard = String::new();
    listener
        .accept()
        .unwrap()
        .0
        .read_to_string(&mut heard)
        .unwrap();
    assert_eq!(heard, "");
}

#[test]
fn a_confined_program_is_held_to_the_memory_limit() {
    let step = probe(
        "p",
        r#"vars = [{ run = ["dd", "if=/dev/zero", "of=/dev/null", "count=1", "bs=64M"] }]"#,
        r#"exec = [["dd", "**"]]"#,
    );
    Stack::new(DB, &step).tfbox("render").succeeds();
    Stack::new(DB, &(step + "limits.memory = \"32MiB\""))
        .tfbox("render")
        .fails("failed: status");
}

#[test]
fn a_program_that_cannot_be_confined_is_not_run() {
    let stack = Stack::new(DB, "").with_env("TF_DATA_DIR", "/usr/share/none");
    shell(&stack, "exec", "true")
        .fails("cannot be confined")
        .says("move it from `exec` to `exec_unconfined`");
    shell(&stack, "exec_unconfined", "true").succeeds();
}
