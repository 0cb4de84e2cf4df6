//! Builds a project with its language's own tools, at the versions that the project pins.

mod cargo;
mod componentize;
mod scratch;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

pub(super) use self::scratch::Scratch;
use super::Language;
use super::project::Project;
use crate::control::Reporter;
use crate::os::{Environment, ProcessGroup, disk};
use crate::report::Result;
use crate::sandbox::MAX_COMPONENT_BYTES;
use crate::{Error, Event, LogLevel};

const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// The program that builds a language, and the command that installs it in a project's directory.
struct Tool {
    name: &'static str,
    install: &'static str,
    /// The project's file that gives its version.
    pinned_in: &'static str,
}

impl Tool {
    fn for_language(language: Language) -> Self {
        let (name, install, pinned_in) = match language {
            Language::Rust => (
                "cargo",
                "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- --target wasm32-wasip2",
                "Cargo.toml",
            ),
            Language::Python => (
                "componentize-py",
                "python3 -m venv --clear .venv && .venv/bin/pip install -r requirements.txt",
                "requirements.txt",
            ),
            Language::JavaScript => ("componentize-js", "npm ci", "package.json"),
        };
        Self {
            name,
            install,
            pinned_in,
        }
    }

    /// Finds the program, preferring the copy in the project's directory.
    fn find(&self, environment: &Environment, dir: &Path) -> Option<PathBuf> {
        let local = [".venv/bin", "node_modules/.bin"].map(|bin| format!("{bin}/{}", self.name));
        local
            .iter()
            .map(String::as_str)
            .chain([self.name])
            .find_map(|name| environment.find_program(name, dir))
    }

    /// An error about the tool, with the command that installs it as its help.
    fn unfit(&self, problem: &str) -> Error {
        Error::invalid(format!("{} {problem}", self.name))
            .with_help(format!("in the step's directory, run: {}", self.install))
    }
}

/// The command that installs the language's tool, unless that is there.
pub(super) fn missing(
    environment: &Environment,
    language: Language,
    dir: &Path,
) -> Option<&'static str> {
    let tool = Tool::for_language(language);
    tool.find(environment, dir)
        .is_none()
        .then_some(tool.install)
}

/// One build. What a tool prints arrives as events.
pub(super) struct Build<'a> {
    pub environment: &'a Environment,
    pub project: &'a Project,
    pub reporter: &'a Reporter,
    tool: Tool,
    /// The tool's path.
    pub program: PathBuf,
}

impl<'a> Build<'a> {
    pub fn new(
        environment: &'a Environment,
        project: &'a Project,
        reporter: &'a Reporter,
    ) -> Result<Self> {
        let tool = Tool::for_language(project.language);
        let program = tool
            .find(environment, &project.dir)
            .ok_or_else(|| tool.unfit("is not installed"))?;
        Ok(Self {
            environment,
            project,
            reporter,
            tool,
            program,
        })
    }

    /// Has the tool build all of the component, with the author's code in it.
    pub async fn whole(&self) -> Result<Vec<u8>> {
        let built = match self.project.language {
            Language::Rust => return read_component(&self.rust().await?),
            Language::Python => self.whole_python().await,
            Language::JavaScript => self.whole_javascript().await,
        };
        built.map_err(|error| match error.help() {
            Some(_) => error,
            None => error.with_help(
                "this tfbox's SDK takes packages, explains mistakes and builds faster than the project's; to upgrade, delete sdk/ and build again",
            ),
        })
    }

    /// A command that runs in the project's directory.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::from(self.environment.command(program));
        command
            .current_dir(&self.project.dir)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    /// As [`output`](Self::output), for the tool itself, which takes long enough to be announced.
    async fn run(&self, command: &mut Command) -> Result<String> {
        let name = self.tool.name;
        self.reporter.emit(Event::StepBuilding {
            step: self.project.name.clone(),
            tool: name.to_owned(),
        });
        self.output(name, command).await
    }

    /// Runs a program, relays its standard error as events, and returns its standard output.
    pub async fn output(&self, name: &str, command: &mut Command) -> Result<String> {
        // componentize-py names the directories of its path by their place in it.
        let arguments: Vec<_> = command.as_std().get_args().collect();
        let python_path: Vec<_> = arguments
            .windows(2)
            .filter(|pair| pair[0] == "-p")
            .map(|pair| pair[1].display().to_string())
            .collect();

        let running = async {
            let mut child = command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .process_group(0)
                .spawn()?;
            let _group = ProcessGroup::led_by(&child);
            let stdout = child.stdout.take();
            let stderr = child.stderr.take();
            let relay = async {
                let mut lines =
                    BufReader::new(stderr.ok_or(io::ErrorKind::BrokenPipe)?).split(b'\n');
                while let Some(line) = lines.next_segment().await? {
                    let mut message = String::from_utf8_lossy(&line).into_owned();
                    for (place, dir) in python_path.iter().enumerate() {
                        message = message
                            .replace(&format!("File \"/{place}/"), &format!("File \"{dir}/"));
                    }
                    self.reporter.emit(Event::CliLog {
                        level: LogLevel::Info,
                        message,
                    });
                }
                Ok(())
            };
            tokio::try_join!(relay, disk::drain(stdout, MAX_OUTPUT_BYTES), child.wait())
        };

        let ((), stdout, status) = running
            .await
            .map_err(|cause| Error::system(&format!("run {name}"), cause))?;
        if !status.success() {
            return Err(Error::invalid(format!("{name} could not build the step")));
        }
        Ok(String::from_utf8_lossy(&stdout).into_owned())
    }
}

fn read_component(path: &Path) -> Result<Vec<u8>> {
    disk::read(path, MAX_COMPONENT_BYTES).map_err(|cause| Error::file("read", path, cause))
}

/// What a command prints, if it succeeds.
async fn quietly(command: &mut Command) -> Option<String> {
    let output = command
        .output()
        .await
        .ok()
        .filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()
}
