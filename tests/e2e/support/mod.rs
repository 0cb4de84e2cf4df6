//! A scratch stack, and ways to run tfbox and the plain CLI in it.

pub mod archive;
pub mod background;
pub mod clis;
pub mod cloud;
pub mod embedded;
pub mod flux;
pub mod http_backend;
pub mod plans;
pub mod policy;
pub mod publisher;
pub mod registry;
pub mod relay;
pub mod repository;
pub mod resources;
pub mod servers;
pub mod services;
pub mod terminal;
pub mod web;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub const SECRET: &str = "tok-5521-fake";
pub const DB: &str = "resource \"terraform_data\" \"db\" {}\n";

/// Declares the secret `token`, which every [`Stack`] has in its environment.
pub const TOKEN: &str = "[secrets.token]\nfrom = { env = \"TOKEN\" }\n";
pub const TOKEN_TO_VAR: &str =
    "[secrets.token]\nfrom = { env = \"TOKEN\" }\nto = { var = \"token\" }\n";

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn provided(name: &str) -> PathBuf {
    env::var_os(name)
        .expect("run this test through `cargo xtask test`")
        .into()
}

pub fn tool(path: &str) -> PathBuf {
    provided("TFBOX_TEST_TOOLS").join(path)
}

pub fn guest(name: &str) -> PathBuf {
    provided("TFBOX_TEST_GUESTS").join(format!("{name}.wasm"))
}

/// A probe of the five kinds of WIT 1.0.0, which is never built again.
pub fn frozen_step() -> Vec<u8> {
    fs::read(checkout().join("tests/formats/step-1.0.0.wasm")).unwrap()
}

/// A `[[step]]` that runs the scripts in `config`. Both arguments are the insides of inline tables.
pub fn probe(name: &str, config: &str, allow: &str) -> String {
    guest_step("probe", name, config, allow)
}

fn guest_step(component: &str, name: &str, config: &str, allow: &str) -> String {
    let path = guest(component);
    format!(
        "[[step]]\nname = \"{name}\"\nuse = {path:?}\nconfig = {{ {config} }}\nallow = {{ {allow} }}\n"
    )
}

pub fn export(format: &str, path: &str, more_allowed: &str) -> String {
    format!(
        "[[step]]\nname = \"export-{format}\"\nuse = \"builtin:export\"\n\
         config = {{ format = \"{format}\", path = \"{path}\" }}\nallow = {{ write = [\"{path}\"], {more_allowed} }}\n"
    )
}

/// A variable, and an output of the same name that returns it.
pub fn echo(name: &str) -> String {
    format!("variable \"{name}\" {{ type = any }}\noutput \"{name}\" {{ value = var.{name} }}\n")
}

pub fn echo_sensitive(name: &str) -> String {
    format!(
        "variable \"{name}\" {{ sensitive = true }}\n\
         output \"{name}\" {{\n  value = var.{name}\n  sensitive = true\n}}\n"
    )
}

/// A directory called `stack`, inside a scratch directory that is also the run's `TMPDIR`.
pub struct Stack {
    pub dir: PathBuf,
    pub env: BTreeMap<String, OsString>,
    /// The build of tfbox that is run.
    pub program: PathBuf,
    scratch: TempDir,
}

impl Stack {
    pub fn new(module: &str, configuration: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let tools = env::var_os("TFBOX_TEST_TOOLS").map(PathBuf::from);
        let inherited = env::var_os("PATH").unwrap();
        let path = tools
            .iter()
            .map(|it| it.join("clis/bin"))
            .chain(env::split_paths(&inherited));
        let env = [
            ("PATH", env::join_paths(path).unwrap()),
            ("HOME", env::var_os("HOME").unwrap_or_default()),
            ("TMPDIR", root.clone().into()),
            ("TFBOX_CACHE_DIR", env!("CARGO_TARGET_TMPDIR").into()),
            ("TFBOX_STATE_DIR", root.join("kept").into()),
            ("TF_CLI_CONFIG_FILE", root.join("cli.tfrc").into()),
            ("DOCKER_CONFIG", root.join("docker").into()),
            ("CHECKPOINT_DISABLE", "1".into()),
            ("TFBOX_OFFLINE", "1".into()),
            ("TOKEN", SECRET.into()),
        ];
        let stack = Self {
            dir: root.join("stack"),
            env: env.map(|(name, it)| (name.to_owned(), it)).into(),
            program: env!("CARGO_BIN_EXE_tfbox").into(),
            scratch,
        };
        let mirror = tools.unwrap_or(root).join("mirror");
        stack.write(
            "../cli.tfrc",
            format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
        );
        stack.write("main.tf", module).configure(configuration);
        stack
    }

    pub fn with_env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    /// For a test that minds what is in the cache, or would fill the shared one.
    pub fn with_own_cache(self) -> Self {
        let cache = self.scratch.path().join("cache");
        self.with_env("TFBOX_CACHE_DIR", cache)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn configure(&self, configuration: &str) -> &Self {
        self.write("tfbox.toml", configuration)
    }

    pub fn link(&self, path: &str, target: &str) -> &Self {
        std::os::unix::fs::symlink(target, self.dir.join(path)).unwrap();
        self
    }

    pub fn make_executable(&self, path: &str) -> &Self {
        fs::set_permissions(self.dir.join(path), PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    /// A file, or a directory with all in it.
    pub fn remove(&self, path: &str) -> &Self {
        let path = self.dir.join(path);
        fs::remove_file(&path)
            .or_else(|_| fs::remove_dir_all(&path))
            .unwrap();
        self
    }

    /// Moves the directory, as when a checkout is renamed.
    pub fn moved(mut self) -> Self {
        let place = self.dir.with_added_extension("moved");
        fs::rename(&self.dir, &place).unwrap();
        self.dir = place;
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap_or_else(|cause| panic!("{path}: {cause}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.dir.join(path).symlink_metadata().is_ok()
    }

    pub fn mode(&self, path: &str) -> u32 {
        self.dir.join(path).metadata().unwrap().permissions().mode() & 0o777
    }

    /// The files in the scratch directory that hold `text`. It panics unless all could be searched.
    #[track_caller]
    pub fn files_holding(&self, text: &str) -> Vec<String> {
        let mut grep = Command::new("grep");
        let found = Ran::of(
            grep.args(["-rlF", "-e", text])
                .current_dir(self.scratch.path()),
        );
        // grep exits with 1 if it has found nothing.
        assert!(
            matches!(found.code, Some(0 | 1)),
            "grep failed:\n{}",
            found.text()
        );

        let mut names: Vec<_> = found.stdout.lines().map(str::to_owned).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.dir)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    /// `line` is split at spaces.
    pub fn tfbox_command(&self, line: &str) -> Command {
        let mut command = self.command(&self.program);
        command.args(line.split_whitespace());
        command
    }

    pub fn tfbox(&self, line: &str) -> Ran {
        Ran::of(&mut self.tfbox_command(line))
    }

    /// Runs each line, and lays out what it printed and how it ended, for a snapshot.
    pub fn transcript(&self, lines: &[&str]) -> String {
        let mut transcript = String::new();
        for line in lines {
            // Whether a step must be compiled first depends on which tests have run before.
            self.tfbox(line);
            let ran = self.tfbox(line);
            transcript += &format!(
                "$ tfbox {line}\n{}[exit {}]\n\n",
                ran.text(),
                ran.code.unwrap()
            );
        }
        transcript.replace(&*self.dir.to_string_lossy(), "STACK")
    }

    pub fn apply(&self) -> Ran {
        self.tfbox("apply --auto-approve")
    }

    /// Runs the CLI that tfbox would choose, with no tfbox.
    pub fn plain(&self, line: &str) -> Ran {
        let has_terraform =
            env::split_paths(&self.env["PATH"]).any(|dir| dir.join("terraform").is_file());
        let is_tofu = !has_terraform
            || (self.has("tfbox.toml") && self.read("tfbox.toml").contains("cli = \"tofu\""));
        Ran::of(
            self.command(if is_tofu { "tofu" } else { "terraform" })
                .args(line.split(' ')),
        )
    }

    /// An output as the plain CLI gives it, as JSON text.
    #[track_caller]
    pub fn output(&self, name: &str) -> String {
        self.plain(&format!("output -json {name}"))
            .succeeds()
            .stdout
            .trim_end()
            .to_owned()
    }

    /// The addresses in the state, as the plain CLI lists them. It panics if the CLI fails, unless
    /// that is because there is no state at all.
    #[track_caller]
    pub fn resources(&self) -> Vec<String> {
        let listed = self.plain("state list");
        if listed.code == Some(1) && listed.stderr.contains("No state file was found") {
            return Vec::new();
        }
        listed
            .succeeds()
            .stdout
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// The value that `render` shows for a variable.
    #[track_caller]
    pub fn rendered(&self, name: &str) -> Value {
        self.tfbox("render --json").succeeds().json()["variables"][name]["value"].take()
    }
}

/// A finished command. Each check returns it, so that checks chain.
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(
        Output {
            status,
            stdout,
            stderr,
        }: Output,
    ) -> Self {
        Self {
            code: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command
            .output()
            .unwrap_or_else(|cause| panic!("{command:?}: {cause}"))
            .into()
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "it printed:\n{:.4000}", self.text());
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Exits with 1, and gives `reason`.
    #[track_caller]
    pub fn fails(self, reason: &str) -> Self {
        self.exits(1).says(reason)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.text().contains(text),
            "{text:?} is missing from:\n{:.4000}",
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.text().contains(text),
            "{text:?} is in:\n{:.4000}",
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|cause| panic!("{cause} in:\n{}", self.text()))
    }

    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn last_event(&self) -> Value {
        self.events().pop().unwrap()
    }
}
