//! `builtin:backend`: a backend type and its settings, some of which may be secrets.

use std::collections::BTreeMap;

use serde::Deserialize;
use tfbox_sdk::{Backend, BackendChoice, Context, CurrentBackend, Result, Values, secrets};

/// The step's `config` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    r#type: String,
    #[serde(default)]
    config: Values,
    /// The name of a secret, by the setting that takes it.
    #[serde(default)]
    secrets: BTreeMap<String, String>,
}

/// The step.
pub struct Step;

impl Backend for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, _: &CurrentBackend) -> Result<Option<BackendChoice>> {
        let mut settings = config.config;
        for (key, secret) in config.secrets {
            if settings.contains_key(&key) {
                return Err(
                    format!("`{key}` is in both `config` and `secrets`; remove one").into(),
                );
            }
            settings.insert(key, secrets::get(&secret)?.into());
        }

        let r#type = config.r#type;
        Ok(Some(BackendChoice { r#type, settings }))
    }
}

tfbox_sdk::export!(Step: Backend);
