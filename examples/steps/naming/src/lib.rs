use serde::Deserialize;
use tfbox_sdk::{Context, Inputs, Result, Values, Vars, json, process, values};

#[derive(Deserialize)]
struct Config {
    prefix: String,
}

struct Step;

impl Vars for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, variables: &Inputs) -> Result<Values> {
        let mut tags = variables.get::<Option<Values>>("tags")?.unwrap_or_default();
        let commit = process::output(&["git", "rev-parse", "--short", "HEAD"])?;
        tags.insert("commit".into(), commit.into());
        let name = format!("{}-{}", config.prefix, context.workspace);
        values(json!({ "name": name, "tags": tags }))
    }
}

tfbox_sdk::export!(Step: Vars);

#[test]
fn it_adds_the_commit_to_the_tags() {
    let host = tfbox_sdk::testing::Host::new();
    host.command(&["git", "rev-parse", "--short", "HEAD"], "4f2a9c1\n")
        .install();
    let config = Config {
        prefix: "shop".into(),
    };
    let variables = Inputs::new().with("tags", json!({ "team": "core" }));
    let set = Step::run(config, &Context::new("web", "dev"), &variables).unwrap();
    assert_eq!(set["tags"], json!({ "team": "core", "commit": "4f2a9c1" }));
}
