//! `step new`: a project that carries all that it needs of tfbox.

use std::path::Path;
use std::{fs, io};

use serde::Serialize;

use super::project::{self, Project};
use super::{Language, Workbench};
use crate::os::disk;
use crate::report::Result;
use crate::value::json;
use crate::{Error, Stack, StepKind, config};

/// A path, and the file's text.
type File = (&'static str, &'static str);

macro_rules! sdk {
    ($($path:expr),+) => { include_str!(concat!("../../sdk/", $($path),+)) };
}

macro_rules! sdk_files {
    ($dir:literal: $($name:literal),+) => { [$(($name, sdk!($dir, $name))),+] };
}

macro_rules! of_kind {
    ($kind:expr, $dir:literal, $ending:literal) => {
        match $kind {
            StepKind::Vars => sdk!("templates/", $dir, "/vars", $ending),
            StepKind::Backend => sdk!("templates/", $dir, "/backend", $ending),
            StepKind::Files => sdk!("templates/", $dir, "/files", $ending),
            StepKind::Review => sdk!("templates/", $dir, "/review", $ending),
            StepKind::Outputs => sdk!("templates/", $dir, "/outputs", $ending),
        }
    };
}

/// A new project.
#[derive(Debug, Serialize)]
pub struct Created {
    /// As it was asked for.
    pub directory: String,
    /// The paths in it.
    pub files: Vec<String>,
    /// The one to edit.
    pub source: &'static str,
    /// The command that installs its toolchain, if that is not on this machine yet.
    pub install: Option<&'static str>,
    /// The table that uses it in a stack.
    pub table: String,
    /// Whether that table was added to `tfbox.toml`.
    pub added: bool,
}

impl Workbench {
    /// The last part of `directory` is the step's name. With `add`, the stack here gets the step.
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
        if dir.symlink_metadata().is_ok() && !dir.read_dir().is_ok_and(|mut it| it.next().is_none())
        {
            return Err(Error::invalid(format!("{directory} exists already"))
                .with_help("choose another name"));
        }
        let table = table(directory, name, kind);
        let configuration = add.then(|| self.configuration_with(&table)).transpose()?;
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
            install: super::toolchain::missing(language, &dir),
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

/// Writes this tfbox's SDK into a project that has none, which is also how one is upgraded.
pub(super) fn restore_sdk(project: &Project) -> Result<()> {
    let dir = project.dir.join("sdk");
    if dir.symlink_metadata().is_ok() {
        return Ok(());
    }
    write_all(&dir, &sdk(project.language)).map_err(|cause| Error::file("create", &dir, cause))
}

fn table(directory: &str, name: &str, kind: StepKind) -> String {
    let lead = if directory.starts_with(['/', '.']) {
        ""
    } else {
        "./"
    };
    let allow = match kind {
        StepKind::Backend => "allow = { backend = { type = \"local\", keys = [\"path\"] } }\n",
        StepKind::Files => "allow = { write = [\"out/variables.txt\"] }\n",
        StepKind::Vars | StepKind::Review | StepKind::Outputs => "",
    };
    format!(
        "[[step]]\nname = \"{name}\"\nuse = {}\n{allow}",
        json::quote(&format!("{lead}{directory}/{name}.wasm"))
    )
}

/// Returns the path of the step's source too.
fn project_files(
    name: &str,
    kind: StepKind,
    language: Language,
) -> (&'static str, Vec<(String, String)>) {
    let (source, others): (File, &[File]) = match language {
        Language::Rust => (
            ("src/lib.rs", of_kind!(kind, "rust", ".rs")),
            &[
                ("Cargo.toml", sdk!("templates/rust/step.cargo.toml")),
                ("Cargo.lock", sdk!("templates/rust/step.cargo.lock")),
                (".gitignore", "/target\n"),
            ],
        ),
        Language::Python => (
            ("src/step.py", of_kind!(kind, "python", ".py")),
            &[
                (
                    "requirements.txt",
                    sdk!("templates/python/requirements.txt"),
                ),
                (".gitignore", "/target\n/.venv\n__pycache__\n"),
            ],
        ),
        Language::JavaScript => (
            ("src/step.js", of_kind!(kind, "js", ".js")),
            &[
                ("package.json", sdk!("templates/js/package.json")),
                ("package-lock.json", sdk!("templates/js/package-lock.json")),
                (".gitignore", "/target\n/node_modules\n"),
            ],
        ),
    };
    let kinds = if language == Language::Rust {
        String::new()
    } else {
        format!("kinds = [\"{kind}\"]\n")
    };
    let (format, described) = (project::FORMAT, of_kind!(kind, "kinds", ".step.toml"));
    let manifest = format!(
        "format = {format}\nname = \"{name}\"\nlanguage = \"{}\"\n{kinds}{described}",
        language.name()
    );
    let mut files = vec![
        source,
        (project::FILE, &manifest),
        ("tests/example.toml", of_kind!(kind, "kinds", ".case.toml")),
    ];
    files.extend(
        (kind == StepKind::Review)
            .then_some(("tests/plan.json", sdk!("templates/kinds/plan.json"))),
    );
    files.extend(others);
    // The suffix keeps a crate's name apart from its dependencies' and from Rust's keywords.
    let package = format!("name = \"{}-step\"", name.to_ascii_lowercase());
    let named = |(path, text): (&str, &str)| {
        let text = if path.starts_with("Cargo.") {
            text.replace("name = \"step\"", &package)
        } else {
            text.to_owned()
        };
        (path.to_owned(), text)
    };
    (source.0, files.into_iter().map(named).collect())
}

fn sdk(language: Language) -> Vec<File> {
    let mut files = vec![("wit/step.wit", include_str!("../../wit/step.wit"))];
    match language {
        Language::Rust => {
            files.push(("Cargo.toml", sdk!("templates/rust/sdk.toml")));
            files.extend(sdk_files!("rust/": "bindings.rs", "capabilities.rs", "exports.rs", "imports.rs", "inputs.rs"));
            files.extend(sdk_files!("rust/": "kinds.rs", "lib.rs", "plan.rs", "testing.rs"));
        }
        Language::Python => files.extend(sdk_files!("python/": "tfbox.py", "tfbox_main.py")),
        Language::JavaScript => files.extend(sdk_files!("js/": "host.d.ts", "main.js", "tfbox.js")),
    }
    files
}

/// The directory appears whole, or not at all.
fn write_all(dir: &Path, files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> io::Result<()> {
    let parent = dir.parent().unwrap_or(dir);
    fs::create_dir_all(parent)?;
    let scratch = tempfile::Builder::new()
        .prefix(".tfbox")
        .tempdir_in(parent)?;
    let staged = scratch.path().join("new");
    for (path, content) in files {
        let path = staged.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&staged))?;
        fs::write(path, content)?;
    }
    fs::rename(staged, dir)
}
