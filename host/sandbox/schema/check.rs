//! Evaluates rules, within a budget that grows with the value and not with the schema.

use std::cell::Cell;
use std::collections::HashSet;

use serde_json::Value;

use super::rules::{Comparison, Measure, Rule, Rules, Type};

/// A unit is about one rule, or one byte.
const BASE_BUDGET: usize = 5_000_000;
const BUDGET_PER_BYTE: usize = 50;

/// Taking one byte of text through this many bytes of a compiled pattern costs a unit.
const PATTERN_BYTES_PER_UNIT: usize = 128;

/// The limit on the nesting of schemas, which references can make endless.
const MAX_DEPTH: usize = 200;

/// Why a value does not fit. It only borrows, since alternatives make many that are thrown away.
pub(super) struct Violation<'a> {
    /// The way to the value, innermost segment first.
    pub path: Vec<Segment<'a>>,
    pub rules: &'a Rules,
    pub value: &'a Value,
    pub cause: Cause<'a>,
}

pub(super) enum Segment<'a> {
    Key(&'a str),
    Index(usize),
}

pub(super) enum Cause<'a> {
    Rule(&'a Rule),
    UnknownKey(&'a str),
    OverBudget,
}

pub(super) struct Checker<'a> {
    root: &'a Rules,
    /// The work that is left; `None` once it is spent. Then nothing fits, not even `not`.
    budget: Cell<Option<usize>>,
}

impl<'a> Checker<'a> {
    pub fn new(root: &'a Rules, value_bytes: usize) -> Self {
        Self {
            root,
            budget: Cell::new(Some(BASE_BUDGET + BUDGET_PER_BYTE * value_bytes)),
        }
    }

    pub fn check(
        &self,
        rules: &'a Rules,
        value: &'a Value,
        depth: usize,
    ) -> Result<(), Violation<'a>> {
        self.spend(if depth < MAX_DEPTH { 1 } else { usize::MAX });
        let checked = match self.budget.get() {
            Some(_) => self.check_rules(rules, value, depth),
            None => Ok(()),
        };

        match self.budget.get() {
            Some(_) => checked,
            None => Err(Violation::new(rules, value, Cause::OverBudget)),
        }
    }

    fn check_rules(
        &self,
        rules: &'a Rules,
        value: &'a Value,
        depth: usize,
    ) -> Result<(), Violation<'a>> {
        let is_about_keys = !rules.properties.is_empty() || rules.others.is_some();
        if is_about_keys && let Some(members) = value.as_object() {
            for (key, member) in members {
                self.spend(1 + key.len());
                match (rules.properties.get(key), rules.others.as_deref()) {
                    (None, Some(Rules { rest, .. })) if matches!(rest[..], [Rule::Never]) => {
                        return Err(Violation::new(rules, value, Cause::UnknownKey(key)));
                    }
                    (Some(inner), _) | (None, Some(inner)) => self
                        .check(inner, member, depth + 1)
                        .map_err(|violation| violation.within(Segment::Key(key)))?,
                    (None, None) => {}
                }
            }
        }

        for rule in &rules.rest {
            if !self.holds(rule, value, depth + 1)? {
                return Err(Violation::new(rules, value, Cause::Rule(rule)));
            }
        }
        Ok(())
    }

    /// Whether `value` keeps `rule`. An error is the violation of a schema within the rule.
    fn holds(&self, rule: &'a Rule, value: &'a Value, depth: usize) -> Result<bool, Violation<'a>> {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let text = value.as_str();
        if !self.spend(1) {
            return Ok(false);
        }

        let fits = |schema: &'a Rules| self.check(schema, value, depth).is_ok();
        Ok(match rule {
            Rule::Never => false,
            Rule::Type(types) => {
                self.spend(types.len()) && types.iter().any(|r#type| r#type.fits(value))
            }
            Rule::Enum(options) => options.iter().any(|option| self.are_equal(option, value)),
            Rule::Required(key) => {
                self.spend(key.len())
                    && value
                        .as_object()
                        .is_none_or(|members| members.contains_key(key))
            }
            Rule::Bound(measure, comparison, limit) => {
                self.spend(text.map_or(0, str::len))
                    && measure
                        .take(value)
                        .is_none_or(|measured| comparison.holds(measured, *limit))
            }
            Rule::Pattern(pattern, bytes) => text.is_none_or(|text| {
                self.spend((text.len() + 1) * (bytes / PATTERN_BYTES_PER_UNIT))
                    && pattern.is_match(text)
            }),
            Rule::Unique => {
                let mut seen = HashSet::new();
                items
                    .iter()
                    .map(Value::to_string)
                    .all(|item| self.spend(item.len()) && seen.insert(item))
            }
            Rule::Items(inner) => {
                for (index, item) in items.iter().enumerate() {
                    self.check(inner, item, depth)
                        .map_err(|violation| violation.within(Segment::Index(index)))?;
                }
                true
            }
            Rule::Keys(inner) => value.as_object().is_none_or(|members| {
                members.keys().all(|key| {
                    self.spend(key.len()) && self.check(inner, &Value::from(&**key), depth).is_ok()
                })
            }),
            Rule::Reference(name) => {
                self.spend(name.len())
                    && self
                        .check(&self.root.definitions[name], value, depth)
                        .map(|()| true)?
            }
            Rule::AllOf(schemas) => {
                for schema in schemas {
                    self.check(schema, value, depth)?;
                }
                true
            }
            Rule::AnyOf(schemas) => schemas.iter().any(fits),
            Rule::OneOf(schemas) => schemas.iter().filter(|schema| fits(schema)).count() == 1,
            Rule::Not(inner) => self.check(inner, value, depth).is_err(),
        })
    }

    /// Compares as JSON Schema does, so that `1` equals `1.0`.
    fn are_equal(&self, left: &Value, right: &Value) -> bool {
        // Strings are compared many bytes at a time.
        self.spend(1 + left.as_str().map_or(0, str::len) / 64)
            && match (left, right) {
                (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
                    left.as_f64() == right.as_f64()
                }
                (Value::Array(left), Value::Array(right)) => {
                    left.len() == right.len()
                        && left
                            .iter()
                            .zip(right)
                            .all(|(left, right)| self.are_equal(left, right))
                }
                (Value::Object(left), Value::Object(right)) => {
                    left.len() == right.len()
                        && left.iter().all(|(key, left)| {
                            self.spend(key.len())
                                && right
                                    .get(key)
                                    .is_some_and(|right| self.are_equal(left, right))
                        })
                }
                _ => left == right,
            }
    }

    /// Takes `cost` from the budget, and returns whether the budget covered it.
    fn spend(&self, cost: usize) -> bool {
        self.budget.update(|budget| budget?.checked_sub(cost));
        self.budget.get().is_some()
    }
}

impl<'a> Violation<'a> {
    fn new(rules: &'a Rules, value: &'a Value, cause: Cause<'a>) -> Self {
        Self {
            path: Vec::new(),
            rules,
            value,
            cause,
        }
    }

    fn within(mut self, segment: Segment<'a>) -> Self {
        self.path.push(segment);
        self
    }
}

impl Type {
    pub(super) fn from_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    fn fits(self, value: &Value) -> bool {
        self == Self::from_value(value)
            || (self == Self::Integer && value.as_f64().is_some_and(|number| number.fract() == 0.0))
    }
}

impl Measure {
    /// `None` for a value of another type, which the bound is not about.
    fn take(self, value: &Value) -> Option<f64> {
        match self {
            Self::Number => value.as_f64(),
            Self::Characters => value.as_str().map(|text| text.chars().count() as f64),
            Self::Items => value.as_array().map(|items| items.len() as f64),
            Self::Keys => value.as_object().map(|members| members.len() as f64),
        }
    }
}

impl Comparison {
    fn holds(self, measured: f64, limit: f64) -> bool {
        match self {
            Self::AtLeast => measured >= limit,
            Self::AtMost => measured <= limit,
            Self::Above => measured > limit,
            Self::Below => measured < limit,
        }
    }
}
