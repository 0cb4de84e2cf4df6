//! The recipe of a JavaScript step, which its SDK's `bundle.mjs` works out.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::recipe::{Entry, Recipe};
use crate::Error;
use crate::authoring::toolchain::Build;
use crate::report::Result;

/// What `bundle.mjs` prints.
#[derive(Deserialize)]
#[serde(untagged)]
enum Bundled {
    Parts {
        interpreter: String,
        bundle: Map<String, Value>,
    },
    Mistake {
        mistake: String,
    },
}

pub(super) async fn recipe(build: &Build<'_>) -> Result<Recipe> {
    let project = build.project;
    let node = build
        .environment
        .find_program("node", &project.dir)
        .ok_or_else(|| {
            Error::invalid("node is not installed").with_help("install Node 20.19 or later")
        })?;
    let mut command = build.command(&node);
    command
        .arg("sdk/bundle.mjs")
        .arg(&build.program)
        .args(project.kinds.iter().map(ToString::to_string));

    match serde_json::from_str(&build.output("node", &mut command).await?) {
        Ok(Bundled::Parts {
            interpreter,
            bundle,
        }) => {
            let entry = Entry::JavaScript {
                module: interpreter.clone(),
            };
            Recipe::new(build, entry, &interpreter, bundle.into())
        }
        Ok(Bundled::Mistake { mistake }) => Err(Error::step(
            &project.name,
            format!("cannot be built: {mistake}"),
        )),
        Err(cause) => Err(Error::system("read what sdk/bundle.mjs printed", cause)),
    }
}
