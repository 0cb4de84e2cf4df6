//! One reconciliation's files. Dropping it removes them all.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::cluster::check_name;
use crate::control::Reporter;
use crate::os::archive::{self, Metadata};
use crate::os::{Scratch, disk};
use crate::report::Result;
use crate::{Error, Policy, Stack, terraform};

/// Upstream's runner writes the variables there, over the source's own.
pub(super) const VARIABLES_FILE: &str = "generated.auto.tfvars.json";

pub(super) struct Source {
    pub namespace: String,
    pub name: String,
    /// The root module's, resolved.
    pub dir: PathBuf,
    /// Knows every secret that the reconciliation has met.
    pub reporter: Reporter,
    /// The controller's text, which waits until the version, and so the file's name, is known.
    pub backend: Option<Vec<u8>>,
    pub cli_config: Option<PathBuf>,
    /// The files that came from Secrets, which no step may read.
    pub hidden: Vec<PathBuf>,
    /// Files outside the root, each with what it held before.
    borrowed: Vec<(PathBuf, Option<Vec<u8>>)>,
    root: Scratch,
    private: Scratch,
}

impl Source {
    /// It blocks. `tfctl break-glass` counts on the directory's name.
    pub fn unpack(
        namespace: &str,
        name: &str,
        tar_gz: &[u8],
        path: &str,
        reporter: Reporter,
    ) -> Result<Self> {
        check_name(namespace).and(check_name(name))?;
        let root = Scratch::replacing(&format!("{namespace}-{name}"))?;
        let unpacked = match tar_gz {
            [0x1f, 0x8b, ..] => archive::unpack(tar_gz, root.path(), Metadata::Kept),
            _ => Err(Error::invalid(
                "requires gzip-compressed body: gzip: invalid header",
            )),
        };
        unpacked.map_err(|error| error.at("failed to untar artifact, error"))?;
        let dir = clamp(root.path(), path).and_then(|dir| disk::open_dir(&dir));
        let dir = dir.map_err(|error| error.at("terraform path not found"))?;
        // The second would pass for state that this runner had failed to save.
        [VARIABLES_FILE, terraform::ERRORED]
            .iter()
            .try_for_each(|it| disk::remove(&dir.join(it)))?;
        Ok(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            backend: None,
            cli_config: None,
            hidden: Vec::new(),
            borrowed: Vec::new(),
            private: Scratch::new()?,
            dir,
            reporter,
            root,
        })
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Rescued state is kept where no clean-up takes it.
    pub fn stack(&self, policy: &Policy) -> Result<Stack> {
        let rescue_dir = self
            .root()
            .with_file_name(format!("rescued_{}_{}", self.namespace, self.name));
        let builder = Stack::from_dir(self.root()).path(&self.dir).policy(policy);
        builder.own_dirs(self.private.path(), &rescue_dir).open()
    }

    /// Writes a file that may hold secrets, in place of whatever has that name.
    pub fn write_hidden(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let is_program = path
            .symlink_metadata()
            .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o100 != 0);
        let mut write = || {
            if !path.starts_with(self.root.path()) {
                let before = fs::read(path).map(Some);
                let is_new = |cause: &io::Error| cause.kind() == io::ErrorKind::NotFound;
                let before =
                    before.or_else(|cause| if is_new(&cause) { Ok(None) } else { Err(cause) });
                self.borrowed.push((path.to_owned(), before?));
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

    /// The copy is for whoever breaks the glass. What gets applied is in memory.
    pub fn write_plan(&mut self, name: &str, plan: &[u8]) -> Result<()> {
        self.write_hidden(&self.dir.join(name), plan)
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        for (path, before) in self.borrowed.iter().rev() {
            let _ = match before {
                Some(content) => disk::replace_entry(path, content),
                None => fs::remove_file(path),
            };
        }
    }
}

/// Where `path` leads from the resolved directory `base`, taken for the top of the file system as
/// upstream takes it. A link that leaves `base` is an error.
pub(super) fn clamp(base: &Path, path: &str) -> Result<PathBuf> {
    let from_top = disk::normalize(Path::new("/"), path);
    let inside = from_top
        .components()
        .filter(|it| matches!(it, Component::Normal(_)));
    let reached = disk::follow(&base.join(PathBuf::from_iter(inside)));
    let reached = reached.ok().filter(|it| it.starts_with(base));
    reached.ok_or_else(|| Error::invalid(format!("`{path:.200}` leads out of {}", base.display())))
}
