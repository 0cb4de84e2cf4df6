//! The environment variables that the library reads, and that its children inherit.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fmt};

use super::disk;

/// A snapshot of environment variables. Clones share it, and the default is empty.
#[derive(Clone, Default)]
pub(crate) struct Environment {
    variables: Arc<BTreeMap<OsString, OsString>>,
    home: Option<Arc<Path>>,
}

impl Environment {
    /// This is the only place where the library reads the process's environment.
    pub fn of_process() -> Self {
        Self {
            variables: Arc::new(env::vars_os().collect()),
            // With no `HOME`, this asks the system's list of users.
            home: env::home_dir().map(Arc::from),
        }
    }

    /// An environment of just these variables. Its home directory is its `HOME`.
    pub fn new(variables: BTreeMap<OsString, OsString>) -> Self {
        let mut environment = Self {
            variables: Arc::new(variables),
            home: None,
        };
        environment.home = environment.path("HOME").map(Arc::from);
        environment
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
    }

    /// The variable's value, if it is set and is UTF-8.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.to_str()
    }

    /// The variable's value, if it is set and is not empty.
    pub fn non_empty(&self, name: &str) -> Option<&OsStr> {
        self.get(name).filter(|value| !value.is_empty())
    }

    /// The path that the variable names, if it is set and is not empty.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.non_empty(name).map(PathBuf::from)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.variables.iter()
    }

    pub fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// The path `name` in the home directory, if there is such a directory.
    pub fn in_home(&self, name: &str) -> Option<PathBuf> {
        Some(self.home()?.join(name))
    }

    /// Finds a program as a shell would, except that relative entries of `PATH` are ignored: they
    /// would let the stack's own files stand in for it.
    pub fn find_program(&self, name: &str, base: &Path) -> Option<PathBuf> {
        let runnable = |path: &PathBuf| {
            path.metadata().is_ok_and(|metadata| {
                metadata.is_file() && metadata.permissions().mode() & 0o111 != 0
            })
        };
        if name.contains('/') {
            return Some(disk::normalize(base, name)).filter(runnable);
        }
        self.search_path().map(|dir| dir.join(name)).find(runnable)
    }

    /// The absolute entries of `PATH`.
    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        env::split_paths(self.get("PATH").unwrap_or_default()).filter(|dir| dir.is_absolute())
    }

    /// A command that starts `program` with exactly these variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        self.give_to(&mut command);
        command
    }

    /// Replaces all of the command's variables with these.
    pub fn give_to(&self, command: &mut Command) {
        command.env_clear().envs(self.iter());
    }
}

/// Leaves out the values, which may be secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.variables.keys()).finish()
    }
}
