//! A provider's full name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::flavor::Flavor;

const BUILT_IN: &str = "terraform.io/builtin/terraform";

/// `HOST/NAMESPACE/TYPE` in lower case. It is safe as a relative path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Provider(String);

impl Provider {
    /// Reads a `source`, which may leave out the host and the namespace.
    pub fn parse(source: &str, flavor: Flavor) -> Option<Self> {
        let source = source.to_ascii_lowercase();
        let is_plain = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|character| {
                    character.is_ascii_alphanumeric() || "-_.:".contains(character)
                })
        };
        let full = match source.split('/').count() {
            _ if source.len() > 200 || !source.split('/').all(is_plain) => return None,
            1 => format!("{}/hashicorp/{source}", flavor.registry()),
            2 => format!("{}/{source}", flavor.registry()),
            3 => source,
            _ => return None,
        };
        Some(Self(full))
    }

    /// What a module means by a name for which it gives no `source`.
    pub fn implied(name: &str, flavor: Flavor) -> Option<Self> {
        let source = if name == "terraform" { BUILT_IN } else { name };
        Self::parse(source, flavor).filter(|_| !name.contains('/'))
    }

    pub fn is_built_in(&self) -> bool {
        self.0 == BUILT_IN
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The last part of the address.
    pub fn r#type(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The address without its host, if that is either CLI's own registry.
    pub fn short(&self) -> &str {
        let without = |flavor: Flavor| self.0.strip_prefix(flavor.registry())?.strip_prefix('/');
        Flavor::ALL.into_iter().find_map(without).unwrap_or(&self.0)
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Each provider with its version constraints.
pub(crate) type Requirements = BTreeMap<Provider, BTreeSet<String>>;
