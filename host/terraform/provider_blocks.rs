//! The generated file with the `provider` blocks of `[providers]`. It stays after the run, so that the
//! plain CLI finds the same providers.

use std::path::Path;

use crate::module::PROVIDERS_FILE;
use crate::os::disk;
use crate::report::Result;
use crate::{Error, Json};

const START: &str = r#"{"//":"Written by tfbox. Do not edit or commit.","provider":"#;

/// Brings the file in `dir` up to date, and removes it if there are no `blocks`.
pub(crate) fn write_provider_blocks(dir: &Path, blocks: Option<&Json>) -> Result<()> {
    let path = dir.join(PROVIDERS_FILE);
    let present = path
        .exists()
        .then(|| disk::read_text(dir, PROVIDERS_FILE))
        .transpose()?;
    if present
        .as_ref()
        .is_some_and(|text| !text.is_empty() && !text.starts_with(START))
    {
        return Err(Error::invalid(format!(
            "{PROVIDERS_FILE} was not written by tfbox, which needs that name"
        ))
        .with_help("rename it"));
    }

    let wanted = blocks.map(|blocks| format!("{START}{blocks}}}\n"));
    match wanted {
        _ if wanted == present => Ok(()),
        Some(text) => disk::replace_entry(&path, text.as_bytes())
            .map_err(|cause| Error::file("write", &path, cause)),
        None => disk::remove(&path),
    }
}
