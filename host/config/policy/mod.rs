//! The operator's policy: the most that someone else's stack may ask for.

mod backend;
mod bound;
mod denial;
mod module;
mod network;
mod paths;
mod pattern;
mod read;
mod request;

use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) use backend::ChosenBackend;
pub(crate) use bound::{BoundPolicy, Coverage};
pub(crate) use denial::policy_denied;
pub(crate) use module::without_credentials;
use serde::Serialize;

use super::document::Document;
use crate::Error;
use crate::literal::source;
use crate::network::Destination;
use crate::os::disk;
use crate::report::Result;

/// The ceiling on what a stack may do, and the steps that run after its own. What a policy does not
/// allow is refused with [`ErrorKind::Policy`](crate::ErrorKind::Policy), and the CLI is confined to the run's own files.
///
/// The default is the empty policy. It permits inline variables, built-in steps with no grants,
/// default local state and `terraform_data`. `docs/policy.md` lists the keys.
#[derive(Clone)]
pub struct Policy {
    document: Document,
    /// The directory that the policy's relative paths start from.
    base: PathBuf,
    /// The policy's file, if it has one, with links resolved.
    file: Option<PathBuf>,
    coverage: Coverage,
    /// The API of the cluster whose runner this is, which holds its default backend.
    cluster: Option<Destination>,
}

impl Policy {
    /// Reads a TOML file. Its steps' components and its secrets' files are relative to it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let here = current_dir()?;
        let name = path.to_string_lossy();
        let document = Document::written(&name, &disk::read_text(&here, &name)?);
        let file = disk::locate(&here, path);
        Self::checked(
            document,
            disk::locate(&here, path.parent().unwrap_or(path)),
            Some(file),
        )
    }

    /// Reads TOML text. Its paths are relative to the current directory.
    pub fn parse(text: &str) -> Result<Self> {
        let text = source::decode(NAME, text.as_bytes()).map_err(Error::invalid)?;
        Self::checked(Document::written(NAME, &text), current_dir()?, None)
    }

    /// As [`parse`](Self::parse), for a value with the file's keys, such as one from
    /// `serde_json::json!`. A tenant's name can go into it with no escaping.
    pub fn from_value(value: &impl Serialize) -> Result<Self> {
        Self::checked(Document::from_value(NAME, value)?, current_dir()?, None)
    }

    /// The policy of a runner that was given none: the module is trusted as upstream's runner
    /// trusts it, and the source's steps get all that cannot reach the pod's credentials.
    pub(crate) fn for_steps_alone() -> Self {
        let text = r#"
            allow = { read = ["**"], write = ["**"], secrets = ["*"], sensitive = ["*"], plan_values = true, http = [{ url = "https://*:*", sensitive = true }] }
            sources = { steps = ["**", "oci://**", "https://**"], secret_files = ["**"] }
        "#;
        Self {
            document: Document::written(NAME, text),
            coverage: Coverage::Configuration,
            ..Self::default()
        }
    }

    /// The same policy, for a runner in the cluster whose API is at `api`.
    #[cfg(feature = "flux")]
    pub(crate) fn in_cluster(self, api: Option<Destination>) -> Self {
        Self {
            cluster: api,
            ..self
        }
    }

    pub(crate) fn binds_module(&self) -> bool {
        self.coverage == Coverage::Everything
    }

    fn checked(document: Document, base: PathBuf, file: Option<PathBuf>) -> Result<Self> {
        let policy = Self {
            document,
            base,
            file,
            coverage: Coverage::Everything,
            cluster: None,
        };
        // There is no stack yet, so any directory will do to find the document's mistakes.
        policy.read(Path::new("/root"), Path::new("/root"))?;
        Ok(policy)
    }

    /// Applies the policy to the stack in `dir`. All three paths must be resolved.
    pub(super) fn bind(
        &self,
        root: &Path,
        dir: &Path,
        state_dir: Option<&Path>,
    ) -> Result<BoundPolicy> {
        let mut policy = self.read(root, dir)?;
        policy.cli.write.extend(state_dir.map(Path::to_owned));
        policy.network.for_backends.extend(self.cluster.clone());
        policy.check_not_rewritable()?;
        Ok(policy)
    }

    fn read(&self, root: &Path, dir: &Path) -> Result<BoundPolicy> {
        self.document.read_as(
            Err("a stack chooses its own name, so a policy cannot rely on it"),
            |document| {
                read::read(
                    document,
                    &self.base,
                    self.file.as_deref(),
                    self.coverage,
                    root,
                    dir,
                )
            },
        )
    }
}

const NAME: &str = "the policy";

impl Default for Policy {
    fn default() -> Self {
        Self {
            document: Document::written(NAME, ""),
            base: "/".into(),
            file: None,
            coverage: Coverage::Everything,
            cluster: None,
        }
    }
}

/// Leaves out the text, which may hold the config of steps.
impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("file", &self.file)
            .finish_non_exhaustive()
    }
}

fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| Error::system("find the current directory", cause))
}
