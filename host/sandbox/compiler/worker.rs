//! The compiler's process: the running program again, which [`ENTRY`] takes over before `main`.
//!
//! So an embedder needs no second binary and no call of its own. A plain `fork` would copy the run's
//! secrets, and whichever locks other threads hold.

use std::io::{self, Read, Write};
use std::process::Stdio;

use bytesize::ByteSize;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use wasmtime::{Engine, OptLevel};

use crate::builtin;
use crate::os::{disk, restriction};
use crate::sandbox::engine_config::engine_config;

/// Set only for the compiler, to the bytes of memory that it may use.
const MARK: &str = "TFBOX_INTERNAL_COMPILER_MEMORY";

/// The component is invalid, and standard error says why.
const REFUSED: i32 = 65;

const MAX_MESSAGE_BYTES: u64 = 1 << 20;

#[expect(unsafe_code, reason = "nothing else runs before an embedder's `main`")]
#[unsafe(link_section = ".init_array")]
#[used]
static ENTRY: extern "C" fn() = enter;

/// Says why the running program cannot serve, if it cannot.
#[expect(unsafe_code, reason = "std cannot tell which object holds an address")]
pub(super) fn probe() -> Result<(), &'static str> {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` only compares the address.
    let object = |address: usize| unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const libc::c_void, &raw mut found);
        found.dli_fbase
    };
    // SAFETY: this reads a value that the kernel left, and has no preconditions.
    let program = unsafe { libc::getauxval(libc::AT_PHDR) };
    if object(*std::hint::black_box(&ENTRY) as usize) == object(program as usize) {
        return Ok(());
    }
    Err("that needs tfbox linked into the program, not into a shared library")
}

struct Worker(Child);

impl Drop for Worker {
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

/// Dropping the future kills the process.
pub(super) async fn compile(component: &[u8], memory: u64) -> Result<Vec<u8>, String> {
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command
        .arg0("tfbox-compile")
        .env_clear()
        .env(MARK, memory.to_string());
    command.envs(std::env::var_os("LD_LIBRARY_PATH").map(|it| ("LD_LIBRARY_PATH", it)));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let spawned = command.process_group(0).spawn().map(Worker);
    let Worker(child) =
        &mut spawned.map_err(|cause| format!("the compiler did not start: {cause}"))?;
    let (mut stdin, stdout, stderr) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let Some(stdin) = &mut stdin {
            // If it stops reading, its exit says why.
            let _ = stdin
                .write_all(&(component.len() as u64).to_le_bytes())
                .await;
            let _ = stdin.write_all(component).await;
        }
        Ok(())
    };
    let (code, message) = (
        disk::drain(stdout, memory),
        disk::drain(stderr, MAX_MESSAGE_BYTES),
    );
    let ((), code, message, status) = tokio::try_join!(feed, code, message, child.wait())
        .map_err(|cause| format!("the compiler's answer cannot be read: {cause}"))?;
    match status.code() {
        Some(0) => Ok(code),
        Some(REFUSED) => Err(String::from_utf8_lossy(&message).into_owned()),
        _ => Err(format!(
            "compiling it took more than {} of memory, or crashed ({status})",
            ByteSize(memory)
        )),
    }
}

extern "C" fn enter() {
    let Some(memory) = std::env::var(MARK).ok().and_then(|it| it.parse().ok()) else {
        return;
    };
    exit(match serve(memory) {
        Ok(Ok(())) => 0,
        Ok(Err(invalid)) => {
            let _ = write!(io::stderr(), "{:.4096}", format!("{invalid:#}"));
            REFUSED
        }
        Err(_) => 1,
    })
}

fn serve(memory: u64) -> io::Result<wasmtime::Result<()>> {
    restriction::limit_memory(memory)?;
    let mut length = [0; 8];
    io::stdin().read_exact(&mut length)?;
    let mut component = Vec::new();
    io::stdin()
        .take(u64::from_le_bytes(length))
        .read_to_end(&mut component)?;
    // The input stays open for as long as anyone waits for the result.
    std::thread::Builder::new().spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        exit(1)
    })?;
    let mut config = engine_config();
    if builtin::is_light(&component) {
        config.cranelift_opt_level(OptLevel::None);
    }
    match Engine::new(&config).and_then(|engine| engine.precompile_component(&component)) {
        Ok(code) => io::stdout()
            .write_all(&code)
            .and_then(|()| io::stdout().flush())
            .map(Ok),
        Err(invalid) => Ok(Err(invalid)),
    }
}

#[expect(unsafe_code, reason = "the embedder's exit handlers must not run")]
fn exit(code: i32) -> ! {
    // SAFETY: this ends the process, and has no preconditions.
    unsafe { libc::_exit(code) }
}
