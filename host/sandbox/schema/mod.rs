//! Holds a step's `config` against the JSON Schema that the step carries.
//!
//! The checker is written by hand because the schema is not trusted, and is evaluated natively,
//! outside the sandbox. A general validator can be made to take exponential time or memory, so this
//! one covers the common keywords, refuses the others, and counts its work.

mod check;
mod explain;
mod rules;

use check::Checker;
use explain::Mismatch;
use rules::Rules;
use serde_json::Value;

use super::component::Component;
use crate::{Error, Json};

pub(crate) struct Schema(Rules);

impl Schema {
    /// Reads the schema that `component` carries, if any. `step` is only for messages.
    pub fn from_component(step: &str, component: &Component) -> Result<Option<Self>, Error> {
        let Some(json) = &component.outline.about.config else {
            return Ok(None);
        };
        Self::new(json).map(Some).map_err(|problem| {
            Error::step(
                step,
                format!("cannot be loaded: the schema of its config {problem}"),
            )
        })
    }

    /// The error completes "the schema ...".
    pub fn new(json: &Json) -> Result<Self, String> {
        Rules::parse(json)
            .map(Self)
            .map_err(|problem| format!("{problem:.1000}"))
    }

    pub fn check(&self, config: &Json) -> Result<(), Mismatch> {
        let value: Value = serde_json::from_str(config.as_str()).map_err(|_| Mismatch {
            problem: "a number in `config` is too large".to_owned(),
            help: None,
        })?;
        Checker::new(&self.0, config.as_str().len())
            .check(&self.0, &value, 0)
            .map_err(|violation| explain::explain(&violation))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What is wrong with the schema, or else with the config.
    fn problem(schema: &Value, config: &Value) -> Option<String> {
        let json = |value: &Value| Json::parse(&value.to_string()).unwrap();
        let checked = Schema::new(&json(schema)).and_then(|schema| {
            schema.check(&json(config)).map_err(|mismatch| {
                format!(
                    "{}; {}",
                    mismatch.problem,
                    mismatch.help.unwrap_or_default()
                )
            })
        });
        checked.err()
    }

    #[test]
    fn a_mismatch_names_its_place_and_never_its_value() {
        let rule = json!({
            "additionalProperties": false,
            "required": ["name"],
            "properties": { "name": { "pattern": "^[a-z]+$" }, "mode": { "enum": ["fast", "safe"] }, "size": { "type": "integer", "maximum": 9 } },
        });
        let schema = json!({ "$defs": { "rule": rule }, "properties": { "rules": { "items": { "$ref": "#/$defs/rule" } } } });
        let check = |rule| problem(&schema, &json!({ "rules": [{ "name": "a" }, rule] }));
        assert_eq!(check(json!({ "name": "b", "size": 1 })), None);
        for (rule, expected) in [
            (json!({}), "`config.rules[1]` needs `name`; "),
            (
                json!({ "nmae": "a" }),
                "unknown key `config.rules[1].nmae`; did you mean `name`?",
            ),
            (
                json!({ "name": "a", "mode": "Safe" }),
                "`config.rules[1].mode` has an unknown value; did you mean `safe`?",
            ),
            (
                json!({ "name": "a", "size": "hunter2" }),
                "`config.rules[1].size` must be a whole number, not a string; ",
            ),
            (
                json!({ "name": "a", "size": 7391 }),
                "`config.rules[1].size` must be at most 9; ",
            ),
            (
                json!({ "name": "hunter2" }),
                "`config.rules[1].name` must match `^[a-z]+$`; ",
            ),
        ] {
            assert_eq!(check(rule).unwrap(), expected);
        }
    }

    #[test]
    fn a_large_config_with_ordinary_rules_is_within_the_budget() {
        let names: Vec<_> = (0..300)
            .map(|index| format!("resource-type-{index}"))
            .collect();
        let patterns = json!([{ "pattern": "^arn:" }, { "pattern": "^[a-z]+$" }]);
        assert_eq!(
            problem(
                &json!({ "items": { "enum": names } }),
                &json!(vec![&names[299]; 5000])
            ),
            None
        );
        assert_eq!(
            problem(
                &json!({ "items": { "anyOf": patterns } }),
                &json!(vec!["a".repeat(100); 5000])
            ),
            None
        );
        assert_eq!(
            problem(
                &json!({ "pattern": "^[a-z0-9-]{1,1000}$" }),
                &json!("a".repeat(1000))
            ),
            None
        );
    }

    #[test]
    fn no_schema_holds_up_the_host() {
        let doubling = (1..60).map(|level| {
            let below = json!({ "$ref": format!("#/$defs/{}", level - 1) });
            (level.to_string(), json!({ "anyOf": [below, below] }))
        });
        let doubling: Value = doubling.chain([("0".to_owned(), json!(false))]).collect();
        let slow = vec![json!({ "not": { "pattern": "a[ab]{500}c" } }); 20];
        for (schema, expected) in [
            (
                json!({ "$defs": doubling, "not": { "$ref": "#/$defs/59" } }),
                "too much work",
            ),
            (
                json!({ "$defs": { "a": { "$ref": "#/$defs/a" } }, "not": { "$ref": "#/$defs/a" } }),
                "too much work",
            ),
            (json!({ "allOf": slow }), "too much work"),
            (
                json!({ "$ref": "file:///etc/passwd" }),
                "must name one of `$defs`",
            ),
            (
                json!({ "allOf": [{ "unevaluatedProperties": false }] }),
                "at `allOf[0].unevaluatedProperties`: unknown keyword",
            ),
            (json!({ "pattern": "((a{99}){99}){99}" }), "at `pattern`"),
            (json!({ "pattern": "(?!a)" }), "look-around"),
            (json!({ "pattern": "()".repeat(300) }), "at most 16 groups"),
            (json!({ "type": "strnig" }), "at `type`"),
        ] {
            let reported = problem(&schema, &json!("x".repeat(20_000))).unwrap();
            assert!(reported.contains(expected), "{reported}");
        }
    }
}
