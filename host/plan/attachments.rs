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
    r#type: &'a str,
    referrers: Vec<&'a Referrer<'a>>,
}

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
            r#type: &target.r#type,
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
            let rest = referrer.resource.r#type.strip_prefix(self.r#type);
            rest.and_then(|rest| rest.split('_').nth(1)) == Some(subject)
        })
    }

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

        let all = self.referrers.iter().map(|referrer| referrer.words());
        let fitting: Vec<_> = all
            .filter(|words| own.iter().all(|word| words.contains(word)))
            .collect();
        !(own.is_empty() && merged.is_empty())
            && !fitting.is_empty()
            && merged
                .iter()
                .all(|word| fitting.iter().any(|words| words.contains(word)))
    }
}

impl Referrer<'_> {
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
