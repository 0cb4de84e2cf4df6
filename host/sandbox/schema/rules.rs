//! The keywords of JSON Schema, draft 2020-12, that tfbox evaluates or knows to be remarks.

use std::collections::BTreeMap;

use regex_lite::{Regex, RegexBuilder};
use serde_json::Value;

use crate::Json;

const MAX_PATTERN_BYTES: usize = 1024;
/// A pattern's memory is its size times its groups.
const MAX_GROUPS: usize = 16;

/// The sizes that a compiled pattern may have. Matching takes time in proportion.
const COMPILED_BYTES: [usize; 5] = [1 << 9, 1 << 11, 1 << 13, 1 << 15, 1 << 17];
const MAX_PATTERNS: usize = 100;

const REMARKS: [&str; 10] = [
    "title",
    "description",
    "default",
    "examples",
    "format",
    "deprecated",
    "readOnly",
    "writeOnly",
    "$schema",
    "$comment",
];

/// One schema. `true` has no rules.
#[derive(Default)]
pub(super) struct Rules {
    pub description: Option<String>,
    pub definitions: BTreeMap<String, Rules>,
    pub properties: BTreeMap<String, Rules>,
    /// The schema for the keys that `properties` does not have.
    pub others: Option<Box<Rules>>,
    /// The rules of all other keywords.
    pub rest: Vec<Rule>,
}

pub(super) enum Rule {
    /// The schema `false`.
    Never,
    Type(Vec<Type>),
    Enum(Vec<Value>),
    Required(String),
    Bound(Measure, Comparison, f64),
    /// A compiled pattern, and the least of [`COMPILED_BYTES`] that it fits in.
    Pattern(Regex, usize),
    Items(Rules),
    Unique,
    Keys(Rules),
    Reference(String),
    AllOf(Vec<Rules>),
    AnyOf(Vec<Rules>),
    OneOf(Vec<Rules>),
    Not(Rules),
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Type {
    Null,
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy)]
pub(super) enum Measure {
    Number,
    Characters,
    Items,
    Keys,
}

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    AtLeast,
    AtMost,
    Above,
    Below,
}

struct SchemaReader<'a> {
    root: &'a Value,
    patterns: usize,
}

impl Rules {
    /// The error completes "the schema ...".
    pub fn parse(json: &Json) -> Result<Self, String> {
        let root = serde_json::from_str(json.as_str())
            .map_err(|cause| format!("cannot be read: {cause}"))?;
        SchemaReader {
            root: &root,
            patterns: 0,
        }
        .rules(&root, "")
    }
}

impl SchemaReader<'_> {
    fn rules(&mut self, schema: &Value, path: &str) -> Result<Rules, String> {
        let mut rules = Rules {
            description: schema["description"].as_str().map(str::to_owned),
            ..Rules::default()
        };
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(true) => return Ok(rules),
            Value::Bool(false) => {
                return Ok(Rules {
                    rest: vec![Rule::Never],
                    ..rules
                });
            }
            _ => return Err(wrong(path, "a schema is a table, `true` or `false`")),
        };

        for (keyword, value) in keywords {
            let path = &if path.is_empty() {
                keyword.clone()
            } else {
                format!("{path:.500}.{keyword}")
            };
            match &**keyword {
                "$defs" => rules.definitions = self.named(value, path)?,
                "properties" => rules.properties = self.named(value, path)?,
                "additionalProperties" => rules.others = Some(self.rules(value, path)?.into()),
                "required" => rules
                    .rest
                    .extend(read::<Vec<_>>(value, path)?.into_iter().map(Rule::Required)),
                "uniqueItems" => {
                    if read::<bool>(value, path)? {
                        rules.rest.push(Rule::Unique);
                    }
                }
                remark if REMARKS.contains(&remark) || remark.starts_with("x-") => {}
                _ => rules.rest.push(self.rule(keyword, value, path)?),
            }
        }

        // A wrong type explains more than whatever else follows from it.
        rules
            .rest
            .sort_by_key(|rule| !matches!(rule, Rule::Type(_)));
        Ok(rules)
    }

    fn rule(&mut self, keyword: &str, value: &Value, path: &str) -> Result<Rule, String> {
        let bound = |measure, comparison| {
            read(value, path).map(|limit| Rule::Bound(measure, comparison, limit))
        };
        Ok(match keyword {
            "type" if value.is_array() => Rule::Type(read(value, path)?),
            "type" => Rule::Type(vec![read(value, path)?]),
            "enum" => Rule::Enum(read(value, path)?),
            "const" => Rule::Enum(vec![value.clone()]),
            "minimum" => bound(Measure::Number, Comparison::AtLeast)?,
            "maximum" => bound(Measure::Number, Comparison::AtMost)?,
            "exclusiveMinimum" => bound(Measure::Number, Comparison::Above)?,
            "exclusiveMaximum" => bound(Measure::Number, Comparison::Below)?,
            "minLength" => bound(Measure::Characters, Comparison::AtLeast)?,
            "maxLength" => bound(Measure::Characters, Comparison::AtMost)?,
            "minItems" => bound(Measure::Items, Comparison::AtLeast)?,
            "maxItems" => bound(Measure::Items, Comparison::AtMost)?,
            "minProperties" => bound(Measure::Keys, Comparison::AtLeast)?,
            "maxProperties" => bound(Measure::Keys, Comparison::AtMost)?,
            "pattern" => self
                .pattern(&read::<String>(value, path)?)
                .map_err(|cause| wrong(path, cause))?,
            "items" => Rule::Items(self.rules(value, path)?),
            "propertyNames" => Rule::Keys(self.rules(value, path)?),
            "not" => Rule::Not(self.rules(value, path)?),
            "allOf" => Rule::AllOf(self.listed(value, path)?),
            "anyOf" => Rule::AnyOf(self.listed(value, path)?),
            "oneOf" => Rule::OneOf(self.listed(value, path)?),
            "$ref" => self.reference(value, path)?,
            _ => {
                return Err(wrong(
                    path,
                    "unknown keyword, or one that tfbox does not support",
                ));
            }
        })
    }

    fn reference(&self, value: &Value, path: &str) -> Result<Rule, String> {
        let name = value
            .as_str()
            .and_then(|target| target.strip_prefix("#/$defs/"))
            .filter(|&name| self.root["$defs"].get(name).is_some())
            .ok_or_else(|| wrong(path, "it must name one of `$defs`, as in `#/$defs/rule`"))?;
        Ok(Rule::Reference(name.to_owned()))
    }

    fn pattern(&mut self, pattern: &str) -> Result<Rule, String> {
        self.patterns += 1;
        if pattern.len() > MAX_PATTERN_BYTES || self.patterns > MAX_PATTERNS {
            return Err(format!(
                "a schema has at most {MAX_PATTERNS} patterns, of {MAX_PATTERN_BYTES} bytes each"
            ));
        }

        let mut cause = String::new();
        for bytes in COMPILED_BYTES {
            match RegexBuilder::new(pattern).size_limit(bytes).build() {
                Ok(regex) if regex.captures_len() <= MAX_GROUPS + 1 => {
                    return Ok(Rule::Pattern(regex, bytes));
                }
                Ok(_) => {
                    return Err(format!(
                        "a pattern has at most {MAX_GROUPS} groups; write the others as `(?:...)`"
                    ));
                }
                Err(error) => cause = error.to_string(),
            }
        }
        Err(cause)
    }

    fn named(&mut self, value: &Value, path: &str) -> Result<BTreeMap<String, Rules>, String> {
        let members = value
            .as_object()
            .ok_or_else(|| wrong(path, "expected a table of schemas"))?;
        members
            .iter()
            .map(|(name, schema)| {
                Ok((name.clone(), self.rules(schema, &format!("{path}.{name}"))?))
            })
            .collect()
    }

    fn listed(&mut self, value: &Value, path: &str) -> Result<Vec<Rules>, String> {
        let items = value
            .as_array()
            .ok_or_else(|| wrong(path, "expected a list of schemas"))?;
        items
            .iter()
            .enumerate()
            .map(|(index, schema)| self.rules(schema, &format!("{path}[{index}]")))
            .collect()
    }
}

fn read<T: serde::de::DeserializeOwned>(value: &Value, path: &str) -> Result<T, String> {
    T::deserialize(value).map_err(|cause| wrong(path, cause))
}

fn wrong(path: &str, cause: impl std::fmt::Display) -> String {
    format!("is wrong at `{path}`: {cause}")
}
