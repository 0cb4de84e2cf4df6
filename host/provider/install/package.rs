//! One release of a provider for one platform, unpacked.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::os::{CachePart, HostSettings, Scratch, disk};
use crate::provider::failed;
use crate::report::Result;
use crate::{Error, plugin};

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
            _ => {
                let _lease = plugin::Lease::on(host, &package.0);
                plugin::evict(host);
                Ok(package)
            }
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

        Ok(hashes.contains(&self.hashed(host)?.hash))
    }

    /// The package with the hash of its files.
    pub fn hashed(&self, host: &HostSettings) -> Result<plugin::Package> {
        plugin::Package::open(host, &self.0).map_err(|cause| Error::file("read", &self.0, cause))
    }

    fn zip_hash_file(&self) -> PathBuf {
        self.0.with_extension("zh")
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
