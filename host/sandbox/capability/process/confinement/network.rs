//! Hands the sockets of a program with a `network` grant to a gate, as the CLI's are under a policy.

#![expect(non_upper_case_globals, reason = "libc names the calls")]

use std::io;
use std::sync::mpsc::{self, Receiver};

use libc::*;

use crate::network::{self, Gate, Proxies, Reach};
use crate::os::interception::Call;
use crate::sandbox::state::CallState;
use crate::sandbox::{Refusal, grants};

/// Starts the gate for one program. `None` if the step has no such grant.
pub(super) fn open(
    state: &mut CallState,
) -> io::Result<Option<(Gate, Receiver<network::Refusal>)>> {
    let allowed = state.step.grants.network.clone();
    if allowed.is_empty() {
        return Ok(None);
    }
    for entry in &allowed {
        state.audit("network", &entry.text, true);
    }

    let reach = Reach {
        allowed,
        proxies: Proxies::of(&state.scope.host.environment),
        ..Reach::default()
    };
    let (sender, refusals) = mpsc::channel();
    let gate = Gate::start(reach, move |refusal| drop(sender.send(refusal)))?;
    Ok(Some((gate, refusals)))
}

/// Audits what the gate has refused the program `name`, and tells the user.
pub(super) fn report(state: &mut CallState, name: &str, refusals: &Receiver<network::Refusal>) {
    for refusal in refusals.try_iter() {
        if let network::Refusal::Network { entry, .. } = refusal {
            state.audit("network", &entry, false);
            let line = format!("network = {}", grants::list(&[&entry]));
            state.refuse(Refusal::unless(
                format!("let `{name}` connect to {entry}"),
                &line,
            ));
        }
    }
}

/// Whether `call` is the gate's to answer. Unix sockets stay with `sockets.rs`. Each of the two refuses
/// the other's addresses, so the program gains nothing by changing one meanwhile.
pub(super) fn is_for_gate(call: &Call) -> bool {
    let [first, address, ..] = call.arguments;
    match call.number {
        SYS_socket => first as c_int != AF_UNIX,
        SYS_bind | SYS_connect => {
            let mut family = [0; 2];
            let read = call
                .memory()
                .and_then(|memory| memory.read(address, &mut family));
            read.is_ok() && c_int::from(u16::from_ne_bytes(family)) != AF_UNIX
        }
        SYS_listen | SYS_getsockname | SYS_recvmsg | SYS_recvfrom | SYS_sendto | SYS_sendmsg
        | SYS_sendmmsg => true,
        _ => false,
    }
}
