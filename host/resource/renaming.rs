//! A resource that is renamed by importing its object must not take that object with it.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Entry;
use super::planning::{Deed, Intent, require_same_place};
use super::references::Known;
use super::session::{Node, Session};
use crate::error::Result;
use crate::provider::Value;
use crate::{Action, Error};

/// The `id` of every `random_password`.
const NO_ID: &str = "none";

/// A resource that imports an object, or did so when it was last applied.
struct Heir {
    entry: Entry,
    object: Value,
    /// Whether it has this spec's `context`.
    is_here: bool,
}

/// Has each resource that would go be forgotten instead, if another imports its object.
pub(super) async fn spare_imported(
    session: &Session,
    intents: &mut [Intent],
    after: &mut [Known],
) -> Result<()> {
    let going: Vec<_> =
        (0..intents.len()).filter(|&it| is_going(&session.nodes[it], &intents[it])).collect();
    let kinds = going.iter().map(|&it| session.nodes[it].entry.kind()).collect();
    let heirs = heirs(session, intents, &kinds).await?;
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for heir in &heirs {
        let import_id = heir.entry.import_id.clone().map(Value::String);
        for id in [import_id, id(&heir.object).cloned()] {
            by_id.entry((heir.entry.kind(), id)).or_default().push(heir);
        }
    }
    for index in going {
        let (node, intent) = (&session.nodes[index], &intents[index]);
        let (live, blame) = (&intent.live.value, |it| node.entry.blame(it));
        let candidates = by_id.get(&(node.entry.kind(), id(live).cloned()));
        let found = candidates.into_iter().flatten().find(|Heir { entry, object, .. }| {
            entry.id != node.entry.id
                && (id(live).is_some() || is_same(live, object, entry.import_id.as_deref()))
        });
        let Some(Heir { entry: heir, object, is_here }) = found else { continue };
        if (!is_here || heir.provider_config() != node.entry.provider_config()) && object != live {
            let key = if *is_here { "providerMeta" } else { "context" };
            let message = format!(
                "{} imports its id under another `{key}`, so they may be one object or two",
                heir.id
            );
            let hint = format!(
                "if they are one, give both the same `{key}`; if two, make this change before you list the import"
            );
            return Err(blame(Error::invalid(message).with_hint(&hint)));
        } else if action(intent) == Some(Action::Replace) {
            let message = format!("replacing it would delete the object that {} imports", heir.id);
            return Err(blame(Error::invalid(message)));
        }
        require_same_place(session, node).map_err(blame)?;
        (intents[index].deed, after[index]) = (Deed::Forget, Known::default());
    }
    Ok(())
}

/// Those of these kinds, in any spec of the stack.
async fn heirs(
    session: &Session,
    intents: &[Intent],
    kinds: &BTreeSet<(&str, &str)>,
) -> Result<Vec<Heir>> {
    let mut heirs = Vec::new();
    for (node, intent) in session.nodes.iter().zip(intents) {
        if !node.is_listed || !kinds.contains(&node.entry.kind()) {
            continue;
        }
        let (entry, mut object) = (&node.entry, intent.live.value.clone());
        let entry = match (&entry.import_id, &node.record) {
            // A delete has not imported it, and its `id` need not be its import id.
            (Some(id), None) if object.is_null() => {
                let (provider, timeout) =
                    (session.provider(node).await?, entry.options.timeouts.of("read"));
                let found = provider.import(&entry.r#type, id, timeout).await;
                let found = found.map_err(|it| entry.blame(it))?;
                object = found.map_or(Value::Null, |it| it.attributes().clone());
                entry.clone()
            }
            (None, Some(record)) if !is_going(node, intent) => record.entry()?,
            _ => entry.clone(),
        };
        heirs.push(Heir { entry, object, is_here: true });
    }
    let here = session.listing.place();
    for record in session.of_other_specs.iter().filter(|_| !kinds.is_empty()) {
        let entry = record.entry().map_err(|it| it.at(&record.id))?;
        if entry.import_id.is_some() && kinds.contains(&entry.kind()) {
            let object = Value::from_json(&record.object.attributes)?;
            heirs.push(Heir { entry, object, is_here: record.context == here });
        }
    }
    heirs.retain(|it| it.entry.import_id.is_some());
    Ok(heirs)
}

fn action(intent: &Intent) -> Option<Action> {
    let Deed::Change { diff, .. } = &intent.deed else { return None };
    diff.action()
}

/// One that an import finds no longer listed would go with the next apply.
fn is_going(node: &Node, intent: &Intent) -> bool {
    matches!(action(intent), Some(Action::Delete | Action::Replace))
        || (matches!(intent.deed, Deed::Pass) && !node.is_listed && !intent.live.value.is_null())
}

fn id(object: &Value) -> Option<&Value> {
    Some(object.get("id")).filter(|it| !it.is_null() && it.as_str() != Some(NO_ID))
}

/// For objects with no `id`. An import leaves null what only the configuration knows.
fn is_same(live: &Value, imported: &Value, import_id: Option<&str>) -> bool {
    let pairs = live.members().into_iter().flatten().map(|(name, it)| (it, imported.get(name)));
    let known = Vec::from_iter(pairs.filter(|(ours, theirs)| !ours.is_null() && !theirs.is_null()));
    known.iter().any(|(ours, theirs)| ours == theirs && ours.as_str() == import_id)
        || (!known.is_empty() && known.iter().all(|(ours, theirs)| ours == theirs))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Json;

    #[test]
    fn objects_with_no_id_are_told_apart_by_what_both_know() {
        let value = |json: &str| Value::from_json(&Json::parse(json).unwrap()).unwrap();
        let live = value(r#"{"parent":"a","name":"b","force":true}"#);
        for (imported, import_id, expected) in [
            (r#"{"parent":"a","name":"b","force":null}"#, "a/b", true),
            (r#"{"parent":"a","name":"b","force":false}"#, "b", true),
            (r#"{"parent":"a","name":"c","force":null}"#, "a/c", false),
            (r#"{"parent":null,"name":"a","force":null}"#, "a", false),
            ("null", "c", false),
        ] {
            assert_eq!(is_same(&live, &value(imported), Some(import_id)), expected, "{imported}");
        }
    }
}
