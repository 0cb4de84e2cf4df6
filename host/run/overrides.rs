//! What a controller gives a run besides its stack. It ranks as the caller's flags do.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use crate::Stack;

use super::{Layer, Setting};
use crate::config::policy_denied;
use crate::module::Module;
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::ProtectedPaths;
use crate::secret::Secrets;
use crate::terraform::FoundVariable;

#[derive(Default)]
pub(crate) struct ControllerOverrides {
    pub variables: Layer,
    /// Among the `*.auto.tfvars` files, `variables` rank as one of this name would.
    pub rank: &'static str,
    /// Whether that file is there with `variables`, so that the CLI is to get them from it alone.
    pub is_in_file: bool,
    /// The CLI reads these itself, over all but the policy's variables.
    pub var_files: Vec<PathBuf>,
    /// The file in which the controller names the backend, if it does.
    pub backend_file: Option<&'static str>,
    /// Settings that override the backend's own, and that the policy's override.
    pub backend_settings: Layer,
    /// Changes to the environment, where `None` removes a variable. A policy passes on only those
    /// that it would inherit.
    pub environment: Vec<(String, Option<String>)>,
    /// Files that no step may read.
    pub hidden: Vec<PathBuf>,
    /// How long any command but `apply` may take after its interrupt.
    pub grace: Option<Duration>,
}

impl ControllerOverrides {
    /// Keeps steps from reading its secret files, and from writing its variables files.
    pub(super) fn protect(&self, paths: &mut ProtectedPaths) {
        let hidden = self
            .hidden
            .iter()
            .map(|path| (path.clone(), "it came from a Secret"));
        paths.hidden.extend(hidden);
        paths.named.extend(self.var_files.iter().cloned());
    }

    /// Refuses, under a policy, a file that overrides the controller's backend. Local state needs
    /// no line in the policy, and would be lost with the pod.
    pub(super) fn check_backend(&self, module: &Module) -> Result<()> {
        match (self.backend_file, &module.backend) {
            (Some(ours), Some(block)) if block.file != ours => Err(policy_denied(format!(
                "{} to override the controller's backend",
                block.file
            ))),
            _ => Ok(()),
        }
    }

    /// Whether the variables file `name` came from a Secret, whatever link leads to it. The file with
    /// `variables` does not count, since each of those says for itself whether it is a secret.
    pub(super) fn hides(&self, stack: &Stack, name: &str) -> bool {
        let is_generated = self.is_in_file && name == self.rank;
        !is_generated
            && !self.hidden.is_empty()
            && self
                .hidden
                .contains(&disk::locate(stack.module_dir(), name))
    }

    /// The variables that no file outranks. Stored outputs are text, so one that is given to a
    /// collection is parsed; if it cannot be, the CLI reports it.
    pub(super) fn layer(
        &self,
        module: &Module,
        own: &[FoundVariable],
        secrets: &Secrets,
    ) -> Result<Layer> {
        let outranked: HashSet<_> = own
            .iter()
            .filter(|variable| {
                variable.origin.contains(".auto.tfvars") && *variable.origin > *self.rank
            })
            .map(|variable| &variable.name)
            .collect();

        let mut layer = Layer::new();
        for (name, setting) in &self.variables {
            if outranked.contains(name) {
                continue;
            }
            let value = module
                .variables
                .get(name)
                .filter(|_| setting.value.node().is_string())
                .and_then(|declaration| declaration.parse_secret(&setting.value.to_text()))
                .filter(|parsed| parsed.node().is_list() || parsed.node().is_object())
                .unwrap_or_else(|| setting.value.clone());

            // Any other secret in the value is known already, and makes no secret of the rest.
            if setting.marked && value != setting.value {
                secrets.add_declared(value.node())?;
            } else if module.is_secret(name) {
                secrets.add(value.node())?;
            }
            layer.push((
                name.clone(),
                Setting {
                    value,
                    ..setting.clone()
                },
            ));
        }
        Ok(layer)
    }
}
