//! Refuses a policy that can see no part of the plan, since it would pass every plan.

use std::collections::{BTreeMap, BTreeSet};

use tfbox_sdk::log;

use crate::evaluate::Trace;
use crate::input::Envelope;
use crate::tree::{DocumentId, Program, Rule};
use crate::value::Value;

/// The keys that a plan can have.
const PLAN_KEYS: [&str; 20] = [
    "action_invocations",
    "applyable",
    "checks",
    "complete",
    "configuration",
    "data_sources",
    "deferred_action_invocations",
    "deferred_changes",
    "errored",
    "format_version",
    "output_changes",
    "plan_values",
    "planned_values",
    "prior_state",
    "relevant_attributes",
    "resource_changes",
    "resource_drift",
    "terraform_version",
    "timestamp",
    "variables",
];

/// The keys of `input` that are named. `None` stands for a use of all of it.
pub type Keys = BTreeSet<Option<Value>>;

/// For each file with a rule of `verdicts`, what those rules and all that they use read.
pub fn input_keys<'a>(
    program: &'a Program,
    verdicts: impl Iterator<Item = DocumentId>,
) -> BTreeMap<&'a str, Keys> {
    let mut files = BTreeMap::<_, Vec<&Rule>>::new();
    for rule in verdicts.flat_map(|id| &program.documents[id].rules) {
        files.entry(&*rule.place.file).or_default().push(rule);
    }

    let reach = |mut rules: Vec<&'a Rule>| {
        let mut keys = Keys::new();
        let mut seen = BTreeSet::new();
        while let Some(rule) = rules.pop() {
            keys.extend(rule.input_keys.iter().cloned());
            let mut used = Vec::from_iter(&rule.uses);
            while let Some(id) = used.pop() {
                if seen.insert(id) {
                    rules.extend(&program.documents[*id].rules);
                    used.extend(program.documents[*id].children.values());
                }
            }
        }
        keys
    };
    files
        .into_iter()
        .map(|(file, rules)| (file, reach(rules)))
        .collect()
}

/// Fails if `file` names keys of `input`, and the plan is under none of them. Warns of each that
/// only another product has, such as Scalr's `tfrun`.
pub fn check_file(file: &str, keys: &Keys, envelope: Option<Envelope>) -> Result<(), String> {
    let leads_to_plan = |key: &Value| match envelope {
        Some(envelope) => Envelope::from_key(key) == Some(envelope),
        None => is_plan_key(key),
    };
    let named = Vec::from_iter(keys.iter().flatten().cloned());
    if !named.is_empty() && !keys.contains(&None) && !named.iter().any(leads_to_plan) {
        return Err(format!("{file}: {}", explain(&named)));
    }

    for key in named
        .iter()
        .filter(|key| envelope.is_some() && !leads_to_plan(key))
    {
        log::warn(&format!(
            "{file}: `input.{}` is undefined, since the envelope holds only the plan",
            key.to_plain_string()
        ));
    }
    Ok(())
}

/// Fails if the policies have looked for the plan in the wrong place alone. That finds those which
/// hand all of `input` to a function or a variable first.
pub fn check_run(trace: &Trace, envelope: Option<Envelope>) -> Result<(), String> {
    let missed = trace.missed_keys.borrow();
    let is_misplaced =
        |key: &Value| Envelope::from_key(key).is_some() || envelope.is_some() && is_plan_key(key);
    let has_tried_plan =
        trace.has_found_key.get() || envelope.is_none() && missed.iter().any(is_plan_key);
    if !has_tried_plan && missed.iter().any(is_misplaced) {
        return Err(explain(&missed));
    }
    Ok(())
}

fn is_plan_key(key: &Value) -> bool {
    key.text().is_ok_and(|key| PLAN_KEYS.contains(&key))
}

/// `keys` are those that a policy reads in vain.
fn explain(keys: &[Value]) -> String {
    let wrapped = keys
        .iter()
        .find_map(|key| Some((key, Envelope::from_key(key)?)));
    let (key, advice) = match (wrapped, keys.iter().find(|key| is_plan_key(key))) {
        (Some((key, envelope)), _) => (
            key,
            format!(
                "set `envelope = \"{}\"` in the step's `config`",
                envelope.name()
            ),
        ),
        (None, Some(key)) => (key, "give it a step without `envelope`".to_owned()),
        (None, None) => (
            &keys[0],
            "leave it out of `policy` or `namespaces`".to_owned(),
        ),
    };
    format!(
        "this reads `input.{}`, and so sees no part of the plan; {advice}",
        key.to_plain_string()
    )
}
