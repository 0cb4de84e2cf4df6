//! The CLI's environment, by upstream's rules.

use std::collections::BTreeMap;
use std::path::Path;

use k8s_openapi::api::core::v1::Secret;

use super::runner::{Runner, Session};
use super::status::{Reply, unknown};
use super::stored::Stored;
use super::{credentials, wire};
use crate::os::Environment;
use crate::report::Result;

/// These variables steer the CLI, so `SetEnv` refuses them. The first five are also removed from
/// the environment that the CLI inherits.
const STEERING: [&str; 12] = [
    "TF_LOG",
    "TF_LOG_PATH",
    "TF_LOG_CORE",
    "TF_LOG_PROVIDER",
    "TF_WORKSPACE",
    "TF_CLI_ARGS",
    "TF_INPUT",
    "TF_IN_AUTOMATION",
    "TF_REATTACH_PROVIDERS",
    "TF_APPEND_USER_AGENT",
    "TF_DISABLE_PLUGIN_TLS",
    "TF_SKIP_PROVIDER_VERIFY",
];

/// Providers send this on in their requests, and access rules may look for its last part.
const USER_AGENT: &str = concat!(
    "tfbox/",
    env!("CARGO_PKG_VERSION"),
    " HashiCorp-terraform-exec/0.25.2"
);

const CLI_CONFIG: &str = "TF_CLI_CONFIG_FILE";

impl Runner {
    pub async fn set_env(&mut self, request: wire::SetEnv) -> Reply<wire::Text> {
        let session = self.session(&request.instance)?;

        let merged = merged(&session.runtime.host.environment, &request.envs);
        let is_refused = |name: &&String| {
            STEERING.contains(&name.as_str())
                || name.starts_with("TF_VAR_")
                || name.starts_with("TF_CLI_ARGS_")
        };
        if let Some(name) = merged.keys().find(is_refused) {
            return Err(unknown(format!(
                "manual setting of env var \"{name}\" detected"
            )));
        }

        let is_unfit = |(name, value): &(&String, &String)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        };
        if let Some((name, _)) = request.envs.iter().find(is_unfit) {
            return Err(unknown(format!(
                "{name:?} with its value cannot be an environment variable"
            )));
        }

        // A policy passes on only the variables that it lists, and the CLI's configuration is too
        // much to leave out silently.
        if session.policy.binds_module()
            && request
                .envs
                .get(CLI_CONFIG)
                .map(Path::new)
                .is_some_and(|path| Some(path) == session.source.cli_config.as_deref())
        {
            session
                .source
                .stack(session.policy)?
                .require_passed_on(CLI_CONFIG)?;
        }

        session.instance.forget_run();
        session.instance.environment = request.envs;
        session.learn_environment()?;
        Ok(wire::Text::ok())
    }
}

impl Session<'_> {
    /// Learns the secrets among the CLI's environment variables.
    pub fn learn_environment(&self) -> Result<()> {
        let secrets = &self.source.reporter.secrets;
        for (name, value) in &merged(&self.runtime.host.environment, &self.instance.environment) {
            if self.instance.resource.takes_from_secret(name)
                && credentials::is_worth_masking(name, value)
            {
                secrets.add_text(value)?;
            }
            credentials::learn_setting(name, value, secrets)?;
        }
        Ok(())
    }

    /// Learns the values that the pod's `envFrom` has taken from Secrets. The kubelet reads those, so
    /// the runner's role need not allow it. Then any variable may be one, unless a pod always has it.
    pub async fn learn_environment_sources(&self) -> Result<()> {
        let environment = merged(&self.runtime.host.environment, &BTreeMap::new());
        for source in self.instance.resource.environment_sources() {
            let stored = match self
                .cluster
                .find::<Secret>(self.namespace(), &source.secret)
                .await
            {
                Ok(None) if source.is_optional => continue,
                found => found.ok().flatten().map(Stored::new),
            };
            for (name, value) in &environment {
                let is_secret =
                    name.strip_prefix(&source.prefix)
                        .is_some_and(|key| match &stored {
                            Some(stored) => stored.is_secret(key),
                            None => {
                                !is_of_every_pod(name)
                                    && !self.instance.environment.contains_key(name)
                            }
                        });
                if is_secret && credentials::is_worth_masking(name, value) {
                    self.source.reporter.secrets.add_text(value)?;
                }
            }
        }
        Ok(())
    }

    /// Returns how the CLI's environment differs from the runner's own. `None` removes a variable.
    pub fn environment(&self) -> Vec<(String, Option<String>)> {
        let set = self
            .instance
            .environment
            .clone()
            .into_iter()
            .map(|(name, value)| (name, Some(value)));
        let removed = STEERING[..5].iter().map(|&name| (name.to_owned(), None));
        set.chain(removed)
            .chain([(
                "TF_APPEND_USER_AGENT".to_owned(),
                Some(USER_AGENT.to_owned()),
            )])
            .collect()
    }
}

/// Whether the image, the kubelet or the controller sets this variable.
fn is_of_every_pod(name: &str) -> bool {
    const NAMES: [&str; 8] = [
        "PATH",
        "HOME",
        "HOSTNAME",
        "PWD",
        "TMPDIR",
        "GNUPGHOME",
        "LANG",
        CLI_CONFIG,
    ];
    const PREFIXES: [&str; 3] = ["POD_NAME", "KUBERNETES_", "TFBOX_"];
    const SUFFIXES: [&str; 4] = ["_PROXY", "_SERVICE_HOST", "_TCP", "_TCP_ADDR"];
    NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Returns the runner's own environment, with `set` laid over it.
fn merged(environment: &Environment, set: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let text = |raw: &std::ffi::OsStr| raw.to_string_lossy().into_owned();
    environment
        .iter()
        .map(|(name, value)| (text(name), text(value)))
        .chain(set.clone())
        .collect()
}
