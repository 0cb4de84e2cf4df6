//! A pseudo-terminal for one call of the CLI, which a thread joins to the user's terminal.
//!
//! The CLI must not have the user's terminal as its own: a second Ctrl-C or a hang-up there would make
//! it quit without saving state. So ssh and git find this one at `/dev/tty`, and the user's is touched
//! only once they have written to it.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionbio, retry_on_intr};
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcgetwinsize,
    tcsetattr, tcsetwinsize,
};

use crate::os::Terminal;
use crate::secret::{Redactor, Secrets};

/// How often a conversation looks at the window's size and at the text that the redactor holds.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};

/// A program that has been silent for this long has written all that it meant to.
const QUIET: Duration = Duration::from_millis(300);

/// Output that is shorter than this reaches the pseudo-terminal a whole line at a time.
const WHOLE_LINE_BYTES: usize = 1024;

/// What the terminal is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// The questions of the programs that fetch modules for the CLI.
    Questions,
    /// The CLI's own input and output. It has the user's terminal until it ends.
    Console,
}

/// Dropping it shows what is left, and gives the user's terminal back.
pub(super) struct OwnTerminal {
    pub purpose: Purpose,
    /// The CLI's end.
    pub device: Arc<OwnedFd>,
    hang_up: PipeWriter,
    bridge: Option<JoinHandle<()>>,
}

impl OwnTerminal {
    pub fn open(user: &Terminal, purpose: Purpose, secrets: &Secrets) -> io::Result<Self> {
        let size = tcgetwinsize(user.device()).ok();
        let pair = rustix_openpty::openpty(None, size.as_ref())?;
        set_keys(&pair.user, &tcgetattr(user.device())?)?;
        // A long paste must not keep the bridge from reading its echo.
        ioctl_fionbio(&pair.controller, true)?;

        let (hung_up, hang_up) = io::pipe()?;
        let (user, secrets) = (user.clone(), secrets.clone());
        let bridge = thread::Builder::new()
            .name("tfbox-terminal".into())
            .spawn(move || {
                let bridge = Bridge {
                    user: &user,
                    purpose,
                    controller: pair.controller.into(),
                    hung_up,
                    secrets,
                };
                // Whichever end has failed, the program's next read or write fails too.
                let _ = bridge.run();
            })?;
        Ok(Self {
            purpose,
            device: Arc::new(pair.user),
            hang_up,
            bridge: Some(bridge),
        })
    }

    /// Ends the input of whatever is waiting for an answer, which an interrupt of the CLI does not.
    pub fn hang_up(&self) {
        let _ = (&self.hang_up).write_all(b"\n");
    }
}

impl Drop for OwnTerminal {
    fn drop(&mut self) {
        self.hang_up();
        if let Some(bridge) = self.bridge.take() {
            let _ = bridge.join();
        }
    }
}

/// Gives `device` the user's keys for erasing, and none that would send the CLI a signal.
fn set_keys(device: &OwnedFd, users: &Termios) -> io::Result<()> {
    let mut modes = tcgetattr(device)?;
    modes.input_modes |= users.input_modes & InputModes::IUTF8;
    for key in [SpecialCodeIndex::VERASE, SpecialCodeIndex::VKILL] {
        modes.special_codes[key] = users.special_codes[key];
    }
    for key in [
        SpecialCodeIndex::VINTR,
        SpecialCodeIndex::VQUIT,
        SpecialCodeIndex::VSUSP,
    ] {
        modes.special_codes[key] = libc::_POSIX_VDISABLE;
    }
    Ok(tcsetattr(device, OptionalActions::Now, &modes)?)
}

/// Carries text between the two terminals.
struct Bridge<'a> {
    user: &'a Terminal,
    purpose: Purpose,
    controller: File,
    hung_up: PipeReader,
    secrets: Secrets,
}

/// What has happened during one wait.
struct Ready {
    has_output: bool,
    has_input: bool,
    has_hung_up: bool,
}

impl Bridge<'_> {
    fn run(&self) -> io::Result<()> {
        while self.wait(false, None)?.has_output {
            self.converse()?;
        }
        Ok(())
    }

    /// Holds the user's terminal until the program no longer seems to wait for an answer.
    fn converse(&self) -> io::Result<()> {
        let turn = self.user.take_turn_to_read();
        let usual = turn.usual_modes.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        let mut screen = Screen::new(self.user.device(), &self.secrets);
        let mut typed = Vec::new();
        let mut buffer = [0; 4096];

        loop {
            // A shell resets the modes when it suspends tfbox, and the window can change at any time.
            tcsetattr(
                self.user.device(),
                OptionalActions::Now,
                &self.raw_modes(usual)?,
            )?;
            tcsetwinsize(&self.controller, tcgetwinsize(self.user.device())?)?;

            let ready = self.wait(typed.is_empty(), Some(&TICK))?;
            if ready.has_input {
                typed.extend(read_some(self.user.device(), &mut buffer)?);
            }
            if !typed.is_empty() {
                typed.drain(..(&self.controller).write(&typed).unwrap_or(0));
            }

            if ready.has_output {
                screen.show(read_some(&self.controller, &mut buffer)?)?;
            } else if ready.has_hung_up {
                return screen.close();
            } else if !ready.has_input {
                screen.settle()?;
                if screen.is_at_rest() && !self.reads_keys()? {
                    return Ok(());
                }
            }
        }
    }

    /// Waits for output or the hang-up, and if it `listens`, for the user.
    fn wait(&self, listens: bool, timeout: Option<&Timespec>) -> io::Result<Ready> {
        let mut watched = [
            PollFd::new(&self.controller, PollFlags::IN),
            PollFd::new(&self.hung_up, PollFlags::IN),
            PollFd::new(self.user.device(), PollFlags::IN),
        ];
        retry_on_intr(|| poll(&mut watched[..2 + usize::from(listens)], timeout))?;

        let [has_output, has_hung_up, has_input] = watched.map(|fd| !fd.revents().is_empty());
        Ok(Ready {
            has_output,
            has_input,
            has_hung_up,
        })
    }

    /// The modes in which the user's terminal leaves echo and editing to the program's. Ctrl-C stops the
    /// run, unless the program wants it as a key. Ctrl-Z always suspends tfbox: the console would wait for
    /// ever to be resumed.
    fn raw_modes(&self, usual: &Termios) -> io::Result<Termios> {
        let mut raw = usual.clone();
        raw.make_raw();
        raw.output_modes = usual.output_modes;
        raw.local_modes |= LocalModes::ISIG;
        if !tcgetattr(&self.controller)?
            .local_modes
            .contains(LocalModes::ISIG)
        {
            raw.special_codes[SpecialCodeIndex::VINTR] = libc::_POSIX_VDISABLE;
            raw.special_codes[SpecialCodeIndex::VQUIT] = libc::_POSIX_VDISABLE;
        }
        Ok(raw)
    }

    /// Whether what the user types is for the program, even with no question on the screen.
    fn reads_keys(&self) -> io::Result<bool> {
        let modes = tcgetattr(&self.controller)?.local_modes;
        Ok(self.purpose == Purpose::Console
            || !modes.contains(LocalModes::ECHO | LocalModes::ICANON))
    }
}

/// Reads from a terminal that is ready. It fails if the other end has gone.
fn read_some<'a>(mut terminal: &File, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
    match terminal.read(buffer) {
        Ok(0) => Err(io::ErrorKind::BrokenPipe.into()),
        Ok(length) => Ok(&buffer[..length]),
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(&[]),
        Err(cause) => Err(cause),
    }
}

/// Shows a program's output on the user's terminal, redacted.
struct Screen<'a> {
    device: &'a File,
    secrets: &'a Secrets,
    redactor: Redactor,
    /// How much the redactor has taken since it last gave up all that it held.
    burst_bytes: usize,
    is_within_line: bool,
    /// Whether the last output was a question on a line of its own.
    has_asked: bool,
    last_output: Instant,
}

impl<'a> Screen<'a> {
    fn new(device: &'a File, secrets: &'a Secrets) -> Self {
        Self {
            device,
            secrets,
            redactor: Self::redactor(secrets),
            burst_bytes: 0,
            is_within_line: false,
            has_asked: false,
            last_output: Instant::now(),
        }
    }

    fn redactor(secrets: &Secrets) -> Redactor {
        secrets.redactor().masking_cut_quotes().for_line_editor()
    }

    fn show(&mut self, output: &[u8]) -> io::Result<()> {
        self.burst_bytes += output.len();
        self.is_within_line = !output.ends_with(b"\n");
        self.has_asked = matches!(output.trim_ascii_end().last(), Some(b':' | b'?'));
        self.last_output = Instant::now();
        self.device.write_all(self.redactor.push(output).as_bytes())
    }

    /// After a tick of silence, shows the text that was held as the possible start of a secret. A
    /// prompt and the echo of a key come at once, and the rest of a long output may only be late.
    fn settle(&mut self) -> io::Result<()> {
        let is_prompt = self.is_within_line && self.burst_bytes < WHOLE_LINE_BYTES;
        if self.burst_bytes == 0 || !(is_prompt || self.last_output.elapsed() >= QUIET) {
            return Ok(());
        }
        let held = self.redactor.finish();
        self.redactor = Self::redactor(self.secrets);
        self.burst_bytes = 0;
        self.device.write_all(held.as_bytes())
    }

    fn is_at_rest(&self) -> bool {
        self.burst_bytes == 0
            && !self.is_within_line
            && !self.has_asked
            && self.last_output.elapsed() >= QUIET
    }

    /// Shows the rest, and leaves the cursor at the start of a line.
    fn close(mut self) -> io::Result<()> {
        let ending = if self.is_within_line { "\n" } else { "" };
        self.device
            .write_all((self.redactor.finish() + ending).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_terminal_is_kept_for_as_long_as_a_question_stands() {
        let (device, secrets) = (tempfile::tempfile().unwrap(), Secrets::default());
        let mut screen = Screen::new(&device, &secrets);
        for (output, is_at_rest) in [
            ("Code: ", false),
            ("1\r\n", true),
            ("Sure?\r\n", false),
            ("\r\n", true),
        ] {
            screen.show(output.as_bytes()).unwrap();
            screen.last_output -= QUIET;
            screen.settle().unwrap();
            assert_eq!(screen.is_at_rest(), is_at_rest, "{output:?}");
        }
    }
}
