//! Carries out a reviewed plan. As in Terraform, all that goes is deleted before anything takes its place.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tokio::sync::watch;

use super::Status;
use super::intent::{Intent, PlannedAction};
use super::references::Known;
use super::session::{Node, Session};
use crate::control::graph;
use crate::provider::{Applied, Diff, Provider, Value};
use crate::report::Result;
use crate::{Action, Error, ErrorKind, Event};

pub(super) struct Application {
    intents: Vec<Intent>,
    statuses: Vec<watch::Sender<Option<Status>>>,
    known: Vec<OnceLock<Known>>,
    session: Arc<Session>,
}

impl Application {
    pub fn new(
        session: Arc<Session>,
        intents: Vec<Intent>,
        statuses: Vec<watch::Sender<Option<Status>>>,
    ) -> Self {
        Self {
            known: intents.iter().map(|_| OnceLock::new()).collect(),
            intents,
            statuses,
            session,
        }
    }

    /// Returns each resource as it is now. It must be polled to its end.
    pub async fn run(self) -> Result<Vec<Known>> {
        let (session, this) = (self.session.clone(), Arc::new(self));
        let (control, stack) = (&session.reporter().control, &session.launch.stack);
        if stack.unpacked.is_some() && stack.state_dir.is_none() {
            return Err(
                Error::invalid("the state would be lost with the archive's directory")
                    .with_help("give the stack a `state_dir`"),
            );
        }
        this.require_no_double()?;
        session.state.begin(stack).await?;
        session.forget_copies();

        // First, so that no failure leaves a renamed object's old record to be deleted by a retry.
        for (index, intent) in this.intents.iter().enumerate() {
            if matches!(intent.deed, PlannedAction::Forget { .. }) && !control.is_stopped() {
                let forgotten = session.state.remove(&session.nodes[index].entry.id).await;
                this.settle(index, forgotten, false)?;
            }
        }
        let remove = |index: usize| {
            let this = this.clone();
            Some(async move { this.settle(index, this.remove(index).await, false) })
        };
        let removed = graph::walk(
            &graph::reversed(&session.stored_needs()),
            session.at_once,
            control,
            remove,
        )
        .await;
        let make = |index: usize| {
            let this = this.clone();
            let is_in_the_way = this.removes(index) && !matches!(removed[index], Some(Ok(())));
            (!is_in_the_way)
                .then_some(async move { this.settle(index, this.make(index).await, true) })
        };
        let made = graph::walk(&session.needs(), session.at_once, control, make).await;

        let is_whole = made.iter().all(|it| matches!(it, Some(Ok(()))));
        let failures = removed
            .into_iter()
            .chain(made)
            .flatten()
            .filter_map(Result::err);
        match graph::combined(failures) {
            Some(error) if control.is_stopped() && *error.kind() == ErrorKind::Provider => {
                Err(error.reword(ErrorKind::Stopped, str::to_owned))
            }
            Some(error) => Err(error),
            None if !is_whole => Err(Error::stopped()),
            None => {
                session.reporter().emit(Event::Applied);
                let known = Arc::into_inner(this).expect("every task has ended").known;
                Ok(known.into_iter().filter_map(OnceLock::into_inner).collect())
            }
        }
    }

    /// Fails if the plan creates something that an earlier apply may have made: under any id, since
    /// the resource may have been renamed.
    fn require_no_double(&self) -> Result<()> {
        let Session { nodes, state, .. } = &*self.session;
        let (mut imported, mut created_types) = (HashSet::new(), HashSet::new());
        for (node, intent) in nodes.iter().zip(&self.intents) {
            imported.extend(intent.is_import.then_some(&*node.entry.id));
            if matches!(intent.action(), Some(Action::Create | Action::Replace)) {
                created_types.insert(&*node.entry.r#type);
            }
        }
        let is_at_risk = created_types.iter().any(|r#type| {
            state
                .intents
                .of_type(r#type)
                .any(|id| !imported.contains(id))
        });
        match state
            .intents
            .doubt(|id| imported.contains(id))
            .filter(|_| is_at_risk)
        {
            Some(doubt) => Err(doubt.at("nothing was applied")),
            None => Ok(()),
        }
    }

    fn settle(&self, index: usize, end: Result<()>, is_last: bool) -> Result<()> {
        if end.is_err() || is_last {
            self.statuses[index].send_replace(Some(if end.is_ok() {
                Status::Succeeded
            } else {
                Status::Failed
            }));
        }
        end.map_err(|error| self.session.nodes[index].entry.blame(error))
    }

    fn removes(&self, index: usize) -> bool {
        matches!(
            self.intents[index].action(),
            Some(Action::Delete | Action::Replace)
        )
    }

    async fn remove(&self, index: usize) -> Result<()> {
        let (session, node) = (&self.session, &self.session.nodes[index]);
        let diff = match &self.intents[index].deed {
            PlannedAction::Change { diff, .. } if self.removes(index) => diff,
            _ => return Ok(()),
        };
        self.announce(index, Action::Delete, async {
            let provider = self.provider(node, "delete").await?;
            let Applied { object, error } = provider.apply_delete(diff).await;
            // Someone else may have deleted it since the plan.
            let limit = node.entry.options.timeouts.of("read");
            match object {
                Some(left) if !matches!(provider.read(&left, limit).await, Ok(None)) => {
                    session.save(index, &left, true).await?;
                    error.map_or(Ok(()), Err)
                }
                _ => session.state.remove(&node.entry.id).await,
            }
        })
        .await
    }

    async fn make(&self, index: usize) -> Result<()> {
        let (session, node) = (&self.session, &self.session.nodes[index]);
        let object = match &self.intents[index].deed {
            PlannedAction::Change { diff, config } if diff.action() != Some(Action::Delete) => {
                self.change(index, diff, config).await?
            }
            PlannedAction::Adopt(object) => session
                .save(index, object, true)
                .await
                .map(|()| object.attributes().clone())?,
            _ => {
                let _ = self.known[index].set(Known::default());
                return Ok(());
            }
        };
        let _ = self.known[index].set(node.known(&session.provider(node).await?, &object));
        Ok(())
    }

    /// Returns the new attributes. `planned_for` is the configuration as the plan knew it.
    async fn change(&self, index: usize, reviewed: &Diff, planned_for: &Value) -> Result<Value> {
        let (session, node) = (&self.session, &self.session.nodes[index]);
        let is_replaced = self.removes(index);
        let mut diff = if is_replaced {
            reviewed.clone().into_creation()
        } else {
            reviewed.clone()
        };
        let config = session.config(node, &self.known)?;
        if config != *planned_for {
            diff = session
                .provider(node)
                .await?
                .complete(&diff, &config, &node.entry.options)
                .await?;
        }
        // The built-in provider makes nothing but its record.
        let creates =
            diff.action() == Some(Action::Create) && !node.entry.provider.address.is_built_in();
        if creates {
            let recorded = session.state.intents.record(&node.entry).await;
            recorded.inspect_err(|_| session.reporter().control.stop())?;
        }
        let applying = async {
            let verb = if diff.action() == Some(Action::Create) {
                "create"
            } else {
                "update"
            };
            let provider = if diff.action().is_some() {
                self.provider(node, verb).await
            } else {
                session.provider(node).await
            };
            let Applied { object, error } = match provider {
                Ok(provider) => provider.apply(&diff).await,
                Err(error) => Applied {
                    object: None,
                    error: Some(error),
                },
            };
            if let Some(object) = &object {
                session.save(index, object, !is_replaced).await?;
            } else if creates && !error.as_ref().is_some_and(Error::leaves_doubt) {
                session.state.intents.resolve(&node.entry.id)?;
            }
            error.map_or(
                Ok(object.map(|it| it.attributes().clone()).unwrap_or_default()),
                Err,
            )
        };
        match diff.action() {
            Some(action) => self.announce(index, action, applying).await,
            None => applying.await,
        }
    }

    /// A timeout stops the whole process.
    async fn provider(&self, node: &Node, verb: &str) -> Result<Provider> {
        match node.entry.options.timeouts.of(verb) {
            Some(_) => self.session.own_provider(node).await,
            None => self.session.provider(node).await,
        }
    }

    async fn announce<T>(
        &self,
        index: usize,
        action: Action,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (reporter, address, start) = (
            self.session.reporter(),
            &self.session.nodes[index].shown,
            Instant::now(),
        );
        self.statuses[index].send_replace(Some(Status::Applying));
        reporter.emit_cleaned(Event::ResourceStarted {
            address: address.clone(),
            action,
        });
        let end = work.await;
        let (succeeded, seconds) = (end.is_ok(), start.elapsed().as_secs());
        reporter.emit_cleaned(Event::ResourceFinished {
            address: address.clone(),
            action,
            succeeded,
            seconds,
        });
        end
    }
}
