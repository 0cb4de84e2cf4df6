//! What a plan tells of the objects that exist, and of those that it would make.

use std::collections::{HashMap, HashSet};

use super::raw::{RawPlan, ResourceChange};
use super::sides::Sides;
use crate::literal::address;

impl RawPlan {
    /// Whether the plan would put a sensitive value into the state.
    pub fn has_marks(&self) -> bool {
        let changes = self
            .resource_changes
            .iter()
            .map(|resource| &resource.change);
        changes
            .chain(self.output_changes.values())
            .any(|change| Sides::from_change(change).is_marked_within())
    }

    /// Whether a `terraform_data` is given something marked, which it will hand on unmarked.
    pub fn loses_marks(&self) -> bool {
        self.resource_changes
            .iter()
            .filter(|resource| resource.r#type == "terraform_data")
            .any(|resource| Sides::from_change(&resource.change).is_marked_within())
    }

    /// The address and type of each resource that gets a new object.
    pub fn creations(&self) -> impl Iterator<Item = (&str, &str)> {
        let created = self
            .resource_changes
            .iter()
            .filter(|resource| resource.lists("create"));
        created.map(|resource| (&*resource.address, &*resource.r#type))
    }

    /// Whether the state holds a resource that stays.
    pub fn keeps_a_resource(&self) -> bool {
        let stays = |resource: &ResourceChange| resource.lists("no-op") || resource.lists("update");
        self.resource_changes
            .iter()
            .any(|resource| stays(resource) && resource.change.importing.is_none())
    }

    /// Whether the state held no resource, even before it was refreshed.
    pub fn began_empty(&self) -> bool {
        self.resource_drift.is_empty() && self.in_prior_state().is_empty()
    }

    /// The addresses whose newest object the state has, or will have by an import. One that is to
    /// be replaced is not among them, since its replacement may have been begun before.
    pub fn accounted_for(&self) -> HashSet<String> {
        let mut addresses = self.in_prior_state();
        for resource in &self.resource_changes {
            addresses.extend(resource.previous_address.clone());
            if resource.change.importing.is_some() {
                addresses.insert(resource.address.clone());
            } else if resource.lists("create")
                && resource.action_reason.as_deref() != Some("replace_because_tainted")
            {
                addresses.remove(&resource.address);
            }
        }
        addresses
    }

    /// Every address that the configuration or the state has, with its keys and without.
    pub fn addresses(&self) -> HashSet<String> {
        let mut addresses = HashSet::new();
        for (prefix, module) in self.modules() {
            addresses.extend(
                module
                    .resources
                    .iter()
                    .map(|resource| format!("{prefix}{}", resource.address)),
            );
            addresses.insert(prefix.trim_end_matches('.').to_owned());
        }

        let changed = self
            .resource_changes
            .iter()
            .flat_map(|resource| resource.previous_address.iter().chain([&resource.address]));
        let invoked = self
            .action_invocations
            .iter()
            .map(|invocation| &invocation.address);
        for address in changed.chain(invoked) {
            addresses.extend([address::without_keys(address), address.clone()]);
        }
        addresses
    }

    /// Whether the module reads another state by itself.
    pub fn reads_remote_state(&self) -> bool {
        let modules = self.modules();
        let mut resources = modules.iter().flat_map(|(_, module)| &module.resources);
        resources.any(|resource| resource.address.starts_with("data.terraform_remote_state."))
    }

    /// Sets `next_address` on each forgotten resource whose object is imported elsewhere, since the
    /// two together are a move.
    pub(super) fn find_successors(&mut self) {
        let key = |resource: &ResourceChange| {
            let id = resource
                .change
                .before
                .as_ref()?
                .node()
                .member("id")
                .filter(|id| id.is_string())?;
            Some((resource.r#type.clone(), id.to_text().into_owned()))
        };
        let imported = self
            .resource_changes
            .iter()
            .filter(|resource| resource.change.importing.is_some());
        let imported: HashMap<_, _> = imported
            .filter_map(|resource| Some((key(resource)?, resource.address.clone())))
            .collect();

        for resource in self
            .resource_changes
            .iter_mut()
            .filter(|resource| resource.lists("forget"))
        {
            if let Some(address) = key(resource).and_then(|key| imported.get(&key)) {
                resource.next_address = Some(address.clone());
            }
        }
    }

    /// The addresses of the managed resources in the prior state.
    fn in_prior_state(&self) -> HashSet<String> {
        let state = self.prior_state().unwrap_or_default();
        let resources = state.resources().into_iter();
        let managed = resources.filter(|(_, resource)| resource.mode == "managed");
        managed
            .map(|(_, resource)| resource.address.clone())
            .collect()
    }
}

impl ResourceChange {
    pub(super) fn lists(&self, action: &str) -> bool {
        self.change.actions.iter().any(|listed| listed == action)
    }
}
