//! Comparisons. Each is in doubt only if a hidden value could change its result.

use std::cmp::Ordering;

use super::model::{Hidden, List, Value};
use super::types::Type;
use crate::outcome::{self, Miss, Outcome, holds, require};

impl Value {
    pub fn equals(&self, other: &Self) -> Outcome<bool> {
        let is_same = self == other;
        if is_same || !(self.holds_hidden() || other.holds_hidden()) {
            return Ok(is_same);
        }

        match (self, other) {
            (Self::Hidden(hidden), other) | (other, Self::Hidden(hidden)) => {
                if hidden.may_equal(other) {
                    Err(Miss::Doubt(hidden.cause.clone()))
                } else {
                    Ok(false)
                }
            }
            (Self::Array(one), Self::Array(other)) | (Self::Set(one), Self::Set(other))
                if one.len() == other.len() =>
            {
                are_all_equal(one.iter().zip(other.iter()))
            }
            (Self::Object(one), Self::Object(other))
                if one.entries().len() == other.entries().len() =>
            {
                let pairs = one.entries().iter().zip(other.entries());
                are_all_equal(
                    pairs.flat_map(|(one, other)| [(&one.0, &other.0), (&one.1, &other.1)]),
                )
            }
            _ => Ok(false),
        }
    }

    pub fn order(&self, other: &Self) -> Outcome<Ordering> {
        if !(self.holds_hidden() || other.holds_hidden()) {
            return Ok(self.cmp(other));
        }

        match (self, other) {
            _ if self == other => Ok(Ordering::Equal),
            (Self::Array(one), Self::Array(other)) | (Self::Set(one), Self::Set(other)) => {
                order_in_turn(one.iter(), other.iter())
            }
            (Self::Object(one), Self::Object(other)) => {
                let [one, other] = [one, other].map(|object| {
                    object
                        .entries()
                        .iter()
                        .flat_map(|(key, value)| [key, value])
                });
                order_in_turn(one, other)
            }
            _ => match (self.types().only(), other.types().only()) {
                (Some(one), Some(other)) if one != other => Ok(one.cmp(&other)),
                _ => {
                    let is_hidden = matches!(self, Self::Hidden(_));
                    Err(if is_hidden { self } else { other }.doubt())
                }
            },
        }
    }

    /// Makes a set. It is hidden as a whole if it is unsure which members are equal, or come first.
    pub fn set(mut members: Vec<Self>) -> Self {
        members.sort();
        members.dedup();
        let unsure = members
            .windows(2)
            .filter(|pair| pair.iter().any(Self::holds_hidden))
            .find_map(|pair| pair[0].order(&pair[1]).err());
        match unsure {
            Some(Miss::Doubt(cause)) => Hidden::new(cause, Type::Set).into(),
            _ => Self::Set(List::new(members)),
        }
    }

    /// Rego's `member in self`.
    pub fn has_member(&self, member: &Self) -> Outcome<bool> {
        // A set's order is sure, so a search that meets no doubt has the answer.
        if let Self::Set(members) = self {
            let mut is_sure = true;
            let found = members.binary_search_by(|other| {
                other.order(member).unwrap_or_else(|_| {
                    is_sure = false;
                    other.cmp(member)
                })
            });
            if found.is_ok() || is_sure {
                return Ok(found.is_ok());
            }
        }

        let Some(members) = outcome::optional(self.members())? else {
            return Ok(false);
        };
        let is_absent = outcome::each(members.map(|other| require(!other.equals(member)?)));
        Ok(!holds(is_absent)?)
    }
}

impl Hidden {
    fn may_equal(&self, other: &Value) -> bool {
        match other {
            _ if !self.types.meets(other.types()) => false,
            Value::String(text) => {
                text.starts_with(&self.start) && (self.may_be_empty_string || !text.is_empty())
            }
            Value::Array(items) if !self.prefix.is_empty() => {
                items.len() >= self.prefix.len()
                    && !matches!(
                        are_all_equal(self.prefix.iter().zip(items.iter())),
                        Ok(false)
                    )
            }
            _ => true,
        }
    }
}

fn are_all_equal<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Outcome<bool> {
    holds(outcome::each(
        pairs.map(|(one, other)| require(one.equals(other)?)),
    ))
}

/// The order of the first pair that differs. If there is none, the shorter sequence comes first.
fn order_in_turn<'a, I: Iterator<Item = &'a Value>>(mut one: I, mut other: I) -> Outcome<Ordering> {
    loop {
        match (one.next(), other.next()) {
            (Some(one), Some(other)) => match one.order(other)? {
                Ordering::Equal => {}
                order => return Ok(order),
            },
            (one, other) => return Ok(one.is_some().cmp(&other.is_some())),
        }
    }
}
