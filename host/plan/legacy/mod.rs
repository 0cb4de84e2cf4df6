//! Plan files of format 2, which Terraform 0.10 and 0.11 write, as typed data.
//!
//! **Every secret in them is in the clear**, and `Debug` prints it. A field that the file leaves
//! out is empty, zero or false. To get a masked [`crate::Plan`] instead, open the file as a
//! [`PlanFile`](crate::PlanFile).

mod changes;
mod config;
mod diff;
mod flatmap;
mod gob;
mod state;
mod values;

use std::collections::BTreeMap;

pub use config::*;
pub use diff::*;
use serde::Deserialize;
pub use state::*;
pub use values::Values;

use crate::Error;

pub(super) const MAGIC: &[u8] = b"tfplan";

/// A whole plan file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Plan {
    /// What would change.
    pub diff: Diff,
    /// The configuration.
    pub module: Tree,
    /// The state that was planned against.
    pub state: State,
    /// The root module's variables.
    #[serde(rename = "Vars")]
    pub variables: Values,
    /// The addresses given to `-target`.
    pub targets: Vec<String>,
    /// The only version that would apply it.
    pub terraform_version: String,
    /// Each provider's digest, in hexadecimal.
    #[serde(rename = "ProviderSHA256s")]
    pub provider_sha256s: BTreeMap<String, String>,
    /// Where the state is kept.
    pub backend: Option<BackendState>,
    /// Whether it was made with `-destroy`.
    pub destroy: bool,
}

impl Plan {
    /// Reads a file's content, which may have at most 4 million values and 100 levels of nesting.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::decode(bytes).map_err(|problem| {
            Error::new(crate::ErrorKind::PlanFile, format!("the file {problem}"))
        })
    }

    /// The error completes "FILE ...".
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, String> {
        let stream = match bytes.strip_prefix(MAGIC) {
            Some([2, stream @ ..]) => stream,
            Some([1, ..]) => {
                return Err(
                    "has the format version 1, of Terraform 0.7 to 0.9, which tfbox does not read"
                        .into(),
                );
            }
            Some([version, ..]) => {
                return Err(format!(
                    "has the format version {version}, which tfbox does not know"
                ));
            }
            Some([]) => return Err("is truncated".into()),
            None => return Err("is not a plan of Terraform 0.10 or 0.11".into()),
        };

        let json = gob::to_json(stream).map_err(|cause| format!("is damaged: {cause}"))?;
        // Without these two checks, a stream of anything else would be a plan that changes nothing.
        let plan = serde_json::from_str::<Self>(&json)
            .ok()
            .filter(|plan| !plan.terraform_version.is_empty());
        plan.filter(|_| json.starts_with("{\"Diff\":"))
            .ok_or_else(|| "is damaged: it does not hold what a plan does".into())
    }
}
