//! Turns signals, a timeout and a closed output into the run's one stop.

use std::future::{pending, poll_fn};
use std::sync::OnceLock;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use tfbox::Control;
use tokio::signal::unix::{SignalKind, signal};

static CONTROL: OnceLock<Control> = OnceLock::new();
static REASON: OnceLock<String> = OnceLock::new();

const SIGNALS: [(SignalKind, &str); 3] = [
    (SignalKind::interrupt(), "SIGINT"),
    (SignalKind::terminate(), "SIGTERM"),
    (SignalKind::hangup(), "SIGHUP"),
];

/// Stops the run. `reason` completes "the run was stopped ...", and the first one given stands.
pub fn request(reason: String) {
    REASON.get_or_init(|| reason);
    if let Some(control) = CONTROL.get() {
        control.stop();
    }
}

pub fn reason() -> Option<&'static str> {
    REASON.get().map(String::as_str)
}

/// Watches from a thread of its own, since the main one can be stuck writing to a full pipe.
/// Later signals are swallowed: ending early is what loses state.
pub fn watch(control: &Control, timeout: Option<Duration>) -> Result<()> {
    CONTROL.get_or_init(|| control.clone());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;

    let mut signals = Vec::new();
    for (kind, name) in SIGNALS {
        if kind != SignalKind::hangup() || !is_under_nohup() {
            let _context = runtime.enter();
            signals.push((signal(kind)?, name));
        }
    }

    let signalled = poll_fn(move |context| {
        let name = signals
            .iter_mut()
            .find_map(|(signal, name)| signal.poll_recv(context).is_ready().then_some(*name));
        name.map_or(Poll::Pending, |name| Poll::Ready(format!("by {name}")))
    });
    let timed_out = async move {
        let Some(timeout) = timeout else {
            return pending().await;
        };
        tokio::time::sleep(timeout).await;
        format!("at its timeout of {}", humantime::format_duration(timeout))
    };

    std::thread::Builder::new()
        .name("tfbox-signals".into())
        .spawn(move || {
            request(runtime.block_on(async {
                tokio::select! {
                    reason = signalled => reason,
                    reason = timed_out => reason,
                }
            }));
        })?;
    Ok(())
}

#[expect(unsafe_code, reason = "std cannot ask how a signal is handled")]
fn is_under_nohup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
