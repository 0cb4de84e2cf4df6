use serde::Deserialize;
use tfbox_sdk::{Backend, BackendChoice, Context, CurrentBackend, Result, json, values};

#[derive(Deserialize)]
struct Config {
    directory: Option<String>,
}

struct Step;

impl Backend for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, _: &CurrentBackend) -> Result<Option<BackendChoice>> {
        let directory = config.directory.as_deref().unwrap_or("state");
        let path = format!("{directory}/{}.tfstate", context.stack);
        Ok(Some(BackendChoice {
            r#type: "local".into(),
            settings: values(json!({ "path": path }))?,
        }))
    }
}

tfbox_sdk::export!(Step: Backend);
