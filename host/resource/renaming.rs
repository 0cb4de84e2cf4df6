//! An object that another record holds or imports is never deleted. That is how a resource is
//! renamed: its object is imported under the new id, and the old one is then forgotten.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Entry;
use super::intent::{Intent, PlannedAction};
use super::record::Record;
use super::references::Known;
use super::session::{Node, Session, require_same_place};
use crate::provider::{Block, Value};
use crate::report::Result;
use crate::{Action, Error};

/// The `id` of every `random_password`.
const NO_ID: &str = "none";

/// Attributes that name an object wherever it is.
const FULL_NAMES: [&str; 2] = ["arn", "self_link"];

/// Their objects are only records, of which two can be alike.
const LOGICAL_PROVIDERS: [&str; 4] = [
    "hashicorp/null",
    "hashicorp/random",
    "hashicorp/time",
    "hashicorp/tls",
];

/// A resource that stays, or that imports its object.
struct Holder<'a> {
    /// With the import id that it has, or had when it was last applied.
    entry: Entry,
    /// As it is, or for one of another spec, as it was.
    object: Value,
    /// For one of another spec.
    record: Option<&'a Record>,
    /// Whether it has this spec's `context`.
    is_here: bool,
}

/// Has each resource that would go be forgotten instead, if another has its object.
pub(super) async fn spare_shared(
    session: &Session,
    intents: &mut [Intent],
    after: &mut [Known],
) -> Result<()> {
    let going: Vec<_> = (0..intents.len())
        .filter(|&index| is_going(&session.nodes[index], &intents[index]))
        .collect();
    let kinds = going
        .iter()
        .map(|&index| session.nodes[index].entry.kind())
        .collect();
    let holders = holders(session, intents, &kinds).await?;
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for holder in &holders {
        let import_id = holder.entry.import_id.clone().map(Value::String);
        // An importer with no name of its own must be compared with each that has none.
        let own = name(&holder.object)
            .cloned()
            .or_else(|| import_id.is_none().then(|| holder.object.clone()));
        for key in BTreeSet::from_iter(import_id.map(Some).into_iter().chain([own])) {
            by_key
                .entry((holder.entry.kind(), key))
                .or_default()
                .push(holder);
        }
    }

    for index in going {
        let (node, intent) = (&session.nodes[index], &intents[index]);
        let (live, blame) = (&intent.live.value, |error| node.entry.blame(error));
        let keys = match name(live) {
            Some(name) => vec![Some(name.clone())],
            None => vec![None, Some(live.clone()), Some(intent.stored.value.clone())],
        };
        let mut found = None;
        for holder in Vec::from_iter(
            keys.into_iter()
                .filter_map(|key| by_key.get(&(node.entry.kind(), key)))
                .flatten(),
        ) {
            if holder.entry.id != node.entry.id && holder.has_object_of(session, node, intent).await
            {
                found = Some(holder);
                break;
            }
        }
        let Some(
            holder @ Holder {
                entry: heir,
                object,
                is_here,
                ..
            },
        ) = found
        else {
            continue;
        };

        let is_named_in_full = FULL_NAMES
            .iter()
            .any(|key| !live.get(key).is_null() && live.get(key) == object.get(key));
        if !holder.is_beside(node) && object != live && !is_named_in_full {
            let key = if *is_here { "providerMeta" } else { "context" };
            let message = format!(
                "{} imports its id under another `{key}`, so they may be one object or two",
                heir.id
            );
            let hint = format!(
                "if they are one, give both the same `{key}`; if two, make this change before you list the import"
            );
            return Err(blame(Error::invalid(message).with_help(hint.as_str())));
        } else if intent.action() == Some(Action::Replace) {
            let verb = if heir.import_id.is_some() {
                "imports"
            } else {
                "also has"
            };
            return Err(blame(Error::invalid(format!(
                "replacing it would delete the object that {} {verb}",
                heir.id
            ))));
        }
        require_same_place(session, node).map_err(blame)?;
        (intents[index].deed, after[index]) = (
            PlannedAction::Forget {
                heir: Some(heir.address()),
            },
            Known::default(),
        );
    }
    Ok(())
}

/// Those of these kinds, in any spec of the stack.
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
        let (entry, mut object) = (&node.entry, intent.live.value.clone());
        let entry = match (&entry.import_id, &node.record) {
            // A delete has not imported it, and its `id` need not be its import id.
            (Some(id), None) if object.is_null() => {
                let (provider, timeout) = (
                    session.provider(node).await?,
                    entry.options.timeouts.of("read"),
                );
                let found = provider.import(&entry.r#type, id, timeout).await;
                let found = found.map_err(|it| entry.blame(it))?;
                object = found.map_or(Value::Null, |it| it.attributes().clone());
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
    let here = session.listing.place();
    for record in if kinds.is_empty() {
        &[][..]
    } else {
        &session.of_other_specs
    } {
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
    /// For a resource whose object has the same name as this one's, or like it has none.
    async fn has_object_of(&self, session: &Session, node: &Node, intent: &Intent) -> bool {
        let (live, import_id) = (&intent.live.value, self.entry.import_id.as_deref());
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

    /// One of another spec as it is now, if this run has a provider that can tell.
    async fn refreshed(&self, session: &Session) -> Option<Value> {
        let (record, provider) = (
            self.record.filter(|_| self.is_here)?,
            session.started_provider(&self.entry)?,
        );
        let stored = provider.upgrade(&record.object).await.ok()?;
        Some(
            provider
                .read(&stored, self.entry.options.timeouts.of("read"))
                .await
                .ok()??
                .attributes()
                .clone(),
        )
    }
}

/// One that an import finds no longer listed would go with the next apply.
fn is_going(node: &Node, intent: &Intent) -> bool {
    matches!(intent.action(), Some(Action::Delete | Action::Replace))
        || (matches!(intent.deed, PlannedAction::Pass)
            && !node.is_listed
            && !intent.live.value.is_null())
}

fn name(object: &Value) -> Option<&Value> {
    let mut names = ["id"]
        .into_iter()
        .chain(FULL_NAMES)
        .map(|key| object.get(key));
    names.find(|name| !name.is_null() && name.as_str() != Some(NO_ID))
}

/// For two records of which neither is known to have imported its object. One `id` is not enough:
/// that of a file is the digest of its content. An attribute that only the configuration may set
/// can differ in two records of one object.
fn is_alike(block: &Block, ours: &Value, theirs: &Value, is_beside: bool) -> bool {
    let both = |key: &str| {
        Some((ours.get(key), theirs.get(key)))
            .filter(|(one, other)| !one.is_null() && !other.is_null())
    };
    if let Some((one, other)) = FULL_NAMES.into_iter().find_map(both) {
        return one == other;
    }
    let telling = block
        .attributes
        .iter()
        .filter(|(_, attribute)| attribute.required || attribute.computed);
    is_beside
        && telling
            .filter_map(|(key, _)| both(key))
            .all(|(one, other)| one == other)
}

/// For an imported object with no name. An import id is made of the attributes that tell objects
/// apart, which do not drift. An import leaves null what only the configuration knows.
fn is_same(live: &Value, imported: &Value, import_id: &str) -> bool {
    let pairs = live
        .members()
        .into_iter()
        .flatten()
        .map(|(name, it)| (it, imported.get(name)));
    let known = Vec::from_iter(pairs.filter(|(ours, theirs)| !ours.is_null() && !theirs.is_null()));
    let mut shared: Vec<_> = known
        .iter()
        .filter(|(ours, theirs)| ours == theirs)
        .filter_map(|(ours, _)| ours.as_str())
        .collect();
    shared.sort_by_key(|text| std::cmp::Reverse(text.len()));
    is_made_of(import_id, &shared)
        || (!known.is_empty() && known.iter().all(|(ours, theirs)| ours == theirs))
}

/// Whether `text` is some of `parts`, with a separator between each two. The longest come first.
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
