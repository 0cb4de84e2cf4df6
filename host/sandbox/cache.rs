//! Compiled components on disk.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use wasmtime::Engine;
use wasmtime::component::Component;

use super::compiled;
use crate::os::{CachePart, HostSettings};

/// An entry is dropped this long after it was last written or read.
const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Past this, the entries that were idle for longest are dropped.
const MAX_BYTES: u64 = 4 << 30;

#[derive(Clone)]
pub(super) struct Cache {
    pub dir: PathBuf,
    engine: Engine,
    /// Tells apart the code of other versions, settings and processors.
    fingerprint: u64,
}

impl Cache {
    /// Opens the user's cache, or says why there can be none.
    pub fn open(host: &HostSettings, engine: &Engine) -> Result<Self, String> {
        let dir = host.open_cache(CachePart::Compiled)?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self {
            dir,
            engine: engine.clone(),
            fingerprint: hasher.finish(),
        })
    }

    #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
    pub fn get(&self, digest: &str) -> Option<Component> {
        // SAFETY: only this user can write here.
        unsafe { compiled::load(&self.engine, &self.path(digest)) }
    }

    /// Stores `code`, a compiled component, and makes room for it.
    pub fn put(&self, digest: &str, code: &[u8]) -> io::Result<()> {
        compiled::write(&self.path(digest), code)?;
        self.evict()
    }

    /// Removes the entries that are past [`MAX_IDLE`] or [`MAX_BYTES`].
    fn evict(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            let used = metadata.accessed().ok()?.max(metadata.modified().ok()?);
            Some((
                used.elapsed().unwrap_or_default(),
                metadata.len(),
                entry.path(),
            ))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.dir)?
            .flatten()
            .filter_map(describe)
            .collect();
        entries.sort();

        let mut total = 0;
        for (idle, bytes, path) in entries {
            total += bytes;
            if idle > MAX_IDLE || total > MAX_BYTES {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.dir
            .join(format!("{digest}-{:016x}.cwasm", self.fingerprint))
    }
}
