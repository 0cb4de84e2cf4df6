use serde::Deserialize;
use tfbox_sdk::{Context, Notice, Notify, Result, http, json};

#[derive(Deserialize)]
struct Config {
    url: String,
}

struct Step;

impl Notify for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, notice: &Notice) -> Result<()> {
        let message = json!({ "text": notice.headline });
        http::Request::post(&config.url)
            .json(&message)?
            .send()?
            .require_success()?;
        Ok(())
    }
}

tfbox_sdk::export!(Step: Notify);
