//! The system calls that a confined program may make.
//!
//! Landlock leaves sockets, `chmod`, keyrings and much else alone, so this lists what is allowed.
//! Every other call fails with `ENOSYS`, which makes libc fall back from a new call to an old one.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Files, as far as Landlock lets them be opened.
    SYS_openat, SYS_openat2, SYS_close, SYS_close_range, SYS_read, SYS_readv, SYS_pread64,
    SYS_preadv, SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_lseek, SYS_splice,
    SYS_copy_file_range, SYS_fsync, SYS_fdatasync, SYS_ftruncate, SYS_getdents64, SYS_fstat,
    SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2,
    SYS_readlinkat, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_mkdirat, SYS_unlinkat, SYS_renameat2,
    SYS_linkat, SYS_symlinkat, SYS_umask, SYS_dup, SYS_dup3, SYS_pipe2,
    // Memory.
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_membarrier,
    // Children and threads. `setsid` and `setpgid` are missing, so none leaves the group.
    SYS_execve, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_futex, SYS_set_tid_address,
    SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity,
    // Its own signals, time and waiting.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
    SYS_sigaltstack, SYS_restart_syscall, SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep,
    SYS_gettimeofday, SYS_nanosleep, SYS_setitimer, SYS_timer_create, SYS_timer_settime,
    SYS_timer_delete, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    SYS_eventfd2,
    // Facts about itself.
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getuid, SYS_geteuid, SYS_getgid,
    SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_getrusage, SYS_times, SYS_uname,
    SYS_sysinfo, SYS_getrandom,
];

/// Older forms of the same calls.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_HERE: &[c_long] = &[
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_getdents, SYS_mkdir,
    SYS_rmdir, SYS_unlink, SYS_rename, SYS_renameat, SYS_link, SYS_symlink, SYS_dup2, SYS_pipe,
    SYS_poll, SYS_select, SYS_epoll_wait, SYS_fork, SYS_vfork, SYS_arch_prctl, SYS_alarm, SYS_pause,
    SYS_time, SYS_getpgrp, SYS_getrlimit,
];
#[cfg(not(target_arch = "x86_64"))]
const ALLOWED_HERE: &[c_long] = &[];

/// `may_signal` is for when Landlock keeps signals from leaving the confined processes.
pub(super) fn filter(may_signal: bool) -> Result<BpfProgram, String> {
    build(may_signal).map_err(|cause| format!("no seccomp filter can be built: {cause}"))
}

fn build(may_signal: bool) -> Result<BpfProgram, BackendError> {
    let signals: &[c_long] = if may_signal {
        &[SYS_kill, SYS_tkill, SYS_tgkill]
    } else {
        &[]
    };
    let always = ALLOWED.iter().chain(ALLOWED_HERE).chain(signals);
    let mut rules: BTreeMap<_, _> = always.map(|&call| (call, Vec::new())).collect();

    let rule = |argument, comparison, value| {
        SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            comparison,
            value,
        )?])
    };
    let one_of = |argument, values: &[u64]| {
        values
            .iter()
            .map(|&value| rule(argument, SeccompCmpOp::Eq, value))
            .collect::<Result<_, _>>()
    };

    // A new process may not be another's child, nor in a namespace that would give it capabilities.
    let escapes = SeccompCmpOp::MaskedEq((CLONE_NEWUSER | CLONE_PARENT) as u64);
    rules.insert(SYS_clone, vec![rule(0, escapes, 0)?]);
    // The limit on a process's data does not count shared anonymous memory, or a stack.
    let without = |flags: c_int| rule(3, SeccompCmpOp::MaskedEq((flags | MAP_GROWSDOWN) as u64), 0);
    rules.insert(
        SYS_mmap,
        vec![without(MAP_SHARED)?, without(MAP_ANONYMOUS)?],
    );
    rules.insert(SYS_prlimit64, one_of(0, &[0])?);
    // `fcntl` gets neither `F_SETOWN`, which sends signals, nor a lock that others would wait for.
    let controls = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL];
    rules.insert(
        SYS_fcntl,
        one_of(1, &controls.map(|control| control as u64))?,
    );
    let requests = [TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIOCLEX];
    rules.insert(SYS_ioctl, one_of(1, &requests.map(|request| request as _))?);

    let refuse = SeccompAction::Errno(ENOSYS as u32);
    let allow = SeccompAction::Allow;
    SeccompFilter::new(rules, refuse, allow, std::env::consts::ARCH.try_into()?)?.try_into()
}
