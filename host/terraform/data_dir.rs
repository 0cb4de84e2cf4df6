//! The CLI's data directory, and what it records there: the workspace and the backend.

use std::path::{Path, PathBuf};

use super::local_paths;
use super::location::BackendConfig;
use crate::Json;
use crate::os::{Environment, disk};
use crate::report::Result;

/// The CLI's copy of the backend's settings, in its data directory.
pub(crate) const BACKEND_RECORD: &str = "terraform.tfstate";

/// Where the CLI keeps its own files for a trusted stack in `dir`.
pub(crate) fn data_dir(environment: &Environment, dir: &Path) -> PathBuf {
    let chosen = environment.path("TF_DATA_DIR");
    disk::normalize(dir, chosen.unwrap_or_else(|| ".terraform".into()))
}

/// The workspace that the CLI uses in `dir` when none is named.
pub(crate) fn selected_workspace(environment: &Environment, dir: &Path) -> String {
    let recorded = || {
        disk::read_lossy(&data_dir(environment, dir), "environment")
            .ok()
            .and_then(workspace_name)
    };
    workspace_from_environment(environment)
        .or_else(recorded)
        .unwrap_or_else(|| "default".to_owned())
}

pub(crate) fn workspace_from_environment(environment: &Environment) -> Option<String> {
    environment.text("TF_WORKSPACE").and_then(workspace_name)
}

fn workspace_name(text: impl AsRef<str>) -> Option<String> {
    Some(text.as_ref().trim().to_owned()).filter(|name| !name.is_empty())
}

/// The backend that `init` recorded in the data directory `dir`. Its paths start from the stack's.
pub(crate) fn initialised_backend(dir: &Path) -> Result<BackendConfig> {
    recorded_backend(dir).map(local_paths::from_stack)
}

/// As [`initialised_backend`], with the paths as the CLI has them.
pub(super) fn recorded_backend(dir: &Path) -> Result<BackendConfig> {
    if !dir.join(BACKEND_RECORD).exists() {
        return Ok(BackendConfig::default_local());
    }

    let record = Json::parse(&disk::read_text(dir, BACKEND_RECORD)?)?;
    let Some(backend) = record
        .node()
        .member("backend")
        .filter(|backend| backend.is_object())
    else {
        return Ok(BackendConfig::default_local());
    };

    let settings = backend
        .member("config")
        .map(|config| config.members())
        .unwrap_or_default();
    Ok(BackendConfig {
        r#type: backend
            .member("type")
            .map_or("local".into(), |name| name.to_text())
            .into_owned(),
        settings: settings
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.into_owned(), value.to_json()))
            .collect(),
    })
}
