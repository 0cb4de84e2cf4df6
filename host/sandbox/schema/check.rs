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

/// Of schemas within schemas, which references can make endless.
const MAX_DEPTH: usize = 200;

/// Why a value does not fit. It only borrows, since alternatives make many that are thrown away.
pub(super) struct Broken<'a> {
    /// Innermost first.
    pub path: Vec<Part<'a>>,
    pub rules: &'a Rules,
    pub value: &'a Value,
    pub cause: Cause<'a>,
}

pub(super) enum Part<'a> {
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
    /// `None` once it is spent. Then nothing fits, not even `not`.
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
    ) -> Result<(), Broken<'a>> {
        self.spend(if depth < MAX_DEPTH { 1 } else { usize::MAX });
        let checked = self
            .budget
            .get()
            .map_or(Ok(()), |_| self.check_rules(rules, value, depth));
        match self.budget.get() {
            Some(_) => checked,
            None => Err(Broken::new(rules, value, Cause::OverBudget)),
        }
    }

    fn check_rules(
        &self,
        rules: &'a Rules,
        value: &'a Value,
        depth: usize,
    ) -> Result<(), Broken<'a>> {
        let is_about_keys = !rules.properties.is_empty() || rules.others.is_some();
        for (key, member) in value
            .as_object()
            .filter(|_| is_about_keys)
            .into_iter()
            .flatten()
        {
            self.spend(1 + key.len());
            match (rules.properties.get(key), rules.others.as_deref()) {
                (None, Some(Rules { rest, .. })) if matches!(rest[..], [Rule::Never]) => {
                    return Err(Broken::new(rules, value, Cause::UnknownKey(key)));
                }
                (Some(inner), _) | (None, Some(inner)) => self
                    .check(inner, member, depth + 1)
                    .map_err(|it| it.within(Part::Key(key)))?,
                (None, None) => {}
            }
        }
        for rule in &rules.rest {
            if !self.holds(rule, value, depth + 1)? {
                return Err(Broken::new(rules, value, Cause::Rule(rule)));
            }
        }
        Ok(())
    }

    /// The error is about a schema within the rule.
    fn holds(&self, rule: &'a Rule, value: &'a Value, depth: usize) -> Result<bool, Broken<'a>> {
        let (items, text) = (
            value.as_array().map_or(&[][..], Vec::as_slice),
            value.as_str(),
        );
        if !self.spend(1) {
            return Ok(false);
        }
        Ok(match rule {
            Rule::Never => false,
            Rule::Type(types) => self.spend(types.len()) && types.iter().any(|it| it.fits(value)),
            Rule::Enum(options) => options.iter().any(|option| self.are_equal(option, value)),
            Rule::Required(key) => {
                self.spend(key.len()) && value.as_object().is_none_or(|it| it.contains_key(key))
            }
            Rule::Bound(measure, comparison, limit) => {
                self.spend(text.map_or(0, str::len))
                    && measure
                        .of(value)
                        .is_none_or(|it| comparison.holds(it, *limit))
            }
            Rule::Pattern(pattern, bytes) => text.is_none_or(|it| {
                self.spend((it.len() + 1) * (bytes / PATTERN_BYTES_PER_UNIT))
                    && pattern.is_match(it)
            }),
            Rule::Unique => {
                let mut seen = HashSet::new();
                items
                    .iter()
                    .map(Value::to_string)
                    .all(|it| self.spend(it.len()) && seen.insert(it))
            }
            Rule::Items(inner) => {
                let mut each = items.iter().enumerate();
                each.try_for_each(|(index, it)| {
                    self.check(inner, it, depth)
                        .map_err(|it| it.within(Part::Index(index)))
                })
                .map(|()| true)?
            }
            Rule::Keys(inner) => {
                let mut keys = value.as_object().into_iter().flat_map(|it| it.keys());
                keys.all(|key| {
                    self.spend(key.len()) && self.check(inner, &Value::from(&**key), depth).is_ok()
                })
            }
            Rule::Reference(name) => {
                self.spend(name.len())
                    && self
                        .check(&self.root.definitions[name], value, depth)
                        .map(|()| true)?
            }
            Rule::AllOf(all) => all
                .iter()
                .try_for_each(|it| self.check(it, value, depth))
                .map(|()| true)?,
            Rule::AnyOf(all) => all.iter().any(|it| self.check(it, value, depth).is_ok()),
            Rule::OneOf(all) => {
                all.iter()
                    .filter(|it| self.check(it, value, depth).is_ok())
                    .count()
                    == 1
            }
            Rule::Not(inner) => self.check(inner, value, depth).is_err(),
        })
    }

    /// `1` equals `1.0`.
    fn are_equal(&self, one: &Value, other: &Value) -> bool {
        // Strings are compared many bytes at a time.
        self.spend(1 + one.as_str().map_or(0, str::len) / 64)
            && match (one, other) {
                (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
                    one.as_f64() == other.as_f64()
                }
                (Value::Array(one), Value::Array(other)) => {
                    one.len() == other.len()
                        && one
                            .iter()
                            .zip(other)
                            .all(|(one, other)| self.are_equal(one, other))
                }
                (Value::Object(one), Value::Object(other)) => {
                    one.len() == other.len()
                        && one.iter().all(|(key, one)| {
                            self.spend(key.len())
                                && other
                                    .get(key)
                                    .is_some_and(|other| self.are_equal(one, other))
                        })
                }
                _ => one == other,
            }
    }

    fn spend(&self, cost: usize) -> bool {
        self.budget.update(|budget| budget?.checked_sub(cost));
        self.budget.get().is_some()
    }
}

impl<'a> Broken<'a> {
    fn new(rules: &'a Rules, value: &'a Value, cause: Cause<'a>) -> Self {
        Self {
            path: Vec::new(),
            rules,
            value,
            cause,
        }
    }

    fn within(mut self, part: Part<'a>) -> Self {
        self.path.push(part);
        self
    }
}

impl Type {
    pub(super) fn of(value: &Value) -> Self {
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
        self == Self::of(value)
            || (self == Self::Integer && value.as_f64().is_some_and(|it| it.fract() == 0.0))
    }
}

impl Measure {
    /// `None` for a value of another type, which the bound is not about.
    fn of(self, value: &Value) -> Option<f64> {
        match self {
            Self::Number => value.as_f64(),
            Self::Characters => value.as_str().map(|it| it.chars().count() as f64),
            Self::Items => value.as_array().map(|it| it.len() as f64),
            Self::Keys => value.as_object().map(|it| it.len() as f64),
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
