//! The helper's job of compiling one component: both the request and the helper's side of it.
//!
//! The job's arguments are the bytes of memory that it may use, and the tier. Its input is the component's
//! length and then the component, and its output is the native code.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Stdio;

use bytesize::ByteSize;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use wasmtime::Engine;

use crate::os::{Environment, disk, helper};
use crate::sandbox::outline::Unfit;
use crate::sandbox::tier::Tier;

pub(crate) const NAME: &str = "compile";

pub(super) const HELPER_HELP: &str = "call `tfbox::helper_main()` at the start of `main`, or name a program that does with `Runtime::builder().helper(PATH)`";

const MAX_MESSAGE_BYTES: u64 = 1 << 20;

/// Dropping it kills the helper's process.
struct RunningHelper(Child);

impl Drop for RunningHelper {
    /// Tokio would reap it only some time later, and its memory must be free before the next one starts.
    fn drop(&mut self) {
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = self.0.start_kill();
            let _ = waitid(
                WaitId::Pid(pid),
                WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
            );
            let _ = self.0.try_wait();
        }
    }
}

/// Has the helper `program` compile `component`. Dropping the future kills its process.
pub(super) async fn request(
    program: &Path,
    environment: &Environment,
    component: &[u8],
    tier: Tier,
    memory: u64,
) -> Result<Vec<u8>, Unfit> {
    let bad_helper = |problem: String| Unfit {
        problem,
        help: HELPER_HELP.to_owned(),
    };
    let shown = program.display();
    let mut command = Command::from(helper::command(program, environment, NAME));
    command
        .args([&memory.to_string(), tier.name()])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());

    let spawned = command.spawn().map(RunningHelper);
    let RunningHelper(child) = &mut spawned
        .map_err(|cause| bad_helper(format!("the helper {shown} did not start: {cause}")))?;
    let mut stdin = child.stdin.take().expect("it is piped");
    let mut stdout = child.stdout.take().expect("it is piped");

    if !helper::is_greeted(&mut stdout).await {
        return Err(bad_helper(format!(
            "{shown} did not answer as a helper of tfbox does"
        )));
    }

    let feed = async {
        // If the helper stops reading, its exit says why.
        let _ = stdin
            .write_all(&(component.len() as u64).to_le_bytes())
            .await;
        let _ = stdin.write_all(component).await;
        Ok(())
    };
    let code = disk::drain(Some(stdout), memory);
    let message = disk::drain(child.stderr.take(), MAX_MESSAGE_BYTES);
    let ((), code, message, status) = tokio::try_join!(feed, code, message, child.wait())
        .map_err(|cause| format!("the compiler's answer cannot be read: {cause}"))?;

    let message = String::from_utf8_lossy(&message).into_owned();
    match status.code() {
        Some(0) => Ok(code),
        Some(helper::REFUSED) => Err(message.into()),
        Some(helper::UNABLE) => Err(bad_helper(message)),
        _ => Err(format!(
            "compiling it took more than {} of memory, or crashed ({status})",
            ByteSize(memory)
        )
        .into()),
    }
}

/// Does the job, in the helper's process.
pub(crate) fn serve(arguments: &[String]) -> ! {
    let memory = arguments.first().and_then(|bytes| bytes.parse().ok());
    let is_named = |tier: &Tier| arguments.get(1).is_some_and(|name| name == tier.name());
    let (Some(memory), Some(tier)) = (memory, Tier::ALL.into_iter().find(is_named)) else {
        helper::fail(
            helper::UNABLE,
            "the helper needs a limit for its memory, and a tier",
        )
    };

    // Reading fails when the memory runs out, which is a crash and no verdict on the component.
    let Ok(component) = limit_memory(memory).and_then(|()| receive()) else {
        helper::exit(1)
    };
    let code = match compile_here(&component, tier) {
        Ok(code) => code,
        Err(reason) => helper::fail(helper::REFUSED, &reason),
    };

    let mut stdout = io::stdout();
    let written = stdout.write_all(&code).and_then(|()| stdout.flush());
    helper::exit(if written.is_ok() { 0 } else { 1 })
}

/// Compiles `component` on the calling thread, with no limits.
pub(super) fn compile_here(component: &[u8], tier: Tier) -> Result<Vec<u8>, String> {
    Engine::new(&tier.config())
        .and_then(|engine| engine.precompile_component(component))
        .map_err(|cause| format!("{cause:#}"))
}

#[cfg(linux)]
fn limit_memory(bytes: u64) -> io::Result<()> {
    crate::os::restriction::limit_memory(bytes)
}

/// Only Linux enforces the limit, so only trusted components get here.
#[cfg(not(linux))]
fn limit_memory(_: u64) -> io::Result<()> {
    Ok(())
}

/// Reads the component. From then on, the process ends as soon as its input is closed.
fn receive() -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    io::stdin().read_exact(&mut length)?;
    let mut component = Vec::new();
    io::stdin()
        .take(u64::from_le_bytes(length))
        .read_to_end(&mut component)?;

    // The input stays open for as long as anyone waits for the result.
    std::thread::Builder::new().spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        helper::exit(1)
    })?;
    Ok(component)
}
