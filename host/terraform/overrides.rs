//! The override file that tfbox generates. It has an empty `backend` block, and while
//! the CLI plans, the `sensitive` marks that secrets call for.
//!
//! Settings never go into it, since OpenTofu evaluates what is in a block. The backend stays after
//! the run, so that the plain CLI finds the same one. Marks do not: they would break the plain CLI
//! as soon as a marked variable or output was renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::module::{Module, OVERRIDE_FILE};
use crate::os::disk;
use crate::report::Result;
use crate::value::hcl_text;
use crate::{Error, Json};

const HEADER: &str =
    "# Written by tfbox, which passes the settings to `init`. Do not edit or commit.\n";

pub(crate) struct Overrides {
    dir: PathBuf,
    /// The generated block. It is empty if the module keeps its own backend.
    backend_block: String,
}

/// The root module's variables and outputs that are to be sensitive, though it does not say so.
#[derive(Clone, Default)]
pub(crate) struct Marks {
    pub variables: BTreeSet<String>,
    pub outputs: BTreeSet<String>,
    /// Variables' defaults, for a command that takes their values from nowhere else. None is a secret.
    pub defaults: BTreeMap<String, Json>,
}

/// Dropping this guard takes the marks out of the file again.
pub(crate) struct MarksGuard<'a>(&'a Overrides);

impl Overrides {
    /// Makes `wanted` the module's backend, or with `None`, leaves the module its own.
    pub fn write(dir: &Path, module: &Module, wanted: Option<&str>) -> Result<Self> {
        // An override discards the module's block, so one of the right type is left to stand.
        let own = module.backend.as_ref();
        let wanted = wanted.filter(|&wanted| own.is_none_or(|own| own.r#type != wanted));
        // The CLI applies override files in the order of their names, so a later one would win.
        if let Some((own, wanted)) = own.zip(wanted)
            && own.is_override
            && *own.file > *OVERRIDE_FILE
        {
            let message = format!(
                "{} overrides the `{wanted}` backend with `{}`",
                own.file, own.r#type
            );
            return Err(Error::invalid(message).with_help("remove its `backend` block"));
        }

        let block = |r#type| {
            format!(
                "terraform {{\n  backend {} {{}}\n}}\n",
                hcl_text::string(r#type)
            )
        };
        let overrides = Self {
            dir: dir.to_owned(),
            backend_block: wanted.map(block).unwrap_or_default(),
        };
        overrides.save(&Marks::default())?;
        Ok(overrides)
    }

    /// Adds `marks` to the file, until the guard is dropped.
    pub fn mark(&self, marks: &Marks) -> Result<MarksGuard<'_>> {
        self.save(marks)?;
        Ok(MarksGuard(self))
    }

    /// Brings the file up to date, and removes it if it would have no blocks.
    fn save(&self, marks: &Marks) -> Result<()> {
        let path = self.dir.join(OVERRIDE_FILE);
        let existing = if path.exists() {
            Some(disk::read_text(&self.dir, OVERRIDE_FILE)?)
        } else {
            None
        };
        // An empty file counts as tfbox's, since a full disk leaves one.
        if existing
            .as_ref()
            .is_some_and(|text| !text.is_empty() && !text.starts_with(HEADER))
        {
            return Err(Error::invalid(format!(
                "{OVERRIDE_FILE} was not written by tfbox, which needs that name"
            ))
            .with_help("rename it"));
        }

        let mut blocks = self.backend_block.clone();
        for (kind, names) in [("variable", &marks.variables), ("output", &marks.outputs)] {
            let block = |name: &String| {
                format!("{kind} {} {{ sensitive = true }}\n", hcl_text::string(name))
            };
            blocks.extend(names.iter().map(block));
        }
        for (name, value) in &marks.defaults {
            let (name, value) = (hcl_text::string(name), hcl_text::expression(value));
            blocks += &format!("variable {name} {{ default = {value} }}\n");
        }
        if blocks.is_empty() {
            return if path.symlink_metadata().is_ok() {
                disk::remove(&path)
            } else {
                Ok(())
            };
        }

        let shadow = path.with_extension("tofu");
        if shadow.symlink_metadata().is_ok() {
            let shadow = disk::relative(&self.dir, &shadow);
            return Err(Error::invalid(format!(
                "OpenTofu would load {shadow} in place of {OVERRIDE_FILE}"
            ))
            .with_help("rename it"));
        }

        let text = format!("{HEADER}{blocks}");
        if existing.is_some_and(|existing| existing == text) {
            return Ok(());
        }
        // A link here is replaced, not followed.
        disk::remove(&path)?;
        let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|cause| Error::file("write", &path, cause))
    }
}

impl Drop for MarksGuard<'_> {
    /// If this fails, the next run writes the file anew.
    fn drop(&mut self) {
        let _ = self.0.save(&Marks::default());
    }
}
