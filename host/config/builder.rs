//! How a stack is opened: where its files are, who is trusted, and what the embedder supplies.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use serde::Serialize;

use super::document::Document;
use super::rescue_store::{RescueStore, SharedRescueStore};
use super::{Opener, Policy, Stack};
use crate::os::{HostSettings, Scratch, archive, disk};
use crate::report::Result;
use crate::secret::SharedStore;
use crate::{Error, SecretStore};

/// A [`Stack`] that is not open yet. By default it lies at the top of its source, is configured by
/// its own `tfbox.toml`, and is held to the empty [`Policy`].
#[must_use]
pub struct StackBuilder {
    root: PathBuf,
    unpacked: Option<Arc<Scratch>>,
    path: PathBuf,
    policy: Option<Policy>,
    config: Option<Result<Document>>,
    store: Option<SharedStore>,
    rescue_store: Option<SharedRescueStore>,
    tenant: Option<String>,
    state_dir: Option<PathBuf>,
    /// The directory for the ledger, and the one for rescued state.
    own_dirs: Option<(PathBuf, PathBuf)>,
}

impl Stack {
    /// Begins a stack in the directory `root`, which none of its paths may leave. It runs in place.
    pub fn from_dir(root: impl Into<PathBuf>) -> StackBuilder {
        StackBuilder {
            root: root.into(),
            unpacked: None,
            path: PathBuf::new(),
            policy: Some(Policy::default()),
            config: None,
            store: None,
            rescue_store: None,
            tenant: None,
            state_dir: None,
            own_dirs: None,
        }
    }

    /// Begins a stack by unpacking a tar.gz, which blocks. Its private directory goes when the stack
    /// and its runs do, so an apply needs a backend or a [`state_dir`](StackBuilder::state_dir).
    ///
    /// The archive may hold 512 MiB in 100,000 entries: files, directories, and links that stay inside.
    /// It goes into the process's temporary directory; [`Runtime::unpack`](crate::Runtime::unpack)
    /// uses a runtime's.
    pub fn from_archive(tar_gz: impl Read) -> Result<StackBuilder> {
        // A runtime sweeps only its own temporary directory, which may be another.
        static SWEPT: Once = Once::new();
        let host = HostSettings::of_process();
        SWEPT.call_once(|| Scratch::sweep(&host.temp_dir));
        Self::unpack(&host, tar_gz)
    }

    pub(crate) fn unpack(host: &HostSettings, tar_gz: impl Read) -> Result<StackBuilder> {
        let scratch = Scratch::new_in(&host.temp_dir)?;
        let root = scratch.path().join("source");
        disk::create_private_dir(&root).map_err(|cause| Error::file("create", &root, cause))?;
        archive::unpack(tar_gz, &root, archive::Metadata::Dropped)?;
        Ok(StackBuilder {
            unpacked: Some(scratch.into()),
            ..Self::from_dir(root)
        })
    }

    /// Opens `dir` with no policy: short for [`from_dir`](Self::from_dir),
    /// [`trusted`](StackBuilder::trusted) and [`open`](StackBuilder::open).
    pub fn open_trusted(dir: impl AsRef<Path>) -> Result<Self> {
        Self::from_dir(dir.as_ref()).trusted().open()
    }
}

impl StackBuilder {
    /// The root module's directory, from the top of the source.
    pub fn path(self, path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            ..self
        }
    }

    /// Takes the stack's configuration and module as a request, which `policy` bounds.
    pub fn policy(self, policy: &Policy) -> Self {
        Self {
            policy: Some(policy.clone()),
            ..self
        }
    }

    /// Trusts the stack as a Makefile is trusted: it can grant steps anything that this process can
    /// do, and its CLI runs unconfined, with the runtime's environment.
    pub fn trusted(self) -> Self {
        Self {
            policy: None,
            ..self
        }
    }

    /// Takes `config`, which has the keys of `tfbox.toml`, in place of that file. The policy bounds
    /// it just the same.
    pub fn config(self, config: &impl Serialize) -> Self {
        Self {
            config: Some(Document::from_value("the configuration", config)),
            ..self
        }
    }

    /// Supplies the secrets that are declared with `from = { store = "KEY" }`.
    pub fn secret_store(self, store: impl SecretStore) -> Self {
        Self {
            store: Some(SharedStore::new(store)),
            ..self
        }
    }

    /// Moves state that the backend would not take into `store`, so that it outlasts this machine.
    pub fn rescue_store(self, store: impl RescueStore) -> Self {
        Self {
            rescue_store: Some(Arc::new(store)),
            ..self
        }
    }

    /// Says whose stack it is. Only a [`Service`](crate::Service) is told, with each request.
    pub fn tenant(self, name: impl Into<String>) -> Self {
        Self {
            tenant: Some(name.into()),
            ..self
        }
    }

    /// Keeps default local state in `dir`, which is created if need be, instead of beside the module.
    /// Give each stack its own.
    pub fn state_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self {
            state_dir: Some(dir.into()),
            ..self
        }
    }

    pub(crate) fn own_dirs(self, private: &Path, lasting: &Path) -> Self {
        Self {
            own_dirs: Some((private.to_owned(), lasting.to_owned())),
            ..self
        }
    }

    /// Reads and checks the configuration. The module and the steps are checked as each run starts.
    pub fn open(mut self) -> Result<Stack> {
        let config = self.config.take();
        let own_dirs = self.own_dirs.take();
        let state_dir = self.state_dir.clone();
        let (opener, dir) = self.into_opener()?;
        opener.open(dir, config, state_dir, own_dirs)
    }

    /// Returns the opener for this source, and the stack's resolved directory.
    pub(crate) fn into_opener(self) -> Result<(Arc<Opener>, PathBuf)> {
        let Self {
            root,
            unpacked,
            path,
            policy,
            store,
            rescue_store,
            tenant,
            state_dir,
            ..
        } = self;

        let root = disk::open_dir(&root)?;
        let dir = disk::open_dir(&root.join(&path))?;
        if !dir.starts_with(&root) {
            return Err(Error::invalid(format!(
                "{} is outside the root",
                path.display()
            )));
        }

        let opener = Opener {
            root,
            unpacked,
            policy,
            store,
            rescue_store,
            tenant,
            has_state_dir: state_dir.is_some(),
        };
        Ok((opener.into(), dir))
    }
}

impl Opener {
    /// Unpacks the archive of an earlier state of the directory `top`, which blocks. Returns an
    /// opener like this one for the copy, and where `top` is in the copy.
    pub fn for_earlier(
        &self,
        host: &HostSettings,
        top: &Path,
        tar_gz: impl Read,
    ) -> Result<(Arc<Self>, PathBuf)> {
        let StackBuilder {
            root: copy,
            unpacked,
            ..
        } = Stack::unpack(host, tar_gz)?;
        let root = copy.join(self.root.strip_prefix(top).unwrap_or(Path::new("")));
        let opener = Self {
            root: disk::resolve(&root),
            unpacked,
            policy: self.policy.clone(),
            store: self.store.clone(),
            rescue_store: None,
            tenant: self.tenant.clone(),
            has_state_dir: false,
        };
        Ok((opener.into(), copy))
    }
}
