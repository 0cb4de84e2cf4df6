//! The rules that conftest gives a meaning to, and what they yield.

use std::collections::BTreeSet;

use regorus::{Engine, Value};
use tfbox_sdk::{Finding, Result, Severity};

use crate::policies::{Failure, Policy};
use crate::syntax;

/// Each as its package and its name.
pub type Rules = BTreeSet<(String, String)>;

/// For `deny_public`: its severity, and the name by which `exception` lifts it.
fn meaning(rule: &str) -> Option<(Severity, &str)> {
    match rule.split_once('_').unwrap_or((rule, "")) {
        ("deny" | "violation", rest) => Some((Severity::Deny, rest)),
        ("warn", rest) => Some((Severity::Warn, rest)),
        _ => None,
    }
}

pub fn rules(policies: &[Policy], namespaces: Option<&[String]>) -> Result<Rules> {
    let mut rules = Rules::new();
    for policy in
        policies.iter().filter(|it| namespaces.is_none_or(|all| all.contains(&it.package)))
    {
        for (mut name, _) in policy.rules().filter(|&(_, is_function)| !is_function) {
            while let Some((parent, _)) = syntax::step(name) {
                name = parent;
            }
            let name = syntax::path(name).filter(|name| meaning(name).is_some());
            rules.extend(name.map(|name| (policy.package.clone(), name)));
        }
    }
    let lacking = namespaces
        .into_iter()
        .flatten()
        .find(|&wanted| !rules.iter().any(|(package, _)| package == wanted));
    match lacking {
        Some(package) => {
            Err(format!("the package `{package}` has no `deny`, `violation` or `warn` rule").into())
        }
        None if rules.is_empty() => {
            Err("the policy has no `deny`, `violation` or `warn` rule".into())
        }
        None => Ok(rules),
    }
}

pub fn evaluate(engine: &mut Engine, rules: &Rules) -> Result<Vec<Finding>> {
    let mut query = |query: String| {
        let mut results =
            engine.eval_query(query, false).map_err(|error| Failure::of(&error).message)?.result;
        Ok::<_, String>(
            results
                .pop()
                .and_then(|mut it| it.expressions.pop())
                .map_or(Value::Undefined, |it| it.value),
        )
    };
    let mut findings = Vec::new();
    for (package, rule) in rules {
        let Some((severity, short_name)) = meaning(rule) else { continue };
        let package_path: String = package.split('.').map(|part| format!("[{part:?}]")).collect();
        let exceptions = query(format!("data{package_path}.exception"))?;
        if items(&exceptions)
            .into_iter()
            .flatten()
            .filter_map(items)
            .flatten()
            .any(|name| *name == Value::from(short_name))
        {
            let message = format!("`{package}.{rule}` is lifted by an exception");
            findings.push(Finding { severity: Severity::Note, message, address: None });
            continue;
        }
        let yielded = query(format!("data{package_path}.{rule}"))?;
        let unfit = || {
            format!(
                "`{package}.{rule}` must be a set of messages, as in `{rule} contains msg if {{ ... }}`"
            )
        };
        for item in items(&yielded).ok_or_else(unfit)? {
            let text = |value: &Value| value.as_string().ok().map(|it| it.to_string());
            let message = text(item).or_else(|| text(&item["msg"])).ok_or_else(unfit)?;
            findings.push(Finding { severity, message, address: text(&item["address"]) });
        }
    }
    Ok(findings)
}

fn items(value: &Value) -> Option<Vec<&Value>> {
    match value {
        Value::Set(set) => Some(set.iter().collect()),
        Value::Array(array) => Some(array.iter().collect()),
        Value::Object(object) if object.is_empty() => Some(Vec::new()),
        Value::Undefined | Value::Bool(false) => Some(Vec::new()),
        _ => None,
    }
}
