//! The files that tfbox writes into a step's project: its templates and its SDK.

use std::path::Path;
use std::{fs, io};

use super::project::{self, Language, Project};
use crate::report::Result;
use crate::{Error, StepKind};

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
            StepKind::Notify => sdk!("templates/", $dir, "/notify", $ending),
        }
    };
}

/// The WIT that Python and JavaScript need besides `tfbox:step`.
const SCRIPT_WIT: [File; 3] = [
    ("wit/deps/http.wit", sdk!("script/http.wit")),
    ("wit/deps/io.wit", sdk!("script/io.wit")),
    ("wit/deps/script.wit", sdk!("script/script.wit")),
];

/// Writes this tfbox's SDK into a project that has none, which is also how one is upgraded.
pub(super) fn restore_sdk(project: &Project) -> Result<()> {
    let dir = project.dir.join("sdk");
    if dir.symlink_metadata().is_ok() {
        return Ok(());
    }
    write_all(&dir, &sdk(project.language)).map_err(|cause| Error::file("create", &dir, cause))
}

/// Returns the path of the step's source, and all the files of a new project other than its SDK.
pub(super) fn project_files(
    name: &str,
    kind: StepKind,
    language: Language,
) -> (&'static str, Vec<(String, String)>) {
    let (source, others) = language_files(kind, language);
    let manifest = manifest(name, kind, language);

    let mut files = vec![
        source,
        (project::FILE, &manifest),
        ("tests/example.toml", of_kind!(kind, "kinds", ".case.toml")),
    ];
    if kind == StepKind::Review {
        files.push(("tests/plan.json", sdk!("templates/kinds/plan.json")));
    }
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

/// The step's source, and the other files that its language needs.
fn language_files(kind: StepKind, language: Language) -> (File, &'static [File]) {
    match language {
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
    }
}

/// The text of `step.toml`.
fn manifest(name: &str, kind: StepKind, language: Language) -> String {
    let kinds = if language == Language::Rust {
        String::new()
    } else {
        format!("kinds = [\"{kind}\"]\n")
    };
    let format = project::FORMAT;
    let described = of_kind!(kind, "kinds", ".step.toml");
    format!(
        "format = {format}\nname = \"{name}\"\nlanguage = \"{}\"\n{kinds}{described}",
        language.name()
    )
}

/// The SDK's files for a language, with their paths below `sdk/`.
pub(super) fn sdk(language: Language) -> Vec<File> {
    let mut files = vec![("wit/step.wit", include_str!("../../wit/step.wit"))];
    match language {
        Language::Rust => {
            files.push(("Cargo.toml", sdk!("templates/rust/sdk.toml")));
            files.extend(sdk_files!("rust/": "aliases.rs", "bindings.rs", "capabilities.rs", "exports.rs", "http.rs"));
            files.extend(
                sdk_files!("rust/": "imports.rs", "inputs.rs", "kinds.rs", "lib.rs", "notice.rs"),
            );
            files.extend(sdk_files!("rust/": "plan.rs", "testing.rs", "wasi_http.rs"));
        }
        Language::Python => {
            files.extend(SCRIPT_WIT);
            files.extend(sdk_files!("python/": "tfbox/__init__.py", "tfbox/http.py"));
            files.extend(sdk_files!("python/": "tfbox_main.py", "tfbox_modules.py"));
            files.extend(sdk_files!("python/": "tfbox_program.py", "tfbox_requests.py"));
            files.extend(sdk_files!("python/": "tfbox_stdlib.py"));
        }
        Language::JavaScript => {
            files.extend(SCRIPT_WIT);
            files.extend(sdk_files!("js/": "bundle.mjs", "to-script.mjs"));
            files.extend(sdk_files!("js/": "fetch.js", "host.d.ts", "http.js", "main.js"));
            files.extend(sdk_files!("js/": "program.js", "requests.js", "tfbox.js"));
        }
    }
    files
}

/// Creates `dir` with these files. The directory appears whole, or not at all.
pub(super) fn write_all(
    dir: &Path,
    files: &[(impl AsRef<Path>, impl AsRef<[u8]>)],
) -> io::Result<()> {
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
