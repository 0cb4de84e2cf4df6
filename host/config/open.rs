//! Opens one stack: reads its configuration and imposes the policy.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::Document;
use super::policy::{BoundPolicy, Coverage};
use super::trust::Trust;
use super::{FILE, Opener, Stack, policy_denied};
use crate::os::disk;
use crate::report::Result;
use crate::{Error, terraform};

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

    /// Opens the stack in the resolved `dir`. `config` stands in for its file, and `own_dirs` for
    /// the private and the lasting directory that [`Stack::dirs`] would choose.
    pub(super) fn open(
        self: &Arc<Self>,
        dir: PathBuf,
        config: Option<Result<Document>>,
        state_dir: Option<PathBuf>,
        own_dirs: Option<(PathBuf, PathBuf)>,
    ) -> Result<Stack> {
        let unpacked = self.unpacked.clone();
        let state_dir = state_dir.as_deref().map(create_state_dir).transpose()?;
        let policy = match &self.policy {
            Some(policy) => Some(policy.bind(&self.root, &dir, state_dir.as_deref())?),
            None => None,
        };

        // A run from an archive or under a policy moves its own errored state away, so this file
        // came with the source.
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
            dir,
            own_dirs,
            state_dir,
            unpacked,
            opener: self.clone(),
            extended: Vec::new(),
            config_bytes: 0,
            source: None,
            working_copy: None,
            env: Default::default(),
            providers: Default::default(),
            retry: Default::default(),
            inputs: Vec::new(),
            own_names: Default::default(),
            trust: Trust::Full,
            cli: None,
            secrets: Vec::new(),
            steps: Vec::new(),
        };

        configure(&mut stack, config, policy)?;
        Ok(stack)
    }
}

/// Creates `dir` if need be, and returns it resolved.
fn create_state_dir(dir: &Path) -> Result<PathBuf> {
    disk::create_private_dir(dir).map_err(|cause| Error::file("create", dir, cause))?;
    disk::open_dir(dir)
}

/// Reads `config`, or else the stack's own file, and holds it against the policy.
fn configure(
    stack: &mut Stack,
    config: Option<Result<Document>>,
    policy: Option<BoundPolicy>,
) -> Result<()> {
    match &policy {
        Some(policy) if policy.coverage == Coverage::Everything => {
            policy.check_dir(&stack.dir, None, &mut 0)?
        }
        Some(policy) => policy.inside(&stack.dir.join(FILE)).map(drop)?,
        None => {}
    }

    let document = match config {
        Some(document) => Some(document?),
        None => own_file(stack)?,
    };
    if let Some(document) = document {
        stack.read(document, policy.as_ref())?;
    }

    match policy {
        Some(policy) => policy.impose(stack),
        None => Ok(()),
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
        .map(|entry| entry.file_name())
        .find(|name| name.eq_ignore_ascii_case(FILE))
    {
        // Running without the file would run without its backend and its steps.
        Some(name) => Err(Error::invalid(format!("{} is not read", name.display()))
            .with_help(format!("rename it to {FILE}"))),
        None => Ok(None),
    }
}
