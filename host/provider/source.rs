//! A provider's address with its version.

use std::fmt;
use std::str::FromStr;

use crate::module::{self, is_version};
use crate::{Error, Flavor};

/// One exact release, such as `registry.terraform.io/hashicorp/random/3.7.2`. The host may be left
/// out, and `terraform.io/builtin/terraform` needs no version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub(crate) address: module::Provider,
    pub(super) version: String,
}

impl FromStr for Source {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let (name, version) = text.rsplit_once('/').unwrap_or((text, ""));
        let version = version.strip_prefix('v').unwrap_or(version);
        let parse = |address| module::Provider::parse(address, Flavor::Terraform);

        // The built-in provider may be written with or without a version.
        let built_in = [text, name]
            .into_iter()
            .filter_map(parse)
            .find(module::Provider::is_built_in);
        if let Some(address) = built_in {
            return Ok(Self {
                address,
                version: String::new(),
            });
        }

        match parse(name) {
            Some(address) if name.contains('/') && is_version(version) => Ok(Self {
                address,
                version: version.to_owned(),
            }),
            _ => Err(Error::invalid(format!(
                "`{:.200}` is not a provider with its exact version",
                crate::printable(text)
            ))
            .with_help("write one such as `hashicorp/random/3.7.2`")),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.version.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.address, self.version)
    }
}
