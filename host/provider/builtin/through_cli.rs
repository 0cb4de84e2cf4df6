//! Reads the outputs in a backend that only the CLI has, from a module that is nothing but that backend.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::os::lock::{self, Lock};
use crate::os::{RecordDirs, Scratch, disk};
use crate::program::Program;
use crate::provider::Launch;
use crate::provider::path::Problem;
use crate::report::Result;
use crate::terraform::{Cli, InitOptions, SharedFlags, StateOutputs, VariablesFile, WorkDir};
use crate::value::hcl_text;
use crate::{Error, Json};

/// The settings that are blocks, which `-backend-config` cannot take.
const BLOCKS: [&str; 2] = ["workspaces", "exec"];

pub(super) async fn outputs(
    launch: &Launch,
    backend: &str,
    settings: &BTreeMap<String, Json>,
    workspace: &str,
) -> Result<Option<StateOutputs>> {
    let (mut blocks, mut plain) = (String::new(), Vec::new());
    for (key, value) in settings {
        let members = value.node().members();
        let members: Vec<_> = members
            .iter()
            .filter(|_| BLOCKS.contains(&&**key))
            .map(|(name, it)| (&**name, it.to_json()))
            .collect();
        if !members
            .iter()
            .map(|(name, _)| *name)
            .chain([&**key])
            .all(hcl_text::is_identifier)
        {
            return Err(Problem::new("is no setting of a backend")
                .in_key(key)
                .in_key("config")
                .into());
        } else if members.is_empty() {
            plain.push((&**key, value));
        } else {
            blocks += &format!(
                "{key} {{\n{}}}\n",
                hcl_text::assignments(members.iter().map(|(name, it)| (*name, it)))
            );
        }
    }
    let program = Program::find(launch.stack.cli)
        .map_err(|error| error.at(&format!("the `{backend:.100}` backend needs a CLI")))?;
    let scratch = Scratch::new()?;
    let (dir, module) = (
        scratch.path().to_owned(),
        format!(
            "terraform {{\nbackend {} {{\n{blocks}}}\n}}\n",
            hcl_text::string(backend)
        ),
    );
    disk::write_private(&dir.join("main.tf"), module.as_bytes())
        .map_err(|cause| Error::file("write to", &dir, cause))?;

    let (data_dir, mut environment) = (dir.join("data"), launch.environment_in(&dir));
    environment
        .changes
        .push(("TF_DATA_DIR".to_owned(), Some(data_dir.clone().into())));
    let unwanted = ["TF_WORKSPACE", "TF_CLI_ARGS", "TF_CLI_ARGS_init"];
    environment
        .changes
        .extend(unwanted.map(|name| (name.to_owned(), None)));
    let (lock, activity) = (Lock::take(&dir.join(lock::NAME))?, launch.activity.clone());
    let cli = Cli {
        allowed_paths: launch.allowed_paths(&dir, Some(&program.path)),
        work_dir: WorkDir {
            records: RecordDirs::only(dir.clone()),
            dir,
            data_dir,
            unpacked: None,
            scratch: Some(scratch.into()),
            lock,
            activity,
        }
        .into(),
        workspace: Some(workspace.to_owned()).filter(|it| it != "default"),
        variables: VariablesFile::new(Vec::new())?,
        shared_flags: SharedFlags::default(),
        reporter: launch.reporter.clone(),
        version: OnceLock::new(),
        program,
        environment,
    };
    // The providers that the state names are not needed to read it.
    let nowhere = cli.work_dir.dir.clone();
    let options = InitOptions {
        backend: Some(backend),
        settings: Some(plain),
        plugin_dir: Some(&nowhere),
        ..InitOptions::default()
    };
    cli.init_unless_missing(&options, &Default::default())
        .await?;
    cli.require_workspace().await?;
    cli.outputs().await
}
