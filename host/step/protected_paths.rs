//! Works out which paths are special in a run, and keeps that current as the run learns more.

use super::ledger::Ledger;
use crate::config::StepSpec;
use crate::module::{Evaluated, Module};
use crate::os::{cache_dir, disk};
use crate::sandbox::{Boundary, PathGlob};
use crate::secret::Source;
use crate::{Json, Stack, terraform};

/// Files that these name can make the CLI or a backend run a program.
const CONFIGURATION_VARIABLES: [&str; 8] = [
    "TF_CLI_CONFIG_FILE",
    "TERRAFORM_CONFIG",
    "TF_PLUGIN_CACHE_DIR",
    "KUBECONFIG",
    "KUBE_CONFIG_PATH",
    "KUBE_CONFIG_PATHS",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
];

/// `flagged` are the steps that `--var-file` implies.
pub(crate) fn of(stack: &Stack, flagged: &[StepSpec], ledger: &Ledger) -> Boundary {
    let dir = &stack.dir;
    let mut boundary = Boundary {
        root: dir.clone(),
        named: stack.named_files(),
        ..Boundary::default()
    };
    boundary.named.extend(
        flagged
            .iter()
            .flat_map(StepSpec::named_files)
            .map(|name| disk::locate(dir, name)),
    );

    for secret in &stack.secrets {
        let sources = match &secret.source {
            Source::Env(_) | Source::Store(_) => Vec::new(),
            Source::File(path) => vec![disk::locate(dir, path)],
            Source::Command(words) => words[1..]
                .iter()
                .map(|it| disk::locate(&secret.dir, it))
                .filter(|it| it.is_file())
                .collect(),
        };
        boundary.hidden.extend(
            sources
                .into_iter()
                .map(|path| (path, "a secret comes from it")),
        );
    }
    boundary.hidden.push((
        disk::resolve(&terraform::data_dir(dir)),
        "the CLI keeps secrets and programs there",
    ));
    boundary.hidden.extend(cache_dir::hidden());
    boundary.hidden.extend(
        stack
            .state_dir
            .clone()
            .map(|dir| (dir, "state holds secrets")),
    );

    let holding_secrets = stack
        .steps
        .iter()
        .filter(|step| step.grants.holds_secrets());
    boundary
        .secret_outputs
        .extend(holding_secrets.flat_map(|step| step.grants.write.clone()));
    for (path, _) in ledger.files.iter().filter(|(_, entry)| entry.secret) {
        add_secret_file(&mut boundary, path);
    }

    let values = CONFIGURATION_VARIABLES
        .iter()
        .filter_map(std::env::var_os)
        .filter(|it| !it.is_empty());
    for value in values {
        boundary
            .code
            .extend(std::env::split_paths(&value).map(|path| disk::locate(dir, path)));
    }
    boundary
}

pub(crate) fn add_secret_file(boundary: &mut Boundary, path: &str) {
    boundary
        .secret_outputs
        .push(PathGlob::exact(disk::locate(&boundary.root, path)));
}

pub(crate) fn add_module(boundary: &mut Boundary, module: &Module, evaluated: Evaluated) {
    let Evaluated {
        template_endings,
        link_targets,
        ..
    } = evaluated;
    boundary.template_endings = template_endings.into_iter().collect();
    boundary.code.extend(link_targets);
    if let Some(backend) = &module.backend {
        for (key, value) in &backend.settings {
            add_setting(boundary, &backend.r#type, key, value);
        }
    }
}

/// A backend's setting may say where state lies, or name a file that the backend obeys.
pub(crate) fn add_setting(boundary: &mut Boundary, r#type: &str, key: &str, value: &Json) {
    let is_about_files = |word: &str| {
        ["path", "file", "dir", "credential", "bundle"].contains(&word.trim_end_matches('s'))
    };
    if !key.split('_').any(is_about_files) {
        return;
    }
    let names = value.node().scalars().map(|scalar| scalar.to_text());
    for name in names.filter(|name| (1..=disk::MAX_PATH_BYTES).contains(&name.len())) {
        let path = disk::locate(&boundary.root, &*name);
        if r#type != "local" {
            boundary.code.push(path);
        } else if !boundary.root.starts_with(&path) {
            let backup = disk::locate(&boundary.root, format!("{name}.backup"));
            boundary
                .hidden
                .extend([path, backup].map(|path| (path, "state holds secrets")));
        }
    }
}
