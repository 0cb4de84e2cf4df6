//! The user's terminal, which the programs of a run take turns to ask questions on.

use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use tokio::sync::{Mutex, MutexGuard};

/// A terminal on which ssh, git and a secret's command may ask for a passphrase, and on which the
/// CLI's `console` is interactive. Give it to [`RuntimeBuilder::terminal`](crate::RuntimeBuilder::terminal).
#[derive(Clone)]
pub struct Terminal {
    device: Arc<File>,
    turn: Arc<Mutex<()>>,
    on_use: Arc<dyn Fn(bool) + Send + Sync>,
}

/// One program's use of the terminal. Dropping it puts the terminal's modes back as they were.
pub(crate) struct Turn<'a> {
    terminal: &'a Terminal,
    /// `None` if the terminal has hung up.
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

    /// Waits until no other program is using the terminal.
    pub(crate) async fn take_turn(&self) -> Turn<'_> {
        self.begin(self.turn.lock().await)
    }

    /// As [`take_turn`](Self::take_turn), for a thread with no executor.
    pub(crate) fn take_turn_blocking(&self) -> Turn<'_> {
        self.begin(self.turn.blocking_lock())
    }

    fn begin<'a>(&'a self, guard: MutexGuard<'a, ()>) -> Turn<'a> {
        (self.on_use)(true);
        Turn {
            terminal: self,
            usual_modes: tcgetattr(self.device()).ok(),
            _guard: guard,
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let device = self.terminal.device();
        // Setting the modes would suspend a job in the background, so that is done only if they differ.
        if let (Some(usual), Ok(present)) = (&self.usual_modes, tcgetattr(device))
            && usual.local_modes != present.local_modes
        {
            let _ = tcsetattr(device, OptionalActions::Now, usual);
        }
        (self.terminal.on_use)(false);
    }
}

impl fmt::Debug for Terminal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Terminal").finish_non_exhaustive()
    }
}
