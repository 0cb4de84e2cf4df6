//! The CLIs in the user's cache, each as `NAME/VERSION/NAME`, and the remembered versions of other
//! CLIs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::find::{Identity, Program, Version};
use super::release::Release;
use crate::os::{CachePart, HostSettings, disk};
use crate::program::VersionDemands;
use crate::report::Result;
use crate::{Error, Flavor};

/// A version manager's stand-in is far smaller, and its version depends on where it is asked.
const MIN_CLI_BYTES: u64 = 30 << 20;

pub(crate) fn dir(host: &HostSettings, flavor: Flavor) -> Result<PathBuf> {
    let home = host.open_cache(CachePart::Clis);
    let unusable = |cause| {
        Error::system("keep a CLI", cause)
            .with_help("set TFBOX_CACHE_DIR to a directory of your own")
    };
    Ok(home.map_err(unusable)?.join(flavor.name()))
}

impl Program {
    /// The newest release in the cache that suits `wanted`.
    pub fn installed(host: &HostSettings, wanted: &VersionDemands) -> Option<(Self, Release)> {
        let entries = dir(host, wanted.flavor).ok()?.read_dir().ok()?.flatten();
        let releases = entries.filter_map(|entry| {
            Some((
                Release::parse(entry.file_name().to_str()?)?,
                entry.path().join(wanted.flavor.name()),
            ))
        });
        let (release, path) = releases
            .filter(|(release, path)| wanted.prefers(release) && path.is_file())
            .max()?;
        Some((
            Self {
                flavor: wanted.flavor,
                path,
            },
            release,
        ))
    }

    /// As [`installed`](Self::installed), except that a host that names its CLIs gets none.
    pub fn in_cache_for_runs(
        host: &HostSettings,
        wanted: &VersionDemands,
    ) -> Option<(Self, Release)> {
        if host.names_clis() {
            return None;
        }
        Self::installed(host, wanted)
    }

    /// The version that the program tells in `dir`. One that is too old is refused.
    pub async fn version(&self, host: &HostSettings, dir: &Path) -> Result<Version> {
        self.accept(&self.remembered_identity(host, dir).await?.version)
    }

    /// Asking takes as long as a small plan, so each binary is asked only once.
    pub(super) async fn remembered_identity(
        &self,
        host: &HostSettings,
        dir: &Path,
    ) -> Result<Identity> {
        let note = self.version_note(host);
        if let Some(note) = &note
            && let Ok(printed) = fs::read_to_string(note)
            && let Some(identity) = Identity::parse(&printed)
        {
            return Ok(identity);
        }

        let printed = self.ask_version(&host.environment, dir).await?;
        let identity = Identity::parse(&printed).ok_or_else(|| self.unrecognised())?;
        if let Some(note) = note {
            let _ = disk::write_private(&note, printed.as_bytes());
        }
        Ok(identity)
    }

    /// Whether this is the CLI's own binary, and no wrapper or version manager's stand-in.
    pub fn is_itself(&self) -> bool {
        let path = disk::resolve(&self.path);
        Flavor::ALL
            .iter()
            .any(|flavor| path.ends_with(flavor.name()))
            && path
                .metadata()
                .is_ok_and(|file| file.len() >= MIN_CLI_BYTES)
    }

    /// The file in the cache that remembers this binary's version. Its name changes when the binary
    /// does. `None` for what may be a version manager's stand-in.
    fn version_note(&self, host: &HostSettings) -> Option<PathBuf> {
        let path = Some(disk::resolve(&self.path)).filter(|_| self.is_itself())?;
        let file = path.metadata().ok()?;
        let identity = format!(
            "{:?}",
            (
                path,
                file.ino(),
                file.len(),
                file.mtime(),
                file.mtime_nsec()
            )
        );
        Some(host.open_cache(CachePart::Clis).ok()?.join(format!(
            "version-{}",
            &disk::digest(identity.as_bytes())[..32]
        )))
    }
}
