//! What is hidden from a step, which is more than from a person: also what a provider may have
//! computed from a secret.

use std::collections::{HashMap, HashSet};

use crate::Json;
use crate::literal::address;
use crate::plan::mask::Mask;
use crate::plan::raw::RawPlan;
use crate::plan::sides::Sides;
use crate::secret::{MASK, Secrets};
use crate::value::json::Node;

/// Attributes that never count as derived from a secret. Providers merge them from what users
/// wrote, also in the provider's own block, and policies depend on them.
const INHERITED: [&str; 6] = [
    "region",
    "tags",
    "tags_all",
    "labels",
    "effective_labels",
    "terraform_labels",
];

pub(super) struct Secrecy {
    pub mask: Mask,
    /// Each resource's block, by its address without keys.
    blocks: HashMap<String, Block>,
    /// The resources that are created and have no block. The CLI writes no such plan, but people
    /// do, to test their policies, and no provider has computed those values.
    mocks: HashSet<String>,
}

struct Block {
    /// The attributes that the module sets.
    written: HashSet<String>,
    provisioners: Vec<String>,
}

impl Secrecy {
    pub fn new(plan: &RawPlan, secrets: &Secrets) -> Self {
        let blocks = plan
            .resource_blocks()
            .into_iter()
            .map(|(address, resource)| {
                let block = Block {
                    written: resource.expressions.keys().cloned().collect(),
                    provisioners: resource
                        .provisioners
                        .iter()
                        .map(|provisioner| provisioner.r#type.clone())
                        .collect(),
                };
                (address, block)
            });
        let mut secrecy = Self {
            mask: Mask::new(plan, secrets),
            blocks: blocks.collect(),
            mocks: HashSet::new(),
        };
        let resources = plan.resource_changes.iter().filter(|resource| {
            plan.document.is_some()
                && resource.change.before.is_none()
                && secrecy.block(&resource.address).is_none()
        });
        secrecy.mocks = resources.map(|resource| resource.address.clone()).collect();
        secrecy.mask.learn_prior_state(plan);
        secrecy.learn_digests(plan);
        secrecy
    }

    /// Whether a change has a secret in its values. A mark on a null does not count: providers mark
    /// every password that could be set.
    pub fn holds_secret(&self, sides: Sides<'_>) -> bool {
        sides.values().any(|value| self.mask.hides(value)) || has_marked_value(sides, 0)
    }

    /// Says of each attribute of a resource whether its provider may have made it from a secret.
    pub fn derived_attributes(&self, address: &str, holds_secret: bool) -> impl Fn(&str) -> bool {
        let holds_secret = holds_secret && !self.mocks.contains(address);
        let block = holds_secret.then(|| self.block(address)).flatten();
        move |name| {
            holds_secret
                && !INHERITED.contains(&name)
                && block.is_none_or(|block| !block.written.contains(name))
        }
    }

    /// The types of a resource's provisioners.
    pub fn provisioners(&self, address: &str) -> &[String] {
        self.block(address).map_or(&[], |block| &block.provisioners)
    }

    /// An instance's key, or the mask.
    pub fn key(&self, key: Node<'_>) -> Json {
        if key.is_string() && self.mask.hides(key) {
            Json::string(MASK)
        } else {
            key.to_json()
        }
    }

    fn block(&self, address: &str) -> Option<&Block> {
        self.blocks.get(&address::without_keys(address))
    }

    /// A digest of a secret stays hidden when another resource or an output takes it up.
    fn learn_digests(&mut self, plan: &RawPlan) {
        let is_digest = |name: &str| {
            ["sha1", "sha256", "sha512", "md5", "hash", "digest"]
                .iter()
                .any(|word| name.contains(word))
        };
        let changes = plan.resource_changes.iter().chain(&plan.resource_drift);
        // Look for these words first, since the search for secrets costs far more.
        let holders: Vec<_> = changes
            .map(|resource| Sides::from_change(&resource.change))
            .filter(|&sides| {
                sides.values().any(|value| is_digest(value.as_str())) && self.holds_secret(sides)
            })
            .collect();

        for (name, value) in holders
            .into_iter()
            .flat_map(Sides::values)
            .flat_map(Node::members)
        {
            if is_digest(&name) && value.is_string() && value.as_str().len() > 16 {
                self.mask.add(value);
            }
        }
    }
}

fn has_marked_value(sides: Sides<'_>, depth: usize) -> bool {
    if !sides.is_marked_within() {
        return false;
    }

    let children = sides.children(depth);
    if children.is_empty() {
        return sides.values().next().is_some();
    }
    children
        .into_values()
        .any(|child| has_marked_value(child, depth + 1))
}
