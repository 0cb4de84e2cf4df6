//! Decides which values of a plan are hidden.
//!
//! The CLI's marks are not enough: it loses them, as from the `input` of a `terraform_data` to its
//! `output`. So whatever is marked anywhere in the plan is also hidden wherever else it turns up.

use serde::Deserialize;

use super::raw::RawPlan;
use super::sides::{Sides, UNKNOWN};
use crate::literal::address;
use crate::secret::{MASK, Secrets};
use crate::value::json::Node;
use crate::{Json, printable};

pub(super) struct Mask<'a> {
    secrets: &'a Secrets,
    /// Values that are hidden in this plan, though they are not the run's secrets.
    marked: Secrets,
    /// Whether there were too many values to look for, in which case no value is shown.
    pub overflowed: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorState {
    values: StateValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateValues {
    outputs: std::collections::BTreeMap<String, StateOutput>,
    root_module: StateModule,
}

#[derive(Deserialize)]
struct StateOutput {
    sensitive: Option<Json>,
    value: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    resources: Vec<StateResource>,
    child_modules: Vec<StateModule>,
}

#[derive(Deserialize)]
struct StateResource {
    values: Option<Json>,
    sensitive_values: Option<Json>,
}

impl RawPlan {
    /// The values that the plan and its prior state mark, as far as there is room for them.
    pub fn marked(&self, secrets: &Secrets) -> Secrets {
        let mut mask = Mask::new(self, secrets);
        mask.learn_prior_state(self);
        mask.marked
    }
}

impl<'a> Mask<'a> {
    pub fn new(plan: &RawPlan, secrets: &'a Secrets) -> Self {
        let mut mask = Self {
            secrets,
            marked: Secrets::default(),
            overflowed: false,
        };

        for (prefix, module) in plan.configuration.root_module.all() {
            for (name, declaration) in module
                .variables
                .iter()
                .filter(|(_, declaration)| declaration.sensitive)
            {
                let given = plan.variable(name).filter(|_| prefix.is_empty());
                if let Some(default) = &declaration.default {
                    mask.add_secret(default);
                }
                if let Some(given) = given {
                    mask.add_secret(given);
                }
            }
        }
        for value in &plan.other_secrets {
            mask.add_secret(value);
        }

        for change in plan.changes() {
            mask.learn(Sides::from_change(change), 0);
        }
        mask
    }

    /// Adds what only the prior state marks, such as a data source's result. A person is shown
    /// those where the module says `nonsensitive`, and a step is not.
    pub fn learn_prior_state(&mut self, plan: &RawPlan) {
        let Some(state) = &plan.prior_state else {
            return;
        };
        let Ok(PriorState { values }) = serde_json::from_str(state.get()) else {
            self.overflowed = true;
            return;
        };

        let mut learn = |value: &Option<Json>, marks: &Option<Json>| {
            self.learn(
                Sides::marked(
                    value.as_ref().map(Json::node),
                    marks.as_ref().map(Json::node),
                ),
                0,
            );
        };
        for output in values.outputs.values() {
            learn(&output.value, &output.sensitive);
        }

        let mut pending = vec![&values.root_module];
        while let Some(module) = pending.pop() {
            for resource in &module.resources {
                learn(&resource.values, &resource.sensitive_values);
            }
            pending.extend(&module.child_modules);
        }
    }

    pub fn add(&mut self, value: Node<'_>) {
        self.overflowed = self.overflowed || self.marked.add_marked(value).is_err();
    }

    fn add_secret(&mut self, value: &Json) {
        // Skip a known secret, or its encodings would be worked out again for each view of the plan.
        if self.secrets.is_one(value.node()) {
            return;
        }
        self.overflowed = self.overflowed || self.marked.add(value.node()).is_err();
    }

    /// Notes what is marked, and what a secret replaces: that is likely the previous secret.
    fn learn(&mut self, mut sides: Sides<'_>, depth: usize) {
        // A value that becomes unknown is still marked part by part.
        sides.0[UNKNOWN] = None;
        if !sides.is_marked_within() && !sides.values().any(|value| self.secrets.are_in(value)) {
            return;
        }

        let children = sides.children(depth);
        if children.is_empty() {
            for value in sides.values() {
                self.add(value);
            }
        }
        for child in children.into_values() {
            self.learn(child, depth + 1);
        }
    }

    /// Whether anything in `value` is hidden.
    pub fn hides(&self, value: Node<'_>) -> bool {
        self.overflowed || self.secrets.are_in(value) || self.marked.are_in(value)
    }

    /// Whether a collection must be hidden as one, for what it is or for one of its keys.
    pub fn hides_whole(&self, value: Node<'_>) -> bool {
        self.secrets.is_one(value)
            || self.marked.is_one(value)
            || value
                .members()
                .iter()
                .any(|(key, _)| self.hides(Json::string(key).node()))
    }

    /// Masks the secret keys in an address. Only an instance's key is data: masking a name that is
    /// written in the module would hide nothing.
    pub fn address(&self, address: &str) -> String {
        let mut masked = String::new();
        for (names, key) in address::parts(address) {
            masked.push_str(names);
            match key
                .strip_prefix("[\"")
                .map(|text| text.strip_suffix("\"]").unwrap_or(text))
            {
                Some(text) if self.hides(Json::string(text).node()) => {
                    masked.extend(["[\"", MASK, "\"]"])
                }
                _ => masked.push_str(key),
            }
        }

        if masked.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            masked
        } else {
            printable(&masked)
        }
    }
}
