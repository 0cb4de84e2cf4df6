//! From a spec to an apply. Only a review that denies nothing makes a [`ReviewedResources`].

use std::num::NonZeroUsize;
use std::sync::Arc;

use tokio::sync::watch;
use tracing::{Instrument, instrument};

use super::applying::Application;
use super::intent::{Goal, Intent};
use super::session::Session;
use super::{Resource, Spec, Status, Watch, planning, summary};
use crate::control::Reporter;
use crate::plan::RawPlan;
use crate::report::Result;
use crate::step::Reviewers;
use crate::{Control, Error, Plan, Review, Runtime, Stack};

/// A spec with its state. While this lives, no other run can use the state or the stack's
/// directory.
pub struct Resources {
    reviewers: Reviewers,
    session: Session,
}

/// The result of a dry run, which is the only thing that can go on to be applied.
pub struct PlannedResources {
    reviewers: Reviewers,
    raw: Arc<RawPlan>,
    plan: Plan,
    resources: Vec<Resource>,
    intents: Vec<Intent>,
    session: Arc<Session>,
}

/// A plan that the review steps in force have let through.
pub struct ReviewedResources {
    raw: Arc<RawPlan>,
    plan: Plan,
    review: Review,
    intents: Vec<Intent>,
    statuses: Vec<watch::Sender<Option<Status>>>,
    session: Arc<Session>,
}

impl Runtime {
    /// Locks and reads the stack's resource state, loads its steps and fetches its secrets. The
    /// stack needs no Terraform files, and no CLI is looked for.
    #[instrument(skip_all, fields(stack = %stack.dir.display()))]
    pub async fn resources(
        &self,
        stack: &Stack,
        spec: &Spec,
        control: &Control,
    ) -> Result<Resources> {
        let reporter = Reporter::new(&control.child());
        let opening = async {
            let reviewers = Reviewers::load(self, stack, &reporter).await?;
            Ok(Resources {
                reviewers,
                session: Session::open(self, stack, spec.0.clone(), &reporter).await?,
            })
        };
        reporter.clean(opening.await)
    }
}

impl Resources {
    /// How many resources to work on at once; by default 10.
    #[must_use]
    pub fn parallelism(mut self, count: NonZeroUsize) -> Self {
        self.session.at_once = count;
        self
    }

    /// Asks the providers how each listed resource is now. The state stays as it is.
    #[instrument(skip_all)]
    pub async fn read(self) -> Result<Vec<Resource>> {
        let session = Arc::new(self.session);
        let (_, known) = session
            .reporter()
            .clean(planning::plan(&session, None).await)?;
        Ok(Resource::all(&session, &known))
    }

    /// The dry run: reads each resource, and works out its change. It reports all that is wrong at
    /// once.
    #[instrument(skip_all)]
    pub async fn plan(self, goal: Goal) -> Result<PlannedResources> {
        let reviewers = self.reviewers;
        let session = Arc::new(self.session);
        let reporter = session.reporter();
        let (intents, known) = reporter.clean(planning::plan(&session, Some(goal)).await)?;
        let raw = reporter.clean(summary::plan(&session, &intents, &known))?;

        let plan = raw.summary(&reporter.secrets, &[]);
        let resources = Resource::all(&session, &known);
        Ok(PlannedResources {
            reviewers,
            raw: raw.into(),
            plan,
            resources,
            intents,
            session,
        })
    }
}

impl PlannedResources {
    /// What an apply would do.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The listed resources, as they would be.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// Runs the `review` steps. Fails with [`ErrorKind::Denied`](crate::ErrorKind::Denied) if one
    /// denies the plan, or fails.
    #[instrument(skip_all)]
    pub async fn review(self) -> Result<ReviewedResources> {
        let Self {
            reviewers,
            raw,
            plan,
            intents,
            session,
            ..
        } = self;

        let elsewhere = session
            .other_records
            .iter()
            .filter_map(|record| Some(record.entry().ok()?.address()));
        let judging = reviewers.judge(&session.launch.stack, &raw, elsewhere.collect());
        let review = session
            .reporter()
            .clean(judging.await.and_then(Review::into_approval))?;

        let statuses = intents.iter().map(|_| watch::Sender::new(None)).collect();
        Ok(ReviewedResources {
            raw,
            plan,
            review,
            intents,
            statuses,
            session,
        })
    }
}

impl ReviewedResources {
    /// What [`apply`](Self::apply) would do.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The warnings and notes.
    pub fn review(&self) -> &Review {
        &self.review
    }

    /// Follows one resource in the coming apply. The events of all resources go to the [`Control`].
    pub fn watch(&self, id: &str) -> Result<Watch> {
        let index = self.session.listing.position(id).or_else(|| {
            self.session
                .nodes
                .iter()
                .position(|node| node.entry.id == id)
        });
        let index = index.ok_or_else(|| self.session.listing.unlisted(id))?;
        Ok(Watch::subscribe(&self.statuses[index]))
    }

    /// Applies the plan, saving each resource as it goes, and returns the listed ones. A failure
    /// holds back only what depends on it.
    ///
    /// Dropping the future stops it as [`Control::stop`] does, and [`Runtime::idle`] waits for
    /// that.
    #[instrument(skip_all)]
    pub async fn apply(self) -> Result<Vec<Resource>> {
        struct StopOnDrop(Control);
        impl Drop for StopOnDrop {
            fn drop(&mut self) {
                self.0.stop();
            }
        }

        let Self {
            raw,
            intents,
            statuses,
            session,
            ..
        } = self;
        let _stop = StopOnDrop(session.reporter().control.clone());

        // The apply must be polled to its end even if this future is dropped, so it gets its own
        // task.
        let applying = async move {
            let known = session.reporter().clean(
                Application::new(session.clone(), raw, intents, statuses)
                    .run()
                    .await,
            )?;
            Ok(Resource::all(&session, &known))
        };
        tokio::spawn(applying.in_current_span())
            .await
            .map_err(|cause| Error::system("apply", cause))?
    }
}
