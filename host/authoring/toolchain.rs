//! Builds a project with its language's own tools, at the versions that the project pins.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::Language;
use super::project::Project;
use crate::control::Reporter;
use crate::os::{Environment, ProcessGroup, disk};
use crate::report::Result;
use crate::sandbox::MAX_COMPONENT_BYTES;
use crate::value::json;
use crate::{Error, Event, LogLevel};

const TARGET: &str = "wasm32-wasip2";
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// The program that builds a language, and the command that installs it in a project's directory.
struct Tool {
    name: &'static str,
    install: &'static str,
}

impl Tool {
    fn for_language(language: Language) -> Self {
        let (name, install) = match language {
            Language::Rust => (
                "cargo",
                "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- --target wasm32-wasip2",
            ),
            Language::Python => (
                "componentize-py",
                "python3 -m venv --clear .venv && .venv/bin/pip install -r requirements.txt",
            ),
            Language::JavaScript => ("componentize-js", "npm ci"),
        };
        Self { name, install }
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

/// Builds the project, and returns the component. What the tool prints arrives as events.
pub(super) async fn build(
    environment: &Environment,
    project: &Project,
    reporter: &Reporter,
) -> Result<Vec<u8>> {
    let tool = Tool::for_language(project.language);
    let program = tool
        .find(environment, &project.dir)
        .ok_or_else(|| tool.unfit("is not installed"))?;
    let build = Build {
        environment,
        project,
        reporter,
        tool,
        program,
    };

    let component = match project.language {
        Language::Rust => build.rust().await,
        Language::Python => build.python().await,
        Language::JavaScript => build.javascript().await,
    }?;
    disk::read(&component, MAX_COMPONENT_BYTES)
        .map_err(|cause| Error::file("read", &component, cause))
}

/// One build. The method for each language returns the path of the component that it made.
struct Build<'a> {
    environment: &'a Environment,
    project: &'a Project,
    reporter: &'a Reporter,
    tool: Tool,
    program: PathBuf,
}

impl Build<'_> {
    async fn rust(&self) -> Result<PathBuf> {
        let mut rustc = self.command(&self.program.with_file_name("rustc"));
        let libraries = quietly(rustc.args(["--print", "target-libdir", "--target", TARGET])).await;
        if libraries.is_some_and(|dir| !Path::new(dir.trim()).is_dir()) {
            return Err(
                Error::invalid(format!("Rust's {TARGET} target is not installed"))
                    .with_help(format!("run: rustup target add {TARGET}")),
            );
        }

        // Panic messages name source files, which would give away the author's home directory.
        let home = self
            .environment
            .get("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| self.environment.in_home(".cargo"));
        let renaming =
            home.map(|home| json::quote(&format!("--remap-path-prefix={}=/cargo", home.display())));
        let mut cargo = self.command(&self.program);
        cargo.args([
            "build",
            "--release",
            "--target",
            TARGET,
            "--message-format=json-render-diagnostics",
        ]);
        cargo.arg("--config").arg(format!(
            "target.{TARGET}.rustflags=[{}]",
            renaming.unwrap_or_default()
        ));
        let printed = self.run(&mut cargo).await?;

        let artifact = printed.lines().rev().find_map(|line| {
            let message: Value = serde_json::from_str(line).ok()?;
            message["filenames"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str)
                .find(|file| file.ends_with(".wasm"))
                .map(PathBuf::from)
        });
        artifact.ok_or_else(|| {
            Error::invalid("cargo built no component")
                .with_help("Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`")
        })
    }

    async fn python(&self) -> Result<PathBuf> {
        let requirements = disk::read_text(&self.project.dir, "requirements.txt")?
            .to_lowercase()
            .replace('_', "-");
        let pinned = requirements.lines().find_map(|line| {
            let (name, version) = line.split_once("==")?;
            version
                .split([' ', ';', '#'])
                .find(|word| !word.is_empty())
                .filter(|_| name.trim() == self.tool.name)
        });
        self.check_version(pinned, "requirements.txt").await?;

        let (wit, output) = self.write_world()?;
        let mut command = self.command(&self.program);
        command
            .arg("--quiet")
            .arg("-d")
            .arg(wit)
            .args([
                "-w",
                "step",
                "componentize",
                "-p",
                "src",
                "-p",
                "sdk",
                "tfbox_main",
                "-o",
            ])
            .arg(&output);
        if self.program.starts_with(self.project.dir.join(".venv")) {
            // The step's own requirements are there.
            command.env("VIRTUAL_ENV", self.project.dir.join(".venv"));
        }
        self.run(command.env("RUST_BACKTRACE", "0"))
            .await
            .map(|_| output)
    }

    async fn javascript(&self) -> Result<PathBuf> {
        let package: Value =
            serde_json::from_str(&disk::read_text(&self.project.dir, "package.json")?)
                .map_err(|cause| Error::invalid(format!("package.json is not JSON: {cause}")))?;
        self.check_version(
            package["devDependencies"]["@bytecodealliance/componentize-js"].as_str(),
            "package.json",
        )
        .await?;
        let (wit, output) = self.write_world()?;

        // Importing each of the step's functions makes a missing one fail the build.
        let entry = self.project.kinds.iter().map(|kind| {
            format!("import {{ {kind} as _{kind} }} from \"../../src/step.js\";\nexport {{ {kind} }} from \"../../sdk/main.js\";\n")
        });
        let path = self.project.scratch_dir().join("main.js");
        fs::write(&path, entry.collect::<String>())
            .map_err(|cause| Error::file("write", &path, cause))?;
        let mut command = self.command(&self.program);
        command
            .arg(path)
            .args(["--world-name", "step", "--wit"])
            .arg(wit)
            .arg("--out")
            .arg(&output);
        // The host does not link wasi:http.
        self.run(command.args(["--disable", "http", "fetch-event"]))
            .await
            .map(|_| output)
    }

    /// Fails unless `file` pins an exact version of the tool, and the installed one has that
    /// version.
    async fn check_version(&self, pinned: Option<&str>, file: &str) -> Result<()> {
        let pinned = pinned.filter(|version| version.starts_with(|c: char| c.is_ascii_digit()));
        let pinned = pinned.ok_or_else(|| {
            Error::invalid(format!("{file} gives {} no exact version", self.tool.name))
        })?;

        let printed = quietly(self.command(&self.program).arg("--version")).await;
        match printed
            .as_deref()
            .and_then(|text| text.split_whitespace().last())
        {
            Some(version) if version == pinned => Ok(()),
            Some(version) => Err(self
                .tool
                .unfit(&format!("is at {version}, and {file} pins {pinned}"))),
            None => Err(self.tool.unfit("is there, but does not start")),
        }
    }

    /// Returns a directory of WIT with one world for all of the step's kinds, and a place for the
    /// component.
    fn write_world(&self) -> Result<(PathBuf, PathBuf)> {
        let scratch = self.project.scratch_dir();
        let interface = disk::read_text(&self.project.dir, "sdk/wit/step.wit")?;
        let includes: String = self
            .project
            .kinds
            .iter()
            .map(|kind| format!("    include {kind}-step;\n"))
            .collect();

        let wit = scratch.join("wit");
        let output = scratch.join("built.wasm");
        fs::create_dir_all(&wit)
            .and_then(|()| {
                fs::write(
                    wit.join("step.wit"),
                    format!("{interface}\nworld step {{\n{includes}}}\n"),
                )
            })
            .map_err(|cause| Error::file("write", &wit, cause))?;
        disk::remove(&output)?;
        Ok((wit, output))
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::from(self.environment.command(program));
        command
            .current_dir(&self.project.dir)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    /// Runs the tool, relays its standard error as events, and returns its standard output.
    async fn run(&self, command: &mut Command) -> Result<String> {
        let name = self.tool.name;
        self.reporter.emit(Event::StepBuilding {
            step: self.project.name.clone(),
            tool: name.to_owned(),
        });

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
                    // componentize-py names the directories of its path by their place in it.
                    let message = String::from_utf8_lossy(&line)
                        .replace("File \"/0/", "File \"src/")
                        .replace("File \"/1/", "File \"sdk/");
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

/// What a command prints, if it succeeds.
async fn quietly(command: &mut Command) -> Option<String> {
    let output = command
        .output()
        .await
        .ok()
        .filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()
}
