//! Holds what a module reaches for against the policy.

use std::path::Path;

use super::denial::{listing, policy_denied, refusal};
use super::pattern::any_matches;
use super::{BoundPolicy, ChosenBackend};
use crate::module::Provider;
use crate::module::survey::Use;
use crate::report::Result;

impl BoundPolicy {
    /// Checks one thing that a module uses. `downloads` is where the run keeps the modules that it
    /// fetched.
    pub fn check_use(
        &self,
        used: Use<'_>,
        chosen: Option<&ChosenBackend>,
        downloads: &Path,
    ) -> Result<()> {
        let listed = |names: &[String], what: &str, key: &str, name: &str| {
            if names.iter().any(|allowed| allowed == name) {
                return Ok(());
            }
            Err(refusal(
                format!("the {what} `{name}`"),
                "terraform",
                listing(key, name),
            ))
        };

        match used {
            Use::Code(path) => {
                self.check_readable("code from", path, downloads)?;
                self.check_size_of(path).map(drop)
            }
            Use::File { function, path } => {
                self.check_readable(&format!("`{function}` to read"), path, downloads)
            }
            Use::ComputedPath(function) => self.check_computed_path(function),
            Use::Provider(provider) => self.check_provider(provider),
            Use::Module(source) if any_matches(&self.sources.modules, source) => Ok(()),
            Use::Module(source) => {
                let shown = without_credentials(source);
                Err(refusal(
                    format!("the module `{shown}`"),
                    "sources",
                    listing("modules", &shown),
                ))
            }
            Use::Provisioner(name) => listed(
                &self.terraform.provisioners,
                "provisioner",
                "provisioners",
                name,
            ),
            Use::Block(name) => listed(&self.terraform.blocks, "block", "blocks", name),
            Use::Backend(r#type, written) => self.check_backend(r#type, written, chosen),
            // Only confinement and the network then bound what is read.
            Use::RemoteState(..) | Use::ComputedRemoteState
                if self.terraform.computed_remote_state =>
            {
                Ok(())
            }
            Use::ComputedRemoteState => Err(refusal(
                "what it cannot check: this remote state's `backend` or `config`",
                "terraform",
                "computed_remote_state = true",
            )),
            Use::RemoteState(r#type, settings) => {
                self.check_remote_state(r#type, settings, downloads)
            }
            Use::Unknowable(what) => Err(policy_denied(format!("what it cannot check: {what}"))
                .with_help("write it out as plain text, in the block that it belongs to")),
            Use::TooMuch(what) => Err(policy_denied(format!("more than {what}"))),
        }
    }

    pub fn check_provider(&self, provider: &Provider) -> Result<()> {
        let allows = |name| any_matches(&self.sources.providers, name);
        if provider.is_built_in() || allows(provider.short()) || allows(provider.as_str()) {
            return Ok(());
        }
        let name = provider.short();
        Err(refusal(
            format!("the provider `{name}`"),
            "sources",
            listing("providers", name),
        ))
    }

    pub(super) fn check_computed_path(&self, reader: &str) -> Result<()> {
        if self.terraform.computed_paths {
            return Ok(());
        }
        let what = format!("`{reader}` where it cannot tell what is read");
        Err(refusal(what, "terraform", "computed_paths = true"))
    }
}

/// Masks the user and the query of a module's source. A password, or a query such as `sshkey`,
/// may be a credential.
pub(crate) fn without_credentials(source: &str) -> String {
    let has_user = |rest: &str| {
        rest.split('/')
            .next()
            .is_some_and(|authority| authority.contains('@'))
    };
    let shown = match source.split_once("://") {
        Some((scheme, rest)) if has_user(rest) => {
            let (_, after_user) = rest.split_once('@').unwrap_or_default();
            format!("{scheme}://**@{after_user}")
        }
        _ => source.to_owned(),
    };
    match shown.split_once('?') {
        Some((address, _)) => format!("{address}?**"),
        None => shown,
    }
}
