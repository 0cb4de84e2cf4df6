//! The host's settings: its environment, its directories and the programs that it names.
//!
//! The directories hold the user's cache, and what tfbox keeps for stacks outside their own.
//! Compiled code is checked only for damage, so it must be the user's alone, and steps can never
//! touch it.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::disk;
use super::environment::Environment;
use super::terminal::Terminal;
use crate::Error;

#[derive(Debug, Clone)]
pub(crate) struct HostSettings {
    pub environment: Environment,
    /// `None` if nothing names it and there is no home directory.
    pub cache_dir: Option<PathBuf>,
    /// It is apart from the cache, which people delete: rescued state may be the only copy.
    pub state_dir: Option<PathBuf>,
    pub temp_dir: PathBuf,
    /// The size past which providers are dropped from the cache.
    pub provider_cache_bytes: u64,
    /// Where components that were compiled ahead of time are, if anywhere.
    pub precompiled_dir: Option<PathBuf>,
    /// The CLIs that the embedder has named, by their flavor's name. With any, runs use no other.
    pub cli_paths: BTreeMap<&'static str, PathBuf>,
    /// The program that does the jobs that need a process of their own, if there is one.
    pub helper: Option<PathBuf>,
    /// Where programs may ask the user questions. With none, they cannot.
    pub terminal: Option<Terminal>,
}

/// A subdirectory of the cache.
#[derive(Clone, Copy)]
pub(crate) enum CachePart {
    Clis,
    Compiled,
    Downloads,
    Providers,
    Sources,
}

impl CachePart {
    const ALL: [Self; 5] = [
        Self::Clis,
        Self::Compiled,
        Self::Downloads,
        Self::Providers,
        Self::Sources,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Clis => "clis",
            Self::Compiled => "compiled",
            Self::Downloads => "downloads",
            Self::Providers => "providers",
            Self::Sources => "sources",
        }
    }
}

impl HostSettings {
    /// The default settings, for the calls that have no runtime to take them from.
    pub fn of_process() -> Self {
        Self::new(Environment::of_process())
    }

    /// The settings that `environment` implies.
    pub fn new(environment: Environment) -> Self {
        let absolute = |name| environment.path(name).filter(|path| path.is_absolute());
        let chosen = |ours, shared, usual| {
            let in_home = || environment.in_home(usual).filter(|path| path.is_absolute());
            absolute(ours).or_else(|| Some(absolute(shared).or_else(in_home)?.join("tfbox")))
        };

        Self {
            cache_dir: chosen("TFBOX_CACHE_DIR", "XDG_CACHE_HOME", ".cache"),
            state_dir: chosen("TFBOX_STATE_DIR", "XDG_STATE_HOME", ".local/state"),
            temp_dir: environment.get("TMPDIR").unwrap_or("/tmp".as_ref()).into(),
            provider_cache_bytes: 20 << 30,
            precompiled_dir: absolute("TFBOX_PRECOMPILED_DIR"),
            cli_paths: BTreeMap::new(),
            helper: None,
            terminal: None,
            environment,
        }
    }

    /// Whether runs may use only the CLIs that the embedder has named.
    pub fn names_clis(&self) -> bool {
        !self.cli_paths.is_empty()
    }

    /// Returns that directory of the cache, resolved, or says why there can be none.
    pub fn open_cache(&self, part: CachePart) -> Result<PathBuf, String> {
        let cache_dir = self
            .cache_dir
            .as_ref()
            .ok_or("there is no home directory")?;
        let wanted = cache_dir.join(part.name());
        self.open_private_dir(&wanted)
            .map_err(|cause| format!("{}: {cause}", wanted.display()))
    }

    /// Where a stack that is known by the directory `dir` has its files. It may not exist yet.
    pub fn dir_for_stack(&self, dir: &Path) -> Result<PathBuf, Error> {
        let stacks = self.stacks_dir().ok_or_else(|| {
            Error::system("keep a stack's files", "there is no home directory")
                .with_help("set TFBOX_STATE_DIR")
        })?;
        Ok(disk::locate(
            &stacks,
            &disk::digest(dir.as_os_str().as_encoded_bytes())[..32],
        ))
    }

    /// The last resort for records that no other directory takes.
    pub fn rescue_dir(&self) -> PathBuf {
        let user = rustix::process::geteuid().as_raw();
        self.temp_dir.join(format!("tfbox-rescued-{user}"))
    }

    /// The directories that no step may read or write, resolved, each with the reason.
    pub fn hidden_dirs(&self) -> Vec<(PathBuf, &'static str)> {
        let mut hidden = Vec::new();
        let mut hide = |dir: &Path, reason| hidden.push((disk::locate(dir, ""), reason));

        if let Some(dir) = &self.cache_dir {
            for part in CachePart::ALL {
                hide(&dir.join(part.name()), "steps and programs are kept there");
            }
        }
        if let Some(dir) = &self.precompiled_dir {
            hide(dir, "compiled steps are kept there");
        }
        if let Some(dir) = self.stacks_dir() {
            hide(&dir, "plans and state are kept there");
        }
        hide(&self.rescue_dir(), "plans and state are kept there");
        hidden
    }

    /// Creates the directory if need be, and returns it resolved, unless others could change it.
    pub fn open_private_dir(&self, path: &Path) -> io::Result<PathBuf> {
        disk::create_private_dir(path)?;
        let dir = path.canonicalize()?;
        let user = rustix::process::geteuid().as_raw();
        let metadata = dir.metadata()?;
        if metadata.uid() != user || metadata.mode() & 0o077 != 0 {
            return Err(io::Error::other("it must belong to you, with mode 0700"));
        }
        self.check_unshared(&dir).map(|()| dir)
    }

    /// Fails if anyone but this user and root can change what is at the resolved `path`. Whoever can
    /// rename a directory above it can put their own in its place.
    pub fn check_unshared(&self, path: &Path) -> io::Result<()> {
        let user = rustix::process::geteuid().as_raw();
        // A pod's volumes are open to all, and there is nobody else.
        let is_alone = self.environment.text("TFBOX_SOLE_USER") == Some("1");
        for ancestor in path.ancestors() {
            let metadata = ancestor.metadata()?;
            let open_to_all = metadata.mode() & 0o1002 == 0o002 && !is_alone;
            if open_to_all || ![0, user].contains(&metadata.uid()) {
                return Err(io::Error::other(format!(
                    "others can change {}",
                    ancestor.display()
                )));
            }
        }
        Ok(())
    }

    fn stacks_dir(&self) -> Option<PathBuf> {
        Some(self.state_dir.as_ref()?.join("stacks"))
    }
}
