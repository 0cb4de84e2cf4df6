use serde::Deserialize;
use tfbox_sdk::{Context, Inputs, Result, Values, Vars, json, values};

#[derive(Deserialize)]
struct Config {
    prefix: String,
}

struct Step;

impl Vars for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, variables: &Inputs) -> Result<Values> {
        let mut tags = variables.get::<Option<Values>>("tags")?.unwrap_or_default();
        let commit = context.commit.as_ref().ok_or("the commit is not known")?;
        tags.insert("commit".into(), format!("{commit:.7}").into());
        let name = format!("{}-{}", config.prefix, context.workspace);
        values(json!({ "name": name, "tags": tags }))
    }
}

tfbox_sdk::export!(Step: Vars);

#[test]
fn it_adds_the_commit_to_the_tags() {
    let mut context = Context::new("web", "dev");
    context.commit = Some("4f2a9c1d".into());
    let config = Config {
        prefix: "shop".into(),
    };
    let variables = Inputs::new().with("tags", json!({ "team": "core" }));
    let set = Step::run(config, &context, &variables).unwrap();
    assert_eq!(set["tags"], json!({ "team": "core", "commit": "4f2a9c1" }));
}
