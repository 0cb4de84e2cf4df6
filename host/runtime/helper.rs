//! The helper's entry point, and the table of its jobs. `os/helper.rs` has the command line.

use std::env;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::os::helper::{self, FLAG, UNABLE, VERSION};
use crate::sandbox::compile_job;
use crate::terraform::{relay, warden};

/// Whether this program has called [`helper_main`].
static IS_OWN_HELPER: AtomicBool = AtomicBool::new(false);

/// Lets this program be tfbox's helper. Call it first in `main`, before any thread starts, and so
/// not under `#[tokio::main]`.
///
/// tfbox compiles a tenant's component in a process of its own, which can be limited and killed, and
/// runs providers from one that outlasts it. If tfbox has started this program for either, the call
/// does the job and exits. Otherwise it returns at once, and the runtimes that are built afterwards
/// start this program as their helper.
///
/// A program that cannot make the call can name one that does, such as the `tfbox` command of the
/// same version, with [`RuntimeBuilder::helper`](crate::RuntimeBuilder::helper).
pub fn helper_main() {
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        IS_OWN_HELPER.store(true, Ordering::Relaxed);
        return;
    }

    let arguments: Vec<_> = arguments
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    do_job(&arguments)
}

/// The path that starts this program again, if it has called [`helper_main`].
pub(super) fn own_helper() -> Option<PathBuf> {
    if !IS_OWN_HELPER.load(Ordering::Relaxed) {
        None
    } else if cfg!(linux) {
        // This is still the running program after an upgrade has replaced its file.
        Some("/proc/self/exe".into())
    } else {
        env::current_exe().ok()
    }
}

/// Does the job that `arguments` name, and exits.
fn do_job(arguments: &[String]) -> ! {
    if helper::greet().is_err() {
        helper::exit(1);
    }

    let [job, version, arguments @ ..] = arguments else {
        helper::fail(UNABLE, &format!("`{FLAG}` needs a job and a version"))
    };
    if version != VERSION {
        let reason = format!(
            "the helper has tfbox {VERSION}, and the program that started it has {version}; they must be the same"
        );
        helper::fail(UNABLE, &reason);
    }

    match job.as_str() {
        compile_job::NAME => compile_job::serve(arguments),
        warden::NAME => warden::run(arguments),
        relay::job::NAME => relay::job::run(),
        _ => helper::fail(UNABLE, &format!("the helper has no job `{job}`")),
    }
}
