//! What a step was allowed, and how a refusal names the line that would allow more.

use globset::GlobSet;

use super::capability::fs::glob;
use super::{CommandPattern, HttpGrant, PathGlob, VariableGrant};
use crate::network::Destination;
use crate::value::json;

/// A step's `allow` table. The default allows nothing.
#[derive(Debug, Clone, Default)]
pub(crate) struct Grants {
    pub read: Vec<PathGlob>,
    pub write: Vec<PathGlob>,
    pub terraform_code: bool,
    pub exec: Vec<CommandPattern>,
    pub exec_unconfined: Vec<CommandPattern>,
    pub env: Vec<VariableGrant>,
    /// Where its confined programs may connect.
    pub network: Vec<Destination>,
    pub http: Vec<HttpGrant>,
    pub secrets: Vec<String>,
    pub sensitive: Vec<NameGlob>,
    pub plan_values: bool,
    pub backend: Option<BackendGrant>,
}

#[derive(Debug, Clone)]
pub(crate) struct BackendGrant {
    pub r#type: String,
    pub keys: Vec<String>,
}

/// A pattern for the names of variables and outputs.
#[derive(Debug, Clone)]
pub(crate) struct NameGlob {
    pub text: String,
    set: GlobSet,
}

impl NameGlob {
    pub fn parse(pattern: &str) -> Result<Self, String> {
        Ok(Self {
            text: pattern.to_owned(),
            set: glob::compile(pattern)?,
        })
    }

    pub fn matches(&self, name: &str) -> bool {
        self.set.is_match(name)
    }

    /// Whether this pattern surely matches every name that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let is_name = !other.text.contains(glob::WILDCARDS);
        self.text == other.text || self.text == "*" || (is_name && self.matches(&other.text))
    }
}

impl Grants {
    /// Whether the step can get a placeholder, and so put a secret into a file.
    pub fn holds_secrets(&self) -> bool {
        !self.secrets.is_empty() || !self.sensitive.is_empty()
    }

    pub(super) fn allows_sensitive(&self, name: &str) -> bool {
        self.sensitive.iter().any(|glob| glob.matches(name))
    }

    pub(super) fn permit_backend(&self, r#type: &str, keys: &[&str]) -> Result<(), Refusal> {
        let what = match self.backend.as_ref().filter(|grant| grant.r#type == r#type) {
            None => format!("choose the `{type}` backend"),
            Some(grant) => match keys
                .iter()
                .find(|&key| !grant.keys.iter().any(|granted| granted == key))
            {
                Some(key) => format!("set `{key}` of the `{type}` backend"),
                None => return Ok(()),
            },
        };

        let line = format!(
            "backend = {{ type = {}, keys = {} }}",
            json::quote(r#type),
            list(keys)
        );
        Err(Refusal::unless(what, &line))
    }
}

/// Strings as a TOML list.
pub(crate) fn list(items: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = items
        .iter()
        .map(|item| json::quote(item.as_ref()))
        .collect();
    format!("[{}]", quoted.join(", "))
}

/// Something that a step asked for and did not get.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Refusal {
    /// Completes "the step ...".
    pub message: String,
    pub help: Option<String>,
}

impl Refusal {
    /// Refuses something that the grant `line` would allow. `what` completes "may not ...".
    pub(super) fn unless(what: String, line: &str) -> Self {
        let help = format!("to allow it, add `{line}` to the step's `allow`");
        Self {
            message: format!("may not {what}"),
            help: Some(help),
        }
    }

    /// Refuses something that no grant can allow.
    pub(super) fn always(what: String, reason: &str) -> Self {
        Self {
            message: format!("may not {what}: {reason}"),
            help: None,
        }
    }
}
