//! The host's own use of the file system.

mod paths;

use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
pub(crate) use paths::{MAX_LINKS, MAX_PATH_BYTES, follow, locate, normalize, relative, resolve};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::Error;
use crate::literal::source;
use crate::report::Result;

/// The most that a configuration, module or variables file may hold.
pub(crate) const MAX_TEXT_BYTES: u64 = 64 << 20;

/// Reads all of `reader`, or fails with `FileTooLarge` soon after `limit` bytes.
pub(crate) fn read_at_most(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader
        .take(limit.saturating_add(1))
        .read_to_end(&mut bytes)?;
    at_most(bytes, limit)
}

/// As [`read_at_most`], for one of a child's outputs.
pub(crate) async fn drain(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit.saturating_add(1))
            .read_to_end(&mut bytes)
            .await?;
    }
    at_most(bytes, limit)
}

fn at_most(bytes: Vec<u8>, limit: u64) -> io::Result<Vec<u8>> {
    require_at_most(bytes.len() as u64, limit).map(|()| bytes)
}

fn require_at_most(size: u64, limit: u64) -> io::Result<()> {
    if size > limit {
        let message = format!("it is larger than {}", ByteSize(limit));
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(())
}

/// As [`read_at_most`], but a file that is too large already is refused unread.
pub(crate) fn read_open(file: &File, limit: u64) -> io::Result<Vec<u8>> {
    require_at_most(file.metadata()?.len(), limit)?;
    read_at_most(file, limit)
}

pub(crate) fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_open(&File::open(path)?, limit)
}

/// Reads a file that a person wrote, from the directory `dir`.
pub(crate) fn read_text(dir: &Path, name: &str) -> Result<String> {
    source::decode(name, &read_named(dir, name)?).map_err(Error::invalid)
}

/// As [`read_text`], for a file that the CLI reads too: it allows any bytes in a comment.
pub(crate) fn read_lossy(dir: &Path, name: &str) -> Result<String> {
    let text = String::from_utf8_lossy(&read_named(dir, name)?).into_owned();
    source::decode(name, text.as_bytes()).map_err(Error::invalid)
}

/// Reads a file without waiting on a FIFO, which someone else's code may have put in its place.
fn read_named(dir: &Path, name: &str) -> Result<Vec<u8>> {
    let read = || {
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(dir.join(name))?;
        if file.metadata()?.file_type().is_fifo() {
            return Err(io::Error::other("it is a pipe, and no file"));
        }
        read_open(&file, MAX_TEXT_BYTES)
    };
    read().map_err(|cause| Error::invalid(format!("cannot read {name}: {cause}")))
}

/// Runs work on many or large files on a blocking thread. It goes on to its end if the future is
/// dropped.
pub(crate) async fn off_executor<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|cause| Error::system("use the disk", cause))
}

/// Replaces `path` in one step, and durably, with a file that only its owner can read.
pub(crate) fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    copy_private(path, content)
}

/// Whether `path` is what a killed [`write_private`] leaves.
pub(crate) fn is_half_written(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b".tfbox"))
        && path.is_file()
}

/// As [`write_private`], in a directory that is created if need be.
pub(crate) fn save_private(path: &Path, content: &[u8]) -> Result<()> {
    let saved = create_private_dir(path.parent().unwrap_or(path))
        .and_then(|()| write_private(path, content));
    saved.map_err(|cause| Error::file("write", path, cause))
}

/// Reads one of tfbox's own JSON files, which has its format under `version`. No error quotes it.
/// `remedy` is for one that is damaged.
pub(crate) fn parse_versioned<T: DeserializeOwned>(
    path: &Path,
    bytes: &[u8],
    known: u32,
    remedy: &str,
) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let name = path.display();
    let damaged = |cause: serde_json::Error| {
        Error::invalid(format!(
            "{name} is damaged at line {}, column {}",
            cause.line(),
            cause.column()
        ))
        .with_help(remedy)
    };

    let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version != known {
        return Err(Error::invalid(format!(
            "{name} has format {version}, and this tfbox reads {known}"
        ))
        .with_help("upgrade tfbox"));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

/// As [`write_private`], for content of any size.
pub(crate) fn copy_private(path: &Path, mut content: impl Read) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new().prefix(".tfbox").tempfile_in(dir)?;
    io::copy(&mut content, file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(dir)?.sync_all()
}

/// Replaces a user's own file in one step. A link to it stays one, and it keeps its mode.
pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    replace_entry(
        &path.canonicalize().unwrap_or_else(|_| path.to_owned()),
        content,
    )
}

/// As [`replace`], except that a link is replaced and not followed.
pub(crate) fn replace_entry(path: &Path, content: &[u8]) -> io::Result<()> {
    let mode = Permissions::from_mode(0o666);
    let dir = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new()
        .prefix(".tfbox")
        .permissions(mode)
        .tempfile_in(dir)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)
        .map(drop)
        .map_err(|failure| failure.error)
}

/// As [`replace`], and the file keeps its byte-order mark and its line endings.
pub(crate) fn replace_text(path: &Path, text: &str) -> Result<()> {
    let old = std::fs::read_to_string(path).unwrap_or_default();
    let mark = if old.starts_with('\u{feff}') {
        "\u{feff}"
    } else {
        ""
    };
    let text = text.replace('\n', if old.contains("\r\n") { "\r\n" } else { "\n" });
    replace(path, format!("{mark}{text}").as_bytes())
        .map_err(|cause| Error::file("write", path, cause))
}

/// Resolves a directory that the user named.
pub(crate) fn open_dir(named: &Path) -> Result<PathBuf> {
    let dir = named
        .canonicalize()
        .and_then(|dir| dir.read_dir().map(|_| dir));
    dir.map_err(|cause| Error::invalid(format!("cannot open {}: {cause}", named.display())))
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Removes a file; one that is already gone is no error.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::file("remove", path, cause))
        }
        _ => Ok(()),
    }
}

/// The SHA-256 of `content`, in lower-case hexadecimal.
pub(crate) fn digest(content: &[u8]) -> String {
    hex(&Sha256::digest(content))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
