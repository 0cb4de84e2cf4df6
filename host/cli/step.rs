//! `tfbox step`: the commands for those who write steps.

use anyhow::Result;
use clap::{Subcommand, ValueHint};
use serde_json::json;
use tfbox::StepKind;
use tfbox::authoring::{CaseStatus, Language, Workbench};

use crate::exit::Exit;
use crate::session::Session;
use crate::{streams, view};

#[derive(Subcommand)]
pub enum StepCommand {
    /// Make a project with a working step and a passing case
    New {
        /// Its name, which is also its directory
        name: String,
        /// What the step does
        #[arg(long, value_enum, ignore_case = true, default_value = "vars")]
        kind: Kind,
        /// What it is written in
        #[arg(long, value_enum, ignore_case = true, default_value = "rust")]
        lang: Lang,
        /// Also add it to the tfbox.toml of the stack here
        #[arg(long)]
        add: bool,
    },
    /// Build the project here into NAME.wasm
    Build,
    /// Show a step's kinds, digest, capabilities and config
    Inspect {
        /// A file, builtin:NAME, or an oci:// or https:// address; by default the project here
        #[arg(value_hint = ValueHint::FilePath)]
        source: Option<String>,
    },
    /// Call a step once in the sandbox, with no Terraform, and print its result
    Run {
        /// A case or a recording that holds its input and grants; by default it gets none
        #[arg(value_hint = ValueHint::FilePath)]
        case: Option<String>,
        #[command(flatten)]
        step: UseFlag,
    },
    /// Run cases and recordings, and compare their results
    Test {
        /// Files and directories; by default tests/
        #[arg(value_hint = ValueHint::AnyPath)]
        cases: Vec<String>,
        /// Write each result into its case
        #[arg(long)]
        update: bool,
        #[command(flatten)]
        step: UseFlag,
    },
    /// Upload a step to an OCI registry, and print the line that pins it
    Push {
        /// oci://REGISTRY/REPOSITORY:TAG
        address: String,
        #[command(flatten)]
        step: UseFlag,
    },
}

#[derive(clap::Args)]
pub struct UseFlag {
    /// The step, as in tfbox.toml; by default the project here, built if it has changed
    #[arg(long = "use", value_name = "SOURCE", value_hint = ValueHint::FilePath)]
    source: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Kind {
    /// Sets input variables
    Vars,
    /// Chooses where state is kept
    Backend,
    /// Generates files before init
    Files,
    /// Judges a plan
    Review,
    /// Reshapes or exports outputs
    Outputs,
    /// Hears how a run ended
    Notify,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Lang {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
}

impl Session<'_> {
    pub async fn step(&self, command: StepCommand) -> Result<Exit> {
        let bench = Workbench::new(self.dir, self.control)?;
        let report = self.report;

        match command {
            StepCommand::New {
                name,
                kind,
                lang,
                add,
            } => {
                let created = bench.create(&name, kind.into(), lang.into(), add)?;
                report.result(&created, || view::step::created(&created, self.dir));
            }
            StepCommand::Build => {
                let (path, info) = bench.build().await?;
                report.result(&json!({ "path": path, "step": info }), || {
                    view::step::built(&path, &info)
                });
            }
            StepCommand::Inspect { source } => {
                let info = bench.inspect(source.as_deref()).await?;
                report.result(&info, || view::step::describe(&info));
            }
            StepCommand::Run { case, step } => {
                let (result, table) = bench.run(step.source.as_deref(), case.as_deref()).await?;
                report.result(&result, || view::step::lines(&table));
            }
            StepCommand::Test {
                cases,
                update,
                step,
            } => {
                let print = |case: &_| {
                    report.pause();
                    if !report.is_json() {
                        streams::stdout(&view::cases::describe(case));
                    }
                };
                let cases = bench
                    .test(step.source.as_deref(), &cases, update, print)
                    .await?;
                report.result(&json!({ "cases": cases }), || view::cases::summary(&cases));
                if cases.iter().any(|case| case.status == CaseStatus::Failed) {
                    return Ok(Exit::Failed);
                }
            }
            StepCommand::Push { address, step } => {
                let pinned = bench.push(step.source.as_deref(), &address).await?;
                report.result(&json!({ "use": pinned }), || {
                    format!("use = \"{pinned}\"\n")
                });
            }
        }
        Ok(Exit::Done)
    }
}

impl From<Kind> for StepKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Vars => Self::Vars,
            Kind::Backend => Self::Backend,
            Kind::Files => Self::Files,
            Kind::Review => Self::Review,
            Kind::Outputs => Self::Outputs,
            Kind::Notify => Self::Notify,
        }
    }
}

impl From<Lang> for Language {
    fn from(lang: Lang) -> Self {
        match lang {
            Lang::Rust => Self::Rust,
            Lang::Python => Self::Python,
            Lang::Js => Self::JavaScript,
        }
    }
}
