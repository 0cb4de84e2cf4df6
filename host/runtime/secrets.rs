//! Fetches a stack's declared secrets.

use std::collections::BTreeMap;

use crate::Stack;
use crate::control::Reporter;
use crate::report::Result;
use crate::secret::{self, MIN_LENGTH};

pub(crate) async fn fetch_secrets(
    stack: &Stack,
    reporter: &Reporter,
) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::new();
    for spec in &stack.secrets {
        let fetching = stack.fetch(spec, &reporter.secrets);
        let value = reporter.control.unless_stopped(fetching).await??;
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
