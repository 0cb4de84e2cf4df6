use std::collections::BTreeMap;

use serde::Deserialize;
use tfbox_sdk::{Backend, BackendChoice, Context, CurrentBackend, Result, Values};

#[derive(Deserialize)]
struct Config {
    r#type: String,
    #[serde(default)]
    shared: Values,
    environments: BTreeMap<String, Values>,
}

struct Step;

impl Backend for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, _: &CurrentBackend) -> Result<Option<BackendChoice>> {
        let (workspace, mut settings) = (&context.workspace, config.shared);
        // Falling back to another environment would put this one's resources into its state.
        let own = config.environments.get(workspace);
        settings.extend(
            own.ok_or(format!("`environments` has no `{workspace}`"))?
                .clone(),
        );
        Ok(Some(BackendChoice {
            r#type: config.r#type,
            settings,
        }))
    }
}

tfbox_sdk::export!(Step: Backend);
