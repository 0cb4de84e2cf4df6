//! Keeps the cache of providers within its size. A release is dropped whole, the longest unused first,
//! and never while a run holds a [`Lease`] on it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::os::{CachePart, HostSettings, Scratch};

/// The parts of the cache that hold releases, each with how deep those lie below it.
const SHELVES: [(&str, usize); 3] = [("packages", 4), (std::env::consts::ARCH, 4), ("direct", 5)];

/// How long the note of a hash is kept. Each takes a block, and a package's is made again in a second.
const NOTE_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Keeps a release in the cache for as long as a clone of it lives.
#[derive(Clone)]
pub(crate) struct Lease {
    _lock: Arc<File>,
}

impl Lease {
    /// Marks the release that the resolved `path` is in as used. `None` if it is not in the cache.
    pub fn on(host: &HostSettings, path: &Path) -> Option<Self> {
        let cache = host.open_cache(CachePart::Providers).ok()?;
        let within = path.strip_prefix(&cache).ok()?;
        let (_, depth) = SHELVES
            .iter()
            .find(|(shelf, _)| within.starts_with(shelf))?;
        let release =
            File::open(cache.join(PathBuf::from_iter(within.iter().take(depth + 1)))).ok()?;
        release.lock_shared().ok()?;
        let _ = release.set_modified(SystemTime::now());
        Some(Self {
            _lock: release.into(),
        })
    }
}

/// Makes the cache fit its size, as far as leases allow. Call it after adding a release, with a lease on that.
pub(crate) fn evict(host: &HostSettings) {
    let Ok(cache) = host.open_cache(CachePart::Providers) else {
        return;
    };
    let idle = |path: &Path| {
        let modified = path
            .symlink_metadata()
            .and_then(|metadata| metadata.modified());
        modified
            .ok()
            .and_then(|modified| modified.elapsed().ok())
            .unwrap_or_default()
    };
    for note in below(&cache.join("hashes"), 1)
        .iter()
        .filter(|note| idle(note) > NOTE_LIFE)
    {
        let _ = fs::remove_file(note);
    }

    let releases = SHELVES
        .iter()
        .flat_map(|(shelf, depth)| below(&cache.join(shelf), *depth));
    // Beside the releases lie locks, notes, and downloads that are under way.
    let is_release = |path: &PathBuf| {
        path.is_dir()
            && !path
                .file_name()
                .is_some_and(|name| Scratch::is_name(&name.to_string_lossy()))
    };
    let schemas = below(&cache.join("schemas"), 1)
        .into_iter()
        .filter(|path| path.extension().is_none());
    let mut entries: Vec<_> = releases
        .filter(is_release)
        .chain(schemas)
        .map(|path| (idle(&path), size(&path), path))
        .collect();
    entries.sort();

    let mut total: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
    while total > host.provider_cache_bytes
        && let Some((_, bytes, path)) = entries.pop()
    {
        // It is moved away first, so that no run finds a part of it.
        if let Ok(entry) = File::open(&path)
            && entry.try_lock().is_ok()
            && let Ok(bin) = Scratch::new_in(&cache)
            && fs::rename(&path, bin.path().join("dropped")).is_ok()
        {
            total -= bytes;
        }
    }
    Scratch::sweep(&cache);
}

/// All that lies `depth` levels below `top`. No link is followed.
pub(super) fn below(top: &Path, depth: usize) -> Vec<PathBuf> {
    let mut paths = vec![top.to_owned()];
    for _ in 0..depth {
        let dirs = paths.into_iter().filter(|path| !path.is_symlink());
        let entries = dirs.flat_map(|dir| dir.read_dir().into_iter().flatten().flatten());
        paths = entries.map(|entry| entry.path()).collect();
    }
    paths
}

fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => below(path, 1).iter().map(|path| size(path)).sum(),
        other => other.map_or(0, |metadata| metadata.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::Environment;

    #[test]
    fn the_longest_unused_go_first_and_none_that_is_in_use() {
        let dir = tempfile::tempdir().unwrap();
        let mut host = HostSettings::new(Environment::default());
        (host.cache_dir, host.provider_cache_bytes) = (Some(dir.path().to_owned()), 250);
        let cache = host.open_cache(CachePart::Providers).unwrap();

        let arch = std::env::consts::ARCH;
        let releases = [
            "packages/h/n/leased/1",
            &format!("{arch}/h/n/old/1"),
            "direct/o/h/n/older/1",
            "packages/h/n/new/1",
        ]
        .map(|path| cache.join(path));
        for release in &releases {
            fs::create_dir_all(release.join("platform")).unwrap();
            fs::write(release.join("platform/program"), [0; 100]).unwrap();
        }
        let lease = Lease::on(&host, &releases[0].join("platform")).unwrap();
        for (release, hours) in releases.iter().zip([9, 2, 3, 1]) {
            let used = SystemTime::now() - Duration::from_secs(hours * 60 * 60);
            File::open(release).unwrap().set_modified(used).unwrap();
        }

        evict(&host);
        assert_eq!(
            releases.each_ref().map(|release| release.exists()),
            [true, false, false, true]
        );
        drop(lease);
        host.provider_cache_bytes = 100;
        evict(&host);
        assert_eq!(
            releases.map(|release| release.exists()),
            [false, false, false, true]
        );
    }
}
