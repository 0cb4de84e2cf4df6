//! The processes of a session, as `/proc` shows them. Where `setsid` is denied, those are a child
//! and all of its descendants, whichever groups they make and whoever adopts them.

use std::collections::HashSet;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, io};

use rustix::process::{Pid, Signal, getpgid, getpid, kill_process};

/// A session, by its leader.
#[derive(Clone, Copy)]
pub(crate) struct Session(pub Pid);

impl Session {
    /// Whether `/proc` is there, and numbers processes as this one does.
    pub fn can_be_seen() -> bool {
        fs::read_link("/proc/self").is_ok_and(|own| own == Path::new(&getpid().to_string()))
    }

    /// Whether the process or thread `id` is in the session.
    #[expect(unsafe_code, reason = "rustix cannot return a kernel thread's session")]
    pub fn has(self, id: Pid) -> bool {
        // SAFETY: the call touches no memory.
        unsafe { libc::getsid(id.as_raw_pid()) == self.0.as_raw_pid() }
    }

    pub fn has_group(self, group: Pid) -> io::Result<bool> {
        let is_in_group = |&member: &Pid| getpgid(Some(member)) == Ok(group);
        Ok(self.processes()?.iter().any(is_in_group))
    }

    /// The members, with those that have ended and were not waited for.
    pub fn processes(self) -> io::Result<Vec<Pid>> {
        let mut members = Vec::new();
        for entry in fs::read_dir("/proc")? {
            let name = entry?.file_name();
            let id = name.to_str().and_then(|name| name.parse().ok());
            members.extend(id.and_then(Pid::from_raw).filter(|&id| self.has(id)));
        }
        Ok(members)
    }

    /// Kills every member. They must be unable to start new ones.
    pub fn kill(self) {
        let mut killed = HashSet::new();
        // A `fork` that was under way may add a member behind a search.
        loop {
            let before = killed.len();
            for process in self.processes().unwrap_or_default() {
                if killed.insert(process) {
                    let _ = kill_process(process, Signal::KILL);
                }
            }
            if killed.len() == before {
                return;
            }
        }
    }
}

/// Kills a session's members if this process dies first. They must then be unable to start new ones.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// Its input ends when this process does. A name in `stat` may hold anything, so the fields are
    /// counted from the last bracket of the last line.
    const SCRIPT: &str = r#"
        session=$1
        read -r _
        for dir in /proc/[0-9]*; do
            last=
            while read -r line; do last=$line; done <"$dir/stat"
            set -- ${last##*) }
            [ "$4" = "$session" ] && kill -KILL "${dir#/proc/}"
        done"#;

    pub fn start(session: Session) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", Self::SCRIPT, "tfbox-watchdog", &session.0.to_string()]);
        shell.env_clear().current_dir("/").process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        shell.spawn().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The directories of a process's threads in `/proc`.
pub(crate) fn threads(process: Pid) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(format!("/proc/{process}/task"));
    entries.into_iter().flatten().flatten().map(|it| it.path())
}

/// How many processes these count as: those that run, or else a share of all their threads.
///
/// An orphan that has ended stays until the program that adopted it ends. It holds only an id, and so
/// counts as one thread.
pub(crate) fn load(processes: &[Pid]) -> usize {
    /// Go's programs have a thread for each core, and one for each call that blocks.
    const THREADS_OF_PROCESS: usize = 32;

    let (mut running, mut threads) = (0, 0);
    for process in processes {
        let status = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
        let count = field(&status, "Threads").and_then(|count| count.parse().ok());
        let count: usize = count.unwrap_or_default();
        running += usize::from(count > 1 || field(&status, "State").is_some_and(|it| it != "Z"));
        threads += count;
    }
    running.max(threads / THREADS_OF_PROCESS)
}

/// The bytes of a process that no file on a disk backs, with those that it shares.
pub(crate) fn memory_of(process: Pid) -> u64 {
    bytes(
        process,
        "status",
        &["RssAnon", "RssShmem", "VmSwap", "VmPTE"],
    )
    .unwrap_or_default()
}

/// Whether the processes together hold more than `limit` bytes that no file backs.
pub(crate) fn hold_more_than(processes: &[Pid], limit: u64) -> bool {
    let rough = |&process: &Pid| memory_of(process);
    // This counts once what a parent shares with its children, and takes much longer.
    let exact = |process: &Pid| {
        let pages = bytes(
            *process,
            "smaps_rollup",
            &["Pss_Anon", "Pss_Shmem", "SwapPss"],
        );
        let tables = bytes(*process, "status", &["VmPTE"]);
        pages
            .and_then(|pages| Some(pages + tables?))
            .unwrap_or_else(|| rough(process))
    };
    processes.iter().map(rough).sum::<u64>() > limit
        && processes.iter().map(exact).sum::<u64>() > limit
}

/// The sum of some sizes in one of a process's files. A thread that has ended shows none, even if it
/// is the first.
fn bytes(process: Pid, file: &str, keys: &[&str]) -> Option<u64> {
    threads(process).find_map(|thread| {
        let text = fs::read(thread.join(file)).ok()?;
        let size = |key: &&str| Some(field(&text, key)?.parse::<u64>().ok()? << 10);
        keys.iter().map(size).sum()
    })
}

/// The first word after `key:` in a file of `/proc`, whose other lines need not be UTF-8.
pub(super) fn field<'a>(text: &'a [u8], key: &str) -> Option<&'a str> {
    let value = text
        .split(|&byte| byte == b'\n')
        .find_map(|line| line.strip_prefix(key.as_bytes())?.strip_prefix(b":"))?;
    str::from_utf8(value).ok()?.split_whitespace().next()
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_watchdog_kills_the_whole_session_once_its_input_ends() {
        let mut command = Command::new("setsid");
        command.args([
            "bash",
            "-c",
            "set -m; (echo; read -t 60 <> <(:); echo alive) & wait",
        ]);
        let mut leader = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut printed = leader.stdout.take().unwrap();
        let mut watchdog = Watchdog::start(Session(Pid::from_child(&leader))).unwrap();
        printed.read_exact(&mut [0]).unwrap();

        watchdog.0.stdin.take();
        assert_eq!(io::read_to_string(printed).unwrap(), "");
        assert!(!leader.wait().unwrap().success());
    }
}
