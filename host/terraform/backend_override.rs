//! The one file of configuration that tfbox generates: an empty `backend` block.
//!
//! Settings never go into it, since OpenTofu evaluates what is in a block. It stays after the run,
//! so that the plain CLI finds the same backend.

use std::path::Path;

use super::Module;
use crate::error::Result;
use crate::{Error, disk, hcl_text};

/// Overrides apply in the order of their names, and the last backend wins.
pub(super) const NAME: &str = "zz_tfbox_override.tf";

const HEADER: &str =
    "# Written by tfbox, which passes the settings to `init`. Do not edit or commit.\n";

/// Makes `wanted` the module's backend, or with `None`, leaves the module its own.
pub(crate) fn set_backend_type(dir: &Path, module: &Module, wanted: Option<&str>) -> Result<()> {
    let path = dir.join(NAME);
    let existing = path.exists().then(|| disk::read_text(dir, NAME)).transpose()?;
    if existing.as_ref().is_some_and(|text| !text.starts_with(HEADER)) {
        return Err(Error::invalid(format!(
            "{NAME} was not written by tfbox, which needs that name"
        ))
        .with_hint("rename it"));
    }
    // An override discards the module's block, so one of the right type is left to stand.
    let own = module.backend.as_ref();
    let Some(wanted) = wanted.filter(|&wanted| own.is_none_or(|own| own.r#type != wanted)) else {
        return disk::remove(&path);
    };
    let shadow = path.with_extension("tofu");
    if shadow.symlink_metadata().is_ok() {
        let shadow = disk::relative(dir, &shadow);
        return Err(Error::invalid(format!("OpenTofu would load {shadow} in place of {NAME}"))
            .with_hint("rename it"));
    }
    if let Some(own) = own.filter(|own| own.is_override && *own.file > *NAME) {
        return Err(Error::invalid(format!(
            "{} overrides the `{wanted}` backend with `{}`",
            own.file, own.r#type
        ))
        .with_hint("remove its `backend` block"));
    }
    let text = format!("{HEADER}terraform {{\n  backend {} {{}}\n}}\n", hcl_text::string(wanted));
    if existing.is_some_and(|existing| existing == text) {
        return Ok(());
    }
    // A link here is replaced, not followed.
    disk::remove(&path)?;
    std::fs::write(&path, text).map_err(|cause| Error::file("write", &path, cause))
}
