//! An object that another record holds or imports is never deleted. That is how a resource is
//! renamed: its object is imported under the new id, and the old one is then forgotten.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Entry;
use super::intent::{Intent, PlannedAction};
use super::record::Record;
use super::references::MarkedValue;
use super::session::{Node, Session, require_same_place};
use crate::provider::{Block, Value};
use crate::report::Result;
use crate::{Action, Error};

/// The `id` of every `random_password`.
const NO_ID: &str = "none";

/// Attributes that name an object wherever it is.
const FULL_NAMES: [&str; 2] = ["arn", "self_link"];

/// Providers whose objects exist only as records, so two that are alike are still two objects.
const LOGICAL_PROVIDERS: [&str; 4] = [
    "hashicorp/null",
    "hashicorp/random",
    "hashicorp/time",
    "hashicorp/tls",
];

/// A resource that keeps an object alive, because it stays or because it imports the object.
struct Holder<'a> {
    /// Its entry, with the import id that it has, or had when it was last applied.
    entry: Entry,
    /// The live object, or the stored one if the resource belongs to another spec.
    object: Value,
    /// Its record, if the resource belongs to another spec.
    record: Option<&'a Record>,
    /// Whether it has this spec's `context`.
    is_here: bool,
}

/// Holders by their provider and type, and by a value that may identify their object.
type HolderIndex<'a> = BTreeMap<((&'a str, &'a str), Option<Value>), Vec<&'a Holder<'a>>>;

/// Changes the plan to forget, and not delete, each object that another resource also holds.
pub(super) async fn spare_shared(
    session: &Session,
    intents: &mut [Intent],
    after: &mut [MarkedValue],
) -> Result<()> {
    let going: Vec<_> = (0..intents.len())
        .filter(|&index| is_going(&session.nodes[index], &intents[index]))
        .collect();
    let kinds = going
        .iter()
        .map(|&index| session.nodes[index].entry.kind())
        .collect();
    let holders = holders(session, intents, &kinds).await?;
    let by_key = index_holders(&holders);

    for index in going {
        let node = &session.nodes[index];
        let intent = &intents[index];
        let Some(heir) = find_heir(session, node, intent, &by_key).await else {
            continue;
        };

        let blame = |error| node.entry.blame(error);
        check_handover(node, intent, heir).map_err(blame)?;
        require_same_place(session, node).map_err(blame)?;

        intents[index].planned = PlannedAction::Forget {
            heir: Some(heir.entry.address()),
        };
        after[index] = MarkedValue::default();
    }
    Ok(())
}

fn index_holders<'a>(holders: &'a [Holder<'a>]) -> HolderIndex<'a> {
    let mut by_key = HolderIndex::new();
    for holder in holders {
        let mut keys = BTreeSet::new();
        if let Some(import_id) = &holder.entry.import_id {
            keys.insert(Some(Value::String(import_id.clone())));
        }
        keys.insert(match name(&holder.object) {
            Some(name) => Some(name.clone()),
            None if holder.entry.import_id.is_none() => Some(holder.object.clone()),
            // An importer whose object has no name must be compared with every nameless object.
            None => None,
        });

        for key in keys {
            by_key
                .entry((holder.entry.kind(), key))
                .or_default()
                .push(holder);
        }
    }
    by_key
}

/// Finds another resource that holds the object of `node`.
async fn find_heir<'a>(
    session: &Session,
    node: &'a Node,
    intent: &Intent,
    by_key: &HolderIndex<'a>,
) -> Option<&'a Holder<'a>> {
    let live = &intent.live.value;
    let keys = match name(live) {
        Some(name) => vec![Some(name.clone())],
        None => vec![None, Some(live.clone()), Some(intent.stored.value.clone())],
    };

    for key in keys {
        let Some(candidates) = by_key.get(&(node.entry.kind(), key)) else {
            continue;
        };
        for &holder in candidates {
            if holder.entry.id != node.entry.id && holder.has_object_of(session, node, intent).await
            {
                return Some(holder);
            }
        }
    }
    None
}

/// Fails if `heir` may have a different object after all, or if the plan would replace the object.
fn check_handover(node: &Node, intent: &Intent, heir: &Holder<'_>) -> Result<()> {
    let live = &intent.live.value;
    let is_named_in_full = FULL_NAMES
        .iter()
        .any(|key| !live.get(key).is_null() && live.get(key) == heir.object.get(key));
    if !heir.is_beside(node) && heir.object != *live && !is_named_in_full {
        let key = if heir.is_here {
            "providerMeta"
        } else {
            "context"
        };
        let message = format!(
            "{} imports its id under another `{key}`, so they may be one object or two",
            heir.entry.id
        );
        let hint = format!(
            "if they are one, give both the same `{key}`; if two, make this change before you list the import"
        );
        return Err(Error::invalid(message).with_help(hint.as_str()));
    }

    if intent.action() == Some(Action::Replace) {
        let verb = if heir.entry.import_id.is_some() {
            "imports"
        } else {
            "also has"
        };
        return Err(Error::invalid(format!(
            "replacing it would delete the object that {} {verb}",
            heir.entry.id
        )));
    }
    Ok(())
}

/// Returns the holders of the given providers and types, from every spec of the stack.
async fn holders<'a>(
    session: &'a Session,
    intents: &[Intent],
    kinds: &BTreeSet<(&str, &str)>,
) -> Result<Vec<Holder<'a>>> {
    let mut holders = Vec::new();
    for (node, intent) in session.nodes.iter().zip(intents) {
        if !node.is_listed || !kinds.contains(&node.entry.kind()) {
            continue;
        }

        let entry = &node.entry;
        let mut object = intent.live.value.clone();
        let entry = match (&entry.import_id, &node.record) {
            // A delete has not imported it, and its `id` need not be its import id.
            (Some(id), None) if object.is_null() => {
                let provider = session.provider(node).await?;
                let timeout = entry.options.timeouts.for_operation("read");
                let imported = provider
                    .import(&entry.r#type, id, timeout)
                    .await
                    .map_err(|error| entry.blame(error))?;
                object = imported.map_or(Value::Null, |imported| imported.attributes().clone());
                entry.clone()
            }
            (Some(_), _) => entry.clone(),
            (None, Some(record)) if !is_going(node, intent) && !object.is_null() => {
                record.entry()?
            }
            (None, _) => continue,
        };
        holders.push(Holder {
            entry,
            object,
            record: None,
            is_here: true,
        });
    }
    if kinds.is_empty() {
        return Ok(holders);
    }

    let here = session.listing.place();
    for record in &session.other_records {
        let entry = record.entry().map_err(|error| error.at(&record.id))?;
        if kinds.contains(&entry.kind()) {
            let object = Value::from_json(&record.object.attributes)?;
            holders.push(Holder {
                entry,
                object,
                record: Some(record),
                is_here: record.context == here,
            });
        }
    }
    Ok(holders)
}

impl Holder<'_> {
    /// Whether this holder has the object of `node`. The caller has found that both objects have
    /// the same name, or that neither has one.
    async fn has_object_of(&self, session: &Session, node: &Node, intent: &Intent) -> bool {
        let live = &intent.live.value;
        let import_id = self.entry.import_id.as_deref();
        if import_id.is_some() && name(live).is_some() {
            return true;
        }

        let schema = session
            .started_provider(&node.entry)
            .and_then(|provider| provider.schemas().resources.get(&node.entry.r#type));
        let agree = |ours: &Value, theirs: &Value| match (import_id, schema) {
            (Some(import_id), _) => is_same(ours, theirs, import_id),
            (None, schema) => schema
                .is_some_and(|schema| is_alike(&schema.block, ours, theirs, self.is_beside(node))),
        };

        if import_id.is_none() && LOGICAL_PROVIDERS.contains(&self.entry.kind().0) {
            return false;
        }
        agree(live, &self.object)
            || agree(&intent.stored.value, &self.object)
            || self
                .refreshed(session)
                .await
                .is_some_and(|now| agree(live, &now))
    }

    /// Whether its provider looks where that of `node` does.
    fn is_beside(&self, node: &Node) -> bool {
        self.is_here && self.entry.provider_config() == node.entry.provider_config()
    }

    /// Reads the live object of a holder from another spec, if this run has a suitable provider.
    async fn refreshed(&self, session: &Session) -> Option<Value> {
        let record = self.record.filter(|_| self.is_here)?;
        let provider = session.started_provider(&self.entry)?;
        let stored = provider.upgrade(&record.object).await.ok()?;
        let timeout = self.entry.options.timeouts.for_operation("read");
        let live = provider.read(&stored, timeout).await.ok()??;
        Some(live.attributes().clone())
    }
}

/// Whether the object is to be deleted: by this plan, or by the next apply if an import finds that
/// the resource is no longer listed.
fn is_going(node: &Node, intent: &Intent) -> bool {
    matches!(intent.action(), Some(Action::Delete | Action::Replace))
        || (matches!(intent.planned, PlannedAction::Pass)
            && !node.is_listed
            && !intent.live.value.is_null())
}

/// The attribute that identifies an object: its `id`, or else one of its full names.
fn name(object: &Value) -> Option<&Value> {
    let mut names = ["id"]
        .into_iter()
        .chain(FULL_NAMES)
        .map(|key| object.get(key));
    names.find(|name| !name.is_null() && name.as_str() != Some(NO_ID))
}

/// Whether two records describe one object, when neither is known to have imported it.
///
/// An equal `id` is not enough: that of a file is the digest of its content. An attribute that only
/// the configuration may set is ignored, since it can differ in two records of one object.
fn is_alike(block: &Block, ours: &Value, theirs: &Value, is_beside: bool) -> bool {
    let both = |key: &str| {
        Some((ours.get(key), theirs.get(key)))
            .filter(|(ours, theirs)| !ours.is_null() && !theirs.is_null())
    };
    if let Some((our_name, their_name)) = FULL_NAMES.into_iter().find_map(both) {
        return our_name == their_name;
    }

    let telling = block
        .attributes
        .iter()
        .filter(|(_, attribute)| attribute.required || attribute.computed);
    is_beside
        && telling
            .filter_map(|(key, _)| both(key))
            .all(|(ours, theirs)| ours == theirs)
}

/// Whether `live` is the object that was imported, when that has no name.
///
/// An import id is made of the attributes that tell objects apart, which do not drift. An import
/// leaves null what only the configuration knows.
fn is_same(live: &Value, imported: &Value, import_id: &str) -> bool {
    let Some(members) = live.members() else {
        return false;
    };
    let known: Vec<_> = members
        .iter()
        .map(|(name, value)| (value, imported.get(name)))
        .filter(|(ours, theirs)| !ours.is_null() && !theirs.is_null())
        .collect();

    let mut shared: Vec<_> = known
        .iter()
        .filter(|(ours, theirs)| ours == theirs)
        .filter_map(|(ours, _)| ours.as_str())
        .collect();
    shared.sort_by_key(|text| std::cmp::Reverse(text.len()));
    is_made_of(import_id, &shared)
        || (!known.is_empty() && known.iter().all(|(ours, theirs)| ours == theirs))
}

/// Whether `text` is some of `parts`, with a separator between each two. `parts` must be sorted
/// with the longest first.
fn is_made_of(mut text: &str, parts: &[&str]) -> bool {
    loop {
        let mut rests = parts
            .iter()
            .filter(|part| !part.is_empty())
            .filter_map(|part| text.strip_prefix(part));
        match rests.find(|rest| rest.is_empty() || rest.starts_with(['/', ':', ';', ',', '|', '_']))
        {
            Some("") => return true,
            Some(rest) => text = &rest[1..],
            None => return false,
        }
    }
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
            (r#"{"parent":"a","name":"b","force":false}"#, "a;b", true),
            (r#"{"parent":"a","name":"ab","force":true}"#, "a/ab", false),
            (r#"{"parent":"a","name":"c","force":null}"#, "a/c", false),
            (r#"{"parent":null,"name":"a","force":null}"#, "a", false),
            ("null", "c", false),
        ] {
            assert_eq!(
                is_same(&live, &value(imported), import_id),
                expected,
                "{imported}"
            );
        }
    }
}
