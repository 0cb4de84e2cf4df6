//! Fetches a step's component from where its `use` says.

use std::borrow::Cow;
use std::path::Path;

use crate::Error;
use crate::config::StepSource;
use crate::control::Reporter;
use crate::literal::quote;
use crate::os::{HostSettings, disk};
use crate::sandbox::MAX_COMPONENT_BYTES;

/// Returns the component's bytes. A path is relative to `dir`, and `step` is only for messages.
pub(crate) async fn fetch_component(
    host: &HostSettings,
    source: &StepSource,
    step: &str,
    dir: &Path,
    reporter: &Reporter,
) -> Result<Cow<'static, [u8]>, Error> {
    let cannot_load = |from: &str, cause: String, help: Option<String>| {
        Error::step(step, format!("cannot be loaded from {from}: {cause}")).with_help(help)
    };

    match source {
        StepSource::Builtin(_, bytes) => Ok(Cow::Borrowed(bytes)),
        StepSource::File(path) => disk::read(&disk::normalize(dir, path), MAX_COMPONENT_BYTES)
            .map(Cow::Owned)
            .map_err(|cause| cannot_load(path, cause.to_string(), project_help(dir, path))),
        StepSource::Remote(remote) => {
            // Unboxed, this future nests deeper than the compiler allows in some of its callers.
            let fetching = Box::pin(remote.fetch(host, step, reporter));
            let fetched = reporter.control.unless_stopped(fetching).await?;
            fetched.map(Cow::Owned).map_err(|error| {
                let help = error.help().map(str::to_owned);
                cannot_load(&remote.to_string(), error.to_string(), help)
            })
        }
    }
}

/// The help for a path that could not be read, if a step's project is there.
fn project_help(dir: &Path, path: &str) -> Option<String> {
    let is_project = |path: &str| dir.join(path).join("step.toml").is_file();
    if is_project(path) {
        return Some("name the .wasm file that `tfbox step build` makes there".to_owned());
    }

    let project = path.rsplit_once('/').map_or(".", |(project, _)| project);
    is_project(project).then(|| {
        format!(
            "build it with `tfbox -C {} step build`",
            quote::shell(project).unwrap_or_default()
        )
    })
}
