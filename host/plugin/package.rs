//! One release of a provider for one platform, unpacked, and the hash by which a lock file knows it.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::eviction::Lease;
use crate::os::{CachePart, HostSettings, disk};

/// The length of `h1:` with a SHA-256 in base64.
const HASH_LENGTH: usize = 47;

#[derive(Clone)]
pub(crate) struct Package {
    /// The directory, resolved.
    pub dir: PathBuf,
    /// The hash of its files, as in a lock file: `h1:` and base64.
    pub hash: String,
    _lease: Option<Lease>,
}

/// Each file's metadata, by its path in the package.
type Files = BTreeMap<String, Metadata>;

impl Package {
    /// Works out the hash of the files in `dir`, blocking the thread. That takes a second for a large
    /// provider, so it is remembered for as long as the files are provably the same.
    pub fn open(host: &HostSettings, dir: &Path) -> io::Result<Self> {
        let dir = dir.canonicalize()?;
        let _lease = Lease::on(host, &dir);
        let start = SystemTime::now();
        let files = list(&dir)?;
        let name = stamp(&files);
        let notes = host.open_cache(CachePart::Providers).ok();
        let notes = notes.map(|cache| cache.join("hashes"));

        let noted = notes
            .as_ref()
            .map(|notes| fs::read_to_string(notes.join(&name)));
        if let Some(Ok(hash)) = noted
            && hash.len() == HASH_LENGTH
        {
            return Ok(Self { dir, hash, _lease });
        }

        let hash = hash(&dir, &files)?;
        if let Some(notes) = notes
            && files.values().all(|file| has_settled(file, start))
            && stamp(&list(&dir)?) == name
        {
            let _ = disk::create_private_dir(&notes)
                .and_then(|()| disk::write_private(&notes.join(name), hash.as_bytes()));
        }
        Ok(Self { dir, hash, _lease })
    }

    /// Whether the files are still those that [`open`](Self::open) found.
    pub fn is_unaltered(&self, host: &HostSettings) -> bool {
        Self::open(host, &self.dir).is_ok_and(|now| now.hash == self.hash)
    }

    /// A name for the content, which is safe as that of a file.
    pub fn name(&self) -> String {
        Self::name_of(&self.hash)
    }

    pub(super) fn name_of(hash: &str) -> String {
        disk::digest(hash.as_bytes())[..32].to_owned()
    }

    /// The executable of the provider `type`, which the CLI would run.
    pub fn program(&self, r#type: &str) -> Option<PathBuf> {
        let prefix = format!("terraform-provider-{type}");
        let is_named = |entry: &fs::DirEntry| {
            let name = entry.file_name();
            name.to_string_lossy()
                .strip_prefix(&prefix)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
        };
        let is_program = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
        };
        let entries = self.dir.read_dir().ok()?.flatten().filter(is_named);
        entries.map(|entry| entry.path()).filter(is_program).min()
    }
}

/// As in the CLI, a link to a file counts as that file.
fn list(top: &Path) -> io::Result<Files> {
    let mut files = Files::new();
    let mut pending = vec![String::new()];
    while let Some(dir) = pending.pop() {
        for entry in top.join(&dir).read_dir()? {
            let entry = entry?;
            let name = format!("{dir}{}", entry.file_name().to_string_lossy());
            if entry.file_type()?.is_dir() {
                pending.push(name + "/");
                continue;
            }
            let metadata = entry.path().metadata()?;
            if !metadata.is_file() {
                return Err(io::Error::other(format!("{name} is no plain file")));
            }
            files.insert(name, metadata);
        }
    }
    Ok(files)
}

/// A digest of the files' identities. Any write moves a file's change time, which no program can set.
fn stamp(files: &Files) -> String {
    let line = |(name, file): (&String, &Metadata)| {
        let times = [
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ];
        format!(
            "{name:?} {} {} {} {times:?}\n",
            file.dev(),
            file.ino(),
            file.len()
        )
    };
    disk::digest(files.iter().map(line).collect::<String>().as_bytes())
}

/// Whether a write after `now` would give the file another change time. The clock of files ticks
/// every few milliseconds, and on some file systems every two seconds.
fn has_settled(file: &Metadata, now: SystemTime) -> bool {
    let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 20 });
    let changed = Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
    now.duration_since(SystemTime::UNIX_EPOCH)
        .is_ok_and(|now| changed + tick < now)
}

/// Go's `dirhash`: the SHA-256 of a list of each file's SHA-256 and path.
fn hash(dir: &Path, files: &Files) -> io::Result<String> {
    let mut list = Sha256::new();
    let mut buffer = vec![0; 1 << 18];
    for name in files.keys() {
        let mut file = File::open(dir.join(name))?;
        let mut hasher = Sha256::new();
        while let length @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        list.update(format!("{}  {name}\n", disk::hex(&hasher.finalize())));
    }
    Ok(format!("h1:{}", STANDARD.encode(list.finalize())))
}
