use std::io::{ErrorKind, Read};
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use crate::support::plans::{plan, reviewer};
use crate::support::*;

const BASH: &str = r#"exec = [["bash", "-c", "*"]]"#;

/// A step that runs `command`, and logs what it printed or fails with its status.
fn running(command: &[&str], allow: &str) -> String {
    let config = format!(r#"vars = [{{ run = {command:?} }}, {{ log = "got [<0>]" }}]"#);
    probe("p", &config, allow)
}

/// Runs `script` in bash under the grant `key`.
fn shell(stack: &Stack, key: &str, script: &str) -> Ran {
    let allow = format!(r#"{key} = [["bash", "-c", "*"]]"#);
    stack
        .configure(&running(&["bash", "-c", script], &allow))
        .tfbox("render")
}

/// Runs `script` in a confined bash, with more grants. `rest` follows the step's `allow`.
fn confined(stack: &Stack, script: &str, allow: &str, rest: &str) -> Ran {
    let step = running(&["bash", "-c", script], &format!("{BASH}, {allow}"));
    stack.configure(&(step + rest)).tfbox("render")
}

/// Runs `script` in Perl under the grant `key`, with its `Socket` module.
fn perl(stack: &Stack, key: &str, script: &str) -> Ran {
    let allow = format!(r#"{key} = [["perl", "**"]]"#);
    stack
        .configure(&running(&["perl", "-MSocket", "-e", script], &allow))
        .tfbox("render")
}

/// Reviews an empty plan with a program that always succeeds.
fn gate(stack: &Stack, allow: &str, rest: &str) -> Ran {
    let allow = format!(r#"exec = [["true"]], {allow}"#);
    stack
        .configure(&(reviewer("gate", r#"review = [{ run = ["true"] }]"#, &allow) + rest))
        .write("../plan.json", plan(&[]).to_string())
        .tfbox("review ../plan.json")
}

const STATE: &str = r#"{ "lineage": "a", "serial": 1 }"#;
const FROM_FILE: &str = "[secrets.key]\nfrom = { file = \"key.txt\" }\n";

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
fn a_program_has_no_shell_and_only_the_granted_variables() {
    let stack = Stack::new(DB, "")
        .with_env("REGION", "north")
        .with_env("OTHER", "south");
    for key in ["exec", "exec_unconfined"] {
        let allow = format!(
            r#"{key} = [["env"], ["echo", "**"]], env = ["REGION", "MODE=strict", "UNSET"]"#
        );
        let run = |command| {
            stack
                .configure(&running(command, &allow))
                .tfbox("render")
                .succeeds()
        };
        run(&["echo", "$HOME; *"]).says("got [$HOME; *");
        run(&["env"])
            .says("REGION=north")
            .says("MODE=strict")
            .says("HOME=/")
            .says("PATH=/")
            .never_says("OTHER")
            .never_says("TOKEN")
            .never_says("UNSET");
    }
}

#[test]
fn a_variable_that_may_be_secret_is_refused() {
    let stack = Stack::new(DB, "")
        .with_env("SOURCE", SECRET)
        .with_env("COPY", format!("a {SECRET}"))
        .with_env("MIRROR", "https://me:word@mirror.example.com/")
        .with_env("TF_VAR_a", "b");
    let secret = "[secrets.key]\nfrom = { env = \"SOURCE\" }\n";
    for (variable, reason) in [
        ("TOKEN", "named like a credential"),
        ("DB_PASSWORD=a", "named like a credential"),
        ("SOURCE", "a secret comes from it"),
        ("COPY", "it holds a secret"),
        ("MIRROR", "a URL with credentials"),
        ("TF_VAR_a", "may be sensitive"),
        ("HOME=/", "it gets its own"),
        ("A B", "write a variable's name"),
    ] {
        confined(&stack, "env", &format!("env = [{variable:?}]"), secret)
            .fails(reason)
            .never_says(SECRET);
    }
}

#[test]
fn a_confined_program_starts_among_the_granted_files() {
    let stack = Stack::new(DB, "");
    stack
        .write("modules/a/b.tf", "# child")
        .write("../common/c.tf", "# common")
        .write("notes.md", "not granted")
        .write("check", "#!/bin/sh\necho checked")
        .make_executable("check")
        .link("linked.tf", "../common/c.tf");
    let allow = r#"read = ["**/*.tf", "../common/*.tf", "check"]"#;
    let script = "echo $(find . -type f | LC_ALL=C sort; cat modules/a/b.tf linked.tf ../common/c.tf; ./check)";
    confined(&stack, script, allow, "")
        .succeeds()
        .says("got [./check ./linked.tf ./main.tf ./modules/a/b.tf # child# common# commonchecked");

    for script in [
        "echo >> main.tf",
        "truncate -s 0 main.tf",
        "chmod 644 main.tf",
        "touch -c main.tf",
        "rm -f main.tf",
        "mv main.tf $HOME",
        "ln main.tf $HOME",
        "echo > new.tf",
        "ln -s main.tf new.tf",
        "./main.tf",
    ] {
        confined(&stack, script, allow, "").fails("failed: status");
    }
    assert_eq!(stack.read("main.tf"), DB);
}

#[test]
fn a_confined_program_sees_no_protected_file() {
    let stack = Stack::new(DB, "");
    stack
        .write("terraform.tfstate", STATE)
        .write("renamed.json", STATE)
        .write(".git/config", "")
        .write(".terraform/a", "")
        .write("key.txt", SECRET)
        .write("copy.txt", SECRET)
        .write("../outside.txt", "")
        .link("link.txt", "../outside.txt");
    confined(&stack, "echo $(ls -A)", r#"read = ["**"]"#, FROM_FILE)
        .succeeds()
        .says("got [main.tf tfbox.toml\n")
        .says("may not read `renamed.json`: state holds secrets")
        .says("may not read `key.txt`: a secret comes from it")
        .says("may not read `copy.txt` by a wildcard")
        .says("may not read `link.txt`");
}

#[test]
fn a_file_granted_by_its_absolute_path_can_be_read_there() {
    let stack = Stack::new(DB, "");
    stack
        .write("../rules/a.hcl", "the rules")
        .write("../rules/b.hcl", STATE);
    let rules = stack.dir.with_file_name("rules").display().to_string();
    let allow = format!(r#"read = ["{rules}/*"]"#);
    confined(&stack, &format!("cat {rules}/a.hcl"), &allow, "")
        .succeeds()
        .says("got [the rules]");
    confined(&stack, &format!("cat {rules}/b.hcl"), &allow, "").fails("Permission denied");
}

#[test]
fn a_review_does_not_pass_on_part_of_its_files() {
    let all = r#"read = ["**"]"#;
    let stack = Stack::new(DB, "");
    stack
        .write("terraform.tfstate", STATE)
        .write("renamed.json", STATE)
        .write("key.txt", SECRET);
    gate(&stack, all, FROM_FILE).succeeds();

    for (path, content) in [
        ("a.tfstate.tf", ""),
        ("a.tf", "/*\nAGE-SECRET-KEY-\n*/"),
        ("policy/tfplan.rego", "package main"),
        ("Dockerfile", SECRET),
    ] {
        gate(stack.write(path, content), all, FROM_FILE)
            .denies(&format!("may not read `{path}`"))
            .says("`true` may not review only the rest");
        stack.remove(path);
    }

    gate(&stack, all, &FROM_FILE.replace("key.txt", "main.tf")).denies("may not read `main.tf`");
    stack.write("../child/a.tf", "").link("child", "../child");
    gate(&stack, r#"read = ["**/*.tf"]"#, "").denies(r#"`read = ["../child/**"]`"#);
    gate(&stack, r#"read = ["**/*.tf", "../child/**"]"#, "").succeeds();
}

#[test]
fn a_review_does_not_quietly_pass_on_no_files() {
    let stack = Stack::new(DB, "");
    gate(&stack, r#"read = ["*.tofu"]"#, "").denies("its `read` grants match no file");
    gate(&stack, "", "")
        .succeeds()
        .says("ran `true` with no file and no input");
    gate(&stack, r#"read = ["*.tf"]"#, "")
        .succeeds()
        .never_says("warning");
}

#[test]
fn a_confined_program_reaches_nothing_else_of_the_host() {
    let stack = Stack::new(DB, "");
    shell(&stack, "exec", "ls -A; ls /usr/share | cat > /dev/null")
        .succeeds()
        .says("got []");
    let dir = stack.dir.display();
    for script in [
        format!("cat {dir}/main.tf"),
        format!("ls {dir}"),
        format!("echo a > {dir}/made"),
        format!("mkdir {dir}/directory"),
        format!("chmod 600 {dir}/main.tf"),
        format!("touch {dir}/main.tf"),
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

    for action in [
        "cat out/main.tf",
        "echo > out/new",
        "mkdir out/new",
        "mv file out/new",
        "ln file out/new",
        "chmod 666 out/main.tf",
        "ln -s out/new link && echo > link",
    ] {
        let script = format!("cd; ln -s {dir} out && touch file || exit 9; {action}");
        shell(&stack, "exec", &script).fails("failed: status 1");
        assert!(!stack.has("new"), "{action}");
    }
}

#[test]
fn scratch_space_lasts_for_one_call() {
    let first = "cd && mkdir -p a/b && echo kept > a/b/c && mv a/b $TMPDIR && ln -s $TMPDIR/b/c link \
        && cp -p /bin/cat own && chmod 700 own && ln own cat && mkfifo pipe && rmdir a";
    let second = "cd; git init -q && ./cat link > pipe & cat pipe; rm own";
    let config = format!(
        r#"vars = [{{ run = ["bash", "-c", {first:?}] }}, {{ run = ["bash", "-c", {second:?}] }}, {{ log = "got <1>" }}]"#
    );
    let next = running(&["bash", "-c", "find $HOME $TMPDIR -mindepth 1"], BASH);
    let stack = Stack::new(DB, &(probe("first", &config, BASH) + &next));
    stack.write("../tmp/mine", "");
    let temp_dir = stack.dir.with_file_name("tmp");
    let stack = stack.with_env("TMPDIR", temp_dir);
    stack
        .tfbox("render")
        .succeeds()
        .says("got kept")
        .says("got []");
    assert_eq!(stack.temporary_files(), ["mine"]);
}

#[test]
fn shared_memory_is_the_programs_own() {
    let hosts = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    std::fs::write(&hosts, "the host's").unwrap();
    let path = hosts.path().display();
    let script =
        format!("cat {path} || {{ echo own > {path} && read text <> {path} && printf $text; }}");
    shell(&Stack::new(DB, ""), "exec", &script)
        .succeeds()
        .says("got [own]");
    assert_eq!(std::fs::read_to_string(&hosts).unwrap(), "the host's");
}

#[test]
fn scratch_space_is_bounded() {
    let stack = Stack::new(DB, "");
    let limits = "limits = { files = 20, file_bytes = \"1MiB\" }";
    let run = |script| confined(&stack, &format!("cd; {script}"), "", limits);
    run("head -c 1M /dev/zero > a; touch {1..19}").succeeds();
    for script in [
        "cat /dev/zero > a",
        "for name in a b c; do head -c 400K /dev/zero > $name; done",
        "exec 3> a 4> b; rm a b; head -c 600K /dev/zero >&3; head -c 600K /dev/zero >&4; sleep 3600",
    ] {
        run(script).fails("passed its `file_bytes` limit");
    }
    for script in ["touch {1..21}", "mkdir {1..21}"] {
        run(script).fails("passed its `files` limit of 20");
    }
}

#[test]
fn helpers_talk_over_a_socket_in_scratch_space() {
    let script = r#"
        my $address = pack_sockaddr_un("$ENV{TMPDIR}/helper");
        socket(my $server, AF_UNIX, SOCK_STREAM, 0) or die $!;
        bind($server, $address) && listen($server, 1) or die $!;
        if (!fork) { accept(my $peer, $server); print $peer "hello"; exit }
        socket(my $client, AF_UNIX, SOCK_STREAM, 0) or die $!;
        connect($client, $address) or die $!;
        print <$client>;
    "#;
    // A socket's path is short, however long the host's temporary directory is.
    let stack = Stack::new(DB, "");
    perl(&stack, "exec", script).succeeds().says("got [hello]");
    let long = stack.dir.with_file_name("long".repeat(30));
    std::fs::create_dir(&long).unwrap();
    perl(&stack.with_env("TMPDIR", long), "exec", script)
        .succeeds()
        .says("got [hello]");
}

#[test]
fn a_confined_program_reaches_no_socket_outside_scratch_space() {
    let stack = Stack::new(DB, "");
    let dir = stack.dir.display();
    let name = SocketAddr::from_abstract_name(format!("{dir}/abstract")).unwrap();
    let by_path = UnixListener::bind(stack.dir.join("stream")).unwrap();
    let by_name = UnixListener::bind_addr(&name).unwrap();
    let datagrams = UnixDatagram::bind(stack.dir.join("datagram")).unwrap();
    by_path.set_nonblocking(true).unwrap();
    by_name.set_nonblocking(true).unwrap();
    datagrams.set_nonblocking(true).unwrap();
    let was_reached =
        || by_path.accept().is_ok() || by_name.accept().is_ok() || datagrams.recv(&mut [0]).is_ok();

    let stream = "socket(S, AF_UNIX, SOCK_STREAM, 0)";
    let send = format!(r#"send(S, "a", 0, pack_sockaddr_un("{dir}/datagram"))"#);
    let connect = |path: &str| format!(r#"{stream} && connect(S, pack_sockaddr_un("{path}"))"#);
    let stack = &Stack::new(DB, "").with_env("HOME", &stack.dir);
    for attempt in [
        connect(&format!("{dir}/stream")),
        connect(&format!("\\0{dir}/abstract")),
        format!(
            r#"symlink("{dir}/stream", "$ENV{{HOME}}/a") && {}"#,
            connect("$ENV{HOME}/a")
        ),
        format!(r#"chdir("{dir}") && {}"#, connect("stream")),
        format!("socket(S, AF_UNIX, SOCK_DGRAM, 0) && {send}"),
        format!("socketpair(S, T, AF_UNIX, SOCK_DGRAM, 0) && {send}"),
    ] {
        let script = format!("{attempt} or die $!");
        perl(stack, "exec", &script).fails("Permission denied");
        assert!(!was_reached(), "{attempt}");
        perl(stack, "exec_unconfined", &script).succeeds();
        assert!(was_reached(), "{attempt}");
    }

    for address in [format!("{dir}/own"), format!("\\0{dir}/own")] {
        let script = format!(r#"{stream} && bind(S, pack_sockaddr_un("{address}")) or die $!"#);
        perl(stack, "exec", &script).fails("Permission denied");
        perl(stack, "exec_unconfined", &script).succeeds();
    }
}

#[test]
fn processes_and_connections_are_bounded() {
    let stack = Stack::new(DB, "");
    let run = |script| perl(&stack, "exec", script);
    run("for (1..400) { fork or exit; wait }").succeeds();
    run("for (1..400) { fork or sleep }")
        .fails("passed its `processes` limit of 256")
        .says("that limit is fixed");
    run("socketpair(S, T, AF_UNIX, SOCK_STREAM, 0) for 1..2000")
        .fails("passed its `connections` limit of 1024");
}

#[test]
fn a_confined_program_may_signal_its_helpers_and_none_outlives_it() {
    let stack = Stack::new(DB, "");
    shell(&stack, "exec", "sleep 3600 & kill $!; wait $!; printf $?")
        .succeeds()
        .says("got [143]");

    // The helper leaves the group, and holds the output open. Alive, it would use up the step's time.
    let script = "pipe(R, W); if (!fork) { setpgrp; close W; sleep } close W; <R>; print 'left'";
    perl(&stack, "exec", script).succeeds().says("got [left]");
}

#[test]
fn a_failure_shows_what_the_program_printed() {
    let stack = Stack::new(DB, "");
    let print = "echo $((6 * 7)) faults; printf $((6 * 8)) >&2";
    let ran = confined(&stack, &format!("{print}; exit 2"), "", "")
        .fails("status 2: 48")
        .says("`bash` printed:")
        .says("42 faults");
    assert_eq!(ran.text().matches("printed:").count(), 1);

    confined(
        &stack,
        &format!("{print}; cat /dev/zero"),
        "",
        "limits = { output = \"1MiB\", log = \"1KiB\" }",
    )
    .fails("passed its `output` limit")
    .says("42 faults");

    let config = r#"vars = [{ try = { run = ["bash", "-c", "echo handled; exit 1"] } }]"#;
    stack
        .configure(&probe("p", config, BASH))
        .tfbox("render")
        .succeeds()
        .never_says("printed:");
}

/// A stack whose `PATH` begins with `tools/bin`, where `lint` is `script`.
fn with_installed(script: &str) -> Stack {
    let stack = Stack::new(DB, &running(&["lint"], r#"exec = [["lint"]]"#));
    stack
        .write("../tools/bin/lint", script)
        .make_executable("../tools/bin/lint");
    let path = format!(
        "{}:/usr/bin:/bin",
        stack.dir.with_file_name("tools/bin").display()
    );
    stack.with_env("PATH", path)
}

#[test]
fn a_program_has_its_installation_and_not_the_settings_beside_it() {
    let stack = with_installed(
        "#!/bin/sh\nhelper\ncat ${0%/*}/../lib/rules\ncat ${0%/*}/../credentials 2>&1\ntrue",
    );
    stack
        .write("../tools/bin/helper", "#!/bin/sh\necho helped")
        .make_executable("../tools/bin/helper")
        .write("../tools/lib/rules", "the rules\n")
        .write("../tools/credentials", "private");
    stack
        .tfbox("render")
        .succeeds()
        .says("helped")
        .says("the rules")
        .says("Permission denied")
        .never_says("private");
}

#[test]
fn a_program_that_could_not_start_is_refused_with_the_reason() {
    with_installed("#!/usr/bin/env no-such-language\n")
        .tfbox("render")
        .fails("its interpreter `no-such-language` is not installed");

    let stack = with_installed("#!/bin/sh\n");
    let secret = FROM_FILE.replace("key.txt", "../tools/lib/key");
    stack
        .write("../tools/lib/key", SECRET)
        .configure(&(stack.read("tfbox.toml") + &secret))
        .tfbox("render")
        .fails("tools/lib, which is protected: a secret comes from it");
}

#[test]
fn a_tenants_script_cannot_open_an_installation() {
    let policy = "[allow]\nread = [\"**\"]\nexec = [[\"./check\"]]\nenv = [\"MODE\"]\n\
        exec_unconfined = [[\"env\"]]\n[sources]\nsteps = [\"*\"]";
    let stack = with_installed("#!/bin/sh\n").with_policy(policy);
    stack.write("p.wasm", std::fs::read(guest("probe")).unwrap());
    let run = |script: &str, allow: &str| {
        stack.write("check", script).make_executable("check");
        let step = "[[step]]\nname = \"p\"\nuse = \"p.wasm\"\nconfig.vars = [{ run = [\"./check\"] }, { log = \"got <0>\" }]";
        stack
            .configure(&format!(
                "{step}\nallow = {{ exec = [[\"./check\"]], {allow} }}"
            ))
            .fenced("render")
    };
    let script = "#!/bin/sh\necho $MODE";
    run(script, r#"read = ["check"], env = ["MODE=own"]"#)
        .succeeds()
        .says("got own");
    run(script, "").fails("may not run `./check`, which it may not read");
    run("#!/usr/bin/env lint\n", r#"read = ["check"]"#).fails("may not run `./check` with `lint`");
    run(script, r#"env = ["MODE=own"], exec_unconfined = [["env"]]"#).refuses("MODE=own");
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
fn a_confined_program_and_its_helpers_share_the_memory_limit() {
    let stack = Stack::new(DB, "");
    let run = |script| {
        let step = running(&["perl", "-e", script], r#"exec = [["perl", "**"]]"#);
        stack
            .configure(&(step + "limits.memory = \"64MiB\""))
            .tfbox("render")
    };
    run("$a = 'a'; $a x= 30e6").succeeds();
    run("fork; fork; $a = 'a'; $a x= 30e6; sleep").fails("passed its `memory` limit of 64");
}

#[test]
fn a_program_that_cannot_be_confined_is_not_run() {
    let stack = Stack::new(DB, "").with_env("TF_DATA_DIR", "/usr/share/none");
    shell(&stack, "exec", "true")
        .fails("cannot be confined")
        .says("move it from `exec` to `exec_unconfined`");
    shell(&stack, "exec_unconfined", "true").succeeds();
}
