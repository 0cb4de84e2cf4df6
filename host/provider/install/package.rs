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
use crate::os::{Scratch, cache_dir, disk};
use crate::provider::failed;
use crate::report::Result;

const MAX_BYTES: u64 = 4 << 30;
const MAX_FILES: usize = 10_000;

pub(super) struct Package(PathBuf);

impl Package {
    pub fn at(dir: PathBuf) -> Option<Self> {
        dir.is_dir().then_some(Self(dir))
    }

    /// It appears at `place` whole and verified, or not at all. Two may unpack it at once.
    pub fn unpack(zip: &[u8], hashes: &[String], place: PathBuf) -> Result<Self> {
        let parent = place.parent().unwrap_or(&place);
        disk::create_private_dir(parent).map_err(|cause| Error::file("create", parent, cause))?;
        let (scratch, own) = (
            Scratch::new_in(parent)?,
            format!("zh:{}", disk::digest(zip)),
        );
        let is_vouched = hashes.is_empty() || hashes.contains(&own);
        let wrong = || failed("the package does not match its checksum");
        if !is_vouched && !hashes.iter().any(|it| it.starts_with("h1:")) {
            return Err(wrong());
        }
        let unpacked = Self(scratch.path().join("package"));
        extract(zip, &unpacked.0)
            .map_err(|cause| failed(format!("the package cannot be unpacked: {cause}")))?;
        if !is_vouched && !unpacked.has_one_of(hashes)? {
            return Err(wrong());
        }
        let package = Self(place);
        let placed = disk::write_private(&package.zip_hash_file(), own.as_bytes())
            .and_then(|()| fs::rename(&unpacked.0, &package.0));
        match placed {
            Err(cause) if !package.0.is_dir() => Err(Error::file("create", &package.0, cause)),
            _ => Ok(package),
        }
    }

    /// Knows the hash of its zip (`zh:`) only if tfbox unpacked it, and works out that of its files (`h1:`).
    pub fn has_one_of(&self, hashes: &[String]) -> Result<bool> {
        let is_ours = cache_dir::open(cache_dir::PROVIDERS).is_ok_and(|it| self.0.starts_with(it));
        if is_ours && fs::read_to_string(self.zip_hash_file()).is_ok_and(|it| hashes.contains(&it))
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

    /// Resolved.
    pub fn program(&self, r#type: &str) -> Result<PathBuf> {
        let start = format!("terraform-provider-{type}");
        let entries = self
            .0
            .read_dir()
            .map_err(|cause| Error::file("read", &self.0, cause))?
            .flatten();
        let is_named = |it: &fs::DirEntry| {
            let name = it.file_name();
            name.to_string_lossy()
                .strip_prefix(&start)
                .is_some_and(|it| it.is_empty() || it.starts_with(['_', '.']))
        };
        let is_program = |it: &PathBuf| {
            it.metadata()
                .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        let program = entries
            .filter(is_named)
            .map(|it| it.path())
            .filter(is_program)
            .min();
        let program = program.and_then(|it| it.canonicalize().ok());
        program.ok_or_else(|| failed(format!("{} has no executable {start}", self.0.display())))
    }

    fn zip_hash_file(&self) -> PathBuf {
        self.0.with_extension("zh")
    }

    fn digests(&self) -> io::Result<BTreeMap<String, String>> {
        let (mut digests, mut pending) = (BTreeMap::new(), vec![String::new()]);
        while let Some(dir) = pending.pop() {
            for entry in self.0.join(&dir).read_dir()? {
                let entry = entry?;
                let name = format!("{dir}{}", entry.file_name().to_string_lossy());
                if entry.file_type()?.is_dir() {
                    pending.push(name + "/");
                    continue;
                }
                let (mut file, mut hasher, mut buffer) =
                    (File::open(entry.path())?, Sha256::new(), vec![0; 1 << 16]);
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
    let (mut archive, mut left) = (zip::ZipArchive::new(Cursor::new(zip))?, MAX_BYTES);
    if archive.len() > MAX_FILES {
        return Err(io::Error::other("it has more than 10,000 files"));
    }
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let path = entry
            .enclosed_name()
            .map(|it| disk::normalize(into, it))
            .filter(|it| it.starts_with(into));
        let path = path.ok_or_else(|| io::Error::other("a path in it leads out"))?;
        if entry.is_dir() {
            continue;
        }
        // Zips made on Windows have no modes.
        let is_program = entry.unix_mode().is_some_and(|it| it & 0o111 != 0)
            || path
                .file_name()
                .is_some_and(|it| it.to_string_lossy().starts_with("terraform-provider-"));
        disk::create_private_dir(path.parent().unwrap_or(into))?;
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(if is_program { 0o700 } else { 0o600 })
            .open(path)?;
        let written = io::copy(&mut entry.take(left + 1), &mut file)?;
        left = left
            .checked_sub(written)
            .ok_or_else(|| io::Error::other("it holds more than 4 GiB"))?;
        file.sync_all()?;
    }
    Ok(())
}
