//! Compiled components on disk. They are loaded as native code with no further check, so the
//! directory must be the user's alone, and steps can never touch it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::disk;

/// An entry is dropped this long after it was last written or read.
const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone)]
pub(super) struct Cache {
    pub dir: PathBuf,
    engine: Engine,
    /// Tells apart the code of other versions, settings and processors.
    fingerprint: u64,
}

impl Cache {
    /// Opens the user's cache, or says why there can be none.
    pub fn open(engine: &Engine) -> Result<Self, String> {
        let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        let home = absolute("TFBOX_CACHE_DIR")
            .or_else(|| Some(absolute("XDG_CACHE_HOME")?.join("tfbox")))
            .or_else(|| Some(env::home_dir().filter(|it| it.is_absolute())?.join(".cache/tfbox")))
            .ok_or("there is no home directory")?;
        let wanted = home.join("compiled");
        let dir = private_dir(&wanted).map_err(|cause| format!("{}: {cause}", wanted.display()))?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self { dir, engine: engine.clone(), fingerprint: hasher.finish() })
    }

    #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
    pub fn get(&self, digest: &str) -> Option<Component> {
        // SAFETY: only this user can write here, and `put` replaces whole files with wasmtime's
        // own output, so a mapped file never changes.
        unsafe { Component::deserialize_file(&self.engine, self.path(digest)) }.ok()
    }

    pub fn put(&self, digest: &str, component: &Component) -> wasmtime::Result<()> {
        disk::write_private(&self.path(digest), &component.serialize()?)?;
        for entry in fs::read_dir(&self.dir)?.flatten() {
            let metadata = entry.metadata()?;
            let used = metadata.accessed()?.max(metadata.modified()?);
            if used.elapsed().is_ok_and(|idle| idle > MAX_IDLE) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.dir.join(format!("{digest}-{:016x}.cwasm", self.fingerprint))
    }
}

fn private_dir(path: &Path) -> io::Result<PathBuf> {
    disk::create_private_dir(path)?;
    let dir = path.canonicalize()?;
    let user = rustix::process::geteuid().as_raw();
    let metadata = dir.metadata()?;
    if metadata.uid() != user || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other("it must belong to you, with mode 0700"));
    }
    // Whoever can rename a directory above it can put their own in its place.
    for ancestor in dir.ancestors().skip(1) {
        let metadata = ancestor.metadata()?;
        let open_to_all = metadata.mode() & 0o1002 == 0o002;
        if open_to_all || ![0, user].contains(&metadata.uid()) {
            return Err(io::Error::other(format!("others can change {}", ancestor.display())));
        }
    }
    Ok(dir)
}
