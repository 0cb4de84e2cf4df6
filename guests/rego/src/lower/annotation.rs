//! The `# METADATA` comment of a rule, which `rego.metadata.rule()` gives.

use crate::formats::yaml::{self, Booleans};
use crate::outcome::{Cause, Place};
use crate::value::{Hidden, Object, Type, Value};

/// Reads the comment before the rule that begins at `rule`. Without one, the result is empty.
pub(super) fn of_rule(text: &str, rule: &Place) -> Result<Value, String> {
    let before = Vec::from_iter(text.lines().take(rule.line - 1).map(str::trim_start));
    let is_code = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let comments = &before[before.iter().rposition(is_code).map_or(0, |last| last + 1)..];

    let mut found = Value::from(Object::default());
    for block in comments.split(|line| line.is_empty()) {
        let lines = block.iter().map(|line| &line[1..]);
        let mut lines = lines.skip_while(|line| !line.trim_start().starts_with("METADATA"));
        if lines.next().is_none() {
            continue;
        }
        let written = yaml::read(&Vec::from_iter(lines).join("\n"), Booleans::Narrow)
            .map_err(|problem| format!("{rule}: this rule's METADATA: {problem}"))?;
        if written
            .field("scope")
            .is_none_or(|scope| *scope == "rule".into())
        {
            found = normalize(&written);
        }
    }
    Ok(found)
}

/// Keeps the fields that OPA knows. It rewrites some, so reading those is an error.
fn normalize(written: &Value) -> Value {
    let mut entries = vec![("scope".into(), "rule".into())];
    for (key, value) in written.pairs().into_iter().flatten() {
        let is_empty = [Value::Null, "".into(), false.into()].contains(value)
            || value
                .members()
                .is_ok_and(|mut members| members.next().is_none());
        let value = match key.text().unwrap_or_default() {
            _ if is_empty => continue,
            "title" | "description" => value.to_plain_string().into(),
            "custom" | "organizations" | "entrypoint" => value.clone(),
            name @ ("authors" | "related_resources" | "schemas") => {
                let cause = Cause::new(&format!("tfbox does not read the `{name}` of METADATA"));
                Hidden::new(cause, Type::Array).into()
            }
            _ => continue,
        };
        entries.push((key, value));
    }
    Object::new(entries).into()
}
