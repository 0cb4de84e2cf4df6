use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::support::background::SLOW;
use crate::support::*;

const QUESTION: &str = "Type yes to go on: ";
const GREEN: &str = "\x1b[32m";

/// tfbox on a pseudo-terminal.
struct Terminal {
    child: Child,
    screen: File,
    seen: Vec<u8>,
}

impl Terminal {
    fn run(stack: &Stack, line: &str) -> Self {
        let screen =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        unlockpt(&screen).unwrap();
        tcsetwinsize(
            &screen,
            Winsize {
                ws_row: 40,
                ws_col: 120,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        let name = ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
        let end = || {
            File::options()
                .read(true)
                .write(true)
                .custom_flags(libc::O_NOCTTY)
                .open(&name)
                .unwrap()
        };
        let child = stack
            .tfbox_command(line)
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end())
            .spawn()
            .unwrap();
        Self {
            child,
            screen: screen.into(),
            seen: Vec::new(),
        }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.seen).into_owned()
    }

    /// Returns false once tfbox has gone.
    fn read_more(&mut self) -> bool {
        let mut buffer = [0; 4096];
        let length = self.screen.read(&mut buffer).unwrap_or(0);
        self.seen.extend(&buffer[..length]);
        length > 0
    }

    fn wait_for(mut self, text: &str) -> Self {
        while !self.text().contains(text) {
            assert!(self.read_more(), "{text:?} never came:\n{}", self.text());
        }
        self
    }

    fn answer(self, typed: &str) -> Ran {
        let mut this = self.wait_for(QUESTION);
        this.screen.write_all(typed.as_bytes()).unwrap();
        this.finish()
    }

    fn interrupt(self) -> Ran {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self.finish()
    }

    fn finish(mut self) -> Ran {
        while self.read_more() {}
        Ran {
            code: self.child.wait().unwrap().code(),
            stdout: self.text(),
            stderr: String::new(),
        }
    }
}

#[test]
fn only_yes_applies() {
    let stack = Stack::new(DB, "");
    for typed in ["\n", "y\n", "no\n", "\x04"] {
        Terminal::run(&stack, "apply")
            .answer(typed)
            .fails("nothing was applied");
    }
    Terminal::run(&stack, "apply")
        .wait_for(QUESTION)
        .interrupt()
        .fails("nothing was applied");
    assert!(stack.resources().is_empty());
    Terminal::run(&stack, "apply")
        .answer("Yes\n")
        .succeeds()
        .says("will be created");
    assert_eq!(stack.resources(), ["terraform_data.db"]);
    Terminal::run(&stack, "apply")
        .finish()
        .succeeds()
        .never_says(QUESTION);
}

#[test]
fn a_resource_in_progress_has_a_live_line() {
    let stack = Stack::new(SLOW, "");
    let ran = Terminal::run(&stack, "apply --auto-approve")
        .wait_for("terraform_data.slow: creating")
        .interrupt();
    ran.fails("stopped by SIGINT")
        .says("\x1b[2K")
        .says("terraform_data.db: ");
}

#[test]
fn colour_is_for_a_terminal_without_no_color() {
    let stack = Stack::new(DB, "");
    Terminal::run(&stack, "plan").finish().says(GREEN);
    stack.tfbox("plan").succeeds().never_says("\x1b");
    Terminal::run(&stack.with_env("NO_COLOR", "1"), "plan")
        .finish()
        .succeeds()
        .never_says(GREEN)
        .never_says("\x1b[1m");
}

#[test]
fn with_no_terminal_a_slow_resource_gives_a_sign_of_life() {
    let stack = Stack::new(SLOW, "");
    let mut command = stack.tfbox_command("apply --auto-approve");
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let is_sign = |line: &String| line.starts_with("terraform_data.slow: still creating after 1");
    assert!(lines.by_ref().any(|line| is_sign(&line.unwrap())));

    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    lines.for_each(drop);
    child.wait().unwrap();
}
