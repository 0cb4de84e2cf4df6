//! Stands in for `confinement.rs` where there is no Landlock.

use std::process::Command;

use super::allowance::Allowance;
use crate::os::HostSettings;

pub(crate) fn probe() -> Result<Vec<&'static str>, String> {
    Err("confinement needs Linux".to_owned())
}

pub(super) fn check(_: &HostSettings, _: &Allowance) -> Result<(), String> {
    probe().map(drop)
}

pub(super) fn restrict(_: &mut Command, _: &Allowance) -> Result<(), String> {
    probe().map(drop)
}
