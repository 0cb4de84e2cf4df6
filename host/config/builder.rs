//! How a stack is opened: where its files are, who is trusted, and what the embedder supplies.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::document::Document;
use super::policy::Coverage;
use super::trust::Trust;
use super::{FILE, Policy, Stack, policy_denied};
use crate::os::{PRIVATE_DIR, RecordDirs, Scratch, archive, cache_dir, disk};
use crate::report::Result;
use crate::secret::SharedStore;
use crate::{Error, SecretStore, git, terraform};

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
    state_dir: Option<PathBuf>,
    /// For the ledger, and for rescued state.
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
            state_dir: None,
            own_dirs: None,
        }
    }

    /// Begins a stack by unpacking a tar.gz, which blocks. Its private directory goes when the stack
    /// and its runs do, so an apply needs a backend or a [`state_dir`](StackBuilder::state_dir).
    ///
    /// The archive may hold 512 MiB in 100,000 entries: files, directories, and links that stay inside.
    pub fn from_archive(tar_gz: impl Read) -> Result<StackBuilder> {
        let scratch = Scratch::new()?;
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
    /// do, and its CLI runs unconfined, with this process's environment.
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
            config: Some(Document::of_value("the configuration", config)),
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
        let (config, own_dirs, state_dir) = (
            self.config.take(),
            self.own_dirs.take(),
            self.state_dir.clone(),
        );
        let (opener, dir) = self.into_opener()?;
        opener.open(dir, config, state_dir, own_dirs)
    }

    /// Also returns the stack's directory, resolved.
    pub(crate) fn into_opener(self) -> Result<(Arc<Opener>, PathBuf)> {
        let Self {
            root,
            unpacked,
            path,
            policy,
            store,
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
        Ok((
            Opener {
                root,
                unpacked,
                policy,
                store,
                has_state_dir: state_dir.is_some(),
            }
            .into(),
            dir,
        ))
    }
}

/// What the stacks of one source share.
#[derive(Debug)]
pub(crate) struct Opener {
    /// Resolved.
    root: PathBuf,
    unpacked: Option<Arc<Scratch>>,
    policy: Option<Policy>,
    pub(super) store: Option<SharedStore>,
    has_state_dir: bool,
}

impl Opener {
    /// Opens another stack, in the resolved `dir`, by its own file.
    pub fn open_beside(self: &Arc<Self>, dir: &Path) -> Result<Stack> {
        if !self.may_read(dir) {
            return Err(policy_denied("a stack outside the root")
                .with_help("have the operator choose a wider `--root`"));
        } else if self.has_state_dir {
            return Err(
                Error::invalid("a `state_dir` is for one stack, and here are more")
                    .with_help("give each a backend instead"),
            );
        }
        self.open(disk::open_dir(dir)?, None, None, None)
    }

    /// Whether the resolved `path` is within the root of a policy, if there is one.
    pub fn may_read(&self, path: &Path) -> bool {
        self.policy.is_none() || path.starts_with(&self.root)
    }

    /// Where to look for the stacks that share a repository with `dir`: the root that bounds them, or
    /// else the top of git's working tree. A stack with a `state_dir` stands alone.
    pub(super) fn repository_of<'a>(&'a self, dir: &'a Path) -> Option<&'a Path> {
        if self.has_state_dir {
            None
        } else if self.policy.is_some() || self.unpacked.is_some() {
            Some(&self.root)
        } else {
            git::top(dir)
        }
    }

    /// One like this for the archive of an earlier state of the directory `top`, which blocks. Also
    /// returns where that directory is in the copy.
    pub fn for_earlier(&self, top: &Path, tar_gz: impl Read) -> Result<(Arc<Self>, PathBuf)> {
        let StackBuilder {
            root: copy,
            unpacked,
            ..
        } = Stack::from_archive(tar_gz)?;
        let root = copy.join(self.root.strip_prefix(top).unwrap_or(Path::new("")));
        let (policy, store) = (self.policy.clone(), self.store.clone());
        Ok((
            Self {
                root: disk::resolve(&root),
                unpacked,
                policy,
                store,
                has_state_dir: false,
            }
            .into(),
            copy,
        ))
    }

    fn open(
        self: &Arc<Self>,
        dir: PathBuf,
        config: Option<Result<Document>>,
        state_dir: Option<PathBuf>,
        own_dirs: Option<(PathBuf, PathBuf)>,
    ) -> Result<Stack> {
        let (root, unpacked, policy) = (&self.root, self.unpacked.clone(), self.policy.as_ref());
        let state_dir = state_dir.map(|dir| {
            disk::create_private_dir(&dir).map_err(|cause| Error::file("create", &dir, cause))?;
            disk::open_dir(&dir)
        });
        let state_dir = state_dir.transpose()?;
        let policy = policy
            .map(|it| it.bind(root, &dir, state_dir.as_deref()))
            .transpose()?;

        // What must outlast an archive, or be out of a tenant's reach, is kept apart from the source.
        let apart = || cache_dir::for_stack(state_dir.as_ref().unwrap_or(&dir));
        let is_copy = own_dirs.is_some() || unpacked.is_some();
        let (private_dir, lasting_dir) = match (own_dirs, &unpacked, &policy) {
            (Some(chosen), ..) => chosen,
            (_, None, None) => (dir.join(PRIVATE_DIR), dir.join(PRIVATE_DIR)),
            (_, None, Some(_)) => (apart()?, apart()?),
            (_, Some(scratch), _) => (
                scratch
                    .path()
                    .join("private")
                    .join(disk::digest(dir.as_os_str().as_encoded_bytes())),
                apart()?,
            ),
        };
        // Such a run moves its own away, so this one came with the source.
        if (unpacked.is_some() || policy.is_some()) && dir.join(terraform::ERRORED).exists() {
            let name = terraform::ERRORED;
            return Err(
                Error::invalid(format!("the source's {name} never reached the backend"))
                    .with_help("push that state, and leave the file out"),
            );
        }
        let mut stack = Stack {
            name: dir
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            records: if is_copy {
                RecordDirs::only(lasting_dir.clone())
            } else {
                RecordDirs::in_place(&dir, apart().ok(), policy.is_some())
            },
            dir,
            private_dir,
            is_copy,
            resource_dir: state_dir
                .as_ref()
                .filter(|_| policy.is_none())
                .unwrap_or(&lasting_dir)
                .join("resources"),
            state_dir,
            unpacked,
            opener: self.clone(),
            extended: Vec::new(),
            config_bytes: 0,
            inputs: Vec::new(),
            own_names: Default::default(),
            trust: Trust::Full,
            cli: None,
            secrets: Vec::new(),
            steps: Vec::new(),
        };
        match &policy {
            Some(policy) if policy.coverage == Coverage::Everything => {
                policy.check_dir(&stack.dir, &mut 0)?
            }
            Some(policy) => policy.inside(&stack.dir.join(FILE)).map(drop)?,
            None => {}
        }
        if let Some(document) = config.map_or_else(|| own_file(&stack), |it| it.map(Some))? {
            stack.read(document, policy.as_ref())?;
        }
        policy
            .map_or(Ok(()), |policy| policy.impose(&mut stack))
            .map(|()| stack)
    }
}

fn own_file(stack: &Stack) -> Result<Option<Document>> {
    if stack.has_file() {
        return Ok(Some(Document::written(
            FILE,
            &disk::read_text(&stack.dir, FILE)?,
        )));
    }
    let entries = stack.dir.read_dir().into_iter().flatten().flatten();
    match entries
        .map(|it| it.file_name())
        .find(|name| name.eq_ignore_ascii_case(FILE))
    {
        // Running without the file would run without its backend and its steps.
        Some(name) => Err(Error::invalid(format!("{} is not read", name.display()))
            .with_help(format!("rename it to {FILE}"))),
        None => Ok(None),
    }
}
