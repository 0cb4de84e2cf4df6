//! Stands in for `confinement.rs` where there is no Landlock.

use std::process::Command;

use super::allowed_paths::AllowedPaths;
use crate::os::HostSettings;

pub(crate) fn probe() -> Result<Vec<&'static str>, String> {
    Err("confinement needs Linux".to_owned())
}

pub(super) fn confine(
    _: &HostSettings,
    _: &mut Command,
    _: &AllowedPaths,
    _: bool,
) -> Result<(), String> {
    probe().map(drop)
}

pub(super) fn restrict(_: &mut Command, _: &AllowedPaths, _: bool) -> Result<(), String> {
    probe().map(drop)
}
