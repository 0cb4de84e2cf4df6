//! Components that were compiled ahead of time, as for a container's image. Unlike the cache, the
//! directory may belong to root and be read-only, and its code suits any processor of its architecture.

use std::env::consts::{ARCH, OS};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;

use super::compiled;
use super::tier::Tier;
use crate::Error;
use crate::os::{HostSettings, disk};
use crate::report::Result;

pub(crate) fn precompile<'a>(
    dir: &Path,
    components: impl IntoIterator<Item = &'a [u8]>,
) -> Result<()> {
    let failed = |cause| Error::system("compile the steps", format!("{cause:#}"));
    // Naming a target keeps wasmtime from using what only this processor has.
    let engine = Engine::new(
        Tier::Optimised
            .config()
            .target(&format!("{ARCH}-unknown-{OS}"))
            .map_err(failed)?,
    )
    .map_err(failed)?;

    fs::create_dir_all(dir).map_err(|cause| Error::file("create", dir, cause))?;
    for component in components {
        let code = engine.precompile_component(component).map_err(failed)?;
        let path = path(dir, &disk::digest(component));
        compiled::write(&path, &code)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o644)))
            .map_err(|cause| Error::file("write", &path, cause))?;
    }
    Ok(())
}

#[expect(unsafe_code, reason = "wasmtime cannot check native code")]
pub(super) fn get(host: &HostSettings, engine: &Engine, digest: &str) -> Option<Component> {
    let path = path(host.precompiled_dir.as_ref()?, digest)
        .canonicalize()
        .ok()?;
    host.check_unshared(&path).ok()?;
    // SAFETY: only this user and root can have written it.
    unsafe { compiled::load(engine, &path) }
}

fn path(dir: &Path, digest: &str) -> PathBuf {
    dir.join(format!("{digest}.cwasm"))
}
