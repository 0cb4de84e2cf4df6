//! `step build`, `step inspect` and `step push`, and the loading of the step that a command is
//! about.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::project::{self, Project};
use super::toolchain::Build;
use super::{script, templates};
use crate::config::StepSource;
use crate::control::Reporter;
use crate::os::disk;
use crate::remote::{self, Remote};
use crate::report::Result;
use crate::runtime::fetch_component;
use crate::sandbox::{Component, Schema};
use crate::{Control, Error, Json, Runtime, StepKind};

/// An author's work in one directory, which may be a step's project.
pub struct Workbench {
    pub(super) runtime: Runtime,
    /// The directory, with its links resolved.
    pub(super) dir: PathBuf,
    pub(super) reporter: Reporter,
}

/// What a component says of itself.
#[derive(Debug, Serialize)]
pub struct StepInfo {
    /// The step's description, as its author wrote it.
    pub description: Option<String>,
    /// The interfaces that it exports.
    pub kinds: Vec<StepKind>,
    /// The version of `tfbox:step` that it was built for.
    pub wit_version: String,
    /// The component's digest.
    pub sha256: String,
    /// The component's size.
    pub bytes: usize,
    /// The host's functions that it imports, such as `fs.read`. Importing grants nothing.
    pub capabilities: Vec<String>,
    /// The JSON Schema of the step's `config`.
    pub config_schema: Option<Json>,
    /// For a step from a server, the line of a `[[step]]` that pins it.
    pub pin: Option<String>,
}

/// A step that has been fetched and loaded.
pub(super) struct LoadedStep {
    pub(super) name: String,
    content: Vec<u8>,
    pub(super) component: Component,
    pin: Option<String>,
}

impl Workbench {
    /// Opens a workbench in `dir`. Paths in all later calls are relative to it.
    pub fn new(dir: &Path, control: &Control) -> Result<Self> {
        Ok(Self {
            runtime: Runtime::new()?,
            dir: disk::open_dir(dir)?,
            reporter: Reporter::new(control),
        })
    }

    /// Builds the project, and returns the name of its component and what that says of itself.
    pub async fn build(&self) -> Result<(String, StepInfo)> {
        let built = async {
            let project = self.project()?;
            let subject = self.build_project(&project).await?;
            Ok((project.component_name(), subject.info()))
        };
        self.reporter.clean(built.await)
    }

    /// Returns what a step says of itself. `source` is as in a step's `use`, and need not be
    /// pinned. By default the step is the project's.
    pub async fn inspect(&self, source: Option<&str>) -> Result<StepInfo> {
        let inspected = async {
            let subject = match source.map(parse_source).transpose()? {
                Some(StepSource::Remote(remote)) => {
                    let pinned = self
                        .reporter
                        .control
                        .unless_stopped(remote.pinned(&self.runtime.host, &self.reporter));
                    self.load(&StepSource::Remote(pinned.await??), &self.dir)
                        .await?
                }
                _ => self.subject(source).await?,
            };
            Ok(subject.info())
        };
        self.reporter.clean(inspected.await)
    }

    /// Uploads a step to `target`, an `oci://` address, and returns that address with its digest.
    pub async fn push(&self, source: Option<&str>, target: &str) -> Result<String> {
        let pushed = async {
            let target = match Remote::parse(target) {
                Ok(Remote::Oci(reference)) if reference.digest.is_none() => reference,
                Err(problem) if target.starts_with("oci://") => {
                    return Err(Error::invalid(format!("the address {problem}")));
                }
                _ => {
                    return Err(Error::invalid(
                        "a step is pushed to oci://REGISTRY/REPOSITORY:TAG, with no digest",
                    ));
                }
            };

            let LoadedStep {
                content, component, ..
            } = self.subject(source).await?;
            let pushing = remote::push(
                &self.runtime.host.environment,
                &target,
                content,
                &component,
                &self.reporter,
            );
            Ok(Remote::Oci(self.reporter.control.unless_stopped(pushing).await??).to_string())
        };
        self.reporter.clean(pushed.await)
    }

    pub(super) fn project(&self) -> Result<Project> {
        Project::open(&self.dir)?.ok_or_else(|| {
            Error::invalid(format!("there is no {} in {}", project::FILE, self.dir.display()))
                .with_help("run this in a step's directory, name one with `-C DIR`, or make one with `tfbox step new NAME`")
        })
    }

    /// The step that `source` names, or else the project's.
    pub(super) async fn subject(&self, source: Option<&str>) -> Result<LoadedStep> {
        match source {
            Some(source) => self.load(&parse_source(source)?, &self.dir).await,
            None => self.project_subject(&self.project()?).await,
        }
    }

    /// Loads the project's step, and builds it first if it is out of date.
    pub(super) async fn project_subject(&self, project: &Project) -> Result<LoadedStep> {
        // Only a build knows which packages and files it takes, and with its interpreter kept it is quick.
        if script::is_in_parts(project) {
            return self.build_project(project).await;
        }
        match project.current_component()? {
            Some(content) => self.load_content(&project.name, content).await,
            None => self.build_project(project).await,
        }
    }

    /// Builds and loads the project's step. The component is put in place only once it is known to
    /// load.
    async fn build_project(&self, project: &Project) -> Result<LoadedStep> {
        templates::restore_sdk(project)?;
        let sources = project.sources()?;
        let build = Build::new(&self.runtime.host.environment, project, &self.reporter)?;
        let building = async {
            if script::is_in_parts(project) {
                script::build(&build, &self.runtime.sandbox).await
            } else {
                build.whole().await
            }
        };
        let content = project.embed(self.reporter.control.unless_stopped(building).await??);
        let subject = self.load_content(&project.name, content).await?;
        project.keep(&subject.content, &sources)?;
        Ok(subject)
    }

    pub(super) async fn load(&self, source: &StepSource, dir: &Path) -> Result<LoadedStep> {
        let (place, pin) = match source {
            StepSource::Builtin(name, _) => ((*name).to_owned(), None),
            StepSource::File(path) => (path.clone(), None),
            StepSource::Remote(remote) => (remote.to_string(), Some(remote.pin())),
        };
        let name = place
            .rsplit('/')
            .next()
            .and_then(|file| file.split(['.', ':', '@']).next());
        let name = name.filter(|name| !name.is_empty()).unwrap_or("step");

        let content = fetch_component(&self.runtime.host, source, name, dir, &self.reporter)
            .await?
            .into_owned();
        Ok(LoadedStep {
            pin,
            ..self.load_content(name, content).await?
        })
    }

    async fn load_content(&self, name: &str, content: Vec<u8>) -> Result<LoadedStep> {
        let component = self
            .runtime
            .sandbox
            .load(name, &content, None, &self.reporter)
            .await?;
        Schema::from_component(name, &component)?;
        Ok(LoadedStep {
            name: name.to_owned(),
            content,
            component,
            pin: None,
        })
    }
}

impl LoadedStep {
    fn info(self) -> StepInfo {
        let outline = &self.component.outline;
        StepInfo {
            description: outline.about.description.clone(),
            kinds: outline.kinds.clone(),
            wit_version: outline.version.clone(),
            sha256: self.component.digest.clone(),
            bytes: self.content.len(),
            capabilities: self.component.capabilities(),
            config_schema: outline.about.config.clone(),
            pin: self.pin,
        }
    }
}

fn parse_source(text: &str) -> Result<StepSource> {
    StepSource::parse(text).map_err(|(problem, help)| {
        Error::invalid(format!("the step's source {problem}")).with_help(help)
    })
}
