//! Runs componentize-py and componentize-js, which make a component of an interpreter and the modules
//! that it has loaded.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Build, Scratch, quietly, read_component};
use crate::Error;
use crate::authoring::project::Language;
use crate::os::disk;
use crate::report::Result;

impl Build<'_> {
    /// Builds a project whose SDK imports `src/step.py` itself.
    pub(super) async fn whole_python(&self) -> Result<Vec<u8>> {
        // The step's own requirements are there.
        let venv = self.project.dir.join(".venv");
        let venv = self.program.starts_with(&venv).then_some(&*venv);
        let path = ["src", "sdk"].map(PathBuf::from);
        self.python(&Scratch::new(self.project)?, "", &path, venv)
            .await
    }

    /// Builds a project whose SDK imports `src/step.js` itself.
    pub(super) async fn whole_javascript(&self) -> Result<Vec<u8>> {
        // Importing each of the step's functions makes a missing one fail the build.
        let entry = self.project.kinds.iter().map(|kind| {
            format!("import {{ {kind} as _{kind} }} from \"../../../src/step.js\";\nexport {{ {kind} }} from \"../../../sdk/main.js\";\n")
        });
        self.javascript(&Scratch::new(self.project)?, "", &entry.collect::<String>())
            .await
    }

    /// Builds the module `tfbox_main`. It finds modules in `path`, and then in the environment `venv`.
    /// `world` is WIT for what the component has besides its kinds.
    pub async fn python(
        &self,
        scratch: &Scratch,
        world: &str,
        path: &[PathBuf],
        venv: Option<&Path>,
    ) -> Result<Vec<u8>> {
        self.check_version().await?;
        let output = scratch.path("built.wasm");
        let mut command = self.command(&self.program);
        command
            .args(["--quiet", "-w", "step", "-d"])
            .arg(self.write_world(scratch, world)?)
            .args(["componentize", "tfbox_main", "-o"])
            .arg(&output);
        for dir in path {
            command.arg("-p").arg(dir);
        }
        command.envs(venv.map(|venv| ("VIRTUAL_ENV", venv)));
        self.run(command.env("RUST_BACKTRACE", "0")).await?;
        read_component(&output)
    }

    /// Builds the module whose text is `entry`. `world` is as for [`python`](Self::python).
    pub async fn javascript(&self, scratch: &Scratch, world: &str, entry: &str) -> Result<Vec<u8>> {
        self.check_version().await?;
        scratch.write("main.js", entry)?;
        let output = scratch.path("built.wasm");
        let mut command = self.command(&self.program);
        command
            .arg(scratch.path("main.js"))
            .args(["--world-name", "step", "--wit"])
            .arg(self.write_world(scratch, world)?)
            .arg("--out")
            .arg(&output);
        // A step serves no requests.
        self.run(command.args(["--disable", "fetch-event"])).await?;
        read_component(&output)
    }

    /// The exact version of componentize-py or componentize-js that the project pins.
    pub fn pinned_version(&self) -> Result<String> {
        let file = self.tool.pinned_in;
        let text = disk::read_text(&self.project.dir, file)?;
        let pinned = if self.project.language == Language::Python {
            text.to_lowercase()
                .replace('_', "-")
                .lines()
                .find_map(|line| {
                    let (name, version) = line.split_once("==")?;
                    version
                        .split([' ', ';', '#'])
                        .find(|word| !word.is_empty())
                        .filter(|_| name.trim() == self.tool.name)
                        .map(str::to_owned)
                })
        } else {
            let package: Value = serde_json::from_str(&text)
                .map_err(|cause| Error::invalid(format!("{file} is not JSON: {cause}")))?;
            package["devDependencies"]["@bytecodealliance/componentize-js"]
                .as_str()
                .map(str::to_owned)
        };
        pinned
            .filter(|version| version.starts_with(|c: char| c.is_ascii_digit()))
            .ok_or_else(|| {
                Error::invalid(format!("{file} gives {} no exact version", self.tool.name))
            })
    }

    /// Fails unless the installed tool has the pinned version.
    async fn check_version(&self) -> Result<()> {
        let (pinned, file) = (self.pinned_version()?, self.tool.pinned_in);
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

    /// Returns a directory of the SDK's WIT, with one world for `items` and all of the step's kinds.
    fn write_world(&self, scratch: &Scratch, items: &str) -> Result<PathBuf> {
        let dir = &self.project.dir;
        let interface = disk::read_text(dir, "sdk/wit/step.wit")?;
        let includes: String = self
            .project
            .kinds
            .iter()
            .map(|kind| format!("    include {kind}-step;\n"))
            .collect();
        scratch.write(
            "wit/step.wit",
            &format!("{interface}\nworld step {{\n{includes}    {items}\n}}\n"),
        )?;

        for entry in fs::read_dir(dir.join("sdk/wit/deps"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = format!("wit/deps/{}", entry.file_name().display());
            if name.ends_with(".wit") {
                scratch.write(&name, &disk::read_text(dir, &format!("sdk/{name}"))?)?;
            }
        }
        Ok(scratch.path("wit"))
    }
}
