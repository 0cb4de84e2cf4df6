//! `step run` and `step test`.

use std::path::Path;

use serde::Serialize;

use super::project::{self, Project};
use super::workbench::{LoadedStep, Workbench};
use crate::case::{Case, Trial};
use crate::os::disk;
use crate::report::Result;
use crate::step::report_end;
use crate::{Error, ErrorKind, Json};

/// How one case went.
#[derive(Debug, Serialize)]
pub struct CaseReport {
    /// The case's file.
    pub case: String,
    /// Whether it counts as passed.
    pub status: CaseStatus,
    /// The `expected` table that the file had, as TOML.
    pub expected: Option<String>,
    /// The `expected` table that the step's result would make.
    pub actual: Option<String>,
    /// Why there is no result.
    pub error: Option<Error>,
}

/// The verdict on a case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    /// The result is the expected one.
    Passed,
    /// The result differed, and the case was rewritten to expect it.
    Updated,
    /// The result differs, or there is none.
    Failed,
}

impl Workbench {
    /// Calls a step once, and returns its result as JSON and as a case's `expected` table.
    pub async fn run(&self, source: Option<&str>, name: Option<&str>) -> Result<(Json, String)> {
        let ran = async {
            let case = match name {
                Some(name) => Case::open(&self.dir, name)?.0,
                None => Case::parse("", "", &self.dir)?,
            };
            let chosen = self.chosen(source).await?;
            let trial = self
                .try_case(chosen.as_ref(), name.unwrap_or_default(), &case)
                .await?;
            self.show_log(&trial);
            match &trial.error {
                Some(error) => Err(error.clone()),
                None => Ok((trial.result(false), case.actual_text(&trial))),
            }
        };
        self.reporter.clean(ran.await)
    }

    /// Runs the cases in `paths`, which are files and directories, or else those in `tests`. With
    /// `update`, one that expects another result is rewritten. `observe` hears of each at once.
    pub async fn test(
        &self,
        source: Option<&str>,
        paths: &[String],
        update: bool,
        observe: impl Fn(&CaseReport),
    ) -> Result<Vec<CaseReport>> {
        let tested = async {
            if source.is_none() && paths.is_empty() {
                self.project()?;
            }
            let names = self.find_cases(paths)?;
            let chosen = self.chosen(source).await?;

            let mut reports = Vec::new();
            for name in names {
                let report = match self
                    .reporter
                    .clean(self.test_one(chosen.as_ref(), &name, update).await)
                {
                    Ok(report) => report,
                    Err(error) if *error.kind() == ErrorKind::Stopped => return Err(error),
                    Err(error) => CaseReport {
                        case: name,
                        status: CaseStatus::Failed,
                        expected: None,
                        actual: None,
                        error: Some(error),
                    },
                };
                observe(&report);
                reports.push(report);
            }
            Ok(reports)
        };
        self.reporter.clean(tested.await)
    }

    async fn test_one(
        &self,
        chosen: Option<&LoadedStep>,
        name: &str,
        update: bool,
    ) -> Result<CaseReport> {
        let (case, text) = Case::open(&self.dir, name)?;
        let trial = self.try_case(chosen, name, &case).await?;
        let status = if case.expects(&trial) {
            CaseStatus::Passed
        } else if update {
            if disk::read_text(&self.dir, name)? != text {
                return Err(Error::invalid(format!(
                    "{name} was edited while it ran, so it is not updated"
                )));
            }
            disk::replace_text(&self.dir.join(name), &case.updated(name, &text, &trial)?)?;
            CaseStatus::Updated
        } else {
            CaseStatus::Failed
        };

        if status != CaseStatus::Passed {
            self.show_log(&trial);
            if let Some(error) = &trial.error
                && let Some(help) = error.help()
            {
                self.reporter.warn(error.to_string(), help.to_owned());
            }
        }

        Ok(CaseReport {
            case: name.to_owned(),
            status,
            expected: case.expected_text(),
            actual: Some(case.actual_text(&trial)),
            error: None,
        })
    }

    /// The step that `source` names, or else the project's. With `None`, each recorded case names
    /// its own.
    async fn chosen(&self, source: Option<&str>) -> Result<Option<LoadedStep>> {
        if source.is_some() {
            return self.subject(source).await.map(Some);
        }
        match Project::open(&self.dir)? {
            Some(project) => self.project_subject(&project).await.map(Some),
            None => Ok(None),
        }
    }

    /// Runs a case with the `chosen` step, or else with the step that the case was recorded from.
    async fn try_case(
        &self,
        chosen: Option<&LoadedStep>,
        name: &str,
        case: &Case,
    ) -> Result<Trial> {
        let own;
        let subject = match (chosen, &case.recorded) {
            (Some(subject), _) => subject,
            (None, Some(recorded)) => {
                let path = disk::resolve(&self.dir.join(name));
                own = self
                    .load(&recorded.source, path.parent().unwrap_or(&self.dir))
                    .await
                    .map_err(|error| {
                        let help = error
                            .help()
                            .unwrap_or("name the component with `--use`")
                            .to_owned();
                        error.with_help(help)
                    })?;
                if own.component.digest != recorded.digest {
                    self.reporter.warn(
                        format!("the step has changed since {name} was recorded"),
                        None,
                    );
                }
                &own
            }
            (None, None) => {
                return Err(
                    Error::invalid("there is no step.toml here, so the step is not known")
                        .with_help(
                            "run this in a step's directory, or name a component with `--use`",
                        ),
                );
            }
        };

        case.run(
            &self.runtime.sandbox,
            &subject.component,
            &subject.name,
            &self.reporter,
        )
        .await
    }

    fn show_log(&self, trial: &Trial) {
        report_end(
            &self.reporter,
            &trial.step,
            trial.log.clone(),
            trial.refusals.clone(),
        );
    }

    /// The case files that `paths` name, or with no paths, those in `tests`.
    fn find_cases(&self, paths: &[String]) -> Result<Vec<String>> {
        let default = ["tests".to_owned()];
        let mut names = Vec::new();
        for path in if paths.is_empty() { &default } else { paths } {
            if self.dir.join(path).join(project::FILE).exists() {
                return Err(Error::invalid(format!(
                    "{path} is a step's project, not a directory of cases"
                ))
                .with_help("write `tfbox -C DIR step test`"));
            }
            let Ok(entries) = self.dir.join(path).read_dir() else {
                // A path that was given and is no directory is taken for a case's file.
                if !paths.is_empty() {
                    names.push(path.clone());
                }
                continue;
            };

            let files = entries
                .flatten()
                .map(|entry| entry.file_name().to_string_lossy().into_owned());
            let cases = files.filter(|name| {
                !name.starts_with('.') && name.to_ascii_lowercase().ends_with(".toml")
            });
            let mut cases: Vec<_> = cases
                .map(|name| Path::new(path).join(name).display().to_string())
                .collect();
            if cases.is_empty() {
                return Err(no_cases(path));
            }
            cases.sort();
            names.extend(cases);
        }

        if names.is_empty() {
            Err(no_cases("tests"))
        } else {
            Ok(names)
        }
    }
}

fn no_cases(dir: &str) -> Error {
    Error::invalid(format!(
        "there are no cases in {dir}, so nothing was tested"
    ))
    .with_help("a case is a .toml file; write its input, and `--update` adds the result")
}
