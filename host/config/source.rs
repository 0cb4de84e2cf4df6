//! Where a step's component comes from: its `use`.

use std::borrow::Cow;
use std::path::Path;

use super::entry::{Entry, Problem};
use crate::control::Reporter;
use crate::literal::quote;
use crate::os::disk;
use crate::remote::Remote;
use crate::report::suggest;
use crate::sandbox::MAX_COMPONENT_BYTES;
use crate::{Error, builtin};

#[derive(Debug, Clone)]
pub(crate) enum StepSource {
    Builtin(&'static str, &'static [u8]),
    /// A path from the stack's directory.
    File(String),
    Remote(Remote),
}

impl StepSource {
    pub fn read(entry: &Entry<'_>) -> Result<Self, Problem> {
        Self::parse(entry.string()?).map_err(|(problem, help)| Problem {
            help,
            ..entry.problem(problem)
        })
    }

    /// The error completes "the source ...", and may come with a remedy.
    pub fn parse(text: &str) -> Result<Self, (&'static str, Option<String>)> {
        let builtins = builtin::ALL.map(|(name, _)| name);
        match text.strip_prefix("builtin:") {
            Some(name) => match builtin::ALL.iter().find(|(builtin, _)| *builtin == name) {
                Some(&(name, component)) => Ok(Self::Builtin(name, component)),
                None => Err((
                    "names no built-in step",
                    Some(suggest::one_of(name, &builtins)),
                )),
            },
            None if text.contains("://") => Remote::parse(text.trim())
                .map(Self::Remote)
                .map_err(|problem| (problem, None)),
            None if builtins.contains(&text) => Err((
                "is not a path",
                Some(format!("did you mean `builtin:{text}`?")),
            )),
            None => Ok(Self::File(text.to_owned())),
        }
    }

    /// Gives an https address its digest. Returns false for any other source.
    pub fn pin(&mut self, digest: &str) -> bool {
        let Self::Remote(Remote::Https { sha256, .. }) = self else {
            return false;
        };
        *sha256 = Some(digest.to_owned());
        true
    }

    /// Returns the component. A path is from `dir`, and `step` is only for messages.
    pub async fn fetch(
        &self,
        step: &str,
        dir: &Path,
        reporter: &Reporter,
    ) -> Result<Cow<'static, [u8]>, Error> {
        let (from, cause, help) = match self {
            Self::Builtin(_, bytes) => return Ok(Cow::Borrowed(bytes)),
            Self::File(path) => {
                match disk::read(&disk::normalize(dir, path), MAX_COMPONENT_BYTES) {
                    Ok(bytes) => return Ok(Cow::Owned(bytes)),
                    Err(cause) => (path.clone(), cause.to_string(), project_help(dir, path)),
                }
            }
            Self::Remote(remote) => {
                match reporter
                    .control
                    .unless_stopped(remote.fetch(step, reporter))
                    .await?
                {
                    Ok(bytes) => return Ok(Cow::Owned(bytes)),
                    Err(error) => (
                        remote.to_string(),
                        error.to_string(),
                        error.help().map(str::to_owned),
                    ),
                }
            }
        };
        Err(Error::step(step, format!("cannot be loaded from {from}: {cause}")).with_help(help))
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
