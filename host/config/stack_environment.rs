//! The values of a stack's `[env]`, and of the environment variables that its configuration refers to.

use std::collections::BTreeMap;

use super::Stack;
use super::references::{self, Reference};
use crate::os::HostSettings;
use crate::report::Result;
use crate::secret::{has_url_with_login, is_credential_name};
use crate::{Error, Json};

impl Stack {
    /// The variables that `[env]` gives the CLI.
    pub(crate) fn own_environment(&self, host: &HostSettings) -> Result<BTreeMap<String, String>> {
        let look_up = |reference: Reference<'_>| match reference {
            Reference::Environment { name, default } => {
                self.referred_environment(host, name, default)
            }
            Reference::Variable(_) => unreachable!("reading `[env]` has refused it"),
        };
        let expand = |(name, value): (&String, &Json)| {
            let value = references::expand(value, look_up)
                .map_err(|error| error.at(&format!("`env.{name}`")))?;
            Ok((name.clone(), value.to_text().into_owned()))
        };
        self.env.iter().map(expand).collect()
    }

    /// The value of `{env.NAME}`. An empty variable counts as unset, as for a shell's `:-`.
    pub(crate) fn referred_environment(
        &self,
        host: &HostSettings,
        name: &str,
        default: Option<&str>,
    ) -> Result<Json> {
        let value = host.environment.non_empty(name);
        if is_credential_name(name)
            || value.is_some_and(|value| has_url_with_login(&value.to_string_lossy()))
            || name == "TFBOX_AGE_KEY"
            || self.secret_variables().any(|variable| variable == name)
        {
            return Err(
                Error::invalid(format!("`{{env.{name}}}` would make a secret plain"))
                    .with_help("declare it under `[secrets]`"),
            );
        }
        if let Some(policy) = self.trust.policy() {
            policy.check_inherited(name)?;
        }

        let text = match value {
            Some(value) => value.to_str(),
            None => default,
        };
        text.map(Json::string).ok_or_else(|| {
            Error::invalid(format!(
                "the environment variable {name} is not set, or is not UTF-8"
            ))
            .with_help(format!(
                "set it, or give it a default, as in `{{env.{name}:-default}}`"
            ))
        })
    }
}
