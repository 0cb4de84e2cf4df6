//! One release of a provider for one platform, unpacked.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use crate::Error;
use crate::os::{CachePart, HostSettings, Scratch, disk};
use crate::provider::failed;
use crate::report::Result;

const MAX_BYTES: u64 = 4 << 30;
const MAX_FILES: usize = 10_000;

pub(super) struct Package(PathBuf);

impl Package {
    pub fn at(dir: PathBuf) -> Option<Self> {
        dir.is_dir().then_some(Self(dir))
    }

    /// Unpacks `zip`. The package appears at `place` whole and verified, or not at all. Two
    /// processes may unpack it at once.
    pub fn unpack(
        host: &HostSettings,
        zip: &[u8],
        hashes: &[String],
        place: PathBuf,
    ) -> Result<Self> {
        let parent = place.parent().unwrap_or(&place);
        disk::create_private_dir(parent).map_err(|cause| Error::file("create", parent, cause))?;
        let scratch = Scratch::new_in(parent)?;

        // A `zh:` hash is that of the zip. An `h1:` hash can be checked only after unpacking.
        let zip_hash = format!("zh:{}", disk::digest(zip));
        let is_vouched = hashes.is_empty() || hashes.contains(&zip_hash);
        let mismatch = || failed("the package does not match its checksum");
        if !is_vouched && !hashes.iter().any(|hash| hash.starts_with("h1:")) {
            return Err(mismatch());
        }

        let unpacked = Self(scratch.path().join("package"));
        extract(zip, &unpacked.0)
            .map_err(|cause| failed(format!("the package cannot be unpacked: {cause}")))?;
        if !is_vouched && !unpacked.has_one_of(host, hashes)? {
            return Err(mismatch());
        }

        let package = Self(place);
        let placed = disk::write_private(&package.zip_hash_file(), zip_hash.as_bytes())
            .and_then(|()| fs::rename(&unpacked.0, &package.0));
        match placed {
            Err(cause) if !package.0.is_dir() => Err(Error::file("create", &package.0, cause)),
            _ => Ok(package),
        }
    }

    /// Whether the package has one of `hashes`. The hash of its zip (`zh:`) is known only if tfbox
    /// unpacked it; the hash of its files (`h1:`) is worked out here.
    pub fn has_one_of(&self, host: &HostSettings, hashes: &[String]) -> Result<bool> {
        let is_ours = host
            .open_cache(CachePart::Providers)
            .is_ok_and(|cache| self.0.starts_with(cache));
        if is_ours
            && fs::read_to_string(self.zip_hash_file())
                .is_ok_and(|zip_hash| hashes.contains(&zip_hash))
        {
            return Ok(true);
        }

        let digests = self
            .digests()
            .map_err(|cause| Error::file("read", &self.0, cause))?;
        let lines: String = digests
            .iter()
            .map(|(path, digest)| format!("{digest}  {path}\n"))
            .collect();
        Ok(hashes.contains(&format!("h1:{}", STANDARD.encode(Sha256::digest(lines)))))
    }

    /// The canonical path of the provider's executable.
    pub fn program(&self, r#type: &str) -> Result<PathBuf> {
        let prefix = format!("terraform-provider-{type}");
        let entries = self
            .0
            .read_dir()
            .map_err(|cause| Error::file("read", &self.0, cause))?
            .flatten();
        let is_named = |entry: &fs::DirEntry| {
            let name = entry.file_name();
            name.to_string_lossy()
                .strip_prefix(&prefix)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
        };
        let is_program = |path: &PathBuf| {
            path.metadata().is_ok_and(|metadata| {
                metadata.is_file() && metadata.permissions().mode() & 0o111 != 0
            })
        };

        let program = entries
            .filter(is_named)
            .map(|entry| entry.path())
            .filter(is_program)
            .min();
        let program = program.and_then(|path| path.canonicalize().ok());
        program.ok_or_else(|| failed(format!("{} has no executable {prefix}", self.0.display())))
    }

    fn zip_hash_file(&self) -> PathBuf {
        self.0.with_extension("zh")
    }

    /// The SHA-256 of each file, by its path in the package.
    fn digests(&self) -> io::Result<BTreeMap<String, String>> {
        let mut digests = BTreeMap::new();
        let mut pending = vec![String::new()];
        while let Some(dir) = pending.pop() {
            for entry in self.0.join(&dir).read_dir()? {
                let entry = entry?;
                let name = format!("{dir}{}", entry.file_name().to_string_lossy());
                if entry.file_type()?.is_dir() {
                    pending.push(name + "/");
                    continue;
                }

                let mut file = File::open(entry.path())?;
                let mut hasher = Sha256::new();
                let mut buffer = vec![0; 1 << 16];
                while let length @ 1.. = file.read(&mut buffer)? {
                    hasher.update(&buffer[..length]);
                }
                digests.insert(name, disk::hex(&hasher.finalize()));
            }
        }
        Ok(digests)
    }
}

/// Every entry becomes a plain file, so no link is made or followed.
fn extract(zip: &[u8], into: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(zip))?;
    if archive.len() > MAX_FILES {
        return Err(io::Error::other("it has more than 10,000 files"));
    }

    let mut bytes_left = MAX_BYTES;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let path = entry
            .enclosed_name()
            .map(|name| disk::normalize(into, name))
            .filter(|path| path.starts_with(into));
        let path = path.ok_or_else(|| io::Error::other("a path in it leads out"))?;
        if entry.is_dir() {
            continue;
        }

        // Zips made on Windows have no modes.
        let is_program = entry.unix_mode().is_some_and(|mode| mode & 0o111 != 0)
            || path
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with("terraform-provider-"));
        disk::create_private_dir(path.parent().unwrap_or(into))?;
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(if is_program { 0o700 } else { 0o600 })
            .open(path)?;

        let written = io::copy(&mut entry.take(bytes_left + 1), &mut file)?;
        bytes_left = bytes_left
            .checked_sub(written)
            .ok_or_else(|| io::Error::other("it holds more than 4 GiB"))?;
        file.sync_all()?;
    }
    Ok(())
}
