//! The system calls that a gated program hands over. `answers.rs` has one arm for each.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{BackendError, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};

use crate::os::interception::Filter;

#[rustfmt::skip]
const ALWAYS: &[c_long] = &[
    SYS_socket, SYS_socketpair, SYS_bind, SYS_connect,
    // A ring performs calls that no filter sees, and the flags of `clone3` are out of its sight.
    SYS_io_uring_setup, SYS_clone3,
    #[cfg(target_arch = "x86_64")] SYS_fork,
    #[cfg(target_arch = "x86_64")] SYS_vfork,
];

pub(super) fn filter() -> Result<Filter, BackendError> {
    let mut rules: BTreeMap<_, _> = ALWAYS.iter().map(|&call| (call, Vec::new())).collect();
    rules.extend(on_sockets()?);

    let at_level = |level| SeccompRule::new(vec![equals(1, level)?]);
    let levels = [IPPROTO_IP, IPPROTO_IPV6, IPPROTO_UDP].map(at_level);
    rules.insert(
        SYS_setsockopt,
        levels.into_iter().collect::<Result<_, _>>()?,
    );

    // Threads start freely, so that a CLI whose gate has gone can still write its state down.
    rules.insert(SYS_clone, vec![masked(0, CLONE_THREAD as u64, 0)?]);
    let handles_children = SeccompRule::new(vec![equals(0, SIGCHLD)?, given(1)?])?;
    rules.insert(SYS_rt_sigaction, vec![handles_children]);
    // Once the gate has gone, a listener of the program's own could let its calls through.
    let listener = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    rules.insert(SYS_seccomp, vec![masked(1, listener, listener)?]);
    Filter::new(rules)
}

/// The calls on a socket that must reach the gate, besides those that make, bind and connect it.
pub(crate) fn on_sockets() -> Result<Vec<(c_long, Vec<SeccompRule>)>, BackendError> {
    // TCP Fast Open connects a socket as it sends.
    let fast_open = |argument| masked(argument, MSG_FASTOPEN as u64, MSG_FASTOPEN as u64);
    let with_address = || SeccompRule::new(vec![given(4)?]);
    Ok(vec![
        (SYS_listen, Vec::new()),
        (SYS_getsockname, Vec::new()),
        (SYS_recvmsg, Vec::new()),
        (SYS_recvfrom, vec![with_address()?]),
        (SYS_sendto, vec![with_address()?, fast_open(3)?]),
        (SYS_sendmsg, vec![fast_open(2)?]),
        (SYS_sendmmsg, vec![fast_open(3)?]),
    ])
}

/// That a pointer is not null.
fn given(argument: u8) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)
}

fn equals(argument: u8, value: c_int) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(
        argument,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::Eq,
        value as u64,
    )
}

fn masked(argument: u8, mask: u64, value: u64) -> Result<SeccompRule, BackendError> {
    let comparison = SeccompCmpOp::MaskedEq(mask);
    SeccompRule::new(vec![SeccompCondition::new(
        argument,
        SeccompCmpArgLen::Dword,
        comparison,
        value,
    )?])
}
