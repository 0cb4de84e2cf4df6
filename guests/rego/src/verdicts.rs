//! The rules that conftest gives a meaning to, and what they yield.

use std::collections::BTreeSet;

use tfbox_sdk::{Finding, Result, Severity};

use crate::evaluate::Evaluator;
use crate::outcome::{self, Miss, Outcome, optional};
use crate::parse::Policy;
use crate::parse::syntax::Head;
use crate::tree::{DocumentId, Program};
use crate::value::Value;

/// A rule such as `deny_public`.
pub struct Verdict {
    pub rule: DocumentId,
    severity: Severity,
    /// The package's `exception`, and the name by which that lifts the rule.
    exception: Option<(DocumentId, Value)>,
}

/// Returns a rule's severity and its suffix, if conftest evaluates a rule of that name.
fn meaning(rule: &str) -> Option<(Severity, &str)> {
    let (word, suffix) = rule.split_once('_').unwrap_or((rule, ""));
    match word {
        _ if rule.split('_').any(str::is_empty) => None,
        "deny" | "violation" => Some((Severity::Deny, suffix)),
        "warn" => Some((Severity::Warn, suffix)),
        _ => None,
    }
}

/// Finds the rules that count. It is an error if there is none, or none in one of `namespaces`.
pub fn find(
    program: &Program,
    policies: &[Policy],
    namespaces: Option<&[String]>,
) -> Result<Vec<Verdict>> {
    let dotted =
        |package: &[Value]| Vec::from_iter(package.iter().map(Value::to_plain_string)).join(".");
    let mut names = BTreeSet::new();
    for policy in policies {
        if namespaces.is_none_or(|all| all.contains(&dotted(&policy.package))) {
            let heads = policy.module.policy.iter().map(|rule| Head::new(rule));
            let heads =
                heads.filter(|head| head.parameters.is_empty() && meaning(head.root).is_some());
            names.extend(heads.map(|head| (&policy.package, head.root)));
        }
    }

    let is_lacking =
        |wanted: &&String| !names.iter().any(|(package, _)| dotted(package) == **wanted);
    if let Some(package) = namespaces.unwrap_or_default().iter().find(is_lacking) {
        return Err(
            format!("the package `{package}` has no `deny`, `violation` or `warn` rule").into(),
        );
    }
    if names.is_empty() {
        return Err("the policy has no `deny`, `violation` or `warn` rule".into());
    }

    let verdict = |(package, name): (&Vec<Value>, &str)| {
        let find = |name: &str| program.find(&[&package[..], &[name.into()]].concat());
        let (severity, suffix) = meaning(name)?;
        Some(Verdict {
            rule: find(name)?,
            severity,
            exception: find("exception").map(|id| (id, suffix.into())),
        })
    };
    Ok(names.into_iter().filter_map(verdict).collect())
}

impl Verdict {
    pub fn evaluate(&self, program: &Program, evaluator: &Evaluator<'_>) -> Outcome<Vec<Finding>> {
        let document = &program.documents[self.rule];
        let findings = match self.is_lifted(evaluator)? {
            true => Ok(vec![Finding {
                severity: Severity::Note,
                message: format!("`{}` is lifted by an exception", document.name()),
                address: None,
            }]),
            false => match optional(evaluator.document(self.rule))? {
                None | Some(Value::Bool(false)) => Ok(Vec::new()),
                Some(Value::Object(object)) if object.entries().is_empty() => Ok(Vec::new()),
                Some(yielded) => self.findings(&yielded),
            },
        };

        findings.map_err(|miss| match (miss, document.rules.first()) {
            (Miss::Undefined, _) => {
                let name = document
                    .path
                    .last()
                    .map(Value::to_plain_string)
                    .unwrap_or_default();
                let form = format!("{name} contains msg if {{ ... }}");
                Miss::error(format!(
                    "`{}` must be a set of messages, as in `{form}`",
                    document.name()
                ))
            }
            (Miss::Doubt(cause), Some(rule)) => Miss::Doubt(cause.at(&rule.place)),
            (miss, _) => miss,
        })
    }

    fn is_lifted(&self, evaluator: &Evaluator<'_>) -> Outcome<bool> {
        let Some((id, name)) = &self.exception else {
            return Ok(false);
        };
        let lifts = |exceptions: Value| {
            let lifted = outcome::all(exceptions.members()?.map(|names| names.has_member(name)))?;
            outcome::require(lifted.contains(&true))
        };
        outcome::holds(evaluator.document(*id).and_then(lifts))
    }

    /// The result is undefined unless all that is `yielded` is a message, or has one.
    fn findings(&self, yielded: &Value) -> Outcome<Vec<Finding>> {
        outcome::all(yielded.list()?.iter().map(|item| {
            let message = item.field("msg").unwrap_or(item);
            let message = message.shown()?.text()?;
            outcome::require(!message.is_empty())?;
            Ok(Finding {
                severity: self.severity,
                message: message.to_owned(),
                address: item
                    .field("address")
                    .and_then(|it| it.text().ok())
                    .map(str::to_owned),
            })
        }))
    }
}
