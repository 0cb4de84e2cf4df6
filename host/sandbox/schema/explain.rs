//! A mismatch, in the words of one who writes TOML.

use serde_json::Value;

use super::check::{Cause, Segment, Violation};
use super::rules::{Comparison, Measure, Rule, Rules, Type};
use crate::report::suggest;

/// What is wrong with a config. It never quotes a value, which may be a secret.
pub(crate) struct Mismatch {
    pub problem: String,
    pub help: Option<String>,
}

pub(super) fn explain(violation: &Violation<'_>) -> Mismatch {
    let Violation {
        path,
        rules,
        value,
        cause,
    } = violation;
    let parts = path.iter().rev().map(|part| match part {
        Segment::Key(key) => format!(".{}", key.escape_debug()),
        Segment::Index(index) => format!("[{index}]"),
    });
    let path = "config".to_owned() + &parts.collect::<String>();

    let (problem, help) = match cause {
        Cause::OverBudget => (
            "checking it against the step's schema takes too much work".to_owned(),
            None,
        ),
        Cause::UnknownKey(key) => {
            let known: Vec<_> = rules.properties.keys().map(String::as_str).collect();
            (
                format!("unknown key `{path}.{}`", key.escape_debug()),
                Some(suggest::one_of(key, &known)),
            )
        }
        Cause::Rule(rule) => {
            let help = advice(rule, rules, value);
            (
                format!("`{path}` {}", complaint(rule, Type::from_value(value))),
                help,
            )
        }
    };

    Mismatch {
        problem: format!("{problem:.1000}"),
        help: help.map(|help| format!("{help:.1000}")),
    }
}

/// The help for a `value` that breaks `rule`, which is one of `rules`.
fn advice(rule: &Rule, rules: &Rules, value: &Value) -> Option<String> {
    match rule {
        Rule::Required(key) => rules
            .properties
            .get(key)
            .and_then(|property| Some(format!("{key}: {}", property.description.as_ref()?))),
        Rule::Enum(options) => {
            let options: Vec<_> = options
                .iter()
                .map(|option| {
                    option
                        .as_str()
                        .map_or_else(|| option.to_string(), str::to_owned)
                })
                .collect();
            Some(suggest::one_of(
                value.as_str().unwrap_or_default(),
                &options.iter().map(String::as_str).collect::<Vec<_>>(),
            ))
        }
        _ => rules.description.clone(),
    }
}

/// Says how a value breaks `rule`, in words that follow its path.
fn complaint(rule: &Rule, actual: Type) -> String {
    match rule {
        Rule::Type(types) => {
            let wanted: Vec<_> = types.iter().map(|&r#type| noun(r#type)).collect();
            format!("must be {}, not {}", wanted.join(" or "), noun(actual))
        }
        Rule::Enum(_) => "has an unknown value".to_owned(),
        Rule::Required(key) => format!("needs `{key}`"),
        Rule::Bound(measure, comparison, limit) => {
            let comparison = match comparison {
                Comparison::AtLeast => "at least",
                Comparison::AtMost => "at most",
                Comparison::Above => "above",
                Comparison::Below => "below",
            };
            match measure {
                Measure::Number => format!("must be {comparison} {limit}"),
                Measure::Characters => format!("must have {comparison} {limit} characters"),
                Measure::Items => format!("must have {comparison} {limit} items"),
                Measure::Keys => format!("must have {comparison} {limit} keys"),
            }
        }
        Rule::Pattern(pattern, _) => format!("must match `{pattern}`"),
        Rule::Unique => "has an item twice".to_owned(),
        Rule::Keys(_) => "has a key that is not allowed".to_owned(),
        Rule::OneOf(_) => "must have exactly one of the forms in the step's schema".to_owned(),
        Rule::AnyOf(_) | Rule::AllOf(_) | Rule::Items(_) | Rule::Reference(_) => {
            "has none of the forms in the step's schema".to_owned()
        }
        Rule::Never | Rule::Not(_) => "is not allowed".to_owned(),
    }
}

fn noun(r#type: Type) -> &'static str {
    match r#type {
        Type::Null => "null",
        Type::Boolean => "a boolean",
        Type::Integer => "a whole number",
        Type::Number => "a number",
        Type::String => "a string",
        Type::Array => "a list",
        Type::Object => "a table",
    }
}
