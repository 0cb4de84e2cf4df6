//! Tests of the library, in a process of their own.

use std::sync::{Arc, Mutex};

use tfbox::{Control, Error, Event, Outputs, PlanOptions, RunOptions, Runtime};

use super::{Ran, Stack, provided};

const INNER: &str = "TFBOX_TEST_INNER";

/// A runtime has its process's environment by default, so the test runs again in a process that has
/// the stack's, and its directory. `inner` runs there; here `outer` checks what it left.
pub fn embedded(
    stack: impl FnOnce() -> Stack,
    inner: impl AsyncFnOnce(),
    outer: impl FnOnce(Stack),
) {
    if std::env::var_os(INNER).is_some() {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .build()
            .unwrap();
        return runtime.block_on(inner());
    }
    let stack = stack();
    let mut again = stack.command(std::env::current_exe().unwrap());
    again
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(INNER, "1");
    let guests = "TFBOX_TEST_GUESTS";
    again.envs(std::env::var_os(guests).map(|_| (guests, provided(guests))));
    Ran::of(&mut again).succeeds().says("1 passed");
    outer(stack);
}

/// A runtime that can load tenants' components. A test's `main` is the harness's, so the command is
/// the helper.
pub fn runtime_with_helper() -> Runtime {
    let builder = Runtime::builder().helper(env!("CARGO_BIN_EXE_tfbox"));
    builder.build().unwrap()
}

/// A control that keeps its events.
pub fn observed() -> (Control, Arc<Mutex<Vec<Event>>>) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let seen = events.clone();
    (
        Control::new(move |event| seen.lock().unwrap().push(event)),
        events,
    )
}

pub async fn apply(
    runtime: &Runtime,
    stack: &tfbox::Stack,
    control: &Control,
) -> Result<Outputs, Error> {
    let run = runtime
        .start(stack, &RunOptions::default(), control)
        .await?;
    run.plan(&PlanOptions::default())
        .await?
        .review()
        .await?
        .apply()
        .await
}

/// The command lines of the live processes whose directory is, or was, below `dir`, less this one.
pub fn processes_in(dir: &std::path::Path) -> Vec<String> {
    let own = std::process::id().to_string();
    let processes = std::fs::read_dir("/proc").unwrap().flatten().filter(|it| {
        let name = it.file_name().into_string().unwrap();
        name != own && name.parse::<u32>().is_ok()
    });
    let there = processes.filter(|it| {
        it.path()
            .join("cwd")
            .read_link()
            .is_ok_and(|cwd| cwd.starts_with(dir))
    });
    there
        .filter_map(|it| std::fs::read_to_string(it.path().join("cmdline")).ok())
        .collect()
}

/// This process's children, zombies included.
pub fn children() -> String {
    let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    threads
        .filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok())
        .collect()
}
