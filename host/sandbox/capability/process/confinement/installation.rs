//! Finds what a program needs to run, beyond the system's files.
//!
//! It goes by where the program, its links and its interpreter lie, and runs nothing. Only the
//! usual parts of an installation count, since tools keep settings and tokens beside them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::git;
use crate::os::{disk, restriction};
use crate::sandbox::Scope;

/// The parts of any installation that has a `bin`.
const PARTS: [&str; 5] = ["bin", "sbin", "lib", "lib64", "libexec"];

/// The kinds of installation, each with the entries that tell it and the further parts that it has.
#[rustfmt::skip]
const KINDS: [(&[&str], &[&str]); 4] = [
    (&["pyvenv.cfg"], &["pyvenv.cfg", "share"]),
    (&["conda-meta"], &["share", "ssl/cacert.pem", "ssl/openssl.cnf"]),
    (&["Cellar", "opt"], &["Cellar", "opt", "share"]),
    // pyenv, tfenv and their like.
    (&["libexec", "versions"], &["versions", "version", "shims", "plugins", "pyenv.d", "rbenv.d"]),
];

/// Directories in the home that all programs share.
const COMMON: [&str; 5] = [".local/share", ".local/state", ".config", ".cache", ".ssh"];

const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

/// The installations of some programs. An error completes "it cannot start, since ...".
#[derive(Clone)]
pub(super) struct Installations<'a> {
    scope: &'a Scope,
    /// Files and directories, resolved.
    pub readable: BTreeSet<PathBuf>,
    /// The programs that were found on the host's `PATH`, by name.
    on_path: BTreeMap<String, PathBuf>,
    /// Where `pip install --user` has put one of the programs.
    pub python_user_base: Option<PathBuf>,
    seen: BTreeSet<PathBuf>,
}

/// The program that a script's `#!` line names.
pub(super) struct Interpreter {
    pub name: String,
    path: PathBuf,
}

impl<'a> Installations<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        Self {
            scope,
            readable: BTreeSet::new(),
            on_path: BTreeMap::new(),
            python_user_base: None,
            seen: BTreeSet::new(),
        }
    }

    /// Adds the program `name`, which is at `path`.
    pub fn add(&mut self, name: &str, path: &Path) -> Result<(), String> {
        if !name.contains('/') {
            self.on_path.insert(name.to_owned(), path.to_owned());
        }
        if !self.seen.insert(path.to_owned()) {
            return Ok(());
        }

        let hops = hops(path);
        if let Some(hop) = hops.iter().find(|hop| self.is_tenants(hop)) {
            return Err(format!("{} is a tenant's file", hop.display()));
        }
        let file = disk::resolve(path);
        self.allow(&file)?;
        for hop in hops.iter().filter(|hop| !restriction::is_system(hop)) {
            self.add_around(hop)?;
        }
        self.interpreter_of(&file)?
            .map_or(Ok(()), |it| self.add_interpreter(&it))
    }

    pub fn add_interpreter(&mut self, interpreter: &Interpreter) -> Result<(), String> {
        self.add(&interpreter.name, &interpreter.path)
    }

    /// Whether the interpreter can run with what has been added.
    pub fn has(&self, interpreter: &Interpreter) -> bool {
        self.can_read(&interpreter.path)
    }

    /// The interpreter of `file`, if it is a script.
    pub fn interpreter_of(&self, file: &Path) -> Result<Option<Interpreter>, String> {
        let mut start = Vec::new();
        let _ = fs::File::open(file).and_then(|it| it.take(256).read_to_end(&mut start));
        let start = String::from_utf8_lossy(&start);
        let Some(line) = start.strip_prefix("#!").and_then(|it| it.lines().next()) else {
            return Ok(None);
        };

        let mut words = line.split_whitespace();
        let name = match words.next() {
            Some("/usr/bin/env" | "/bin/env") => {
                words.find(|word| !word.starts_with('-') && !word.contains('='))
            }
            first => first,
        };
        let Some(name) = name else { return Ok(None) };

        let environment = &self.scope.host.environment;
        let path = environment
            .find_program(name, &self.scope.protected_paths.root)
            .ok_or_else(|| format!("its interpreter `{name}` is not installed"))?;
        let name = name.to_owned();
        Ok(Some(Interpreter { name, path }))
    }

    /// The `PATH` on which a program finds the others, as it would on the host's. Those whose
    /// directory it cannot read get a link in `links_dir`.
    pub fn search_path(&self, links_dir: &Path) -> OsString {
        for (name, path) in &self.on_path {
            if !path.parent().is_some_and(|dir| self.can_read(dir)) {
                // An earlier program of the call may have made the same link.
                let _ = std::os::unix::fs::symlink(path, links_dir.join(name));
            }
        }

        let hosts = self.scope.host.environment.search_path();
        let own = self.readable.iter().filter(|dir| dir.ends_with("bin"));
        let others = hosts
            .chain(own.cloned())
            .chain(SYSTEM_PATH.map(PathBuf::from))
            .filter(|dir| self.can_read(dir));

        let mut dirs = vec![links_dir.to_owned()];
        for dir in others {
            if !dirs.contains(&dir) {
                dirs.push(dir);
            }
        }
        dirs.retain(|dir| env::join_paths([dir]).is_ok());
        env::join_paths(dirs).unwrap_or_default()
    }

    /// Adds the installation in which a program, or a link to it, lies.
    fn add_around(&mut self, program: &Path) -> Result<(), String> {
        let named = |name: &str| {
            let dirs = program.ancestors().skip(1);
            dirs.filter(|dir| dir.ends_with(name)).last()
        };
        if let Some(modules) = named("node_modules") {
            return self.allow(modules);
        }
        if let Some(prefix) = named("Cellar").and_then(Path::parent) {
            self.add_prefix(prefix, program)?;
        }

        let dir = program.parent().unwrap_or(program);
        let prefix = dir.parent().unwrap_or(dir);
        match dir.file_name().and_then(OsStr::to_str) {
            Some("shims") if !prefix.join("versions").is_dir() => Err(format!(
                "{} is a version manager's shim, which needs the manager's own settings",
                program.display()
            )),
            Some("bin" | "sbin" | "libexec" | "shims") => self.add_prefix(prefix, program),
            _ => Ok(()),
        }
    }

    fn add_prefix(&mut self, prefix: &Path, program: &Path) -> Result<(), String> {
        let has = |entry: &&str| prefix.join(entry).exists();
        let kinds = KINDS.iter().filter(|(signs, _)| signs.iter().all(has));
        let further: Vec<_> = kinds.flat_map(|(_, parts)| *parts).collect();

        if self.in_home(".local").is_some_and(|local| local == prefix) {
            return self.add_python_user_base(prefix, program);
        }
        // What lies in the repository is the user's work, unless it is plainly an installation.
        let is_work = further.is_empty() && prefix.starts_with(self.repository());
        let is_shared = (further.is_empty() && prefix.components().count() <= 2)
            || self.homes().iter().any(|home| home.starts_with(prefix));
        if is_work || is_shared {
            return Ok(());
        }

        let own_data = Path::new("share").join(program.file_name().unwrap_or_default());
        let parts = PARTS.iter().chain(further).map(Path::new);
        for part in parts.chain([&*own_data]) {
            self.allow(&disk::resolve(&prefix.join(part)))?;
        }
        match base_python(prefix) {
            Some(python) => self.add(&python.to_string_lossy(), &python),
            None => Ok(()),
        }
    }

    fn add_python_user_base(&mut self, base: &Path, program: &Path) -> Result<(), String> {
        let is_python = |it: Interpreter| it.name.contains("python");
        if program.is_symlink() || !self.interpreter_of(program)?.is_some_and(is_python) {
            return Ok(());
        }
        for entry in base.join("lib").read_dir().into_iter().flatten().flatten() {
            self.allow(&disk::resolve(&entry.path().join("site-packages")))?;
        }
        self.python_user_base = Some(base.to_owned());
        Ok(())
    }

    /// Makes a resolved path readable, if it exists. Landlock cannot carve a hole in a directory.
    fn allow(&mut self, path: &Path) -> Result<(), String> {
        if !path.exists() || restriction::is_system(path) {
            return Ok(());
        }
        let shown = path.display();
        if let Some(reason) = self.scope.protected_paths.forbids_reading_below(path) {
            return Err(format!("it needs {shown}, which is protected: {reason}"));
        }

        let temp_dir = disk::locate(&self.scope.host.temp_dir, "");
        let mut private = self.homes().into_iter().chain([temp_dir]);
        if let Some(held) = private.find(|private| private.starts_with(path)) {
            return Err(format!("it needs {shown}, which holds {}", held.display()));
        }
        if self.is_tenants(path) {
            return Err(format!("{shown} is a tenant's file"));
        }
        self.readable.insert(path.to_owned());
        Ok(())
    }

    fn can_read(&self, path: &Path) -> bool {
        let path = disk::resolve(path);
        restriction::is_system(&path) || self.readable.iter().any(|it| path.starts_with(it))
    }

    /// A tenant's links and `#!` lines could lead to anything.
    fn is_tenants(&self, path: &Path) -> bool {
        let root = self.scope.protected_paths.tenant_root.as_ref();
        root.is_some_and(|root| path.starts_with(root))
    }

    /// The directories that hold much else than a program.
    fn homes(&self) -> Vec<PathBuf> {
        let in_home = COMMON.into_iter().chain([""]);
        let mut homes: Vec<_> = in_home.filter_map(|name| self.in_home(name)).collect();
        homes.push(self.scope.protected_paths.root.clone());
        homes
    }

    fn in_home(&self, name: &str) -> Option<PathBuf> {
        Some(disk::locate(self.scope.host.environment.home()?, name))
    }

    /// The stack's repository, or else its directory. A repository of the home's files does not count.
    fn repository(&self) -> &Path {
        let root = &self.scope.protected_paths.root;
        let is_home = |top: &Path| self.in_home("").is_some_and(|home| home == top);
        git::top(root).filter(|top| !is_home(top)).unwrap_or(root)
    }
}

/// A file and each link on the way to it, in their resolved directories.
fn hops(path: &Path) -> Vec<PathBuf> {
    let settle = |path: PathBuf| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let next = |hop: &PathBuf| settle(hop.parent()?.join(hop.read_link().ok()?));
    std::iter::successors(settle(path.to_owned()), next)
        .take(MAX_LINKS)
        .collect()
}

/// The interpreter from which a virtual environment was made. Its own may be a copy of that.
fn base_python(prefix: &Path) -> Option<PathBuf> {
    let settings = disk::read_text(prefix, "pyvenv.cfg").ok()?;
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    let (_, home) = pairs.find(|(key, _)| key.trim() == "home")?;
    ["python3", "python"]
        .map(|name| Path::new(home.trim()).join(name))
        .into_iter()
        .find(|python| python.is_absolute() && python.is_file())
}
