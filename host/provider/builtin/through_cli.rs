//! Reads the outputs in a backend that only the CLI has, from a module that is nothing but that backend.

use std::collections::BTreeMap;

use crate::os::{Scratch, disk};
use crate::program::Program;
use crate::provider::Launch;
use crate::provider::path::Problem;
use crate::report::Result;
use crate::terraform::{Cli, InitOptions, ScratchCli, StateOutputs};
use crate::value::hcl_text;
use crate::{Error, Json};

pub(super) async fn outputs(
    launch: &Launch,
    backend: &str,
    settings: &BTreeMap<String, Json>,
    workspace: &str,
) -> Result<Option<StateOutputs>> {
    if let Some(key) = settings.keys().find(|key| !hcl_text::is_identifier(key)) {
        let problem = Problem::new("is no setting of a backend");
        return Err(problem.in_key(key).in_key("config").into());
    }
    let host = &launch.host;
    let (program, version) = Program::find(host, launch.stack.cli, "/".as_ref())
        .await
        .map_err(|error| error.at(&format!("the `{backend:.100}` backend needs a CLI")))?;

    let scratch = Scratch::new_in(&host.temp_dir)?;
    let dir = scratch.path().to_owned();
    let module = format!(
        "terraform {{\nbackend {} {{}}\n}}\n",
        hcl_text::string(backend)
    );
    disk::write_private(&dir.join("main.tf"), module.as_bytes())
        .map_err(|cause| Error::file("write to", &dir, cause))?;

    let mut cli = Cli::in_scratch(ScratchCli {
        host,
        environment: launch.environment_in(&dir),
        allowance: launch.allowance(&dir, Some(&program.path)),
        limits: launch.stack.trust.cli_limits(),
        program,
        version,
        scratch: scratch.into(),
        reporter: launch.reporter.clone(),
        activity: launch.activity.clone(),
    })?;
    cli.workspace = Some(workspace.to_owned()).filter(|name| name != "default");

    // The providers that the state names are not needed to read it.
    let nowhere = cli.work_dir.dir.clone();
    let options = InitOptions {
        backend: Some(backend),
        settings: Some(
            settings
                .iter()
                .map(|(key, value)| (&**key, value))
                .collect(),
        ),
        plugin_dir: Some(&nowhere),
        ..InitOptions::default()
    };
    cli.init_unless_missing(&options, &Default::default())
        .await?;
    cli.require_workspace().await?;
    cli.outputs().await
}
