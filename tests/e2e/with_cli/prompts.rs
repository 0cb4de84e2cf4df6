//! Programs ask questions on the terminal, `console` is interactive, and neither loses anything.

use rustix::process::Signal;

use crate::support::background::{SLOW, wait_until_free};
use crate::support::terminal::Terminal;
use crate::support::*;

const PROMPT: &str = "Key passphrase? ";
const PASSPHRASE: &str = "open-sesame";

/// It asks as ssh does, and opens no connection.
const SSH: &str = r#"#!/bin/sh
for last; do :; done
exec 3<>/dev/tty || exit 255
stty -echo <&3; printf 'Key passphrase? ' >&3; read -r answer <&3; stty echo <&3; echo >&3
[ "$answer" = open-sesame ] && exec sh -c "$last"
exit 255
"#;

/// Stacks whose module, and whose `source`, is fetched over that ssh.
fn behind_ssh() -> Stack {
    let top = Stack::repository(&[("remote", DB, "")]);
    top.remove("remote/tfbox.toml").commit();
    let address = format!("git::ssh://git@127.0.0.1{}//remote", top.dir.display());
    top.write(
        "calling/main.tf",
        format!("module \"m\" {{ source = {address:?} }}"),
    )
    .write("calling/tfbox.toml", "")
    .write("sourced/tfbox.toml", format!("source = {address:?}"))
    .write("ssh", SSH)
    .make_executable("ssh");
    let ssh = top.dir.join("ssh");
    top.with_env("GIT_SSH_COMMAND", ssh)
        .with_env("GIT_SSH_VARIANT", "simple")
}

fn unlocking(terminal: Terminal) -> Ran {
    terminal.answer_each(PROMPT, &format!("{PASSPHRASE}\r"))
}

#[test]
fn ssh_asks_for_a_passphrase_which_is_not_echoed() {
    let top = behind_ssh();
    for line in ["-C calling plan", "-C sourced plan"] {
        unlocking(Terminal::run(&top, line))
            .succeeds()
            .says("will be created")
            .never_says(PASSPHRASE);
    }
}

#[test]
fn stacks_take_turns_to_ask() {
    let top = behind_ssh();
    let terminal = Terminal::run(&top, "plan --all --jobs 2");
    unlocking(terminal).succeeds().never_says(PASSPHRASE);
}

#[test]
fn ctrl_c_ends_a_question() {
    Terminal::run(&behind_ssh(), "-C calling plan")
        .wait_for(PROMPT)
        .typing("\x03")
        .finish()
        .fails("stopped by SIGINT");
}

#[test]
fn a_tenants_ssh_asks_nothing() {
    let top = behind_ssh().with_policy("[sources]\nmodules = [\"git::ssh://git@127.0.0.1/**\"]\n[cli]\nunconfined = true\ninherit = [\"GIT_SSH_*\"]\n");
    Terminal::run(&top, "--policy ../policy.toml -C calling plan")
        .finish()
        .fails("/dev/tty: No such device")
        .never_says(PROMPT);
}

#[test]
fn the_cli_saves_its_state_whatever_happens_at_the_terminal() {
    let endings: [fn(Terminal) -> Terminal; 3] = [
        |terminal| {
            terminal
                .typing("\x03")
                .wait_for("Stopping")
                .typing("\x03\x03")
        },
        |terminal| terminal.signal(Signal::HUP),
        |terminal| terminal.signal(Signal::KILL),
    ];
    for end in endings {
        let stack = Stack::new(&SLOW.replace("echo $$", "echo working"), "");
        end(Terminal::run(&stack, "apply --auto-approve").wait_for(" working\r")).finish();
        wait_until_free(&stack);
        assert_eq!(
            stack.resources(),
            ["terraform_data.db", "terraform_data.slow"]
        );
    }
}

#[test]
fn a_secrets_command_asks_on_standard_error_and_says_no_more() {
    let script = "#!/bin/sh\nstty -echo; echo 'unlocking open-sesame' >&2; printf 'Key passphrase? ' >&2; read -r answer; echo >&2\n\
                  echo \"unlocked with $answer\" >&2; echo \"$answer\"\n";
    let configuration =
        "[secrets.token]\nfrom = { command = [\"./unlock\"] }\nto = { var = \"token\" }";
    let stack = Stack::new(&echo_sensitive("token"), configuration);
    stack.write("unlock", script).make_executable("unlock");

    unlocking(Terminal::run(&stack, "apply --auto-approve"))
        .succeeds()
        .never_says(PASSPHRASE);
    assert_eq!(stack.output("token"), format!("{PASSPHRASE:?}"));
    Terminal::run(&stack, "plan")
        .wait_for(PROMPT)
        .typing("\x03")
        .finish()
        .fails("stopped");
}

#[test]
fn a_secrets_command_that_asks_nothing_is_only_said_to_be_waiting() {
    let stack = Stack::new(
        DB,
        "[secrets.token]\nfrom = { command = [\"sh\", \"unlock\"] }",
    );
    stack.write(
        "unlock",
        "printf 'got %s, touch your key...' $TOKEN >&2; read -r _; echo $TOKEN",
    );
    Terminal::run(&stack, "plan")
        .wait_for("Waiting for `sh`")
        .typing("\r")
        .finish()
        .succeeds()
        .never_says(SECRET);
}

fn console(stack: &Stack, flags: &str) -> Terminal {
    Terminal::run(stack, &format!("{flags} tf -- console")).wait_for("> ")
}

#[test]
fn the_console_has_a_prompt_a_history_and_no_secrets() {
    let module = format!("{}{}", echo("v"), echo_sensitive("token"));
    let stack = Stack::new(&module, &format!("[vars]\nv = 20\n{TOKEN_TO_VAR}"));
    console(&stack, "")
        // A secret begins with this letter, and it is echoed all the same.
        .typing("t")
        .wait_for("t")
        .typing("\x03var.v * 21\r")
        .wait_for("420")
        .wait_for("> ")
        .typing("\x1b[A + 3\r")
        .wait_for("423")
        .wait_for("> ")
        .typing("[nonsensitive(var.token), \"\\u001b]0;a\\nb\", 6 * 7]\r")
        .wait_for("42,")
        .wait_for("> ")
        .typing("exit\r")
        .finish()
        .succeeds()
        .says("\"(sensitive)\"")
        .never_says(SECRET)
        .never_says("\x1b]");
}

#[test]
fn a_tenants_console_is_interactive_too() {
    let stack = Stack::new(DB, "").with_policy("");
    console(&stack, "--policy ../policy.toml")
        .typing("6 * 7\r")
        .wait_for("42")
        .wait_for("> ")
        .typing("\x04")
        .finish()
        .succeeds();
}

#[test]
fn a_console_frees_the_state_when_tfbox_is_stopped_or_killed() {
    let stack = Stack::new(DB, "");
    stack.apply().succeeds();
    for signal in [Signal::TERM, Signal::HUP, Signal::KILL] {
        console(&stack, "").signal(signal).finish();
        wait_until_free(&stack);
        assert!(!stack.has(".terraform.tfstate.lock.info"));
    }
}

#[test]
fn ctrl_c_ends_a_console_that_is_busy() {
    let slow = "[for a in range(1000) : [for b in range(1000) : bcrypt(\"x\", 4)]]\r";
    console(&Stack::new(DB, ""), "")
        .typing(slow)
        .wait_for("\n")
        .pressing_ctrl_c()
        .finish()
        .fails("stopped by SIGINT");
}

#[test]
fn ctrl_z_never_reaches_the_console() {
    // With no shell to resume tfbox, the kernel does not suspend it.
    let stack = Stack::new(DB, "");
    console(&stack, "")
        .typing("6")
        .wait_for("6")
        .typing("\x1a")
        .typing(" * 7\r")
        .wait_for("42")
        .wait_for("> ")
        .typing("exit\r")
        .finish()
        .succeeds();
}
