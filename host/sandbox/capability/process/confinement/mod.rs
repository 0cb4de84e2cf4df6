//! Confines a program to its installation, a view of the step's files and scratch space, with
//! Landlock, seccomp and no capabilities. Where the kernel cannot do all of that, it is not run.

mod answers;
mod enclosure;
mod entries;
mod gaps;
mod installation;
mod launch;
mod network;
mod scratch_space;
mod sockets;
mod supervisor;
mod syscalls;
mod tasks;
mod view;

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use landlock::Ruleset;
use rustix::process::{Resource, getpid, set_child_subreaper};

use self::answers::Ending;
use self::enclosure::Enclosure;
use self::launch::Launch;
use self::supervisor::Supervisor;
use super::child::{self, Invocation};
use super::printed::Printed;
use super::refusals::unconfinable;
use crate::os::interception::HostEnd;
use crate::os::restriction::{self, no_landlock, strict};
use crate::os::session::Session;
use crate::sandbox::capability::host_call::CallError;
use crate::sandbox::state::{CallState, Caller};
use crate::sandbox::wit::process::Finished;
use crate::sandbox::{Limits, Scope};

/// What a process may reserve beyond the step's `memory`, which counts only what is used. Each
/// thread reserves a stack, and runtimes reserve their heaps.
const MAX_UNUSED_BYTES: u64 = 4 << 30;
const MAX_DESCRIPTORS: u64 = 1024;

/// Says why this system cannot confine a program, if it cannot.
pub(crate) fn probe() -> Result<(), String> {
    strict().and_then(Ruleset::create).map_err(no_landlock)?;
    syscalls::filters(false)?.1.probe()
}

/// Runs a program to its end.
pub(super) async fn run(
    state: &mut CallState,
    invocation: Invocation<'_>,
) -> Result<Finished, CallError> {
    let name = invocation.name;
    let limits = state.step.limits;
    let enclosure = enclosure(state, &invocation).await?;
    gaps::check(state, &invocation, &enclosure.view)?;
    let launch = {
        let (enclosure, name) = (enclosure.clone(), name.to_owned());
        let found = invocation.program.clone();
        on_disk(state, move |step, scope| {
            Launch::new(step, scope, &enclosure, &name, &found)
        })
        .await??
    };

    let mut command = invocation.command(&launch.program);
    // Where the program is not in the view, a relative name does not lead to it.
    if name.contains('/') {
        command.arg0(&launch.program);
    }
    command
        .current_dir(enclosure.view.place_of(&state.scope.protected_paths.root))
        .envs(launch.variables.iter().cloned());
    let (gate, refusals) = network::open(state)
        .map_err(|cause| invocation.failed(&cause))?
        .unzip();
    let handover = restrict(&mut command, launch, limits, gate.is_some())
        .map_err(|reason| unconfinable(name, &reason))?;

    let ending = Arc::new(OnceLock::new());
    let supervise = |leader| {
        let (space, ending) = (enclosure.space.clone(), ending.clone());
        Supervisor::start(
            handover.listen()?,
            Session(leader),
            space,
            gate,
            limits,
            ending,
        )
    };
    let printed = state.printed.insert(Printed::by(name));
    let finished = child::run_to_end(command, &invocation, limits, printed, supervise).await;
    let printed = printed.clone();
    if let Some(refusals) = &refusals {
        network::report(state, name, refusals);
    }
    let status = match ending.get() {
        Some(&Ending::Exceeded(limit)) => return Err(CallError::Trap(limit.into())),
        Some(Ending::Broken(cause)) => return Err(invocation.failed(cause)),
        None => finished?,
    };

    let finished = printed.ended_with(status);
    if status == 0 {
        state.printed = None;
        gaps::doubt_success(state, &invocation, &enclosure.view);
    }
    Ok(finished)
}

/// The call's enclosure, which its first confined program makes.
async fn enclosure(
    state: &mut CallState,
    invocation: &Invocation<'_>,
) -> Result<Arc<Enclosure>, CallError> {
    let name = invocation.name;
    let kept = state.enclosure.clone().and_then(|it| it.downcast().ok());
    let enclosure: Arc<Enclosure> = match kept {
        Some(enclosure) => enclosure,
        None => {
            check_system(&state.scope).map_err(|reason| unconfinable(name, &reason))?;
            let made = on_disk(state, Enclosure::new).await?;
            made.map_err(|cause| invocation.failed(&cause))?.into()
        }
    };
    state.enclosure = Some(enclosure.clone());
    Ok(enclosure)
}

fn check_system(scope: &Scope) -> Result<(), String> {
    probe()?;
    let protected_paths = &scope.protected_paths;
    let hidden = protected_paths.hidden.iter().map(|(path, _)| &**path);
    let private: Vec<_> = hidden.chain([&*protected_paths.root]).collect();
    restriction::check_apart(&private)
}

/// Makes `command` start confined, and returns the way to its intercepted calls.
#[expect(unsafe_code, reason = "the restrictions must apply to the child alone")]
fn restrict(
    command: &mut Command,
    launch: Launch,
    limits: Limits,
    is_gated: bool,
) -> Result<HostEnd, String> {
    let (allowed, answered) = syscalls::filters(is_gated)?;
    let (child_end, host_end) = answered
        .into_handover()
        .map_err(|cause| cause.to_string())?;

    let in_child = move || {
        // Yama lets the host read only its descendants, which an orphan would cease to be.
        set_child_subreaper(Some(getpid()))?;
        // This takes a descriptor, beyond all those of the host that the child still has.
        child_end.enter()?;
        // These bound what one process can take between two of the supervisor's measures.
        restriction::limit_memory(limits.memory.saturating_add(MAX_UNUSED_BYTES))?;
        restriction::limit(Resource::Fsize, limits.file_bytes.saturating_add(1))?;
        restriction::limit(Resource::Nofile, MAX_DESCRIPTORS)?;
        restriction::enter(&launch.ruleset, &allowed)
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(in_child) };
    Ok(host_end)
}

/// Runs `work` on another thread, so that a slow disk cannot outlast the step's time.
fn on_disk<T, W>(
    state: &CallState,
    work: W,
) -> impl Future<Output = Result<T, CallError>> + use<T, W>
where
    T: Send + 'static,
    W: FnOnce(&Caller, &Scope) -> T + Send + 'static,
{
    let (step, scope) = (state.step.clone(), state.scope.clone());
    let task = tokio::task::spawn_blocking(move || work(&step, &scope));
    async { task.await.map_err(|panic| CallError::Trap(panic.into())) }
}
