//! Works out what becomes of each resource. Nothing changes here, not even the state.

use std::sync::{Arc, OnceLock};

use super::entry::IMPORT_ID;
use super::intent::{Goal, Intent, PlannedAction};
use super::references::MarkedValue;
use super::renaming;
use super::session::{Node, Session, require_same_place};
use crate::control::graph;
use crate::provider::{Object, Provider, Value};
use crate::report::Result;
use crate::{Action, Error, ErrorKind, Event};

/// Returns what is to be done with each resource, and each resource as it will be. With no `goal`,
/// it only reads.
pub(super) async fn plan(
    session: &Arc<Session>,
    goal: Option<Goal>,
) -> Result<(Vec<Intent>, Vec<MarkedValue>)> {
    check(session, goal)?;

    let known: Arc<Vec<_>> = Arc::new(session.nodes.iter().map(|_| OnceLock::new()).collect());
    let work = |index: usize| {
        let session = session.clone();
        let known = known.clone();
        Some(async move {
            let node = &session.nodes[index];
            let (intent, after) = intend(&session, node, goal, &known)
                .await
                .map_err(|error| node.entry.blame(error))?;
            let _ = known[index].set(after);
            Ok(intent)
        })
    };
    let control = &session.reporter().control;
    let ends = graph::walk(&session.needs(), session.at_once, control, work).await;

    if control.is_stopped() {
        return Err(Error::stopped());
    }
    let failures = ends
        .iter()
        .flatten()
        .filter_map(|end| end.as_ref().err().cloned());
    if let Some(error) = graph::combined(failures) {
        return Err(error);
    }

    let known = Arc::into_inner(known).expect("every task has ended");
    let mut intents: Vec<_> = ends.into_iter().flatten().flatten().collect();
    let mut after: Vec<_> = known.into_iter().filter_map(OnceLock::into_inner).collect();
    renaming::spare_shared(session, &mut intents, &mut after).await?;
    Ok((intents, after))
}

/// Refuses a goal that this spec and state cannot meet.
fn check(session: &Session, goal: Option<Goal>) -> Result<()> {
    let entries = &session.listing.entries;
    match goal {
        Some(Goal::Import) if entries.iter().all(|entry| entry.import_id.is_none()) => {
            Err(Error::invalid("no resource has an id to import")
                .with_help(format!("give it under `extensions`, as `{IMPORT_ID}`")))
        }
        // With no state, a successful delete would wrongly say that the resources are gone.
        Some(Goal::Delete)
            if !session.state.is_begun && entries.iter().any(|entry| entry.import_id.is_none()) =>
        {
            Err(Error::invalid(format!(
                "there is no state in {}, so nothing is known to delete",
                session.state.dirs.resources.display()
            ))
            .with_help("run this where the resources were applied, or restore their state"))
        }
        _ => Ok(()),
    }
}

/// Whether the plan is to delete or forget the resource.
fn is_leaving(node: &Node, goal: Option<Goal>) -> bool {
    goal == Some(Goal::Delete) || (goal == Some(Goal::Apply) && !node.is_listed)
}

/// Whether the goal has nothing to do with the resource, so that it is not even read.
fn is_passed(session: &Session, node: &Node, goal: Option<Goal>) -> bool {
    match goal {
        _ if is_leaving(node, goal) => node.record.is_none(),
        Some(Goal::Import) if node.is_listed => node.entry.import_id.is_none(),
        // A resource that is no longer listed may hold the object that another imports.
        Some(Goal::Import) => !session
            .listing
            .entries
            .iter()
            .any(|entry| entry.import_id.is_some() && entry.kind() == node.entry.kind()),
        _ => !node.is_listed,
    }
}

/// Plans one resource, and also returns it as it will be. `known` has those that it needs.
async fn intend(
    session: &Session,
    node: &Node,
    goal: Option<Goal>,
    known: &[OnceLock<MarkedValue>],
) -> Result<(Intent, MarkedValue)> {
    if is_passed(session, node, goal) {
        return Ok(Default::default());
    }

    let entry = &node.entry;
    let is_leaving = is_leaving(node, goal);
    let provider = session.provider(node).await?;
    if is_leaving {
        require_same_place(session, node)?;
    } else {
        session.note_secrets(node)?;
    }

    let (stored, mut live) = refresh(session, node, &provider).await?;
    let is_kept = goal.is_some() && node.is_listed && !is_leaving;
    if is_kept && live.is_none() {
        require_same_place(session, node)?;
    }

    let mut is_import = false;
    if let Some(id) = &entry.import_id
        && node.is_listed
        && !is_leaving
        && must_import(node, id, live.as_ref())?
    {
        is_import = true;
        live = provider
            .import(
                &entry.r#type,
                id,
                entry.options.timeouts.for_operation("read"),
            )
            .await?;
        if live.is_none() && goal.is_some() {
            return Err(Error::new(
                ErrorKind::Provider,
                "there is no object with its import id",
            ));
        }
    }

    let planned = decide(session, node, goal, &provider, live.as_ref(), known).await?;
    let known = |object: &Option<Object>| {
        node.known(
            &provider,
            object.as_ref().map_or(&Value::Null, Object::attributes),
        )
    };
    let after = match &planned {
        PlannedAction::Change { diff, .. } => node.known(&provider, diff.proposed()),
        PlannedAction::Forget { .. } => MarkedValue::default(),
        PlannedAction::Adopt(_) | PlannedAction::Pass => known(&live),
    };
    Ok((
        Intent {
            stored: known(&stored),
            live: known(&live),
            is_import,
            planned,
        },
        after,
    ))
}

/// Decides what to do with a resource whose object, if it has one, is `live`.
async fn decide(
    session: &Session,
    node: &Node,
    goal: Option<Goal>,
    provider: &Provider,
    live: Option<&Object>,
    known: &[OnceLock<MarkedValue>],
) -> Result<PlannedAction> {
    let entry = &node.entry;
    if is_leaving(node, goal) {
        return Ok(match live {
            Some(live) if entry.import_id.is_none() => PlannedAction::Change {
                diff: provider
                    .plan_delete(live, entry.options.timeouts)
                    .await?
                    .into(),
                config: Value::Null,
            },
            _ => PlannedAction::Forget { heir: None },
        });
    }

    match (goal, live) {
        (Some(Goal::Apply), _) => {
            let config = session.config(node, known)?;
            let diff = provider
                .plan(&entry.r#type, live, &config, &entry.options)
                .await?;
            if diff.action() == Some(Action::Replace) {
                require_same_place(session, node)?;
            }
            Ok(PlannedAction::Change {
                diff: diff.into(),
                config,
            })
        }
        (Some(_), Some(live)) if node.is_listed => Ok(PlannedAction::Adopt(live.clone())),
        _ => Ok(PlannedAction::Pass),
    }
}

/// Returns the object as it was stored, and as it is now.
async fn refresh(
    session: &Session,
    node: &Node,
    provider: &Provider,
) -> Result<(Option<Object>, Option<Object>)> {
    let entry = &node.entry;
    let Some(record) = &node.record else {
        return Ok((None, None));
    };
    let was = record.entry()?;
    if was.provider.address.short() != entry.provider.address.short() || was.r#type != entry.r#type
    {
        return Err(Error::invalid(format!(
            "the state has it as a `{}` of {}",
            was.r#type,
            was.provider.address.short()
        ))
        .with_help("give the new resource another id; the old one is then deleted"));
    }

    session.reporter().emit_cleaned(Event::ResourceRefreshing {
        address: node.shown.clone(),
    });
    let stored = provider.upgrade(&record.object).await?;
    let live = provider
        .read(&stored, entry.options.timeouts.for_operation("read"))
        .await?;
    Ok((Some(stored), live))
}

/// Whether the object with the import id `id` has yet to be imported. Fails if the state holds a
/// different object.
fn must_import(node: &Node, id: &str, live: Option<&Object>) -> Result<bool> {
    let Some(live) = live else {
        return Ok(true);
    };
    let Some(record) = &node.record else {
        return Ok(true);
    };

    if record.entry()?.import_id.as_deref() == Some(id)
        || live.attributes().get("id").as_str() == Some(id)
    {
        return Ok(false);
    }
    Err(Error::invalid(
        "its import id names another object than the one in the state, which would be lost",
    )
    .with_help("give the imported resource another id"))
}
