//! The rules that conftest gives a meaning to, and what they yield.

use std::collections::BTreeSet;

use regorus::{Engine, Value};
use tfbox_sdk::{Finding, Result, Severity};

use crate::policies::{self, Policy};

/// The rules to evaluate, each as its package and its name.
pub type Rules = BTreeSet<(Vec<String>, String)>;

/// For a rule such as `deny_public`, returns its severity and the name by which `exception` lifts
/// it.
fn meaning(rule: &str) -> Option<(Severity, &str)> {
    match rule.split_once('_').unwrap_or((rule, "")) {
        ("deny" | "violation", rest) => Some((Severity::Deny, rest)),
        ("warn", rest) => Some((Severity::Warn, rest)),
        _ => None,
    }
}

/// Finds the rules that count. It is an error if there is none, or none in one of `namespaces`.
pub fn rules(policies: &[Policy], namespaces: Option<&[String]>) -> Result<Rules> {
    let mut rules = Rules::new();
    for policy in policies
        .iter()
        .filter(|policy| namespaces.is_none_or(|all| all.contains(&policy.package.join("."))))
    {
        let names = policy
            .rules()
            .filter(|&(_, is_function)| !is_function)
            .filter_map(|(name, _)| policies::root(name));
        rules.extend(
            names
                .filter(|name| meaning(name).is_some())
                .map(|name| (policy.package.clone(), name.to_owned())),
        );
    }

    let lacking = namespaces.unwrap_or_default().iter().find(|&wanted| {
        !rules
            .iter()
            .any(|(package, _)| package.join(".") == *wanted)
    });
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

pub fn evaluate(
    engine: &mut Engine,
    rules: &Rules,
    explain: &dyn Fn(anyhow::Error) -> String,
) -> Result<Vec<Finding>> {
    let mut query = |query: String| {
        let mut results = engine.eval_query(query, false).map_err(explain)?.result;
        Ok::<_, String>(
            results
                .pop()
                .and_then(|mut result| result.expressions.pop())
                .map_or(Value::Undefined, |expression| expression.value),
        )
    };

    let mut findings = Vec::new();
    for (package, rule) in rules {
        let Some((severity, short_name)) = meaning(rule) else {
            continue;
        };
        let package_path: String = package.iter().map(|part| format!("[{part:?}]")).collect();
        let package = package.join(".");

        let exceptions = query(format!("data{package_path}.exception"))?;
        if items(&exceptions)
            .unwrap_or_default()
            .into_iter()
            .filter_map(items)
            .flatten()
            .any(|name| *name == Value::from(short_name))
        {
            let message = format!("`{package}.{rule}` is lifted by an exception");
            findings.push(Finding {
                severity: Severity::Note,
                message,
                address: None,
            });
            continue;
        }

        let yielded = query(format!("data{package_path}.{rule}"))?;
        let unfit = || {
            format!(
                "`{package}.{rule}` must be a set of messages, as in `{rule} contains msg if {{ ... }}`"
            )
        };
        for item in items(&yielded).ok_or_else(unfit)? {
            let text = |value: &Value| value.as_string().ok().map(|text| text.to_string());
            let message = text(item)
                .or_else(|| text(&item["msg"]))
                .ok_or_else(unfit)?;
            findings.push(Finding {
                severity,
                message,
                address: text(&item["address"]),
            });
        }
    }
    Ok(findings)
}

/// The members of a rule's result, or `None` if it is not a set, a list or an empty result.
fn items(value: &Value) -> Option<Vec<&Value>> {
    match value {
        Value::Set(set) => Some(set.iter().collect()),
        Value::Array(array) => Some(array.iter().collect()),
        Value::Object(object) if object.is_empty() => Some(Vec::new()),
        Value::Undefined | Value::Bool(false) => Some(Vec::new()),
        _ => None,
    }
}
