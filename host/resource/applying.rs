//! Carries out a reviewed plan. As in Terraform, all that goes is deleted before anything takes its
//! place.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::Status;
use super::intent::{Intent, PlannedAction};
use super::references::MarkedValue;
use super::session::{Node, Session};
use crate::control::graph;
use crate::plan::RawPlan;
use crate::provider::{Applied, Diff, Provider, Value};
use crate::report::Result;
use crate::{Action, Error, ErrorKind, Event, ResourceStatus};

/// How often a slow resource is reported, which is as often as the CLI does.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

/// One apply. Each list is in the order of the session's nodes.
pub(super) struct Application {
    intents: Vec<Intent>,
    statuses: Vec<watch::Sender<Option<Status>>>,
    /// Each resource as the apply has left it, for the references of later ones.
    known: Vec<OnceLock<MarkedValue>>,
    /// Each create, update and delete that has ended, with its resource's address.
    operations: Mutex<Vec<(String, Action, ResourceStatus)>>,
    plan: Arc<RawPlan>,
    session: Arc<Session>,
}

impl Application {
    pub fn new(
        session: Arc<Session>,
        plan: Arc<RawPlan>,
        intents: Vec<Intent>,
        statuses: Vec<watch::Sender<Option<Status>>>,
    ) -> Self {
        Self {
            known: intents.iter().map(|_| OnceLock::new()).collect(),
            intents,
            statuses,
            operations: Mutex::default(),
            plan,
            session,
        }
    }

    /// Applies the plan, and returns each resource as it is now. The future must be polled to its
    /// end.
    pub async fn run(self) -> Result<Vec<MarkedValue>> {
        let session = self.session.clone();
        let application = Arc::new(self);
        let control = &session.reporter().control;
        let stack = &session.launch.stack;
        if stack.unpacked.is_some() && stack.state_dir.is_none() {
            return Err(
                Error::invalid("the state would be lost with the archive's directory")
                    .with_help("give the stack a `state_dir`"),
            );
        }

        application.require_no_double()?;
        session.state.begin(stack).await?;
        session.forget_copies();

        application.forget().await?;
        let remove = |index: usize| {
            let application = application.clone();
            Some(async move { application.settle(index, application.remove(index).await, false) })
        };
        let removed = graph::walk(
            &graph::reversed(&session.stored_needs()),
            session.at_once,
            control,
            remove,
        )
        .await;

        let make = |index: usize| {
            let application = application.clone();
            let is_in_the_way =
                application.removes(index) && !matches!(removed[index], Some(Ok(())));
            if is_in_the_way {
                return None;
            }
            Some(async move { application.settle(index, application.make(index).await, true) })
        };
        let made = graph::walk(&session.needs(), session.at_once, control, make).await;

        let is_whole = made.iter().all(|end| matches!(end, Some(Ok(()))));
        let failures = removed
            .into_iter()
            .chain(made)
            .flatten()
            .filter_map(Result::err);
        let error = match graph::combined(failures) {
            Some(error) if control.is_stopped() && *error.kind() == ErrorKind::Provider => {
                error.reword(ErrorKind::Stopped, str::to_owned)
            }
            Some(error) => error,
            None if !is_whole => Error::stopped(),
            None => {
                session.reporter().emit(Event::Applied);
                let known = Arc::into_inner(application)
                    .expect("every task has ended")
                    .known;
                return Ok(known.into_iter().filter_map(OnceLock::into_inner).collect());
            }
        };
        let progress = application
            .plan
            .progress(&session.reporter().secrets, &application.operations());
        Err(error.with_progress(progress))
    }

    fn operations(&self) -> MutexGuard<'_, Vec<(String, Action, ResourceStatus)>> {
        self.operations
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Drops the records that the plan forgets. This comes first, so that no failure leaves a
    /// renamed object's old record to be deleted by a retry.
    async fn forget(&self) -> Result<()> {
        let session = &self.session;
        for (index, intent) in self.intents.iter().enumerate() {
            if matches!(intent.planned, PlannedAction::Forget { .. })
                && !session.reporter().control.is_stopped()
            {
                let forgotten = session.state.remove(&session.nodes[index].entry.id).await;
                self.settle(index, forgotten, false)?;
            }
        }
        Ok(())
    }

    /// Fails if the plan creates something that an earlier apply may have made: under any id, since
    /// the resource may have been renamed.
    fn require_no_double(&self) -> Result<()> {
        let Session { nodes, state, .. } = &*self.session;
        let mut imported = HashSet::new();
        let mut created_types = HashSet::new();
        for (node, intent) in nodes.iter().zip(&self.intents) {
            if intent.is_import {
                imported.insert(&*node.entry.id);
            }
            if matches!(intent.action(), Some(Action::Create | Action::Replace)) {
                created_types.insert(&*node.entry.r#type);
            }
        }

        let is_at_risk = created_types.iter().any(|r#type| {
            state
                .creations
                .of_type(r#type)
                .any(|id| !imported.contains(id))
        });
        match state.creations.doubt(|id| imported.contains(id)) {
            Some(doubt) if is_at_risk => Err(doubt.at("nothing was applied")),
            _ => Ok(()),
        }
    }

    /// Tells the resource's watchers of a failure, or of success in its last phase, and adds the
    /// resource's id to an error.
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

    /// Deletes the resource's object, if the plan deletes or replaces it.
    async fn remove(&self, index: usize) -> Result<()> {
        let session = &self.session;
        let node = &self.session.nodes[index];
        let diff = match &self.intents[index].planned {
            PlannedAction::Change { diff, .. } if self.removes(index) => diff,
            _ => return Ok(()),
        };

        self.announce(index, Action::Delete, async {
            let provider = self.provider(node, "delete").await?;
            let Applied { object, error } = provider.apply_delete(diff).await;
            // Someone else may have deleted it since the plan.
            let limit = node.entry.options.timeouts.for_operation("read");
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

    /// Creates, updates or adopts the resource's object, and makes the result known to later
    /// resources.
    async fn make(&self, index: usize) -> Result<()> {
        let session = &self.session;
        let node = &self.session.nodes[index];
        let object = match &self.intents[index].planned {
            PlannedAction::Change { diff, config } if diff.action() != Some(Action::Delete) => {
                self.change(index, diff, config).await?
            }
            PlannedAction::Adopt(object) => {
                session.save(index, object, true).await?;
                object.attributes().clone()
            }
            _ => {
                let _ = self.known[index].set(MarkedValue::default());
                return Ok(());
            }
        };
        let _ = self.known[index].set(node.known(&session.provider(node).await?, &object));
        Ok(())
    }

    /// Carries out a change, and returns the new attributes. `planned_for` is the configuration as
    /// the plan knew it.
    async fn change(&self, index: usize, reviewed: &Diff, planned_for: &Value) -> Result<Value> {
        let session = &self.session;
        let node = &self.session.nodes[index];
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
            let recorded = session.state.creations.record(&node.entry).await;
            recorded.inspect_err(|_| session.reporter().control.stop())?;
        }

        let applying = async {
            let provider = match diff.action() {
                Some(Action::Create) => self.provider(node, "create").await,
                Some(_) => self.provider(node, "update").await,
                None => session.provider(node).await,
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
                session.state.creations.resolve(&node.entry.id)?;
            }
            match error {
                Some(error) => Err(error),
                None => Ok(object
                    .map(|object| object.attributes().clone())
                    .unwrap_or_default()),
            }
        };
        match diff.action() {
            Some(action) => self.announce(index, action, applying).await,
            None => applying.await,
        }
    }

    /// The provider for an operation. One with a timeout gets its own, since a timeout stops the
    /// whole process.
    async fn provider(&self, node: &Node, verb: &str) -> Result<Provider> {
        match node.entry.options.timeouts.for_operation(verb) {
            Some(_) => self.session.own_provider(node).await,
            None => self.session.provider(node).await,
        }
    }

    /// Runs `work` between the events that report its start and its end.
    async fn announce<T>(
        &self,
        index: usize,
        action: Action,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let reporter = self.session.reporter();
        let address = &self.session.nodes[index].shown;
        let start = Instant::now();
        self.statuses[index].send_replace(Some(Status::Applying));
        reporter.emit_cleaned(Event::ResourceStarted {
            address: address.clone(),
            action,
        });

        let signs_of_life = async {
            loop {
                tokio::time::sleep(PROGRESS_INTERVAL).await;
                reporter.emit_cleaned(Event::ResourceProgress {
                    address: address.clone(),
                    action,
                    seconds: start.elapsed().as_secs(),
                });
            }
        };
        let end = tokio::select! {
            end = work => end,
            never = signs_of_life => never,
        };
        let succeeded = end.is_ok();
        let seconds = start.elapsed().as_secs();
        let status = if succeeded {
            ResourceStatus::Done
        } else {
            ResourceStatus::Failed
        };
        self.operations()
            .push((self.session.nodes[index].entry.address(), action, status));
        reporter.emit_cleaned(Event::ResourceFinished {
            address: address.clone(),
            action,
            succeeded,
            seconds,
        });
        end
    }
}
