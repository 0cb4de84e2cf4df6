//! Has the host answer chosen system calls of a child and its descendants, by seccomp's user
//! notification.
//!
//! The caller's other threads can change its memory and descriptors at any time. So a call may
//! [continue](Reply::Continue) only if that is safe whatever they hold. For any other, the host does
//! the work itself, on its own copy of the arguments.

#![expect(unsafe_code, reason = "no safe crate wraps seccomp's notifications")]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompFilter, SeccompRule, sock_filter,
};

use super::session::{self, Session};

/// The x32 interface of x86-64 has the same calls under numbers from this one on.
const X32_CALLS: u32 = 0x4000_0000;

/// A filter that stops some calls for the host, refuses those of x32, and lets all others pass.
pub(crate) struct Filter(BpfProgram);

impl Filter {
    pub fn new(rules: BTreeMap<i64, Vec<SeccompRule>>) -> Result<Self, BackendError> {
        // seccompiler has no action for a notification, so another stands in for it.
        let stand_in = SeccompAction::Trace(0);
        let arch = std::env::consts::ARCH.try_into()?;
        let mut program: BpfProgram =
            SeccompFilter::new(rules, SeccompAction::Allow, stand_in, arch)?.try_into()?;
        for instruction in &mut program {
            let is_return = u32::from(instruction.code) == libc::BPF_RET | libc::BPF_K;
            if is_return && instruction.k == libc::SECCOMP_RET_TRACE {
                instruction.k = libc::SECCOMP_RET_USER_NOTIF;
            }
        }

        let instruction = |code: u32, k, jf| sock_filter {
            code: code as u16,
            jt: 0,
            jf,
            k,
        };
        let refuse_x32 = [
            instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
            instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_CALLS, 1),
            instruction(
                libc::BPF_RET | libc::BPF_K,
                libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
                0,
            ),
        ];
        Ok(Self([&refuse_x32[..], &program].concat()))
    }

    /// Says why this system does not let the host answer a child's calls, if it does not. That is so
    /// when tfbox's own calls are intercepted.
    pub fn probe(&self) -> Result<(), String> {
        // A filter binds only the thread that installs it.
        let installed = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, || self.install())?;
            thread.join().map_err(|_| io::ErrorKind::Other)?
        });
        installed.map_err(|cause| {
            format!("this system does not let tfbox answer a program's system calls ({cause})")
        })?;
        if !Session::can_be_seen() {
            return Err("/proc does not show tfbox's own processes".to_owned());
        }

        let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        if matches!(yama.trim(), "2" | "3") {
            return Err(
                "`kernel.yama.ptrace_scope` is above 1, so tfbox cannot read a program's requests"
                    .to_owned(),
            );
        }
        Ok(())
    }

    /// Returns the two ends by which a child hands its calls over to the host.
    pub fn into_handover(self) -> io::Result<(ChildEnd, HostEnd)> {
        let (ours, theirs) = UnixStream::pair()?;
        let child = ChildEnd {
            filter: self,
            socket: theirs,
        };
        Ok((child, HostEnd(ours)))
    }

    fn install(&self) -> io::Result<OwnedFd> {
        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog {
            len: self.0.len() as u16,
            filter: self.0.as_ptr().cast_mut().cast(),
        };
        // Without the second flag, a signal would restart a call that the host has performed.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: the kernel only reads the program, whose instructions have its layout.
        match unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the call has returned a new descriptor.
            listener => Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) }),
        }
    }
}

pub(crate) struct ChildEnd {
    filter: Filter,
    socket: UnixStream,
}

impl ChildEnd {
    /// Installs the filter, between `fork` and `exec`. Nobody answers until after `exec`, so the
    /// filter must not stop that, or `sendmsg`. It makes only system calls, and does not allocate.
    pub fn enter(&self) -> io::Result<()> {
        let listener = self.filter.install()?;
        let sent = [listener.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&sent));
        let data = [IoSlice::new(&[0])];
        sendmsg(&self.socket, &data, &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }
}

pub(crate) struct HostEnd(UnixStream);

impl HostEnd {
    /// Takes the listener from a child that has started.
    pub fn listen(self) -> io::Result<Listener> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
        recvmsg(
            &self.0,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            flags,
        )?;

        let listener = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        listener
            .map(|listener| Listener(listener.into()))
            .ok_or_else(|| io::Error::other("the child has not handed over its system calls"))
    }
}

/// It is readable while a call waits. Once it is dropped with its calls, any others fail with `ENOSYS`.
#[derive(Clone)]
pub(crate) struct Listener(Arc<OwnedFd>);

impl Listener {
    pub fn has_call(&self) -> io::Result<bool> {
        let mut waiting = [PollFd::new(self, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waiting, Some(&Timespec::default())))?;
        Ok(waiting[0].revents().contains(PollFlags::IN))
    }

    /// Takes the call that waits. Returns `None` if its caller has been interrupted meanwhile.
    pub fn receive(&self) -> io::Result<Option<Call>> {
        // SAFETY: the structure holds only integers, and the kernel wants them zero.
        let mut notice: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: this request takes that structure.
        match unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) } {
            Ok(_) => Ok(Some(Call {
                number: notice.data.nr.into(),
                arguments: notice.data.args,
                listener: self.clone(),
                id: notice.id,
                thread: notice.pid,
            })),
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {
                Ok(None)
            }
            Err(cause) => Err(cause),
        }
    }

    /// # Safety
    ///
    /// `T` must be the type that `request` takes.
    unsafe fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<RawFd> {
        // SAFETY: the descriptor is open, and the caller vouches for the type.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *argument) } {
            -1 => Err(io::Error::last_os_error()),
            result => Ok(result),
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(crate) enum Reply {
    /// The kernel performs the call, with whatever its pointers and descriptors lead to by then.
    Continue,
    Return(i64),
}

/// A system call whose caller waits for the host.
pub(crate) struct Call {
    pub number: i64,
    pub arguments: [u64; 6],
    pub thread: u32,
    listener: Listener,
    id: u64,
}

impl Call {
    /// Ends the call. An error becomes the caller's `errno`.
    pub fn answer(self, reply: io::Result<Reply>) {
        let (val, error, flags) = match reply {
            Ok(Reply::Continue) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Reply::Return(value)) => (value, 0, 0),
            Err(cause) => (0, -cause.raw_os_error().unwrap_or(libc::EINVAL), 0),
        };
        let mut response = libc::seccomp_notif_resp {
            id: self.id,
            val,
            error,
            flags,
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
        // SAFETY: this request takes that structure. It fails only if the caller has been killed.
        let _ = unsafe { self.listener.control(request, &mut response) };
    }

    /// Opens the caller's memory, which Yama or a security module may forbid.
    pub fn memory(&self) -> io::Result<Memory> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(self.entry("mem"));
        self.if_waiting(file).map(Memory)
    }

    /// The caller's entry `name` in `/proc`.
    pub fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }

    /// The flags of one of the caller's descriptors, `CLOEXEC` among them.
    pub fn flags_of(&self, descriptor: RawFd) -> io::Result<OFlags> {
        self.octal(&format!("fdinfo/{descriptor}"), "flags")
            .map(OFlags::from_bits_retain)
    }

    /// The inode behind the descriptor that is the first argument.
    pub fn inode_of_first(&self) -> io::Result<u64> {
        let entry = self.entry(&format!("fd/{}", self.arguments[0] as RawFd));
        Ok(entry.metadata().map_err(|_| Errno::BADF)?.ino())
    }

    /// Lets a `rt_sigaction` for `SIGCHLD` continue, with `SA_RESTART` added to its action. A call that
    /// waits for the host can be interrupted, and a shell such as dash does not expect that of `fork`.
    pub fn restarting_after_children(&self) -> Reply {
        // The flags follow the handler. If their address is bad, the kernel says so.
        let address = self.arguments[1].saturating_add(8);
        let _ = self.memory().and_then(|memory| {
            let [flags] = memory.read_words(address)?;
            memory.write(address, &(flags | libc::SA_RESTART as u64).to_ne_bytes())
        });
        Reply::Continue
    }

    pub fn umask(&self) -> io::Result<Mode> {
        self.octal("status", "Umask").map(Mode::from_bits_truncate)
    }

    /// Gives the caller a descriptor, as `number` or as its lowest free one, and returns which.
    pub fn give(
        &self,
        descriptor: OwnedFd,
        number: Option<RawFd>,
        flags: OFlags,
    ) -> io::Result<RawFd> {
        let mut addition = libc::seccomp_notif_addfd {
            id: self.id,
            flags: number.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: descriptor.as_raw_fd().cast_unsigned(),
            newfd: number.unwrap_or_default().cast_unsigned(),
            newfd_flags: (flags & OFlags::CLOEXEC).bits(),
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD;
        // SAFETY: this request takes that structure.
        unsafe { self.listener.control(request, &mut addition) }
    }

    fn octal(&self, entry: &str, key: &str) -> io::Result<u32> {
        let text = self.if_waiting(fs::read(self.entry(entry)))?;
        session::field(&text, key)
            .and_then(|digits| u32::from_str_radix(digits, 8).ok())
            .ok_or(Errno::BADF.into())
    }

    /// A caller that has died may have left its number to another process, so what was found under
    /// that number counts only if the call still waits.
    fn if_waiting<T>(&self, found: io::Result<T>) -> io::Result<T> {
        let mut id = self.id;
        let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
        // SAFETY: this request takes a call's number.
        unsafe { self.listener.control(request, &mut id) }?;
        found
    }
}

/// A caller's memory.
pub(crate) struct Memory(File);

impl Memory {
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0
            .read_exact_at(buffer, address)
            .map_err(|_| Errno::FAULT.into())
    }

    pub fn read_words<const N: usize>(&self, address: u64) -> io::Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.read(address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, address)
    }

    pub fn read_path(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = vec![0; libc::PATH_MAX as usize];
        // The read is short if the mapping ends first.
        let read = self.0.read_at(&mut bytes, address);
        let read = &bytes[..read.map_err(|_| Errno::FAULT)?];
        let length = read.iter().position(|&byte| byte == 0);
        bytes.truncate(length.ok_or(Errno::NAMETOOLONG)?);
        Ok(OsString::from_vec(bytes).into())
    }
}
