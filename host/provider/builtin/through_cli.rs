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
    let (blocks, plain) = split_settings(settings)?;
    let host = &launch.host;
    let (program, version) = Program::find(host, launch.stack.cli, "/".as_ref())
        .await
        .map_err(|error| error.at(&format!("the `{backend:.100}` backend needs a CLI")))?;

    let scratch = Scratch::new_in(&host.temp_dir)?;
    let dir = scratch.path().to_owned();
    let module = format!(
        "terraform {{\nbackend {} {{\n{blocks}}}\n}}\n",
        hcl_text::string(backend)
    );
    disk::write_private(&dir.join("main.tf"), module.as_bytes())
        .map_err(|cause| Error::file("write to", &dir, cause))?;

    let data_dir = dir.join("data");
    let mut environment = launch.environment_in(&dir);
    environment
        .changes
        .push(("TF_DATA_DIR".to_owned(), Some(data_dir.clone().into())));
    let unwanted = ["TF_WORKSPACE", "TF_CLI_ARGS", "TF_CLI_ARGS_init"];
    environment
        .changes
        .extend(unwanted.map(|name| (name.to_owned(), None)));

    let lock = Lock::take(&dir.join(lock::NAME))?;
    let activity = launch.activity.clone();
    let cli = Cli {
        allowance: launch.allowance(&dir, Some(&program.path)),
        limits: launch.stack.trust.cli_limits(),
        work_dir: WorkDir {
            records: RecordDirs::only(host, dir.clone()),
            host: host.clone(),
            module_dir: dir.clone(),
            dir,
            data_dir,
            unpacked: None,
            scratch: Some(scratch.into()),
            lock,
            activity,
        }
        .into(),
        workspace: Some(workspace.to_owned()).filter(|name| name != "default"),
        variables: VariablesFile::new(host, Vec::new())?,
        shared_flags: SharedFlags::default(),
        reporter: launch.reporter.clone(),
        version: version.map_or_else(OnceLock::new, OnceLock::from),
        grace: None,
        relay: Default::default(),
        leases: Vec::new(),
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

/// Splits a backend's settings into the HCL text of its blocks, and the rest, which
/// `-backend-config` can take.
fn split_settings(settings: &BTreeMap<String, Json>) -> Result<(String, Vec<(&str, &Json)>)> {
    let mut blocks = String::new();
    let mut plain = Vec::new();
    for (key, value) in settings {
        let key = key.as_str();
        let members = value.node().members();
        let block_members: Vec<_> = members
            .iter()
            .filter(|_| BLOCKS.contains(&key))
            .map(|(name, member)| (&**name, member.to_json()))
            .collect();

        let mut names = block_members.iter().map(|(name, _)| *name).chain([key]);
        if !names.all(hcl_text::is_identifier) {
            return Err(Problem::new("is no setting of a backend")
                .in_key(key)
                .in_key("config")
                .into());
        }

        if block_members.is_empty() {
            plain.push((key, value));
        } else {
            let body =
                hcl_text::assignments(block_members.iter().map(|(name, member)| (*name, member)));
            blocks += &format!("{key} {{\n{body}}}\n");
        }
    }
    Ok((blocks, plain))
}
