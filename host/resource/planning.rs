//! Works out what becomes of each resource. Nothing changes here, not even the state.

use std::sync::{Arc, OnceLock};

use super::entry::IMPORT_ID;
use super::intent::{Goal, Intent, PlannedAction};
use super::references::Known;
use super::renaming;
use super::session::{Node, Session, require_same_place};
use crate::control::graph;
use crate::provider::{Object, Provider, Value};
use crate::report::Result;
use crate::{Action, Error, ErrorKind, Event};

/// `None` only reads. Also returns each resource as it will be.
pub(super) async fn plan(
    session: &Arc<Session>,
    goal: Option<Goal>,
) -> Result<(Vec<Intent>, Vec<Known>)> {
    check(session, goal)?;
    let known: Arc<Vec<_>> = Arc::new(session.nodes.iter().map(|_| OnceLock::new()).collect());
    let work = |index: usize| {
        let (session, known) = (session.clone(), known.clone());
        Some(async move {
            let node = &session.nodes[index];
            let (intent, after) = intend(&session, node, goal, &known)
                .await
                .map_err(|it| node.entry.blame(it))?;
            let _ = known[index].set(after);
            Ok(intent)
        })
    };
    let control = &session.reporter().control;
    let ends = graph::walk(&session.needs(), session.at_once, control, work).await;
    if control.is_stopped() {
        return Err(Error::stopped());
    }
    if let Some(error) = graph::combined(
        ends.iter()
            .flatten()
            .filter_map(|it| it.as_ref().err().cloned()),
    ) {
        return Err(error);
    }
    let known = Arc::into_inner(known).expect("every task has ended");
    let mut intents: Vec<_> = ends.into_iter().flatten().flatten().collect();
    let mut after: Vec<_> = known.into_iter().filter_map(OnceLock::into_inner).collect();
    renaming::spare_shared(session, &mut intents, &mut after).await?;
    Ok((intents, after))
}

fn check(session: &Session, goal: Option<Goal>) -> Result<()> {
    let (entries, stack) = (&session.listing.entries, &session.launch.stack);
    match goal {
        Some(Goal::Import) if entries.iter().all(|it| it.import_id.is_none()) => {
            Err(Error::invalid("no resource has an id to import")
                .with_help(format!("give it under `extensions`, as `{IMPORT_ID}`")))
        }
        // Success would say that they are gone.
        Some(Goal::Delete)
            if !session.state.is_begun && entries.iter().any(|it| it.import_id.is_none()) =>
        {
            Err(Error::invalid(format!(
                "there is no state in {}, so nothing is known to delete",
                stack.resource_dir.display()
            ))
            .with_help("run this where the resources were applied, or restore their state"))
        }
        _ => Ok(()),
    }
}

async fn intend(
    session: &Session,
    node: &Node,
    goal: Option<Goal>,
    known: &[OnceLock<Known>],
) -> Result<(Intent, Known)> {
    let entry = &node.entry;
    let is_leaving = goal == Some(Goal::Delete) || (goal == Some(Goal::Apply) && !node.is_listed);
    let is_passed = match goal {
        _ if is_leaving => node.record.is_none(),
        Some(Goal::Import) if node.is_listed => entry.import_id.is_none(),
        // One that is no longer listed may be what another imports.
        Some(Goal::Import) => !session
            .listing
            .entries
            .iter()
            .any(|it| it.import_id.is_some() && it.kind() == entry.kind()),
        _ => !node.is_listed,
    };
    if is_passed {
        return Ok(Default::default());
    }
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
    let import_id = entry
        .import_id
        .as_ref()
        .filter(|_| node.is_listed && !is_leaving);
    let is_import = import_id.map_or(Ok(false), |id| must_import(node, id, live.as_ref()))?;
    if let Some(id) = import_id.filter(|_| is_import) {
        live = provider
            .import(&entry.r#type, id, entry.options.timeouts.of("read"))
            .await?;
        if live.is_none() && goal.is_some() {
            return Err(Error::new(
                ErrorKind::Provider,
                "there is no object with its import id",
            ));
        }
    }
    let deed = match (goal, &live) {
        (_, Some(live)) if is_leaving && entry.import_id.is_none() => PlannedAction::Change {
            diff: provider
                .plan_delete(live, entry.options.timeouts)
                .await?
                .into(),
            config: Value::Null,
        },
        _ if is_leaving => PlannedAction::Forget { heir: None },
        (Some(Goal::Apply), live) => {
            let config = session.config(node, known)?;
            let diff = provider
                .plan(&entry.r#type, live.as_ref(), &config, &entry.options)
                .await?;
            if diff.action() == Some(Action::Replace) {
                require_same_place(session, node)?;
            }
            PlannedAction::Change {
                diff: diff.into(),
                config,
            }
        }
        (_, Some(live)) if is_kept => PlannedAction::Adopt(live.clone()),
        _ => PlannedAction::Pass,
    };
    let known = |object: &Option<Object>| {
        node.known(
            &provider,
            object.as_ref().map_or(&Value::Null, Object::attributes),
        )
    };
    let after = match &deed {
        PlannedAction::Change { diff, .. } => node.known(&provider, diff.proposed()),
        PlannedAction::Forget { .. } => Known::default(),
        PlannedAction::Adopt(_) | PlannedAction::Pass => known(&live),
    };
    Ok((
        Intent {
            stored: known(&stored),
            live: known(&live),
            is_import,
            deed,
        },
        after,
    ))
}

/// Returns the object as it was stored, and as it is.
async fn refresh(
    session: &Session,
    node: &Node,
    provider: &Provider,
) -> Result<(Option<Object>, Option<Object>)> {
    let (Some(record), entry) = (&node.record, &node.entry) else {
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
        .read(&stored, entry.options.timeouts.of("read"))
        .await?;
    Ok((Some(stored), live))
}

fn must_import(node: &Node, id: &str, live: Option<&Object>) -> Result<bool> {
    let (Some(live), Some(record)) = (live, &node.record) else {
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
