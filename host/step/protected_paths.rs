//! Works out which paths are special in a run, and keeps that current as the run learns more.

use std::ffi::OsStr;

use super::ledger::Ledger;
use crate::config::{ModuleSource, StepSpec};
use crate::module::{EvaluatedFiles, Module};
use crate::os::{HostSettings, disk};
use crate::sandbox::{Beneath, PathGlob, ProtectedPaths};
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
        beneath: stack.working_copy.as_ref().map(|copy| Beneath {
            top: copy.root.clone(),
            module_dir: copy.module_dir.clone(),
            original: match &stack.source {
                Some(ModuleSource::Local { dir, .. }) => Some(dir.clone()),
                _ => None,
            },
        }),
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
        let sources = secret.source_files(dir);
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

    let own = stack.own_environment(host).unwrap_or_default();
    let value_of = |name: &str| {
        own.get(name)
            .map(OsStr::new)
            .or_else(|| host.environment.non_empty(name))
    };
    let values = CONFIGURATION_VARIABLES.into_iter().filter_map(value_of);
    for value in values {
        protected_paths
            .code
            .extend(std::env::split_paths(value).map(|path| disk::locate(dir, path)));
    }
    protected_paths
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
        dirs,
        ..
    } = evaluated;
    protected_paths.template_endings = template_endings.into_iter().collect();
    protected_paths.code.extend(link_targets);
    protected_paths.child_modules = dirs
        .into_iter()
        .filter(|dir| *dir != protected_paths.root)
        .collect();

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
