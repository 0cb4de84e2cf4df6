//! tfbox on a pseudo-terminal, which is its controlling terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, SpecialCodeIndex, Winsize, tcgetattr};

use super::{Ran, Stack};

pub const QUESTION: &str = "Type yes to go on: ";

pub struct Terminal {
    child: Child,
    screen: File,
    seen: Vec<u8>,
    /// How much of `seen` earlier waits have used up.
    passed: usize,
}

impl Terminal {
    pub fn run(stack: &Stack, line: &str) -> Self {
        let size = Winsize {
            ws_row: 40,
            ws_col: 120,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pair = rustix_openpty::openpty(None, Some(&size)).unwrap();
        let end = || pair.user.try_clone().unwrap();
        let child = stack
            .command("setsid")
            .arg("--ctty")
            .arg(&stack.program)
            .args(line.split_whitespace())
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end())
            .spawn()
            .unwrap();
        Self {
            child,
            screen: pair.controller.into(),
            seen: Vec::new(),
            passed: 0,
        }
    }

    /// Returns false once tfbox has gone.
    fn read_more(&mut self) -> bool {
        // A question that nobody answers would hold the test for ever.
        let patience = Timespec {
            tv_sec: 60,
            tv_nsec: 0,
        };
        let ready = poll(
            &mut [PollFd::new(&self.screen, PollFlags::IN)],
            Some(&patience),
        );
        assert_ne!(
            ready,
            Ok(0),
            "it has stopped at:\n{}",
            String::from_utf8_lossy(&self.seen)
        );

        let mut buffer = [0; 4096];
        let length = self.screen.read(&mut buffer).unwrap_or(0);
        self.seen.extend(&buffer[..length]);
        length > 0
    }

    /// Waits for `text` to come after all that was waited for before.
    #[track_caller]
    pub fn wait_for(mut self, text: &str) -> Self {
        let has_come = self.comes(text);
        assert!(
            has_come,
            "{text:?} never came:\n{}",
            String::from_utf8_lossy(&self.seen)
        );
        self
    }

    fn comes(&mut self, text: &str) -> bool {
        loop {
            let mut windows = self.seen[self.passed..].windows(text.len());
            if let Some(start) = windows.position(|window| window == text.as_bytes()) {
                self.passed += start + text.len();
                return true;
            }
            if !self.read_more() {
                return false;
            }
        }
    }

    /// Types `keys` each time that `question` comes, which it must do at least once.
    pub fn answer_each(self, question: &str, keys: &str) -> Ran {
        let mut this = self.wait_for(question).typing(keys);
        while this.comes(question) {
            this = this.typing(keys);
        }
        this.finish()
    }

    /// Presses Ctrl-C as soon as that sends a signal. The kernel has no event for a change of modes.
    pub fn pressing_ctrl_c(self) -> Self {
        while tcgetattr(&self.screen).unwrap().special_codes[SpecialCodeIndex::VINTR] != 3 {
            std::thread::yield_now();
        }
        self.typing("\x03")
    }

    pub fn typing(mut self, keys: &str) -> Self {
        self.screen.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn answer(self, typed: &str) -> Ran {
        self.wait_for(QUESTION).typing(typed).finish()
    }

    pub fn signal(self, signal: Signal) -> Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    pub fn interrupt(self) -> Ran {
        self.signal(Signal::INT).finish()
    }

    /// Unless tfbox was killed, it must have left the terminal fit for a shell.
    pub fn finish(mut self) -> Ran {
        while self.read_more() {}
        let code = self.child.wait().unwrap().code();
        let usual = LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
        assert!(code.is_none() || tcgetattr(&self.screen).unwrap().local_modes.contains(usual));
        Ran {
            code,
            stdout: String::from_utf8_lossy(&self.seen).into_owned(),
            stderr: String::new(),
        }
    }
}
