//! Fetches a stack's declared secrets.

use std::collections::BTreeMap;

use crate::config::SecretSpec;
use crate::control::Reporter;
use crate::os::HostSettings;
use crate::report::Result;
use crate::secret::{self, MIN_LENGTH, Source};
use crate::value::ValuePath;
use crate::{ErrorKind, Json, Stack};

/// Fetches every secret of the stack, by name, and makes each known to the reporter. One that
/// `is_unneeded` is fetched only to be masked, and is left out if that fails.
pub(crate) async fn fetch_secrets(
    host: &HostSettings,
    stack: &Stack,
    is_unneeded: impl Fn(&SecretSpec) -> bool,
    reporter: &Reporter,
) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::new();
    for spec in &stack.secrets {
        let value = match fetch_secret(host, stack, spec, reporter).await {
            Err(error) if *error.kind() != ErrorKind::Stopped && is_unneeded(spec) => continue,
            fetched => fetched?,
        };
        if !secret::is_searchable(&value) {
            let detail = format!(
                "tfbox finds a secret in what others print only if it has {MIN_LENGTH} characters or more"
            );
            reporter.warn(
                format!("the secret `{}` is too short to mask", spec.name),
                detail,
            );
        }
        values.insert(spec.name.clone(), value);
    }
    Ok(values)
}

/// Fetches a secret's value, and makes it known to the reporter. A run asks a command or a store
/// only once, even if that fails, and not at all after a stop.
pub(crate) async fn fetch_secret(
    host: &HostSettings,
    stack: &Stack,
    secret: &SecretSpec,
    reporter: &Reporter,
) -> Result<String> {
    if secret.is_request
        && let Some(policy) = stack.trust.policy()
    {
        policy.check_secret(secret)?;
    }

    let SecretSpec {
        name, source, dir, ..
    } = secret;
    let store = stack.opener.store.as_ref();
    let terminal = host.terminal.as_ref().filter(|_| !secret.is_request);
    let reading = source.read(&host.environment, terminal, dir, store, &reporter.secrets);
    let read = match source {
        Source::Env(_) | Source::File(_) => reading.await,
        Source::Command(_) | Source::Store(_) => {
            let asking = reporter.control.unless_stopped(reading);
            reporter
                .memo
                .once(&format!("{source:?} in {dir:?}"), asking)
                .await?
        }
    };

    let read = match &secret.field {
        Some(field) => read.and_then(|text| field_of(&text, field)),
        None => read,
    };
    let text = read.map_err(|problem| source.error(name, dir, &problem))?;
    reporter.secrets.add_text(&text)?;
    Ok(text)
}

/// The text at `field` in the JSON `text`. No problem quotes that.
fn field_of(text: &str, field: &ValuePath) -> Result<String, String> {
    let document = Json::parse(text).map_err(|_| "it is not JSON, which `field` needs")?;
    let value = field
        .find(&document)
        .filter(|value| !value.node().is_null() && !value.to_text().is_empty());
    let value = value.ok_or_else(|| format!("its JSON has nothing at `{field}`"))?;
    Ok(value.to_text().into_owned())
}

/// Checks what can be known of a secret without fetching it.
pub(crate) fn check_secret(host: &HostSettings, stack: &Stack, secret: &SecretSpec) -> Result<()> {
    let store = stack.opener.store.as_ref();
    secret
        .source
        .check(&host.environment, &secret.name, &secret.dir, store)
}
