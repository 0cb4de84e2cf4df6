//! Stands in for `confinement.rs` where there is no Landlock.

use std::process::Command;

use super::Reach;

pub(crate) fn probe() -> Result<Vec<&'static str>, String> {
    Err("confinement needs Linux".to_owned())
}

pub(super) fn confine(_: &mut Command, _: &Reach, _: bool) -> Result<(), String> {
    probe().map(drop)
}
