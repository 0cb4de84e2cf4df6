//! Decides which values of a plan are hidden, besides those that the CLI marks.
//!
//! The CLI loses marks, as from the `input` of a `terraform_data` to its `output`. So the run's
//! secrets, and whatever is marked anywhere in the plan, are also looked for in all other text.

use std::sync::OnceLock;

use super::edit::MaskReason;
use super::previous::{self, PreviousSecrets};
use super::raw::RawPlan;
use super::search::Search;
use super::sides::{Key, MAX_DEPTH, Sides, UNKNOWN, has_flag};
use crate::literal::address;
use crate::secret::{MASK, Secrets};
use crate::value::json::Node;
use crate::{Json, printable};

pub(super) struct Mask {
    secrets: Secrets,
    /// Values that are hidden in this plan, though they are not the run's secrets.
    marked: Secrets,
    /// The texts of both those sets, which are masked in one pass, since one can hold another.
    texts: OnceLock<Secrets>,
    previous: PreviousSecrets,
    /// Whether there were too many values to look for, in which case no value is shown.
    pub overflowed: bool,
}

impl RawPlan {
    /// The values that the plan and its prior state mark, as far as there is room for them.
    pub fn marked(&self, secrets: &Secrets) -> Secrets {
        let mut mask = Mask::new(self, secrets);
        mask.learn_prior_state(self);
        mask.marked.with_texts_of(&mask.previous.secrets)
    }
}

impl Mask {
    pub fn new(plan: &RawPlan, secrets: &Secrets) -> Self {
        let mut mask = Self {
            secrets: secrets.clone(),
            marked: Secrets::default(),
            texts: OnceLock::new(),
            previous: PreviousSecrets::default(),
            overflowed: false,
        };

        for (prefix, module) in plan.modules() {
            let variables = module.variables.iter();
            for (name, declaration) in variables.filter(|(_, declaration)| declaration.is_secret())
            {
                let given = plan.variable(name).filter(|_| prefix.is_empty());
                for value in declaration.default.iter().chain(given) {
                    mask.add_secret(value);
                }
            }
        }
        for value in &plan.other_secrets {
            mask.add_secret(value);
        }
        for resource in plan.resource_changes.iter().chain(&plan.resource_drift) {
            mask.learn_resource(&resource.r#type, Sides::from_change(&resource.change));
        }
        for change in plan.output_changes.values() {
            mask.learn_marks(Sides::from_change(change), 0);
        }

        match previous::find(plan, &mask.as_search()) {
            Ok(previous) => mask.previous = previous,
            Err(_) => mask.overflowed = true,
        }
        mask
    }

    /// Adds what only the prior state marks, such as a data source's result. A person is shown
    /// those where the module says `nonsensitive`, and a step is not.
    pub fn learn_prior_state(&mut self, plan: &RawPlan) {
        let Some(state) = plan.prior_state() else {
            self.overflowed = true;
            return;
        };

        for output in state.outputs.values() {
            self.learn_value(output.value.as_ref(), output.sensitive.as_ref());
        }
        for (_, resource) in state.resources() {
            let marks = resource.sensitive_values.as_ref();
            let Some(values) = resource
                .values
                .filter(|_| marks.is_some_and(|marks| has_flag(marks.node())))
            else {
                continue;
            };
            match Json::parse(values.get()) {
                Ok(values) => {
                    let sides = Sides::marked(Some(values.node()), marks.map(Json::node));
                    self.learn_resource(&resource.r#type, sides);
                }
                Err(_) => self.overflowed = true,
            }
        }
    }

    fn learn_resource(&mut self, r#type: &str, sides: Sides<'_>) {
        if !sides
            .values()
            .all(|values| has_public_value(r#type, values))
        {
            return self.learn_marks(sides, 0);
        }
        for (name, attribute) in sides.split() {
            if name != Key::Name("value".into()) {
                self.learn_marks(attribute, 1);
            }
        }
    }

    fn learn_value(&mut self, value: Option<&Json>, marks: Option<&Json>) {
        self.learn_marks(
            Sides::marked(value.map(Json::node), marks.map(Json::node)),
            0,
        );
    }

    pub fn add(&mut self, value: Node<'_>) {
        self.texts.take();
        self.overflowed = self.overflowed || self.marked.add_marked(value).is_err();
    }

    fn add_secret(&mut self, value: &Json) {
        // Skip a known secret, or its encodings would be worked out again for each view of the plan.
        if !self.secrets.is_one(value.node()) {
            self.overflowed = self.overflowed || self.marked.add(value.node()).is_err();
        }
    }

    /// Notes what is marked. A mark on one side of an attribute counts for the other too.
    fn learn_marks(&mut self, mut sides: Sides<'_>, depth: usize) {
        // A value that becomes unknown is still marked part by part.
        sides.0[UNKNOWN] = None;
        if !sides.is_marked_within() {
            return;
        }

        let children = sides.children(depth);
        if children.is_empty() {
            for value in sides.values() {
                self.add(value);
            }
        }
        // The members at one index of two lists need have nothing to do with each other.
        let is_list = sides.values().any(Node::is_list);
        for child in children.into_values() {
            if is_list {
                self.learn_marks(child.only_before(), depth + 1);
                self.learn_marks(child.only_after(), depth + 1);
            } else {
                self.learn_marks(child, depth + 1);
            }
        }
    }

    /// Why something in `value` is hidden, if anything is.
    pub fn reason_to_hide(&self, value: Node<'_>) -> Option<MaskReason> {
        if self.overflowed {
            Some(MaskReason::TooManySecrets)
        } else if self.secrets.are_in(value) {
            Some(MaskReason::Secret)
        } else if self.marked.are_in(value) {
            Some(MaskReason::MarkedElsewhere)
        } else if self.previous.secrets.are_in(value) {
            Some(MaskReason::PreviousSecret)
        } else {
            None
        }
    }

    /// Whether anything in `value` is hidden.
    pub fn hides(&self, value: Node<'_>) -> bool {
        self.reason_to_hide(value).is_some()
    }

    pub fn hides_text(&self, text: &str) -> bool {
        self.hides(Json::string(text).node())
    }

    /// Whether `value` as a whole is a secret.
    pub fn is_one(&self, value: Node<'_>) -> bool {
        self.as_search().is_one(value)
    }

    /// Whether a collection must be hidden as one, for what it is or for one of its keys.
    pub fn hides_whole(&self, value: Node<'_>) -> bool {
        self.is_one(value) || value.members().iter().any(|(key, _)| self.hides_text(key))
    }

    /// The secrets in `value`, other than previous ones, and then those of each line that has some.
    pub fn found_in(&self, value: Node<'_>) -> Vec<Vec<String>> {
        let search = self.as_search();
        let text = value.to_text();
        let by_line = text
            .lines()
            .map(|line| search.found_in(Json::string(line).node()));
        let mut found: Vec<_> = by_line.filter(|secrets| !secrets.is_empty()).collect();
        found.dedup();
        found.insert(0, search.found_in(value));
        found
    }

    /// The JSON that a string holds, if its values can be shown or hidden one by one.
    pub fn document(&self, string: Node<'_>) -> Option<Json> {
        self.as_search()
            .document(string)
            .filter(|_| !self.overflowed)
    }

    /// `value` with the mask in place of each secret's own characters, or `None` if nothing is left of it.
    pub fn partly(&self, value: Node<'_>) -> Option<Json> {
        Some(self.masked(value, 0)).filter(|masked| masked.to_text() != MASK)
    }

    /// A text for a person, such as a check's message.
    pub fn text(&self, text: &str) -> String {
        let masked = self.masked(Json::string(text).node(), 0);
        printable(&self.as_search().mask_lines(&masked.to_text()))
    }

    fn masked(&self, value: Node<'_>, depth: usize) -> Json {
        let within = |part: Node<'_>| self.masked(part, depth + 1);
        if !self.hides(value) {
            value.to_json()
        } else if self.overflowed || depth >= MAX_DEPTH || self.hides_whole(value) {
            Json::string(MASK)
        } else if value.is_list() {
            Json::list(&value.items().into_iter().map(within).collect::<Vec<_>>())
        } else if value.is_object() {
            let members = value.members().into_iter();
            Json::object(members.map(|(key, member)| (key, within(member))))
        } else if let Some(document) = self.document(value) {
            let masked = within(document.node());
            Json::string(&if masked == document {
                MASK.into()
            } else {
                masked.to_text()
            })
        } else {
            let masked = self.previous.mask(&self.as_search().mask(value));
            // A secret that is known only as a whole value has no characters to look for.
            Json::string(if masked == value.to_text() {
                MASK
            } else {
                &masked
            })
        }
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
                Some(text) if self.hides_text(text) => masked.extend(["[\"", MASK, "\"]"]),
                _ => masked.push_str(key),
            }
        }

        if masked.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            masked
        } else {
            printable(&masked)
        }
    }

    fn as_search(&self) -> Search<'_> {
        Search {
            sets: [&self.secrets, &self.marked],
            texts: &self.texts,
        }
    }
}

/// Whether a resource says that its `value`, which its provider marks, is no secret. Stacks publish their IDs and
/// address ranges in plain SSM parameters, and a search for those would hide most of a plan.
fn has_public_value(r#type: &str, values: Node<'_>) -> bool {
    r#type == "aws_ssm_parameter"
        && values
            .member("type")
            .is_some_and(|kind| matches!(&*kind.to_text(), "String" | "StringList"))
}
