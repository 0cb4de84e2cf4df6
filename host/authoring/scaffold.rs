//! `step new`: a project that carries all that it needs of tfbox.

use serde::Serialize;

use super::project::{self, Language};
use super::templates::{project_files, sdk, write_all};
use super::workbench::Workbench;
use crate::os::disk;
use crate::report::Result;
use crate::value::json;
use crate::{Error, Stack, StepKind, config};

/// A new project.
#[derive(Debug, Serialize)]
pub struct Created {
    /// The project's directory, as it was asked for.
    pub directory: String,
    /// The paths of the files in the project.
    pub files: Vec<String>,
    /// The source file for the author to edit.
    pub source: &'static str,
    /// The command that installs its toolchain, if that is not on this machine yet.
    pub install: Option<&'static str>,
    /// The table that uses it in a stack.
    pub table: String,
    /// Whether that table was added to `tfbox.toml`.
    pub added: bool,
}

impl Workbench {
    /// Creates a project in `directory`, whose last part is the step's name. With `add`, the step
    /// is also added to the stack here.
    pub fn create(
        &self,
        directory: &str,
        kind: StepKind,
        language: Language,
        add: bool,
    ) -> Result<Created> {
        let directory = directory.trim_end_matches('/');
        let name = directory.rsplit('/').next().unwrap_or_default();
        if !project::is_name(name) {
            return Err(Error::invalid(format!(
                "a step's name {}",
                project::NAME_RULE
            )));
        }
        let dir = self.dir.join(directory);
        if dir.symlink_metadata().is_ok()
            && !dir
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_none())
        {
            return Err(Error::invalid(format!("{directory} exists already"))
                .with_help("choose another name"));
        }

        let table = table(directory, name, kind);
        let configuration = if add {
            Some(self.configuration_with(&table)?)
        } else {
            None
        };

        let (source, files) = project_files(name, kind, language);
        let sdk = sdk(language)
            .into_iter()
            .map(|(path, text)| (format!("sdk/{path}"), text.to_owned()));
        let files: Vec<_> = files.into_iter().chain(sdk).collect();
        write_all(&dir, &files).map_err(|cause| Error::file("create", &dir, cause))?;
        if let Some(text) = configuration {
            disk::replace_text(&self.dir.join(config::FILE), &text)?;
        }

        Ok(Created {
            directory: directory.to_owned(),
            files: files.into_iter().map(|(path, _)| path).collect(),
            source,
            install: super::toolchain::missing(&self.runtime.host.environment, language, &dir),
            table,
            added: add,
        })
    }

    /// The text of `tfbox.toml` with `table` at the end, once that is known to be valid.
    fn configuration_with(&self, table: &str) -> Result<String> {
        let stack = Stack::open_trusted(&self.dir)?;
        let before = if stack.has_file() {
            disk::read_text(&self.dir, config::FILE)?
        } else {
            String::new()
        };
        let gap = if before.is_empty() {
            ""
        } else if before.ends_with('\n') {
            "\n"
        } else {
            "\n\n"
        };

        let after = format!("{before}{gap}{table}");
        stack.check_text(&after)?;
        Ok(after)
    }
}

/// The `[[step]]` table that uses the new step, with the grants that its template needs.
fn table(directory: &str, name: &str, kind: StepKind) -> String {
    let lead = if directory.starts_with(['/', '.']) {
        ""
    } else {
        "./"
    };
    let allow = match kind {
        StepKind::Backend => "allow = { backend = { type = \"local\", keys = [\"path\"] } }\n",
        StepKind::Files => "allow = { write = [\"out/variables.txt\"] }\n",
        StepKind::Notify => {
            "config = { url = \"https://chat.example.com/hook\" }\nallow = { http = [\"https://chat.example.com/hook\"] }\n"
        }
        StepKind::Vars | StepKind::Review | StepKind::Outputs => "",
    };
    format!(
        "[[step]]\nname = \"{name}\"\nuse = {}\n{allow}",
        json::quote(&format!("{lead}{directory}/{name}.wasm"))
    )
}
