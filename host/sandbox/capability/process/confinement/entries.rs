//! Makes and changes entries of the scratch space on a program's behalf.
//!
//! Landlock lets the program make no entry anywhere, so the host can count them all, and a call
//! that would make one elsewhere can be left to the kernel to refuse. Landlock does not govern modes
//! and times, so those calls never continue.

use std::ffi::OsString;
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::scratch_space::{ScratchSpace, path_of};
use crate::os::interception::{Call, Memory, Reply};

/// A path as a call gives it: the descriptor that it starts from, and the address of its text.
#[derive(Clone, Copy)]
pub(super) struct At(pub RawFd, pub u64);

/// A call whose arguments the host can read.
pub(super) struct Request<'a> {
    pub call: &'a Call,
    pub memory: Memory,
    pub space: &'a ScratchSpace,
}

/// Where libc keeps the semaphores and memory that processes share, as Python's `multiprocessing`
/// does. No variable can move it, so the host puts its files in the scratch space.
const SHARED_MEMORY: &str = "/dev/shm";

const DONE: io::Result<Reply> = Ok(Reply::Return(0));

impl Request<'_> {
    /// An `open` that may make a file, or may be of shared memory.
    pub fn open(&self, at: At, flags: u64, mode: u64) -> io::Result<Reply> {
        let flags = OFlags::from_bits_retain(flags as u32);
        let path = self.path(at)?;
        let Some((dir, name)) = self.place(&path).filter(|_| !flags.contains(OFlags::PATH)) else {
            return Ok(Reply::Continue);
        };
        let give = |file| Ok(Reply::Return(self.call.give(file, None, flags)?.into()));
        let kept = flags & (OFlags::RWMODE | OFlags::APPEND | OFlags::NONBLOCK | OFlags::TRUNC);

        if flags.contains(OFlags::CREATE) {
            let new = OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            match fs::openat(&dir, &name, kept | new, self.new_mode(mode)?) {
                Err(Errno::EXIST) if !flags.contains(OFlags::EXCL) => {}
                created => {
                    let file = created?;
                    // A file that cannot be counted must not stay for the program to fill.
                    self.space.count_file(&file).inspect_err(|_| {
                        let _ = fs::unlinkat(&dir, &name, AtFlags::empty());
                    })?;
                    return give(file);
                }
            }
        }
        if !self.is_shared_memory(&path) {
            return Ok(Reply::Continue);
        }

        // Opening a pipe would make the host wait.
        let file = self.existing(&path, false, Errno::ACCESS)?;
        if !FileType::from_raw_mode(fs::fstat(&file)?.st_mode).is_file() {
            return Err(Errno::ACCESS.into());
        }
        give(fs::open(
            path_of(&file),
            kept | OFlags::CLOEXEC,
            Mode::empty(),
        )?)
    }

    /// Landlock lets the program remove its files, but for shared memory it has another path.
    pub fn unlink(&self, at: At, flags: u64) -> io::Result<Reply> {
        let path = self.path(at)?;
        let Some((dir, name)) = self
            .is_shared_memory(&path)
            .then(|| self.place(&path))
            .flatten()
        else {
            return Ok(Reply::Continue);
        };
        fs::unlinkat(dir, name, AtFlags::from_bits_retain(flags as u32))?;
        DONE
    }

    pub fn make_dir(&self, at: At, mode: u64) -> io::Result<Reply> {
        let mode = self.new_mode(mode)?;
        self.make(at, |dir, name| fs::mkdirat(dir, name, mode))
    }

    /// `mknod`, which may make only a pipe.
    pub fn make_node(&self, at: At, mode: u64) -> io::Result<Reply> {
        if FileType::from_raw_mode(mode as u32) != FileType::Fifo {
            return Err(Errno::PERM.into());
        }
        let mode = self.new_mode(mode)?;
        self.make(at, |dir, name| {
            fs::mknodat(dir, name, FileType::Fifo, mode, 0)
        })
    }

    pub fn symlink(&self, target: u64, at: At) -> io::Result<Reply> {
        let target = self.memory.read_path(target)?;
        self.make(at, |dir, name| fs::symlinkat(target, dir, name))
    }

    pub fn link(&self, from: At, to: At, flags: u64) -> io::Result<Reply> {
        let follows = AtFlags::from_bits_retain(flags as u32).contains(AtFlags::SYMLINK_FOLLOW);
        let source = self.existing(&self.path(from)?, follows, Errno::XDEV)?;
        self.make(to, |dir, name| {
            fs::linkat(CWD, path_of(&source), dir, name, AtFlags::SYMLINK_FOLLOW)
        })
    }

    pub fn rename(&self, from: At, to: At, flags: u64) -> io::Result<Reply> {
        let places = (self.place(&self.path(from)?), self.place(&self.path(to)?));
        let (Some((from_dir, from_name)), Some((to_dir, to_name))) = places else {
            return Ok(Reply::Continue);
        };
        let flags = RenameFlags::from_bits_retain(flags as u32) - RenameFlags::WHITEOUT;
        fs::renameat_with(from_dir, from_name, to_dir, to_name, flags)?;
        DONE
    }

    pub fn set_mode(&self, at: At, mode: u64) -> io::Result<Reply> {
        let file = self.existing(&self.path(at)?, true, Errno::PERM)?;
        fs::chmod(path_of(&file), plain(mode))?;
        DONE
    }

    /// `utimensat`.
    pub fn set_times(&self, at: At, address: u64, flags: u64) -> io::Result<Reply> {
        let follows = !AtFlags::from_bits_retain(flags as u32).contains(AtFlags::SYMLINK_NOFOLLOW);
        let file = self.existing(&self.path(at)?, follows || at.1 == 0, Errno::PERM)?;

        let time = |offset: u64| {
            let mut words = [[0; 8], i64::to_ne_bytes(fs::UTIME_NOW)];
            if address != 0 {
                let address = address.saturating_add(offset);
                self.memory.read(address, words.as_flattened_mut())?;
            }
            let [tv_sec, tv_nsec] = words.map(i64::from_ne_bytes);
            io::Result::Ok(Timespec { tv_sec, tv_nsec })
        };
        let times = Timestamps {
            last_access: time(0)?,
            last_modification: time(16)?,
        };
        fs::utimensat(CWD, path_of(&file), &times, AtFlags::empty())?;
        DONE
    }

    /// The path by which the host reaches what the caller means by `path`, from `start`.
    pub fn reach(&self, start: RawFd, path: &Path) -> PathBuf {
        if let Ok(own) = path.strip_prefix("/proc/self") {
            self.call.entry("").join(own)
        } else if let Some(name) = path.file_name()
            && path.parent() == Some(Path::new(SHARED_MEMORY))
        {
            self.space.shared_memory_dir().join(name)
        } else if start == libc::AT_FDCWD {
            self.call.entry("cwd").join(path)
        } else {
            self.call.entry(&format!("fd/{start}")).join(path)
        }
    }

    /// The directory and the name of an entry, if the directory is in the scratch space.
    pub fn place(&self, path: &Path) -> Option<(OwnedFd, OsString)> {
        let dir = self.existing(path.parent()?, true, Errno::ACCESS).ok()?;
        Some((dir, path.file_name()?.to_owned()))
    }

    /// Takes hold of a file without opening it. Fails with `outside` unless it is in the scratch space.
    pub fn existing(&self, path: &Path, follows: bool, outside: Errno) -> io::Result<OwnedFd> {
        let mut flags = OFlags::PATH | OFlags::CLOEXEC;
        flags.set(OFlags::NOFOLLOW, !follows);
        let file = fs::open(path, flags, Mode::empty())?;
        if !self.space.holds(&file) {
            return Err(outside.into());
        }
        Ok(file)
    }

    fn is_shared_memory(&self, path: &Path) -> bool {
        path.parent() == Some(&self.space.shared_memory_dir())
    }

    /// With no address, it is the descriptor's own file.
    fn path(&self, At(start, address): At) -> io::Result<PathBuf> {
        if address == 0 {
            return Ok(self.call.entry(&format!("fd/{start}")));
        }
        let path = self.memory.read_path(address)?;
        if path.as_os_str().is_empty() {
            return Err(Errno::NOENT.into());
        }
        Ok(self.reach(start, &path))
    }

    fn make(
        &self,
        at: At,
        make: impl FnOnce(OwnedFd, OsString) -> Result<(), Errno>,
    ) -> io::Result<Reply> {
        let Some((dir, name)) = self.place(&self.path(at)?) else {
            return Ok(Reply::Continue);
        };
        make(dir, name)?;
        self.space.count_entry();
        DONE
    }

    fn new_mode(&self, mode: u64) -> io::Result<Mode> {
        Ok(plain(mode & !u64::from(self.call.umask()?.bits())))
    }
}

/// A mode with no special bits, by which the owner can read and write. A process that runs a file
/// which it cannot read is hidden from the host.
fn plain(mode: u64) -> Mode {
    Mode::from_bits_truncate(mode as u32 & 0o777) | Mode::RUSR | Mode::WUSR
}
