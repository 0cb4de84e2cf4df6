//! The system calls that a confined program may make, and those that the host answers for it.
//!
//! Landlock leaves sockets, `chmod`, keyrings and much else alone, so this lists what is allowed.
//! Every other call fails with `ENOSYS`, which makes libc fall back from a new call to an old one.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use crate::network;
use crate::os::interception;

/// The bit of `O_TMPFILE` that is its own. Landlock would let such a file be made uncounted.
pub(super) const UNNAMED_FILE: u64 = (O_TMPFILE & !O_DIRECTORY) as u64;

#[cfg(target_arch = "x86_64")]
pub(super) const RENAMEAT: c_long = SYS_renameat;
/// The libc crate does not name it for every C library.
#[cfg(not(target_arch = "x86_64"))]
pub(super) const RENAMEAT: c_long = 38;

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Files, as far as Landlock lets them be opened. `openat2` is missing, since a filter cannot see
    // its flags.
    SYS_openat, SYS_close, SYS_close_range, SYS_read, SYS_readv, SYS_pread64, SYS_preadv,
    SYS_preadv2, SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_lseek,
    SYS_splice, SYS_copy_file_range, SYS_fsync, SYS_fdatasync, SYS_truncate, SYS_ftruncate,
    SYS_getdents64, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat,
    SYS_faccessat2, SYS_readlinkat, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_unlinkat, SYS_umask,
    SYS_dup, SYS_dup3, SYS_pipe2, SYS_flock,
    // Sockets that the host has bound or connected.
    SYS_listen, SYS_accept, SYS_accept4, SYS_shutdown, SYS_sendto, SYS_sendmsg, SYS_recvfrom,
    SYS_recvmsg, SYS_sendmmsg, SYS_getsockname, SYS_getpeername, SYS_getsockopt,
    // Memory.
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_membarrier,
    // Children and threads.
    SYS_execve, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_futex, SYS_set_tid_address,
    SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_setpgid,
    // Its own signals, time and waiting.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
    SYS_rt_sigpending, SYS_sigaltstack, SYS_signalfd4, SYS_restart_syscall, SYS_clock_gettime,
    SYS_clock_getres, SYS_clock_nanosleep, SYS_gettimeofday, SYS_nanosleep, SYS_getitimer,
    SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_delete, SYS_timerfd_create,
    SYS_timerfd_settime, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    SYS_eventfd2,
    // Facts about itself. With no capabilities, it can set its ids only to what they are.
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getsid, SYS_getuid, SYS_geteuid,
    SYS_getgid, SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_setresuid, SYS_setresgid,
    SYS_getgroups, SYS_capget, SYS_getrusage, SYS_getpriority, SYS_sched_getparam,
    SYS_sched_getscheduler, SYS_getcpu, SYS_times, SYS_uname, SYS_sysinfo, SYS_getrandom,
];

/// The calls that `answers.rs` judges whatever their arguments.
#[rustfmt::skip]
const ANSWERED: &[c_long] = &[
    SYS_mkdirat, SYS_mknodat, SYS_symlinkat, SYS_linkat, RENAMEAT, SYS_renameat2, SYS_fchmod,
    SYS_fchmodat, SYS_utimensat, SYS_fchown, SYS_fchownat, SYS_socket, SYS_socketpair, SYS_bind,
    SYS_connect, SYS_setsockopt, SYS_clone, SYS_kill, SYS_tkill, SYS_tgkill, SYS_setsid,
];

/// These fail as on a file system that lacks them, which programs expect.
#[rustfmt::skip]
pub(super) const UNSUPPORTED: &[c_long] = &[
    SYS_fallocate, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr,
    SYS_flistxattr, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr,
    SYS_fremovexattr,
];

// Older forms of the same calls.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_HERE: &[c_long] = &[
    SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_getdents, SYS_rmdir, SYS_unlink,
    SYS_sendfile, SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait,
    SYS_arch_prctl, SYS_alarm, SYS_pause, SYS_time, SYS_getpgrp, SYS_getrlimit,
];
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ANSWERED_HERE: &[c_long] = &[
    SYS_creat, SYS_mkdir, SYS_mknod, SYS_symlink, SYS_link, SYS_rename, SYS_chmod, SYS_chown,
    SYS_lchown, SYS_fork, SYS_vfork,
];
#[cfg(not(target_arch = "x86_64"))]
const ALLOWED_HERE: &[c_long] = &[];
#[cfg(not(target_arch = "x86_64"))]
const ANSWERED_HERE: &[c_long] = &[];

/// A program is under both filters. What the first refuses never reaches the second.
pub(super) fn filters(is_gated: bool) -> Result<(BpfProgram, interception::Filter), String> {
    allowed()
        .and_then(|allowed| Ok((allowed, answered(is_gated)?)))
        .map_err(|cause| format!("no seccomp filter can be built: {cause}"))
}

fn allowed() -> Result<BpfProgram, BackendError> {
    let mut rules = always(&[ALLOWED, ALLOWED_HERE, ANSWERED, ANSWERED_HERE, UNSUPPORTED]);

    // A new process may not be another's child, nor in a namespace that would give it capabilities.
    let escapes = SeccompCmpOp::MaskedEq((CLONE_NEWUSER | CLONE_PARENT) as u64);
    rules.insert(SYS_clone, vec![rule(0, escapes, 0)?]);
    // No limit counts shared anonymous memory, and that on a process's data counts no stack.
    let without = |flags: c_int| rule(3, SeccompCmpOp::MaskedEq((flags | MAP_GROWSDOWN) as u64), 0);
    rules.insert(
        SYS_mmap,
        vec![without(MAP_SHARED)?, without(MAP_ANONYMOUS)?],
    );
    rules.insert(SYS_prlimit64, one_of(0, &[0])?);
    // `fcntl` gets neither `F_SETOWN`, which sends signals, nor a lease, which makes others wait.
    #[rustfmt::skip]
    let controls = [
        F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW,
        F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW,
    ];
    rules.insert(SYS_fcntl, one_of(1, &controls.map(|it| it as u64))?);
    let requests = [TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIOCLEX, FIONCLEX];
    rules.insert(SYS_ioctl, one_of(1, &requests.map(|request| request as _))?);
    let options = [PR_SET_NAME, PR_GET_NAME, PR_SET_PDEATHSIG];
    rules.insert(SYS_prctl, one_of(0, &options.map(|it| it as u64))?);

    let refuse = SeccompAction::Errno(ENOSYS as u32);
    let allow = SeccompAction::Allow;
    SeccompFilter::new(rules, refuse, allow, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn answered(is_gated: bool) -> Result<interception::Filter, BackendError> {
    let mut rules = always(&[ANSWERED, ANSWERED_HERE, UNSUPPORTED]);

    // The last flags are those with which libc opens shared memory.
    let opening = |argument| {
        [O_CREAT as u64, UNNAMED_FILE, (O_RDWR | O_NOFOLLOW) as u64]
            .map(|flags| rule(argument, SeccompCmpOp::MaskedEq(flags), flags))
            .into_iter()
            .collect::<Result<_, _>>()
    };
    rules.insert(SYS_openat, opening(2)?);
    rules.insert(SYS_unlinkat, one_of(0, &[AT_FDCWD.cast_unsigned().into()])?);
    #[cfg(target_arch = "x86_64")]
    rules.extend([(SYS_open, opening(1)?), (SYS_unlink, Vec::new())]);

    let handles_children = SeccompRule::new(vec![
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, SIGCHLD as u64)?,
        SeccompCondition::new(1, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?,
    ])?;
    rules.insert(SYS_rt_sigaction, vec![handles_children]);
    if is_gated {
        rules.extend(network::on_sockets()?);
    }
    interception::Filter::new(rules)
}

fn always(lists: &[&[c_long]]) -> BTreeMap<c_long, Vec<SeccompRule>> {
    let calls = lists.concat().into_iter();
    calls.map(|call| (call, Vec::new())).collect()
}

fn rule(argument: u8, comparison: SeccompCmpOp, value: u64) -> Result<SeccompRule, BackendError> {
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)?;
    SeccompRule::new(vec![condition])
}

fn one_of(argument: u8, values: &[u64]) -> Result<Vec<SeccompRule>, BackendError> {
    values
        .iter()
        .map(|&value| rule(argument, SeccompCmpOp::Eq, value))
        .collect()
}
