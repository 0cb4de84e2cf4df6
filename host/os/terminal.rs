//! The user's terminal, which the programs of a run take turns to ask questions on.

use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::sync::Arc;

use rustix::io::retry_on_intr;
use rustix::process::getpgrp;
use rustix::termios::{
    LocalModes, OptionalActions, Termios, tcdrain, tcgetattr, tcgetpgrp, tcsetattr,
};
use tokio::sync::{Mutex, MutexGuard};

/// A terminal on which ssh, git and a secret's command may ask for a passphrase, and on which the
/// CLI's `console` is interactive. Give it to [`RuntimeBuilder::terminal`](crate::RuntimeBuilder::terminal).
#[derive(Clone)]
pub struct Terminal {
    device: Arc<File>,
    /// Whether it is this process's standard input.
    is_input: bool,
    turn: Arc<Mutex<()>>,
    on_use: Arc<dyn Fn(bool) + Send + Sync>,
}

/// One program's use of the terminal. Dropping it puts the terminal's modes back as they were.
pub(crate) struct Turn<'a> {
    terminal: &'a Terminal,
    /// `None` if the terminal has hung up, or is another job's.
    pub usual_modes: Option<Termios>,
    _guard: MutexGuard<'a, ()>,
}

impl Terminal {
    /// This process's terminal: its standard input if that is one, or else its standard error.
    pub fn of_process() -> Option<Self> {
        let (stdin, stderr) = (io::stdin(), io::stderr());
        let streams = [stdin.as_fd(), stderr.as_fd()];
        let stream = streams.into_iter().find(IsTerminal::is_terminal)?;
        Some(Self {
            device: Arc::new(stream.try_clone_to_owned().ok()?.into()),
            is_input: stdin.is_terminal(),
            turn: Arc::default(),
            on_use: Arc::new(|_| ()),
        })
    }

    /// Calls `observer` with `true` before a program uses the terminal, and with `false` afterwards,
    /// so that a display of progress can keep out of the way. Any thread may make the call.
    #[must_use]
    pub fn on_use(mut self, observer: impl Fn(bool) + Send + Sync + 'static) -> Self {
        self.on_use = Arc::new(observer);
        self
    }

    pub(crate) fn device(&self) -> &File {
        &self.device
    }

    /// Whether what the user types is shown, and so whether Enter moves to a new line.
    pub(crate) fn echoes(&self) -> bool {
        tcgetattr(self.device()).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ECHO))
    }

    /// The standard input for a program that may ask. It is empty unless this process's is the terminal.
    pub(crate) fn input(&self) -> io::Result<Stdio> {
        if !self.is_input {
            return Ok(Stdio::null());
        }
        Ok(self.device.try_clone()?.into())
    }

    /// Waits until no other program is using the terminal.
    pub(crate) async fn take_turn(&self) -> Turn<'_> {
        self.begin(self.turn.lock().await)
    }

    /// As [`take_turn`](Self::take_turn), for a thread with no executor that is about to read. Like any
    /// job that needs the terminal, this one is suspended until it is in the foreground.
    pub(crate) fn take_turn_to_read(&self) -> Turn<'_> {
        let guard = self.turn.blocking_lock();
        let _ = retry_on_intr(|| tcdrain(self.device()));
        self.begin(guard)
    }

    /// The terminal's modes, unless another job is in the foreground, whose modes those are.
    fn own_modes(&self) -> Option<Termios> {
        let is_in_background = tcgetpgrp(self.device()).is_ok_and(|group| group != getpgrp());
        tcgetattr(self.device()).ok().filter(|_| !is_in_background)
    }

    fn begin<'a>(&'a self, guard: MutexGuard<'a, ()>) -> Turn<'a> {
        (self.on_use)(true);
        Turn {
            terminal: self,
            usual_modes: self.own_modes(),
            _guard: guard,
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let (Some(usual), Some(_)) = (&self.usual_modes, self.terminal.own_modes()) {
            let _ = tcsetattr(self.terminal.device(), OptionalActions::Now, usual);
        }
        (self.terminal.on_use)(false);
    }
}

impl fmt::Debug for Terminal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Terminal").finish_non_exhaustive()
    }
}
