//! Stands in for `confinement.rs` where there is no Landlock.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::os::HostSettings;
use crate::sandbox::{Limits, ProtectedPaths};

const REASON: &str = "confinement needs Linux";

pub(crate) fn probe() -> Result<(), String> {
    Err(REASON.to_owned())
}

pub(super) fn confine(
    _: &HostSettings,
    _: &mut Command,
    _: &Path,
    _: &ProtectedPaths,
    _: Limits,
) -> Result<TempDir, String> {
    Err(REASON.to_owned())
}
