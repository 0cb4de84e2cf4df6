//! Puts the changes of resources into the one plan model, in the shape of `show -json`.

use super::intent::{Intent, PlannedAction};
use super::references::Known;
use super::session::{Node, Session};
use crate::plan::RawPlan;
use crate::provider::Path;
use crate::report::Result;
use crate::{Action, Error, ErrorKind, Json};

/// `after` has each resource as it will be.
pub(super) fn plan(session: &Session, intents: &[Intent], after: &[Known]) -> Result<RawPlan> {
    let (mut changes, mut drift, mut configured) = (Vec::new(), Vec::new(), Vec::new());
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
            drift.push(resource(node, [None, None], sides(&[action], stored, live)));
        }
        let names = node
            .entry
            .attributes
            .members()
            .into_iter()
            .flat_map(|it| it.keys());
        let expressions = Json::object(names.map(|name| (name, "{}")));
        configured.push(Json::object([
            ("address", Json::string(&node.entry.address())),
            ("expressions", expressions),
        ]));
    }
    let module = Json::object([("resources", Json::list(&configured))]);
    let plan = Json::object([
        ("format_version", Json::string("1.2")),
        ("planned_values", Json::empty_object()),
        ("resource_changes", Json::list(&changes)),
        ("resource_drift", Json::list(&drift)),
        ("configuration", Json::object([("root_module", module)])),
    ]);
    RawPlan::parse(plan.as_str().as_bytes())
        .map_err(|problem| Error::new(ErrorKind::Provider, format!("the plan {problem}")))
}

fn change(
    node: &Node,
    Intent {
        live,
        is_import,
        deed,
        ..
    }: &Intent,
    after: &Known,
) -> Option<Json> {
    let diff = match deed {
        PlannedAction::Change { diff, .. } => Some(diff),
        _ => None,
    };
    let is_tainted = diff
        .and_then(|it| it.prior())
        .is_some_and(|it| it.is_tainted());
    let (actions, reason): (&[_], _) = match (deed, diff.and_then(|it| it.action())) {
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
    let paths = diff
        .map(|it| it.replace_paths())
        .filter(|it| !it.is_empty());
    members.extend(paths.map(|it| {
        (
            "replace_paths",
            Json::list(&Vec::from_iter(it.iter().map(Path::to_json))),
        )
    }));
    let import_id = node.entry.import_id.as_ref().filter(|_| *is_import);
    members.extend(import_id.map(|id| ("importing", Json::object([("id", Json::string(id))]))));
    let heir = if let PlannedAction::Forget { heir } = deed {
        heir.as_deref()
    } else {
        None
    };
    Some(resource(node, [reason, heir], members))
}

fn sides(actions: &[&str], before: &Known, after: &Known) -> Vec<(&'static str, Json)> {
    vec![
        (
            "actions",
            Json::list(&Vec::from_iter(actions.iter().map(|it| Json::string(it)))),
        ),
        ("before", before.value.to_json()),
        ("after", after.value.to_json()),
        ("after_unknown", after.value.unknowns()),
        ("before_sensitive", before.value.marks(&before.sensitive)),
        ("after_sensitive", after.value.marks(&after.sensitive)),
    ]
}

fn resource(
    Node { entry, .. }: &Node,
    [reason, heir]: [Option<&str>; 2],
    change: Vec<(&str, Json)>,
) -> Json {
    let address = entry.address();
    let texts = [
        ("address", &*address),
        ("mode", "managed"),
        ("type", &entry.r#type),
        ("name", &entry.name),
        ("provider_name", entry.provider.address.as_str()),
    ];
    let texts = texts
        .into_iter()
        .chain(reason.map(|it| ("action_reason", it)))
        .chain(heir.map(|address| ("next_address", address)));
    Json::object(
        texts
            .map(|(key, it)| (key, Json::string(it)))
            .chain([("change", Json::object(change))]),
    )
}
