//! What a failed apply did, in words.

use std::collections::BTreeMap;

use super::ActionWords;
use crate::{Action, ApplyProgress, ResourceProgress, ResourceStatus};

/// Such as "1 created, 1 failed, 2 never begun".
pub fn counts(progress: &ApplyProgress) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for resource in &progress.resources {
        let action = Some(resource.action).filter(|_| resource.status == ResourceStatus::Done);
        *counts.entry((resource.status, action)).or_default() += 1;
    }

    let part = |((status, action), count)| {
        let word = match (status, action) {
            (_, Some(action)) => ActionWords::for_action(action).done,
            (ResourceStatus::Failed, _) => "failed",
            (ResourceStatus::NotBegun, _) => "never begun",
            _ => "unfinished",
        };
        format!("{count} {word}")
    };
    let parts: Vec<_> = counts.into_iter().map(part).collect();
    if parts.is_empty() {
        "no resource changed".to_owned()
    } else {
        parts.join(", ")
    }
}

/// The resources, those that need attention first.
pub fn by_status(progress: &ApplyProgress) -> Vec<&ResourceProgress> {
    let mut resources: Vec<_> = progress.resources.iter().collect();
    resources.sort_by_key(|resource| (resource.status == ResourceStatus::Done, resource.status));
    resources
}

/// What became of one resource.
pub fn outcome(resource: &ResourceProgress) -> String {
    let ActionWords { verb, done, .. } = ActionWords::for_action(resource.action);
    let object = if resource.deposed.is_some() {
        " its deposed object"
    } else {
        ""
    };
    let verb = format!("{verb}{object}");
    let outcome = match resource.status {
        ResourceStatus::Done => return format!("{done}{object}"),
        ResourceStatus::Failed => format!("failed to {verb}"),
        ResourceStatus::NotBegun => format!("never began to {verb}"),
        _ => format!("began to {verb}, and did not finish"),
    };
    match resource.done[..] {
        [Action::Delete] => outcome + "; the old one is deleted",
        [Action::Create] => outcome + "; the new one is created, and the old one remains",
        _ => outcome,
    }
}
