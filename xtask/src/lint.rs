//! Lints what clippy does not reach: the layers, new projects, the examples, and other languages.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::paths::{root, target_dir};
use crate::process::{self, cargo, stdout};
use crate::{layers, tools};

const KINDS: [&str; 6] = ["vars", "backend", "files", "review", "outputs", "notify"];

/// The example steps, each with its language.
const EXAMPLES: [(&str, &str); 6] = [
    ("naming", "rust"),
    ("state", "rust"),
    ("comment", "rust"),
    ("vault", "rust"),
    ("cost", "python"),
    ("secret", "js"),
];

struct Linter {
    path: OsString,
    /// The directory that the linters are installed in.
    prefix: PathBuf,
    scratch: PathBuf,
}

pub fn run() -> Result<()> {
    layers::check()?;

    process::run(cargo().args(["build", "--locked"]))?;
    let prefix = tools::LINTERS.install()?;
    let own = [
        prefix.join("bin"),
        tools::CLIS.install()?.join("bin"),
        target_dir().join("debug"),
    ];
    let path = env::join_paths(
        own.into_iter()
            .chain(env::split_paths(&tools::install_toolchains()?)),
    )?;
    let linter = Linter {
        path,
        prefix,
        scratch: target_dir().join("lint"),
    };
    if linter.scratch.exists() {
        fs::remove_dir_all(&linter.scratch)?;
    }
    fs::create_dir_all(&linter.scratch)?;

    linter.run(root(), "shellcheck .ci/run")?;
    linter.run(root(), "terraform fmt -check -recursive examples benches")?;
    linter.run(root(), "ruff check --no-cache sdk examples tests")?;
    linter.run(root(), "biome lint --error-on-warnings sdk examples tests")?;

    for language in ["rust", "python", "js"] {
        for kind in KINDS {
            linter.check(
                &linter.new_project(&format!("{language}-{kind}"), kind, language)?,
                language,
            )?;
        }
    }

    for (name, language) in EXAMPLES {
        let project = linter.new_project(name, "vars", language)?;
        for file in fs::read_dir(root().join("examples/steps").join(name).join("src"))?.flatten() {
            if file.path().is_file() {
                fs::copy(file.path(), project.join("src").join(file.file_name()))?;
            }
        }
        linter.check(&project, language)?;
    }
    Ok(())
}

impl Linter {
    fn new_project(&self, name: &str, kind: &str, language: &str) -> Result<PathBuf> {
        stdout(&mut self.command(
            &self.scratch,
            &format!("tfbox step new {name} --kind {kind} --lang {language}"),
        ))?;
        Ok(self.scratch.join(name))
    }

    fn check(&self, project: &Path, language: &str) -> Result<()> {
        let lines: &[&str] = match language {
            "rust" => &[
                "cargo fmt --check",
                "cargo clippy --quiet --all-targets -- -D warnings",
                "cargo clippy --quiet --target wasm32-wasip2 -- -D warnings",
            ],
            // The bindings are those of a review, whose import in the entry point is conditional.
            "python" => &[
                "componentize-py --quiet -d sdk/wit -w review-step -w tfbox:script/interpreter bindings bindings",
                "mypy --strict --no-error-summary --follow-imports silent --cache-dir ../mypy src sdk",
            ],
            _ => {
                // The bundler runs in Node, whose types the linters do not bring.
                fs::write(project.join("node.d.ts"), "declare module \"node:*\";\n")?;
                &[
                    "tsc --noEmit --strict --allowJs --checkJs --target es2022 --module es2022 sdk/host.d.ts sdk/main.js src/step.js node.d.ts sdk/bundle.mjs",
                ]
            }
        };
        lines.iter().try_for_each(|line| self.run(project, line))
    }

    fn run(&self, dir: &Path, line: &str) -> Result<()> {
        process::run(&mut self.command(dir, line))
    }

    fn command(&self, dir: &Path, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or_default());
        command
            .args(words)
            .current_dir(dir)
            .env("PATH", &self.path)
            .env("MYPYPATH", "bindings");
        command
            .env("TF_CLI_CONFIG_FILE", "/dev/null")
            .env("CHECKPOINT_DISABLE", "1");
        // conda-forge's `tsc` finds itself by this.
        command.env("CONDA_PREFIX", &self.prefix);
        command.env("CARGO_TARGET_DIR", target_dir().join("steps"));
        command
    }
}
