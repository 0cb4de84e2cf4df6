//! Tells which changes of a resource the stack's other resources have made.
//!
//! A provider often reports on one resource what another has attached to it: a security group lists
//! the rules that are resources of their own. The state has the group as it was before its rules were
//! made, so the next refresh finds a change that nobody made outside Terraform.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::align::is_empty;
use super::raw::{RawPlan, ResourceChange};
use crate::Json;
use crate::value::json::Node;

/// The attributes by whose values other resources refer to one.
const IDENTIFIERS: [&str; 3] = ["id", "arn", "name"];

/// The stack's resources, by each string with which they may refer to another.
pub(super) struct References<'a> {
    resources: Vec<Referrer<'a>>,
    by_string: HashMap<&'a str, Vec<usize>>,
}

struct Referrer<'a> {
    resource: &'a ResourceChange,
    values: Node<'a>,
    words: OnceCell<HashSet<String>>,
}

/// The resources that refer to one resource.
pub(super) struct Attachments<'a> {
    target: &'a ResourceChange,
    referrers: Vec<&'a Referrer<'a>>,
}

/// Those of them that may have attached something to one attribute, by each word that they have.
pub(super) struct Sources<'a>(HashMap<&'a str, Vec<&'a Referrer<'a>>>);

impl<'a> References<'a> {
    pub fn of(plan: &'a RawPlan) -> Self {
        let mut resources = Vec::new();
        let mut by_string = HashMap::<_, Vec<_>>::new();
        for resource in plan
            .resource_changes
            .iter()
            .filter(|resource| resource.mode == "managed")
        {
            let Some(values) = resource.change.before.as_ref().map(Json::node) else {
                continue;
            };
            for (name, value) in values.members() {
                if value.is_string() && !is_empty(value) && !IDENTIFIERS.contains(&&*name) {
                    by_string
                        .entry(value.as_str())
                        .or_default()
                        .push(resources.len());
                }
            }
            resources.push(Referrer {
                resource,
                values,
                words: OnceCell::new(),
            });
        }
        Self {
            resources,
            by_string,
        }
    }

    pub fn to(&'a self, target: &'a ResourceChange) -> Attachments<'a> {
        let values = target.change.after.as_ref();
        let identifiers = IDENTIFIERS
            .iter()
            .filter_map(|name| values?.node().member(name));
        let indices = identifiers.filter_map(|identifier| self.by_string.get(identifier.as_str()));
        let referrers = indices.flatten().map(|&index| &self.resources[index]);
        Attachments {
            target,
            referrers: referrers
                .filter(|referrer| referrer.resource.address != target.address)
                .collect(),
        }
    }
}

impl Attachments<'_> {
    pub fn exist(&self) -> bool {
        !self.referrers.is_empty()
    }

    /// Whether one of them is all about the attribute, as `aws_s3_bucket_versioning` is about a
    /// bucket's `versioning`. It then has any drift of that attribute as its own.
    pub fn manage(&self, attribute: &str) -> bool {
        let subject = attribute.split('_').next().unwrap_or(attribute);
        self.referrers.iter().any(|referrer| {
            let rest = referrer.resource.r#type.strip_prefix(&self.target.r#type);
            rest.and_then(|rest| rest.split('_').nth(1)) == Some(subject)
        })
    }

    /// Leaves out each that says it is for another of the target's lists, as an egress rule does of `ingress`.
    pub fn sources_of(&self, attribute: &str) -> Sources<'_> {
        let attributes = self
            .target
            .change
            .after
            .iter()
            .flat_map(|values| values.node().members());
        let lists = attributes.filter(|(name, value)| value.is_list() && name != attribute);
        let other_lists: Vec<_> = lists.map(|(name, _)| name).collect();

        let mut by_word = HashMap::<_, Vec<_>>::new();
        for &referrer in &self.referrers {
            let is_for_another = || {
                other_lists
                    .iter()
                    .any(|name| referrer.is_for(name) == Some(true))
            };
            if referrer
                .is_for(attribute)
                .unwrap_or_else(|| !is_for_another())
            {
                for word in referrer.words() {
                    by_word.entry(&**word).or_default().push(referrer);
                }
            }
        }
        Sources(by_word)
    }
}

impl Sources<'_> {
    /// Whether they account for `value`. The plain fields of an object must all come from one
    /// resource, but its lists may be merged from several, as the ranges of rules for one port are.
    pub fn explain(&self, value: Node<'_>) -> bool {
        let mut own = Vec::new();
        let mut merged = Vec::new();
        if !value.is_object() {
            add_words(value, &mut merged);
        }
        for (_, field) in value.members() {
            add_words(
                field,
                if field.is_list() {
                    &mut merged
                } else {
                    &mut own
                },
            );
        }

        let holders = |word: &String| self.0.get(&**word).map_or(&[][..], Vec::as_slice);
        let rarest = own.iter().map(holders).min_by_key(|holders| holders.len());
        let is_explained = |word: &String| {
            let candidates = rarest.filter(|rarest| rarest.len() < holders(word).len());
            candidates.unwrap_or(holders(word)).iter().any(|referrer| {
                own.iter()
                    .chain([word])
                    .all(|word| referrer.words().contains(word))
                    && referrer.has_the_numbers_of(value)
            })
        };
        let mut words = merged.iter().chain(own.first()).peekable();
        words.peek().is_some() && words.all(is_explained)
    }
}

impl Referrer<'_> {
    /// Whether it says that it is for the attribute or not: by a flag of that name, its type or a value.
    fn is_for(&self, attribute: &str) -> Option<bool> {
        match self.values.member(attribute).map(Node::as_str) {
            Some(flag @ ("true" | "false")) => Some(flag == "true"),
            _ => {
                let is_in_type = self
                    .resource
                    .r#type
                    .split('_')
                    .any(|word| word == attribute);
                (is_in_type || self.words().contains(attribute)).then_some(true)
            }
        }
    }

    /// Whether no field of `object` has another number than its own of that name. Providers read 0 for -1.
    fn has_the_numbers_of(&self, object: Node<'_>) -> bool {
        let number = |value: Node<'_>| Some(value.as_str().parse::<i64>().ok()?.max(0));
        object.members().into_iter().all(|(name, field)| {
            let own = self.values.member(&name).and_then(number);
            own.zip(number(field))
                .is_none_or(|(own, other)| own == other)
        })
    }

    fn words(&self) -> &HashSet<String> {
        self.words.get_or_init(|| {
            let mut words = Vec::new();
            add_words(self.values, &mut words);
            words.into_iter().collect()
        })
    }
}

/// Adds the strings and numbers in `value` that tell something. A string that holds JSON adds those
/// of that JSON, since providers rewrite its layout.
fn add_words(value: Node<'_>, words: &mut Vec<String>) {
    for text in value.scalars().map(Node::to_text) {
        match text
            .trim_ascii_start()
            .starts_with('{')
            .then(|| Json::parse(&text))
        {
            Some(Ok(document)) => add_words(document.node(), words),
            _ if matches!(&*text, "" | "0") => {}
            _ => words.push(text.into_owned()),
        }
    }
}
