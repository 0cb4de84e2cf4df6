//! Puts the changes of resources into the one plan model, in the shape of `show -json`.

use super::intent::{Intent, PlannedAction};
use super::references::MarkedValue;
use super::session::{Node, Session};
use crate::plan::RawPlan;
use crate::provider::Path;
use crate::report::Result;
use crate::{Action, Error, ErrorKind, Json};

/// Builds the plan that review steps see. `after` has each resource as it will be.
pub(super) fn plan(
    session: &Session,
    intents: &[Intent],
    after: &[MarkedValue],
) -> Result<RawPlan> {
    let mut changes = Vec::new();
    let mut drift = Vec::new();
    let mut configured = Vec::new();
    for ((node, intent), after) in session.nodes.iter().zip(intents).zip(after) {
        let Intent {
            stored,
            live,
            is_import,
            ..
        } = intent;
        changes.extend(change(node, intent, after));
        if !is_import && stored.value != live.value {
            let action = if live.value.is_null() {
                "delete"
            } else {
                "update"
            };
            drift.push(resource(node, None, None, sides(&[action], stored, live)));
        }
        configured.push(configuration(node));
    }

    let module = Json::object([("resources", Json::list(&configured))]);
    let plan = Json::object([
        ("format_version", Json::string("1.2")),
        ("planned_values", Json::empty_object()),
        ("resource_changes", Json::list(&changes)),
        ("resource_drift", Json::list(&drift)),
        ("configuration", Json::object([("root_module", module)])),
    ]);
    RawPlan::parse_changes(plan.as_str().as_bytes())
        .map_err(|problem| Error::new(ErrorKind::Provider, format!("the plan {problem}")))
}

/// The resource's item in `configuration`, which gives only the names of the attributes that are
/// set.
fn configuration(node: &Node) -> Json {
    let expressions = match node.entry.attributes.members() {
        Some(members) => Json::object(members.keys().map(|name| (name, "{}"))),
        None => Json::empty_object(),
    };
    Json::object([
        ("address", Json::string(&node.entry.address())),
        ("expressions", expressions),
    ])
}

/// The resource's item in `resource_changes`, if it has one.
fn change(node: &Node, intent: &Intent, after: &MarkedValue) -> Option<Json> {
    let Intent {
        live,
        is_import,
        planned,
        ..
    } = intent;
    let diff = match planned {
        PlannedAction::Change { diff, .. } => Some(diff),
        _ => None,
    };
    let is_tainted = diff
        .and_then(|diff| diff.prior())
        .is_some_and(|prior| prior.is_tainted());
    let (actions, reason): (&[_], _) = match (planned, diff.and_then(|diff| diff.action())) {
        (PlannedAction::Pass, _) => return None,
        (PlannedAction::Forget { .. }, _) if live.value.is_null() => return None,
        (PlannedAction::Forget { .. }, _) => (&["forget"], None),
        (_, None) => (&["no-op"], None),
        (_, Some(Action::Create)) => (&["create"], None),
        (_, Some(Action::Update)) => (&["update"], None),
        (_, Some(Action::Delete)) => (
            &["delete"],
            (!node.is_listed).then_some("delete_because_no_resource_config"),
        ),
        _ if is_tainted => (&["delete", "create"], Some("replace_because_tainted")),
        _ => (&["delete", "create"], Some("replace_because_cannot_update")),
    };

    let mut members = sides(actions, live, after);
    if let Some(diff) = diff
        && !diff.replace_paths().is_empty()
    {
        let paths: Vec<_> = diff.replace_paths().iter().map(Path::to_json).collect();
        members.push(("replace_paths", Json::list(&paths)));
    }
    if *is_import && let Some(id) = &node.entry.import_id {
        members.push(("importing", Json::object([("id", Json::string(id))])));
    }

    let heir = if let PlannedAction::Forget { heir } = planned {
        heir.as_deref()
    } else {
        None
    };
    Some(resource(node, reason, heir, members))
}

/// The members of a `change`: its actions, and the object before and after.
fn sides(actions: &[&str], before: &MarkedValue, after: &MarkedValue) -> Vec<(&'static str, Json)> {
    let actions: Vec<_> = actions.iter().map(|action| Json::string(action)).collect();
    vec![
        ("actions", Json::list(&actions)),
        ("before", before.value.to_json()),
        ("after", after.value.to_json()),
        ("after_unknown", after.value.unknowns()),
        ("before_sensitive", before.value.marks(&before.sensitive)),
        ("after_sensitive", after.value.marks(&after.sensitive)),
    ]
}

/// An item of `resource_changes` or `resource_drift`. `heir` is the address that takes the object
/// over.
fn resource(
    Node { entry, .. }: &Node,
    reason: Option<&str>,
    heir: Option<&str>,
    change: Vec<(&str, Json)>,
) -> Json {
    let address = entry.address();
    let mut texts = vec![
        ("address", &*address),
        ("mode", "managed"),
        ("type", &entry.r#type),
        ("name", &entry.name),
        ("provider_name", entry.provider.address.as_str()),
    ];
    if let Some(reason) = reason {
        texts.push(("action_reason", reason));
    }
    if let Some(heir) = heir {
        texts.push(("next_address", heir));
    }

    Json::object(
        texts
            .into_iter()
            .map(|(key, text)| (key, Json::string(text)))
            .chain([("change", Json::object(change))]),
    )
}
