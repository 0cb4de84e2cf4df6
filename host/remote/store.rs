//! Downloads in the user's cache, by digest. They never expire, so that they stay usable offline.

use crate::control::Reporter;
use crate::os::{CachePart, HostSettings, disk};
use crate::sandbox::MAX_COMPONENT_BYTES;

/// Returns the download with this digest. An entry that is damaged counts as missing.
pub(super) fn get(host: &HostSettings, digest: &str) -> Option<Vec<u8>> {
    let path = host.open_cache(CachePart::Downloads).ok()?.join(digest);
    disk::read(&path, MAX_COMPONENT_BYTES)
        .ok()
        .filter(|content| disk::digest(content) == digest)
}

/// Keeps `content`, and returns its digest. A failure to keep it is only a warning.
pub(super) fn put(host: &HostSettings, content: &[u8], reporter: &Reporter) -> String {
    let digest = disk::digest(content);
    let kept = host.open_cache(CachePart::Downloads).and_then(|dir| {
        disk::write_private(&dir.join(&digest), content).map_err(|cause| cause.to_string())
    });
    if let Err(cause) = kept {
        reporter.warn(
            "a download cannot be kept, so the next run needs the network too",
            cause,
        );
    }
    digest
}
