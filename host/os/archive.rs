//! Unpacks a tar.gz that nobody vouches for.

use std::cell::Cell;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions, Permissions, PermissionsExt};
use flate2::read::MultiGzDecoder;
use tar::EntryType;

use crate::report::Result;
use crate::{Error, printable};

/// The limit for all files together, once unpacked.
pub(crate) const MAX_BYTES: u64 = 512 << 20;

/// The limit on entries. Directories that a path only implies count too.
const MAX_ENTRIES: usize = 100_000;

/// The limit on symbolic links, each of which is followed to its end.
const MAX_LINKS: usize = 10_000;

const MAX_PATH_BYTES: usize = 1024;
const MAX_PATH_PARTS: usize = 64;

/// The limits for the headers of one entry, which the `tar` crate holds in memory, and for what
/// follows the last entry.
const MAX_HEADER_BYTES: u64 = 64 << 10;
const MAX_TRAILER_BYTES: u64 = 16 << 20;

/// What becomes of files' modes and times.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Metadata {
    /// Only whether a file is executable is kept, and an empty archive is taken for a mistake.
    Dropped,
    /// Both are kept, as upstream's runner keeps them: a provider that zips files would notice a
    /// change.
    Kept,
}

/// Fills the empty directory `into`. After an error it holds some of the files.
pub(crate) fn unpack(archive: impl Read, into: &Path, metadata: Metadata) -> Result<()> {
    let dir = Dir::open_ambient_dir(into, ambient_authority())
        .map_err(|cause| Error::file("open", into, cause))?;
    let mut unpacker = Unpacker {
        dir,
        metadata,
        bytes: 0,
        entries: 0,
        links: Vec::new(),
    };
    unpacker
        .read(archive)
        .and_then(|()| unpacker.link())
        .map_err(|cause| match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                Error::system("unpack the archive", cause)
            }
            _ => Error::invalid(printable(&format!(
                "the archive cannot be unpacked: {cause:.2048}"
            ))),
        })
}

struct Unpacker {
    dir: Dir,
    metadata: Metadata,
    bytes: u64,
    entries: usize,
    /// The symbolic links, each with its target. They are made last, so that nothing is written
    /// through one.
    links: Vec<(PathBuf, PathBuf)>,
}

/// Fails once it has given as many bytes as `allowance` says.
struct LimitedReader<'a, R> {
    reader: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer).map_err(|cause| {
            io::Error::other(format!(
                "it is not a tar.gz, or is damaged or cut short ({cause})"
            ))
        })?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance
            .set(left.ok_or_else(|| refusal("it has too much data outside its files"))?);
        Ok(length)
    }
}

impl Unpacker {
    fn read(&mut self, archive: impl Read) -> io::Result<()> {
        let allowance = Cell::new(MAX_HEADER_BYTES);
        let reader = LimitedReader {
            reader: MultiGzDecoder::new(archive),
            allowance: &allowance,
        };
        let mut archive = tar::Archive::new(reader);
        for entry in archive.entries()? {
            let mut entry = entry?;
            self.count()?;
            self.bytes = self.bytes.saturating_add(entry.size());
            if self.bytes > MAX_BYTES {
                return Err(refusal("its files hold more than 512 MiB"));
            }

            allowance.set(entry.size() + MAX_HEADER_BYTES);
            let name = entry.path()?.into_owned();
            self.add(&name, &mut entry)
                .map_err(|cause| about(&name, cause))?;
            io::copy(&mut entry, &mut io::sink())?;
            allowance.set(MAX_HEADER_BYTES);
        }

        // gzip's checksum comes last, so the rest must be read too.
        allowance.set(MAX_TRAILER_BYTES);
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
        if self.entries == 0 && self.metadata == Metadata::Dropped {
            Err(refusal("it is empty"))
        } else {
            Ok(())
        }
    }

    fn count(&mut self) -> io::Result<()> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(refusal("it has more than 100,000 entries"));
        }
        Ok(())
    }

    fn add(&mut self, name: &Path, entry: &mut tar::Entry<'_, impl Read>) -> io::Result<()> {
        let kind = entry.header().entry_type();
        // `git archive` keeps the commit's id in a global header, which is no file.
        if kind == EntryType::XGlobalHeader {
            return Ok(());
        }

        let path = inside(name)?;
        self.make_dirs(path.parent().unwrap_or(&path))?;
        let target = || Ok::<_, io::Error>(entry.link_name()?.unwrap_or_default().into_owned());
        match kind {
            EntryType::Directory if self.dir.is_dir(Path::new(".").join(&path)) => Ok(()),
            EntryType::Directory => self.dir.create_dir(&path),
            EntryType::Regular | EntryType::Continuous => self.write_file(&path, entry),
            EntryType::Link => self.dir.hard_link(inside(&target()?)?, &self.dir, &path),
            EntryType::Symlink => {
                let target = target()?;
                check_length(&target)?;
                if self.links.len() == MAX_LINKS {
                    return Err(refusal("the archive has more than 10,000 links"));
                }
                if climbs_out(&path, &target) {
                    return Err(refusal("it is a link that leads out of the archive"));
                }
                self.links.push((path, target));
                Ok(())
            }
            _ => Err(refusal("it is not a plain file, a directory or a link")),
        }
    }

    fn write_file(&self, path: &Path, entry: &mut tar::Entry<'_, impl Read>) -> io::Result<()> {
        let mode = match entry.header().mode()? {
            mode if self.metadata == Metadata::Kept => mode & 0o777,
            mode if mode & 0o111 == 0 => 0o644,
            _ => 0o755,
        };
        let mut file = self
            .dir
            .open_with(path, OpenOptions::new().write(true).create_new(true))?;
        if io::copy(entry, &mut file)? != entry.size() {
            return Err(refusal("it is cut short"));
        }

        file.set_permissions(Permissions::from_mode(mode))?;
        if self.metadata == Metadata::Kept
            && let Ok(seconds) = entry.header().mtime()
            && let Some(time) = UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
        {
            file.into_std().set_modified(time.min(SystemTime::now()))?;
        }
        Ok(())
    }

    fn make_dirs(&mut self, path: &Path) -> io::Result<()> {
        let is_missing = |dir: &&Path| !dir.as_os_str().is_empty() && !self.dir.is_dir(dir);
        let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
        for dir in missing.into_iter().rev() {
            self.count()?;
            self.dir.create_dir(dir)?;
        }
        Ok(())
    }

    /// Makes the symbolic links, and then checks them: where a chain leads shows only once all are
    /// there.
    fn link(&self) -> io::Result<()> {
        for (path, target) in &self.links {
            self.dir
                .symlink(target, path)
                .map_err(|cause| about(path, cause))?;
        }

        for (path, _) in &self.links {
            let problem = match self.dir.metadata(path) {
                Err(cause) if cause.raw_os_error() == Some(libc::ELOOP) => "it is a link in a loop",
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                    "it is a link that leads out of the archive"
                }
                // A link that leads nowhere may be waiting for a generated file.
                Ok(_) | Err(_) => continue,
            };
            return Err(about(path, refusal(problem)));
        }
        Ok(())
    }
}

fn check_length(path: &Path) -> io::Result<()> {
    if path.as_os_str().len() > MAX_PATH_BYTES || path.iter().count() > MAX_PATH_PARTS {
        return Err(refusal("a path has at most 1024 bytes and 64 parts"));
    }
    Ok(())
}

/// Returns an entry's name as a plain relative path.
fn inside(name: &Path) -> io::Result<PathBuf> {
    check_length(name)?;
    let part = |component| match component {
        Component::Normal(part) => Some(Ok(part)),
        Component::CurDir => None,
        _ => Some(Err(refusal("a path may not be absolute or hold `..`"))),
    };
    name.components().filter_map(part).collect()
}

/// Whether a link at `link` to `target` leaves the archive, judging by the names alone.
fn climbs_out(link: &Path, target: &Path) -> bool {
    let step = |depth: usize, component| match component {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    target
        .components()
        .try_fold(link.iter().count().saturating_sub(1), step)
        .is_none()
}

/// Adds the entry's name to an error.
fn about(name: &Path, cause: io::Error) -> io::Error {
    let name = name.to_string_lossy();
    let message = match cause.kind() {
        ErrorKind::AlreadyExists => format!("`{name:.200}` clashes with another entry"),
        _ => format!("`{name:.200}`: {cause}"),
    };
    io::Error::new(cause.kind(), message)
}

fn refusal(problem: &str) -> io::Error {
    io::Error::other(problem)
}
