//! Starts providers for a stack: in its directory, with its secrets, and under its policy.

use std::collections::BTreeMap;

use super::Attributes;
use super::references::{DeclaredSecrets, MarkedValue};
use crate::control::Reporter;
use crate::provider::{Launch, Provider, Schemas, Source, Value};
use crate::report::Result;
use crate::runtime::fetch_secrets;
use crate::secret::is_credential_name;
use crate::{Control, Error, Runtime, Stack, run};

impl Runtime {
    /// Finds a provider and starts it, not yet configured. Its environment is the one that the
    /// stack's CLI would have, secrets included.
    pub async fn provider(
        &self,
        stack: &Stack,
        source: &Source,
        control: &Control,
    ) -> Result<Provider> {
        let reporter = Reporter::new(control);
        let starting = async {
            let (launch, _) = self.launch(stack, &BTreeMap::new(), &reporter).await?;
            Provider::start(&launch, source).await
        };
        reporter.clean(starting.await)
    }

    /// Starts a provider as [`provider`](Self::provider) does, and configures it; `config` may have
    /// `$tfbox_secret.NAME`. For a trusted stack the process stays warm for the next such call,
    /// until [`idle`](Self::idle).
    pub async fn configured_provider(
        &self,
        stack: &Stack,
        source: &Source,
        config: &Value,
        control: &Control,
    ) -> Result<Provider> {
        let reporter = Reporter::new(control);
        reporter
            .clean(self.configure(stack, source, config, &reporter).await)
            .map(|(provider, _)| provider)
    }

    /// Returns a provider's schemas. The provider is given no secret.
    pub async fn schemas(
        &self,
        stack: &Stack,
        source: &Source,
        control: &Control,
    ) -> Result<Schemas> {
        let reporter = Reporter::new(control);
        // A provider keeps nothing in the stack's directories, but choosing them checks the policy.
        reporter.clean(stack.dirs(&self.host))?;
        let launch = self.launch_with(
            stack,
            run::provider_environment(&self.host, stack, &BTreeMap::new(), &BTreeMap::new())?,
            &reporter,
        );
        reporter
            .clean(Provider::start(&launch, source).await)
            .map(|provider| provider.schemas().clone())
    }

    /// Reads a data source. Both the provider's `config` and `arguments` may have
    /// `$tfbox_secret.NAME`.
    pub async fn read_data(
        &self,
        stack: &Stack,
        source: &Source,
        config: &Value,
        r#type: &str,
        arguments: &Value,
        control: &Control,
    ) -> Result<Attributes> {
        let reporter = Reporter::new(control);
        let reading = async {
            let (provider, declared) = self.configure(stack, source, config, &reporter).await?;
            let data = provider
                .read_data(r#type, &declared.fill(arguments)?)
                .await?;
            Ok(Attributes::new(
                &MarkedValue {
                    value: data.value,
                    sensitive: data.sensitive,
                },
                &reporter.secrets,
            ))
        };
        reporter.clean(reading.await)
    }

    async fn configure(
        &self,
        stack: &Stack,
        source: &Source,
        config: &Value,
        reporter: &Reporter,
    ) -> Result<(Provider, DeclaredSecrets)> {
        let (launch, declared) = self.launch(stack, &BTreeMap::new(), reporter).await?;
        let provider =
            Provider::configured(&launch, source, &declared.fill(config)?, &self.pool).await?;
        Ok((provider, declared))
    }

    /// Fetches the stack's secrets, and returns what starts its providers and the secrets that a
    /// spec may name. `context` has the environment variables that a spec sets.
    pub(super) async fn launch(
        &self,
        stack: &Stack,
        context: &BTreeMap<String, Value>,
        reporter: &Reporter,
    ) -> Result<(Launch, DeclaredSecrets)> {
        // A provider keeps nothing in the stack's directories, but choosing them checks the policy.
        stack.dirs(&self.host)?;
        let secrets = fetch_secrets(&self.host, stack, |_| false, reporter).await?;
        // A spec may not name the operator's secrets, which go only where the policy sends them.
        let own = stack
            .secrets
            .iter()
            .filter(|secret| secret.is_request || stack.trust.is_full());
        let declared = DeclaredSecrets(
            own.map(|secret| (secret.name.clone(), secrets[&secret.name].clone()))
                .collect(),
        );

        let mut variables = BTreeMap::new();
        for (name, written) in context {
            if let Some(policy) = stack.trust.policy() {
                policy.check_stack_variable("the spec's `context`", name)?;
            }
            let value = declared
                .fill(written)
                .map_err(|problem| Error::from(problem.in_key(name).in_key("context")))?
                .to_json();
            if is_credential_name(name) {
                reporter.secrets.add_declared(value.node())?;
            }
            variables.insert(name.clone(), value.to_text().into_owned());
        }

        let environment = run::provider_environment(&self.host, stack, &variables, &secrets)?;
        Ok((self.launch_with(stack, environment, reporter), declared))
    }

    fn launch_with(
        &self,
        stack: &Stack,
        environment: crate::terraform::ChildEnvironment,
        reporter: &Reporter,
    ) -> Launch {
        Launch {
            stack: stack.clone(),
            host: self.host.clone(),
            environment,
            reporter: reporter.clone(),
            activity: self.activity.subscribe(),
        }
    }
}
