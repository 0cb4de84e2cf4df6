//! The downloaded packages that all of a user's own stacks share. A stack's `.terraform/providers` has
//! links to them, as it would to the CLI's own plugin cache. A package is renamed into place whole,
//! and its name has its hash, so no two runs need to take turns.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::eviction::{below, evict};
use super::package::Package;
use crate::module::{Locked, Provider};
use crate::os::{CachePart, HostSettings, Scratch, disk, remove_tree};
use crate::program::platform;

pub(crate) struct Store<'a> {
    host: &'a HostSettings,
    dir: PathBuf,
}

/// Where the CLI looks for a release in its data directory.
pub(crate) fn installed_path(data_dir: &Path, provider: &Provider, version: &str) -> PathBuf {
    release_path(&data_dir.join("providers"), provider, version)
}

/// Where a mirror or a plugin cache at `top` has a release.
pub(crate) fn release_path(top: &Path, provider: &Provider, version: &str) -> PathBuf {
    top.join(provider.as_str()).join(version).join(platform())
}

/// The package in `dir`, if it has one of the hashes that are `locked`.
pub(crate) fn verified(host: &HostSettings, dir: &Path, locked: &Locked) -> Option<Package> {
    let package = Package::open(host, dir).ok()?;
    locked.hashes.contains(&package.hash).then_some(package)
}

/// Puts a link to `target` in place of any link at `path`.
pub(crate) fn link(target: &Path, path: &Path) -> io::Result<()> {
    if path.is_symlink() {
        fs::remove_file(path)?;
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    symlink(target, path)
}

impl<'a> Store<'a> {
    /// `None` if the host has no cache.
    pub fn open(host: &'a HostSettings) -> Option<Self> {
        let dir = host.open_cache(CachePart::Providers).ok()?.join("packages");
        Some(Self { host, dir })
    }

    /// A verified package of the release that is `locked`. Entries that have been altered are dropped.
    pub fn find(&self, provider: &Provider, locked: &Locked) -> Option<Package> {
        locked.hashes.iter().find_map(|hash| {
            let entry = self.entry(provider, &locked.version, hash);
            entry.exists().then_some(())?;
            let package = Package::open(self.host, &entry).ok();
            let package = package.filter(|package| package.hash == *hash);
            if package.is_none() {
                remove_tree(&entry);
            }
            package
        })
    }

    /// Takes over the package that the CLI has unpacked for the release at `installed`, and leaves a
    /// link there.
    pub fn adopt(
        &self,
        provider: &Provider,
        locked: &Locked,
        package: &Package,
        installed: &Path,
    ) -> io::Result<Package> {
        let entry = self.entry(provider, &locked.version, &package.hash);
        let parent = entry.parent().unwrap_or(&entry);
        disk::create_private_dir(parent)?;
        // Another run may have brought the same package, before this one or just now.
        if self.find(provider, locked).is_none()
            && let Err(cause) = fs::rename(&package.dir, &entry)
            && cause.kind() == io::ErrorKind::CrossesDevices
        {
            Scratch::sweep(parent);
            let scratch = Scratch::new_in(parent).map_err(io::Error::other)?;
            copy_tree(&package.dir, &scratch.path().join("copy"))?;
            let _ = fs::rename(scratch.path().join("copy"), &entry);
        }

        let shared = self.find(provider, locked).ok_or(io::ErrorKind::NotFound)?;
        if shared.dir != package.dir {
            remove_tree(&package.dir);
            link(&shared.dir, installed)?;
        }
        evict(self.host);
        Ok(shared)
    }

    /// Removes the links into the store from a data directory, and those that lead nowhere. `init`
    /// would unpack a release through one, under the runs that are using it.
    pub fn unlink(&self, data_dir: &Path, is_kept: impl Fn(&Path) -> bool) {
        const DEPTH_OF_RELEASES: usize = 5;
        let paths = below(&data_dir.join("providers"), DEPTH_OF_RELEASES);
        for path in paths.iter().filter(|path| !is_kept(path)) {
            if path
                .read_link()
                .is_ok_and(|target| target.starts_with(&self.dir) || !path.exists())
            {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn entry(&self, provider: &Provider, version: &str, hash: &str) -> PathBuf {
        release_path(&self.dir, provider, version).join(Package::name_of(hash))
    }
}

/// Copies a directory, and what its links lead to.
pub(crate) fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).and_then(|_| fs::File::open(to)?.sync_all());
    }

    fs::create_dir(to)?;
    for entry in from.read_dir()? {
        let name = entry?.file_name();
        copy_tree(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}
