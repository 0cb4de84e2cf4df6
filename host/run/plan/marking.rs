//! Makes the variables that receive a secret sensitive to the CLI, whose marks follow each part of a
//! value and reach the state. tfbox's own search finds only whole secrets, and only today's.

use std::collections::BTreeSet;

use super::Draft;
use crate::report::Result;
use crate::run::retry::{Attempts, each_error};
use crate::terraform::{Marks, Planning};
use crate::{Error, ErrorKind, PlanOptions, Run};

impl Run {
    /// Plans with the marks, unless the CLI would take them for a reason to change something.
    pub(crate) async fn draft(&self, options: &PlanOptions) -> Result<Draft> {
        let mut attempts = Attempts::new(&self.stack, &self.cli.reporter);
        loop {
            match Box::pin(self.draft_once(options)).await {
                Err(error) => attempts.wait_after(error).await?,
                drafted => return drafted,
            }
        }
    }

    async fn draft_once(&self, options: &PlanOptions) -> Result<Draft> {
        if self.unmarked_variables.is_empty() {
            return self.draft_unmarked(options).await;
        }

        let (mut planning, _) = self.plan_marked(options).await?;
        if let Err(error) = planning.plan {
            if self.options.relaxed.marks_are_optional && *error.kind() == ErrorKind::Cli {
                // If the marks made no difference, the first error is the one that quotes values.
                return self.draft_unmarked(options).await.map_err(|unmarked| {
                    if errors_in(&unmarked) == errors_in(&error) {
                        unmarked.explaining(error)
                    } else {
                        unmarked
                    }
                });
            }
            let refused_at = planning
                .diagnostics
                .refused_mark()
                .map(|error| error.location.clone());
            planning.plan = Err(self.explain_refused_mark(error, refused_at));
        }

        let marked = Draft {
            secrecy: self.secrecy_with_marks,
            ..self.conclude(planning, options).await?
        };
        if !marked.raw.may_act_on_marks() {
            return Ok(marked);
        }

        let secrets = &self.cli.reporter.secrets;
        secrets.add_texts_of(&marked.raw.marked(secrets));
        let unmarked = self.draft_unmarked(options).await?;
        let mut remarked: Vec<_> = marked.raw.remarked.iter().cloned().collect();
        remarked.sort();

        if unmarked.raw.planned_actions() == marked.raw.planned_actions() {
            Ok(marked)
        } else if unmarked.raw.may_act_on_marks() && self.options.relaxed.marks_are_optional {
            Ok(unmarked)
        } else if unmarked.raw.may_act_on_marks() {
            let message = format!(
                "{} now holds a secret, and the CLI would take its new mark for a reason to change others",
                remarked[0]
            );
            Err(Error::invalid(message)
                .with_help("first apply with `--target` for that resource alone"))
        } else {
            Ok(Draft {
                marks_owed: remarked,
                ..unmarked
            })
        }
    }

    /// The marks for a command of the user's that works out the module's values.
    pub(in crate::run) async fn marks_for_command(&self) -> Result<Marks> {
        if self.unmarked_variables.is_empty() || !self.cli.has_workspace().await? {
            return Ok(Marks::default());
        }
        let only_looking = PlanOptions {
            no_refresh: true,
            lock: Some(false),
            ..PlanOptions::default()
        };
        self.plan_marked(&only_looking)
            .await
            .map(|(_, marks)| marks)
    }

    /// A plan that changes no resource, and only brings marks and outputs into the state. `None` if
    /// there is none for these `targets`.
    pub(in crate::run) async fn draft_of_marks(&self, targets: &[String]) -> Result<Option<Draft>> {
        let options = PlanOptions {
            targets: targets.to_vec(),
            no_refresh: true,
            ..PlanOptions::default()
        };
        let (planning, _) = self.plan_marked(&options).await?;
        let draft = self
            .describe(planning.plan?, Some(!targets.is_empty()))
            .await?;
        Ok(draft.raw.planned_actions().is_empty().then_some(draft))
    }

    async fn draft_unmarked(&self, options: &PlanOptions) -> Result<Draft> {
        let planning = self.cli.plan(options, self.secrecy).await;
        self.conclude(planning, options).await
    }

    /// Only the CLI can tell which outputs the marks reach. It refuses each by name, so they are
    /// marked too, and it plans again.
    async fn plan_marked(&self, options: &PlanOptions) -> Result<(Planning, Marks)> {
        let mut marks = Marks {
            variables: self.unmarked_variables.clone(),
            ..Marks::default()
        };
        loop {
            let _marked = self.overrides.mark(&marks)?;
            let planning = self.cli.plan(options, self.secrecy_with_marks).await;
            let unmarked = &planning.diagnostics.unmarked_outputs;
            if planning.plan.is_ok() || unmarked.is_subset(&marks.outputs) {
                return Ok((planning, marks));
            }
            marks.outputs.extend(planning.diagnostics.unmarked_outputs);
        }
    }

    /// `refused_at` is set if the CLI met a sensitive value where it can take none, and may say where.
    fn explain_refused_mark(&self, error: Error, refused_at: Option<Option<String>>) -> Error {
        let Some(place) = refused_at else {
            return error;
        };
        let names: Vec<_> = self.unmarked_variables.iter().map(String::as_str).collect();
        let names = names.join("`, `var.");
        let place = place
            .map(|place| format!(" at {place}"))
            .unwrap_or_default();
        error.with_help(format!(
            "a secret goes to `var.{names}`, which makes it sensitive; if what is used{place} may be shown, wrap it in `nonsensitive()`"
        ))
    }
}

/// The CLI's errors, which it prints in no fixed order.
fn errors_in(error: &Error) -> BTreeSet<String> {
    BTreeSet::from_iter(each_error(error.cli_errors().unwrap_or_default()))
}
