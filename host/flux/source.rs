//! One reconciliation's files. Dropping it removes them all.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::root::Root;
use crate::control::Reporter;
use crate::os::{HostSettings, Scratch, disk};
use crate::report::Result;
use crate::{Error, Policy, Stack, terraform};

/// Upstream's runner writes the variables to this file, over the source's own.
pub(super) const VARIABLES_FILE: &str = "generated.auto.tfvars.json";

/// The unpacked archive of a Flux source, and the files that the controller has added to it.
pub(super) struct Source {
    pub namespace: String,
    pub name: String,
    /// The root module's directory, with links resolved.
    pub dir: PathBuf,
    /// This reporter knows every secret that the reconciliation has met.
    pub reporter: Reporter,
    /// The backend's configuration as the controller sent it. It is written only once the
    /// controller's version, and so the file's name, is known.
    pub backend: Option<Vec<u8>>,
    pub cli_config: Option<PathBuf>,
    /// The files that came from Secrets, which no step may read.
    pub hidden: Vec<PathBuf>,
    /// The files written outside the root, each with what it held before. A drop restores them.
    outside_files: Vec<(PathBuf, Option<Vec<u8>>)>,
    root: Root,
    private: Scratch,
}

impl Source {
    /// Opens the module at `path` in the unpacked `root`.
    pub fn open(
        host: &HostSettings,
        namespace: &str,
        name: &str,
        root: Root,
        path: &str,
        reporter: Reporter,
    ) -> Result<Self> {
        let dir = clamp(root.path(), path).and_then(|dir| disk::open_dir(&dir));
        let dir = dir.map_err(|error| error.at("terraform path not found"))?;

        // An errored state in the archive would pass for state that this runner had failed to save.
        for file_name in [VARIABLES_FILE, terraform::ERRORED] {
            disk::remove(&dir.join(file_name))?;
        }

        Ok(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            backend: None,
            cli_config: None,
            hidden: Vec::new(),
            outside_files: Vec::new(),
            private: Scratch::new_in(&host.temp_dir)?,
            dir,
            reporter,
            root,
        })
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Opens the source as a stack. Its rescued state is kept beside the root, where no clean-up
    /// takes it.
    pub fn stack(&self, policy: &Policy) -> Result<Stack> {
        let rescue_dir = self
            .root()
            .with_file_name(format!("rescued_{}_{}", self.namespace, self.name));
        let builder = Stack::from_dir(self.root())
            .path(&self.dir)
            .policy(policy)
            .tenant(&self.namespace);
        builder.own_dirs(self.private.path(), &rescue_dir).open()
    }

    /// Writes a file that may hold secrets, in place of whatever has that name.
    pub fn write_hidden(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let is_program = path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o100 != 0);

        let mut write = || {
            if !path.starts_with(self.root.path()) {
                let before = match fs::read(path) {
                    Ok(before) => Some(before),
                    Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
                    Err(cause) => return Err(cause),
                };
                self.outside_files.push((path.to_owned(), before));
            }
            disk::create_private_dir(path.parent().unwrap_or(path))?;
            disk::write_private(path, content)?;
            fs::set_permissions(
                path,
                Permissions::from_mode(if is_program { 0o700 } else { 0o600 }),
            )
        };
        write().map_err(|cause| Error::file("write", path, cause))?;

        self.hidden.push(path.to_owned());
        Ok(())
    }

    /// Writes a copy of a plan for whoever breaks the glass. The plan that gets applied is in
    /// memory.
    pub fn write_plan(&mut self, name: &str, plan: &[u8]) -> Result<()> {
        self.write_hidden(&self.dir.join(name), plan)
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        for (path, before) in self.outside_files.iter().rev() {
            let _ = match before {
                Some(content) => disk::replace_entry(path, content),
                None => fs::remove_file(path),
            };
        }
    }
}

/// Returns where `path` leads from the resolved directory `base`. As upstream does, it takes `base`
/// for the top of the file system. A link that leaves `base` is an error.
pub(super) fn clamp(base: &Path, path: &str) -> Result<PathBuf> {
    let from_top = disk::normalize(Path::new("/"), path);
    let inside = from_top
        .components()
        .filter(|part| matches!(part, Component::Normal(_)));
    let reached = disk::follow(&base.join(inside.collect::<PathBuf>()));
    let reached = reached.ok().filter(|reached| reached.starts_with(base));
    reached.ok_or_else(|| Error::invalid(format!("`{path:.200}` leads out of {}", base.display())))
}
