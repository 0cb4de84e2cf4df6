//! The paths of local state, as a CLI that runs in a working copy knows them.

use super::location::BackendConfig;
use crate::Json;

/// A link from the module's directory to the stack's. The paths of local state lead through it, so
/// that they are the same in any checkout and for any source. A link to the state itself would not
/// do, since the CLI removes a state that it has left empty.
pub(super) const TO_STACK: &str = ".terraform/stack/";

/// The settings of the `local` backend, with their defaults.
pub(super) const LOCAL_PATHS: [(&str, &str); 2] = [
    ("path", "terraform.tfstate"),
    ("workspace_dir", "terraform.tfstate.d"),
];

/// Makes the paths in a backend that the CLI has recorded start from the stack's directory.
pub(super) fn from_stack(mut backend: BackendConfig) -> BackendConfig {
    for (key, default) in LOCAL_PATHS
        .into_iter()
        .filter(|_| backend.r#type == "local")
    {
        let text = backend
            .settings
            .get(key)
            .map(|value| value.to_text().into_owned());
        match text.as_ref().and_then(|text| text.strip_prefix(TO_STACK)) {
            Some(path) if path == default => drop(backend.settings.remove(key)),
            Some(path) => drop(backend.settings.insert(key.to_owned(), Json::string(path))),
            None => {}
        }
    }
    backend
}
