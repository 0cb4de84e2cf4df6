//! The sentences and counts about a plan that the terminal and Markdown share.

use std::collections::BTreeMap;

use super::ActionWords;
use crate::{Action, Change, FindingSeverity, Plan, Review};

/// Counts the changes by action, as in "2 to create, 1 to delete". An import or a move counts also
/// where more happens to the resource. Returns `None` if no resource changes.
pub fn counts(plan: &Plan, phrase: impl Fn(ActionWords) -> String) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for change in &plan.changes {
        let besides = [
            (Action::Import, change.importing),
            (Action::Move, change.previous_address.is_some()),
        ];
        let besides = besides
            .into_iter()
            .filter(|&(action, happens)| happens && action != change.action);
        for action in besides.map(|(action, _)| action).chain([change.action]) {
            *counts.entry(action).or_default() += 1;
        }
    }

    let mut parts: Vec<_> = counts
        .into_iter()
        .map(|(action, count)| format!("{count} {}", phrase(ActionWords::for_action(action))))
        .collect();
    if !plan.invocations.is_empty() {
        parts.push(format!(
            "{} {}",
            plan.invocations.len(),
            phrase(ActionWords::INVOKE)
        ));
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Returns the reasons why an apply would not do just this. Input names are identifiers, so they
/// need no escaping.
pub fn provisos(plan: &Plan) -> Vec<String> {
    let mut provisos = Vec::new();
    if plan.errored {
        provisos
            .push("Planning failed, so this plan stops short and cannot be applied.".to_owned());
    }
    if plan.is_partial {
        provisos.push("This plan is partial, so another may have more to do.".to_owned());
    }
    if !plan.assumed_inputs.is_empty() {
        let names = plan.assumed_inputs.join("`, `");
        provisos.push(format!(
            "This plan cannot be applied: defaults stand in for `{names}`."
        ));
    }
    if !plan.pending_inputs.is_empty() {
        let names = plan.pending_inputs.join("`, `");
        provisos.push(format!(
            "The input `{names}` is about to change, so an apply may do more than this plan shows."
        ));
    }
    provisos
}

/// Sentences on why and how a change is made. `quote` makes text from the plan safe to show.
pub fn remarks(change: &Change, quote: &dyn Fn(&str) -> String) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(reason) = &change.action_reason {
        let has_forcing_value = change
            .attributes
            .iter()
            .any(|attribute| attribute.forces_replacement);
        match sentence_for(reason) {
            Some(_) if reason == "replace_because_cannot_update" && has_forcing_value => {}
            Some(sentence) => remarks.push(sentence.to_owned()),
            None => remarks.push(format!("The CLI gives the reason {}.", quote(reason))),
        }
    }
    if let Some(previous) = &change.previous_address {
        remarks.push(format!("It moves here from {}.", quote(previous)));
    }
    if change.importing {
        let order = if change.action == Action::Import {
            ""
        } else {
            " first"
        };
        match &change.import_id {
            Some(id) => remarks.push(format!("It is imported{order}, with the ID {}.", quote(id))),
            None if order.is_empty() => {}
            None => remarks.push("It is imported first.".to_owned()),
        }
    }
    if let Some(key) = &change.deposed {
        let key = if key.is_empty() {
            String::new()
        } else {
            format!(" {}", quote(key))
        };
        remarks.push(format!(
            "This is the deposed object{key}, which a failed replacement left."
        ));
    }

    let lists = |action: &str| change.actions.iter().any(|listed| listed == action);
    if change.action == Action::Replace && lists("forget") {
        remarks.push("The old one is forgotten, not deleted.".to_owned());
    } else if change.action == Action::Replace && change.actions[0] == "create" {
        remarks.push("The new one is created first.".to_owned());
    }
    remarks
}

fn sentence_for(action_reason: &str) -> Option<&'static str> {
    Some(match action_reason {
        "replace_because_tainted" => {
            "It is tainted: its creation failed, or somebody marked it so."
        }
        "replace_because_cannot_update" => "Its provider cannot make this change in place.",
        "replace_by_request" => "Its replacement was asked for.",
        "replace_by_triggers" => "Something in its replace_triggered_by changes.",
        "delete_because_no_resource_config" => "It is no longer in the configuration.",
        "delete_because_no_module" => "Its module is no longer in the configuration.",
        "delete_because_wrong_repetition" => "Its key no longer suits its count or for_each.",
        "delete_because_count_index" => "Its index is beyond its count.",
        "delete_because_each_key" => "Its key is no longer in its for_each.",
        "delete_because_no_move_target" => {
            "It was moved to an address that is not in the configuration."
        }
        "delete_because_enabled_false" => "It is no longer enabled.",
        "read_because_config_unknown" => "Its arguments are known only during the apply.",
        "read_because_dependency_pending" => "It depends on something that changes.",
        "read_because_check_nested" => "It is in a check, so every apply reads it again.",
        _ => return None,
    })
}

/// Such as "denied, 1 denial, 2 warnings".
pub fn verdict(review: &Review) -> String {
    let counts = [
        (FindingSeverity::Deny, "denial"),
        (FindingSeverity::Warn, "warning"),
        (FindingSeverity::Note, "note"),
    ];
    let counts = counts.into_iter().filter_map(|(severity, noun)| {
        match review
            .findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
        {
            0 => None,
            1 => Some(format!(", 1 {noun}")),
            count => Some(format!(", {count} {noun}s")),
        }
    });

    let outcome = if review.is_denied() {
        "denied"
    } else {
        "passed"
    };
    outcome.to_owned() + &counts.collect::<String>()
}
