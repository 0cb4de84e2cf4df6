//! Works out which paths are special in a run, and keeps that current as the run learns more.

use std::path::{Path, PathBuf};

use super::ledger::Ledger;
use crate::config::{SecretSpec, StepSpec};
use crate::module::{EvaluatedFiles, Module};
use crate::os::{HostSettings, disk};
use crate::sandbox::{PathGlob, ProtectedPaths};
use crate::secret::Source;
use crate::{Json, Stack, terraform};

/// The files that these environment variables name can make the CLI or a backend run a program.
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

/// The protected paths at the start of a run. `flagged` are the steps that `--var-file` implies.
pub(crate) fn for_run(
    host: &HostSettings,
    stack: &Stack,
    flagged: &[StepSpec],
    ledger: &Ledger,
) -> ProtectedPaths {
    let dir = &stack.dir;
    let mut protected_paths = ProtectedPaths {
        root: dir.clone(),
        named: stack.named_files(),
        tenant_root: stack.trust.policy().map(|policy| policy.root.clone()),
        ..ProtectedPaths::default()
    };
    protected_paths.named.extend(
        flagged
            .iter()
            .flat_map(StepSpec::named_files)
            .map(|name| disk::locate(dir, name)),
    );

    for secret in &stack.secrets {
        if let Source::Env(name) = &secret.source {
            protected_paths.secret_variables.push(name.clone());
        }
        let sources = source_files(dir, secret);
        protected_paths.hidden.extend(
            sources
                .into_iter()
                .map(|path| (path, "a secret comes from it")),
        );
    }
    protected_paths.hidden.push((
        disk::resolve(&terraform::data_dir(&host.environment, dir)),
        "the CLI keeps secrets and programs there",
    ));
    protected_paths.hidden.extend(host.hidden_dirs());
    if let Some(state_dir) = &stack.state_dir {
        protected_paths
            .hidden
            .push((state_dir.clone(), "state holds secrets"));
    }

    let holding_secrets = stack
        .steps
        .iter()
        .filter(|step| step.grants.holds_secrets());
    protected_paths
        .secret_outputs
        .extend(holding_secrets.flat_map(|step| step.grants.write.clone()));
    for (path, _) in ledger.files.iter().filter(|(_, entry)| entry.secret) {
        add_secret_file(&mut protected_paths, path);
    }

    let values = CONFIGURATION_VARIABLES
        .iter()
        .filter_map(|name| host.environment.non_empty(name));
    for value in values {
        protected_paths
            .code
            .extend(std::env::split_paths(value).map(|path| disk::locate(dir, path)));
    }
    protected_paths
}

/// The files that a secret may come from. For a command, those are the arguments that name a file.
fn source_files(stack_dir: &Path, secret: &SecretSpec) -> Vec<PathBuf> {
    match &secret.source {
        Source::Env(_) | Source::Store(_) => Vec::new(),
        Source::File(path) => vec![disk::locate(stack_dir, path)],
        Source::Command(words) => words[1..]
            .iter()
            .map(|word| disk::locate(&secret.dir, word))
            .filter(|path| path.is_file())
            .collect(),
    }
}

/// Protects a generated file that holds a secret.
pub(crate) fn add_secret_file(protected_paths: &mut ProtectedPaths, path: &str) {
    protected_paths
        .secret_outputs
        .push(PathGlob::exact(disk::locate(&protected_paths.root, path)));
}

/// Protects what the module evaluates, and the paths that its `backend` block names.
pub(crate) fn add_module(
    protected_paths: &mut ProtectedPaths,
    module: &Module,
    evaluated: EvaluatedFiles,
) {
    let EvaluatedFiles {
        template_endings,
        link_targets,
        ..
    } = evaluated;
    protected_paths.template_endings = template_endings.into_iter().collect();
    protected_paths.code.extend(link_targets);

    if let Some(backend) = &module.backend {
        for (key, value) in &backend.settings {
            add_setting(protected_paths, &backend.r#type, key, value);
        }
    }
}

/// Protects the paths in a backend's setting, which may say where the state is or name a file that
/// the backend obeys.
pub(crate) fn add_setting(
    protected_paths: &mut ProtectedPaths,
    r#type: &str,
    key: &str,
    value: &Json,
) {
    let is_about_files = |word: &str| {
        ["path", "file", "dir", "credential", "bundle"].contains(&word.trim_end_matches('s'))
    };
    if !key.split('_').any(is_about_files) {
        return;
    }

    let names = value.node().scalars().map(|scalar| scalar.to_text());
    for name in names.filter(|name| (1..=disk::MAX_PATH_BYTES).contains(&name.len())) {
        let path = disk::locate(&protected_paths.root, &*name);
        if r#type != "local" {
            protected_paths.code.push(path);
        } else if !protected_paths.root.starts_with(&path) {
            let backup = disk::locate(&protected_paths.root, format!("{name}.backup"));
            protected_paths
                .hidden
                .extend([path, backup].map(|path| (path, "state holds secrets")));
        }
    }
}
