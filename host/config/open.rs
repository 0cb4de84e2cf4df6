//! Opens one stack: chooses its directories, reads its configuration and imposes the policy.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::Document;
use super::policy::Coverage;
use super::trust::Trust;
use super::{FILE, Opener, Stack, policy_denied};
use crate::os::{PRIVATE_DIR, RecordDirs, cache_dir, disk};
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

    pub(super) fn open(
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
