//! `--all` and `graph`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::json;
use tfbox::git::Changes;
use tfbox::repository::{AllOptions, Outcome, Overseer, PlanSet, Repository, Status, Task};
use tfbox::{CliCommand, Control, ErrorKind, Event, Plan, PlanOptions, Review, RunOptions};

use crate::exit::Exit;
use crate::flags::{AllFlags, ApplyFlags, GraphLayout, Layout, RunFlags, SelectionFlags};
use crate::report::{Closing, Report, ReviewJson};
use crate::session::Session;
use crate::view::outputs::as_json;
use crate::{ask, stop, streams, view};

/// What one command adds to `--all`.
#[derive(Default)]
pub struct AllMode {
    pub plan: PlanOptions,
    /// Whether to ask before each apply.
    pub asks: bool,
    pub despite: Vec<PathBuf>,
    /// Whether changes make the exit code 2.
    pub reports_changes: bool,
    pub show_sensitive: bool,
    pub plans: Option<PlanSet>,
    pub command: Option<CliCommand>,
}

/// Prints each stack's plan and end as one block, and its progress line by line.
struct Printer {
    report: Arc<Report>,
    control: Control,
    task: Task,
    asks: bool,
    /// Whether it is given each plan to approve, and shows it then.
    approves: bool,
    /// The stack whose command has printed last.
    printing: Mutex<String>,
    /// Whether standard output is kept for what comes at the end.
    is_quiet: bool,
}

#[derive(Serialize)]
struct StackFinished<'a> {
    r#type: &'static str,
    stack: &'a str,
    status: Status,
    seconds: f64,
    error: Option<&'a tfbox::Error>,
}

impl Session<'_> {
    /// Runs `task` on every selected stack.
    pub async fn all(
        &self,
        task: Task,
        flags: &AllFlags,
        run: &RunFlags,
        layout: Layout,
        mode: AllMode,
    ) -> Result<Exit> {
        self.require_someone(!mode.asks)?;

        let mut options = AllOptions::default();
        options.run = run.options()?;
        options.plan = mode.plan;
        options.run.despite = mode.despite;
        options.plans = mode.plans;
        options.command = mode.command;
        for file in &mut options.run.var_files {
            *file = path::absolute(self.dir.join(&file))?.display().to_string();
        }

        let repository = self.select(&flags.selection, &options.run).await?;
        // One stack runs at a time, since the progress of others would run over the question.
        options.at_once = if mode.asks {
            Some(NonZeroUsize::MIN)
        } else {
            flags.jobs
        };

        let report = self.report.clone();
        let control = self.control.clone();
        let printer = Printer {
            report,
            control,
            task,
            asks: mode.asks,
            approves: task == Task::Apply && options.plans.is_none(),
            printing: Mutex::default(),
            is_quiet: layout.is_markdown() || task == Task::Output,
        };
        let outcomes = self
            .runtime()?
            .run_all(&repository, task, &options, printer, self.control)
            .await;

        if task == Task::Output {
            self.print_all_outputs(&outcomes, mode.show_sensitive);
        } else if task == Task::Command && !self.report.is_json() {
            if outcomes
                .iter()
                .any(|outcome| outcome.status != Status::Unchanged)
            {
                streams::stderr(&view::stacks::table(&outcomes));
            }
        } else {
            self.print_outcomes(&outcomes, layout);
        }
        let is_planned =
            |outcome: &Outcome| matches!(outcome.status, Status::Unchanged | Status::Changes);
        if task == Task::Plan
            && options.plans.is_some()
            && !self.report.is_json()
            && outcomes.iter().all(is_planned)
        {
            streams::stderr(
                "Saved every plan. To apply them, give their directory to `tfbox apply --all`.\n",
            );
        }
        Ok(exit_for(&outcomes, mode.reports_changes))
    }

    fn print_all_outputs(&self, outcomes: &[Outcome], show_sensitive: bool) {
        let by_stack = || {
            outcomes
                .iter()
                .filter_map(|outcome| Some((&*outcome.stack, outcome.outputs.as_ref()?)))
        };
        let document: BTreeMap<_, _> = by_stack()
            .map(|(stack, outputs)| (stack, as_json(outputs, show_sensitive)))
            .collect();
        self.report.result(&document, || {
            view::stacks::outputs(by_stack(), show_sensitive)
        });

        if outcomes
            .iter()
            .any(|outcome| outcome.status != Status::Unchanged)
        {
            streams::stderr(&view::stacks::table(outcomes));
        }
    }

    fn print_outcomes(&self, outcomes: &[Outcome], layout: Layout) {
        let rows: Vec<_> = outcomes
            .iter()
            .map(|outcome| json!({ "stack": outcome.stack, "status": outcome.status }))
            .collect();
        let document = json!({ "type": "stacks", "stacks": rows });
        self.report.result(&document, || match layout {
            Layout::Text => view::stacks::table(outcomes),
            _ => view::markdown::stacks(outcomes, layout),
        });
    }

    pub async fn apply_all(
        &self,
        flags: &ApplyFlags,
        destroy: bool,
        plans: Option<PlanSet>,
    ) -> Result<Exit> {
        let mode = AllMode {
            plan: flags.planning.options(destroy),
            asks: !flags.auto_approve && plans.is_none(),
            plans,
            despite: flags.despite.clone(),
            ..AllMode::default()
        };
        self.all(
            Task::Apply,
            &flags.many,
            &flags.planning.run,
            flags.format,
            mode,
        )
        .await
    }

    pub async fn graph(&self, flags: &SelectionFlags, layout: GraphLayout) -> Result<()> {
        let members = self.select(flags, &RunOptions::default()).await?.members();
        self.report
            .result(&json!({ "stacks": members }), || match layout {
                GraphLayout::Text => view::graph::text(&members),
                GraphLayout::Mermaid => view::graph::mermaid(&members),
                GraphLayout::Dot => view::graph::dot(&members),
            });
        Ok(())
    }

    /// Opens the repository, narrowed to the stacks that `flags` select.
    async fn select(&self, flags: &SelectionFlags, options: &RunOptions) -> Result<Repository> {
        let stack = self.stack()?;
        let mut repository = self
            .unless_stopped(off_executor(|| {
                let repository = Repository::open(stack)?;
                repository.check_with_default_settings()?;
                Ok(repository)
            }))
            .await?;

        let mut changes = None;
        if let Some(revision) = &flags.changed_since {
            let changed = self
                .unless_stopped(Changes::since(self.dir, revision, self.policy.is_some()))
                .await?;
            let mut files = changed.files.clone();
            // A variables file of the command's own bears on every stack.
            let is_changed = |file: &String| {
                Path::new(file)
                    .canonicalize()
                    .is_ok_and(|file| files.contains(&file))
            };
            if options.var_files.iter().any(is_changed) {
                files.extend(
                    repository
                        .members()
                        .into_iter()
                        .map(|member| PathBuf::from(member.stack)),
                );
            }
            let narrowing = off_executor(move || {
                repository.retain_affected(&files);
                Ok(repository)
            });
            repository = self.unless_stopped(narrowing).await?;
            changes = Some(changed);
        }

        repository.include(&flags.include)?;
        repository.exclude(&flags.exclude)?;

        if let Some(changes) = changes.filter(|_| repository.has_deleted()) {
            let earlier = self.unless_stopped(changes.earlier_tree()).await?;
            self.runtime()?
                .settle_deleted(
                    &mut repository,
                    changes.top(),
                    earlier,
                    options,
                    self.control,
                )
                .await?;
        }
        Ok(repository)
    }

    async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T, tfbox::Error>>,
    ) -> Result<T> {
        tokio::select! {
            done = work => Ok(done?),
            () = self.control.stopped() => bail!("the run was stopped {}", stop::reason().unwrap_or_default()),
        }
    }
}

/// Reads many files on another thread, so that a stop need not wait for it.
async fn off_executor<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}

/// Returns the exit code for the worst of the outcomes.
fn exit_for(outcomes: &[Outcome], reports_changes: bool) -> Exit {
    let is_stopped = stop::reason().is_some();
    let are_all_applied = outcomes
        .iter()
        .all(|outcome| !matches!(outcome.status, Status::Skipped | Status::Waiting));
    match outcomes.iter().map(|outcome| outcome.status).max() {
        Some(Status::Changes) if reports_changes => Exit::ChangesFound,
        None | Some(Status::Unchanged | Status::Applied | Status::Changes) => Exit::Done,
        // This exit code says that everything was applied.
        Some(Status::OutputsFailed) if are_all_applied => Exit::OutputsFailed,
        Some(Status::Waiting) if !is_stopped => Exit::ChangesFound,
        Some(Status::Denied) => Exit::Denied,
        Some(_) => Exit::Failed,
    }
}

impl Printer {
    fn show(&self, stack: &str, plan: &Plan, review: Option<&Review>) {
        if self.report.is_json() {
            self.report.line_of(stack, &Closing::Plan { plan });
            if let Some(review) = review {
                self.report
                    .line_of(stack, &Closing::Review(ReviewJson::new(review)));
            }
        } else if !self.is_quiet {
            streams::stdout(&view::stacks::plan(
                stack,
                plan,
                review,
                self.task == Task::Drift,
            ));
        }
    }
}

impl Overseer for Printer {
    fn event(&self, stack: &str, event: Event) {
        if matches!(event, Event::CliOutput { .. }) && !self.report.is_json() {
            let mut printing = self.printing.lock().unwrap_or_else(PoisonError::into_inner);
            if *printing != stack {
                stack.clone_into(&mut printing);
                streams::stdout(&view::stacks::heading(stack));
            }
        }
        self.report.event_of(stack, &event);
    }

    async fn approve(&self, stack: &str, plan: &Plan, review: &Review) -> bool {
        self.show(stack, plan, Some(review));
        if !self.asks {
            return true;
        }
        ask::show_unless_seen(plan, review, !self.is_quiet);
        ask::confirm(&format!("Apply this plan of {stack}?"), &self.control)
            .await
            .is_ok()
    }

    fn ended(&self, outcome: &Outcome) {
        let Outcome {
            stack,
            status,
            plan,
            review,
            outputs,
            error,
            time,
            ..
        } = outcome;

        let is_refused = matches!(
            error.as_ref().map(tfbox::Error::kind),
            Some(ErrorKind::Denied { .. } | ErrorKind::MayExist { .. })
        );
        let was_shown = self.approves && !is_refused;
        if let Some(plan) = plan
            .as_ref()
            .filter(|plan| !was_shown || !plan.has_changes || plan.errored)
        {
            self.show(stack, plan, review.as_ref());
        }

        if self.report.is_json() && self.task != Task::Output {
            if let Some(outputs) = outputs {
                let outputs = as_json(outputs, false);
                self.report.line_of(stack, &Closing::Outputs { outputs });
            }
            let ended = StackFinished {
                r#type: "stack_finished",
                stack,
                status: *status,
                seconds: time.as_secs_f64(),
                error: error.as_ref(),
            };
            self.report.result(&ended, String::new);
        } else if let Some(error) = error {
            if let Some(progress) = error.progress().filter(|_| !self.is_quiet) {
                streams::stdout(&view::stacks::progress(stack, progress));
            }
            streams::stderr(&view::messages::error(
                &format!("{stack}: {error}"),
                error.help(),
            ));
        }
    }
}
