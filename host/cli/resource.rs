//! `resource` and `provider`, which need no CLI.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Subcommand, ValueHint};
use serde::Serialize;
use tfbox::provider::{Source, Value};
use tfbox::resource::{Goal, Resource, Resources, ReviewedResources, Spec};
use tfbox::{Json, Runtime};

use crate::exit::Exit;
use crate::flags::Layout;
use crate::report::Closing;
use crate::session::Session;
use crate::view;

#[derive(Subcommand)]
pub enum ResourceCommand {
    /// Show and review what an apply would change
    Plan {
        /// Plan to delete everything
        #[arg(long)]
        destroy: bool,
        /// Exit with 2 if there are changes
        #[arg(long)]
        detailed_exitcode: bool,
        /// How to print the plan
        #[arg(long, value_enum, default_value_t)]
        format: Layout,
        #[command(flatten)]
        flags: SpecFlags,
    },
    /// Plan, review, ask, and apply; what the file no longer lists is deleted
    Apply(ChangeFlags),
    /// Print each resource as it is now
    Read {
        /// Print sensitive values too
        #[arg(long)]
        show_sensitive: bool,
        #[command(flatten)]
        flags: SpecFlags,
    },
    /// Take the resources that have an import id into the state, and change none
    Import(ChangeFlags),
    /// Delete the file's resources; imported ones are only forgotten
    Delete(ChangeFlags),
}

#[derive(Subcommand)]
pub enum ProviderCommand {
    /// List a provider's types, or describe one
    Schema {
        /// With its exact version, such as hashicorp/random/3.7.2
        provider: String,
        /// A resource type or a data source
        r#type: Option<String>,
    },
    /// Read a data source
    Read {
        /// With its exact version, such as hashicorp/local/2.5.3
        provider: String,
        /// The data source
        r#type: String,
        /// Its arguments, over those of the file
        #[arg(value_name = "NAME=VALUE")]
        arguments: Vec<String>,
        /// Its arguments, in YAML or JSON
        #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
        file: Option<PathBuf>,
        /// The provider's own configuration, in YAML or JSON
        #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
        provider_config: Option<PathBuf>,
        /// Print sensitive values too
        #[arg(long)]
        show_sensitive: bool,
        /// Stop after this long, such as 30s
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        timeout: Option<Duration>,
    },
}

#[derive(clap::Args)]
pub struct SpecFlags {
    /// The resources, in YAML or JSON
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Work on this many resources at once [default: 10]
    #[arg(long, value_name = "COUNT")]
    parallelism: Option<NonZeroUsize>,
    /// Stop safely after this long, such as 30m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub struct ChangeFlags {
    /// Do not ask
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    spec: SpecFlags,
}

impl ResourceCommand {
    pub fn timeout(&self) -> Option<Duration> {
        match self {
            Self::Plan { flags, .. } | Self::Read { flags, .. } => flags.timeout,
            Self::Apply(flags) | Self::Import(flags) | Self::Delete(flags) => flags.spec.timeout,
        }
    }
}

impl ProviderCommand {
    pub fn timeout(&self) -> Option<Duration> {
        if let Self::Read { timeout, .. } = self {
            *timeout
        } else {
            None
        }
    }
}

impl Session<'_> {
    pub async fn resource(&self, command: ResourceCommand) -> Result<Exit> {
        let runtime = self.runtime()?;
        let exit = match command {
            ResourceCommand::Plan {
                destroy,
                detailed_exitcode,
                format,
                flags,
            } => {
                let goal = if destroy { Goal::Delete } else { Goal::Apply };
                let reviewed = self.plan_resources(&runtime, &flags, goal, format).await;
                reviewed.map(|reviewed| {
                    if reviewed.plan().has_changes && detailed_exitcode {
                        Exit::ChangesFound
                    } else {
                        Exit::Done
                    }
                })
            }
            ResourceCommand::Read {
                show_sensitive,
                flags,
            } => self.read_resources(&runtime, &flags, show_sensitive).await,
            ResourceCommand::Apply(flags) => self.change(&runtime, &flags, Goal::Apply).await,
            ResourceCommand::Import(flags) => self.change(&runtime, &flags, Goal::Import).await,
            ResourceCommand::Delete(flags) => self.change(&runtime, &flags, Goal::Delete).await,
        };

        runtime.idle().await;
        exit
    }

    pub async fn provider(&self, command: ProviderCommand) -> Result<Exit> {
        let runtime = self.runtime()?;
        let stack = self.stack()?.open()?;
        match command {
            ProviderCommand::Schema { provider, r#type } => {
                let mut schemas = runtime
                    .schemas(&stack, &provider.parse::<Source>()?, self.control)
                    .await?;
                if let Some(wanted) = &r#type {
                    schemas.narrow_to(wanted)?;
                }
                self.report.result(&schemas, || {
                    view::schema::describe(&schemas, r#type.is_some())
                });
            }
            ProviderCommand::Read {
                provider,
                r#type,
                arguments,
                file,
                provider_config,
                show_sensitive,
                ..
            } => {
                let open = |path: Option<PathBuf>| match path {
                    Some(path) => Value::open(&stack, path),
                    None => Ok(Value::Null),
                };
                let given = open(file);
                let config = open(provider_config);
                let given = with_arguments(given?, &arguments)?;
                let config = config?;
                let read = runtime
                    .read_data(
                        &stack,
                        &provider.parse()?,
                        &config,
                        &r#type,
                        &given,
                        self.control,
                    )
                    .await;
                runtime.idle().await;
                let read = read?;

                let attributes = if show_sensitive {
                    read.reveal()
                } else {
                    read.masked()
                };
                self.report
                    .result(attributes, || view::resource::attributes("", attributes));
            }
        }
        Ok(Exit::Done)
    }

    async fn open_resources(&self, runtime: &Runtime, flags: &SpecFlags) -> Result<Resources> {
        let stack = self.stack()?.open()?;
        let resources = runtime
            .resources(&stack, &Spec::open(&stack, &flags.file)?, self.control)
            .await?;
        Ok(match flags.parallelism {
            Some(count) => resources.parallelism(count),
            None => resources,
        })
    }

    async fn read_resources(
        &self,
        runtime: &Runtime,
        flags: &SpecFlags,
        show_sensitive: bool,
    ) -> Result<Exit> {
        #[derive(Serialize)]
        struct Document<T> {
            resources: T,
        }

        let resources = self.open_resources(runtime, flags).await?.read().await?;
        let text = || view::resource::describe(&resources, show_sensitive);
        if show_sensitive {
            self.report.result(
                &Document {
                    resources: resources
                        .iter()
                        .map(Resource::reveal)
                        .collect::<Vec<Json>>(),
                },
                text,
            );
        } else {
            self.report.result(
                &Document {
                    resources: &resources,
                },
                text,
            );
        }
        Ok(Exit::Done)
    }

    async fn plan_resources(
        &self,
        runtime: &Runtime,
        flags: &SpecFlags,
        goal: Goal,
        layout: Layout,
    ) -> Result<ReviewedResources> {
        self.require_one_format(layout)?;
        let planned = self
            .open_resources(runtime, flags)
            .await?
            .plan(goal)
            .await?;
        let kept = self.show_plan(planned.plan(), layout);
        self.show_review(planned.review().await, ReviewedResources::review, kept)
    }

    async fn change(&self, runtime: &Runtime, flags: &ChangeFlags, goal: Goal) -> Result<Exit> {
        self.require_someone(flags.auto_approve)?;
        let reviewed = self
            .plan_resources(runtime, &flags.spec, goal, Layout::Text)
            .await?;
        if !flags.auto_approve {
            self.confirm(
                reviewed.plan(),
                reviewed.review(),
                goal == Goal::Delete,
                Layout::Text,
            )
            .await?;
        }

        let summary = view::plan::applied(reviewed.plan());
        let resources = self.show_failure(reviewed.apply().await, Layout::Text)?;
        self.report.result(
            &Closing::Resources {
                resources: &resources,
            },
            || summary,
        );
        Ok(Exit::Done)
    }
}

/// Lays NAME=VALUE arguments over those of the file. Each value is text, which the schema converts.
fn with_arguments(given: Value, arguments: &[String]) -> Result<Value> {
    ensure!(
        matches!(given, Value::Null | Value::Map(_)),
        "the file of arguments must hold an object"
    );

    let mut members = if let Value::Map(members) = given {
        members
    } else {
        Default::default()
    };
    for argument in arguments {
        // The error does not quote the argument, since it may be a secret.
        let (name, value) = argument
            .split_once('=')
            .context("an argument takes the form NAME=VALUE")?;
        members.insert(name.trim().to_owned(), value.into());
    }
    Ok(Value::Map(members))
}
