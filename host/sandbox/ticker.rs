//! Advances the engines' epochs while any step runs, which makes even a looping one yield.

use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(10);

pub(super) struct Ticker {
    /// One reference for the ticker, and one for each running call.
    users: Option<Arc<()>>,
    thread: Thread,
}

impl Ticker {
    pub fn start(engines: [Engine; 2]) -> std::io::Result<Self> {
        let users = Arc::new(());
        let watched = Arc::downgrade(&users);
        let thread = thread::Builder::new()
            .name("tfbox-epoch".into())
            .spawn(move || {
                while let count @ 1.. = Weak::strong_count(&watched) {
                    if count == 1 {
                        thread::park();
                    } else {
                        thread::sleep(TICK);
                        engines.iter().for_each(Engine::increment_epoch);
                    }
                }
            })?;
        Ok(Self {
            users: Some(users),
            thread: thread.thread().clone(),
        })
    }

    /// Ticks until the result is dropped.
    pub fn run(&self) -> impl Send + use<> {
        let user = self.users.clone();
        self.thread.unpark();
        user
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.users = None;
        self.thread.unpark();
    }
}
