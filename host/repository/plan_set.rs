//! A directory with a saved plan for each stack, and an index that is written last.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Repository;
use crate::control::Reporter;
use crate::module::Module;
use crate::os::disk;
use crate::plan::Content;
use crate::report::Result;
use crate::run::{check_place, code, replaceable_by_tenant, working_copy};
use crate::step::Ledger;
use crate::{
    Control, Error, ErrorKind, PlanFile, PlanOptions, Recipient, RunOptions, Runtime, Stack, git,
};

const INDEX: &str = "plans.json";
const PLAN: &str = "stack.plan";
const VERSION: u32 = 1;

/// Where a run of many stacks saves their plans, or finds those that it applies.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct PlanSet {
    /// The directory, from the current one.
    pub dir: PathBuf,
    /// If there are any, only their keys can open the plans that are saved.
    pub recipients: Vec<Recipient>,
    /// The text of an age identity file, for encrypted plans.
    pub age_keys: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Index {
    version: u32,
    /// The commits with which the repository's history begins, if the checkout had them.
    first_commits: Vec<String>,
    pub destroy: bool,
    pub no_refresh: bool,
    /// Each `--var` that a configuration refers to, and so is no secret. Finding a backend may need it.
    pub vars: Vec<(String, String)>,
    pub stacks: Vec<Listed>,
}

/// One stack's plan.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Listed {
    pub stack: String,
    pub id: String,
    /// A digest of the code of the root module and its local children, less what steps generate.
    pub code: String,
    /// Whether it has read the state of a stack that was about to change, other than by an input.
    pub is_provisional: bool,
}

impl std::fmt::Debug for PlanSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PlanSet")
            .field("dir", &self.dir)
            .finish_non_exhaustive()
    }
}

impl PlanSet {
    /// The plans in `dir`, which are not encrypted.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            ..Self::default()
        }
    }

    /// Returns the set with an absolute path, unless a tenant could write there.
    pub(super) fn checked(&self, repository: &Repository) -> Result<Self> {
        let dir = std::path::absolute(&self.dir)
            .map_err(|cause| Error::file("find", &self.dir, cause))?;
        let dir = disk::locate(Path::new("/"), dir);
        let mut policies = repository
            .stack_graph
            .stacks
            .iter()
            .filter_map(|stack| stack.trust.policy());
        if policies.any(|policy| policy.is_tenants(&dir)) {
            return Err(replaceable_by_tenant(&self.dir.to_string_lossy()));
        }
        Ok(Self {
            dir,
            ..self.clone()
        })
    }

    pub(super) fn path_of(&self, stack: &str) -> PathBuf {
        disk::normalize(&self.dir, stack).join(PLAN)
    }

    /// Removes an earlier run's plans, so that none can pass for one of the next.
    pub(super) fn clear(&self) -> Result<()> {
        disk::create_private_dir(&self.dir)
            .map_err(|cause| Error::file("create", &self.dir, cause))?;
        let Some(earlier) = self.index()? else {
            return Ok(());
        };
        disk::remove(&self.dir.join(INDEX))?;
        let plans = earlier
            .stacks
            .iter()
            .map(|listed| self.path_of(&listed.stack));
        plans
            .filter(|path| path.starts_with(&self.dir))
            .try_for_each(|path| disk::remove(&path))
    }

    /// Says that the set is whole.
    pub(super) fn finish(&self, index: &Index) -> Result<()> {
        disk::save_private(
            &self.dir.join(INDEX),
            &serde_json::to_vec_pretty(index).expect("every key is a string"),
        )
    }

    pub(super) fn open(&self, listed: &Listed) -> Result<PlanFile> {
        let path = self.path_of(&listed.stack);
        PlanFile::read(&path.to_string_lossy(), &path, self.age_keys.as_deref())?
            .with_id(&listed.id)
    }

    fn index(&self) -> Result<Option<Index>> {
        let path = self.dir.join(INDEX);
        match fs::read(&path) {
            Ok(bytes) => {
                disk::parse_versioned(&path, &bytes, VERSION, "plan again, into another directory")
                    .map(Some)
            }
            Err(cause) if cause.kind() == NotFound => Ok(None),
            Err(cause) => Err(Error::file("read", &path, cause)),
        }
    }

    fn unfit(&self, problem: &str) -> Error {
        Error::new(
            ErrorKind::PlanFile,
            format!("nothing was applied: {} {problem}", self.dir.display()),
        )
    }
}

impl Index {
    pub async fn new(
        runtime: &Runtime,
        repository: &Repository,
        (options, planning): (&RunOptions, &PlanOptions),
        stacks: Vec<Listed>,
    ) -> Self {
        let all = repository.stack_graph.stacks.iter();
        let referred: BTreeSet<_> = all.flat_map(Stack::referred_variables).collect();
        let vars = options
            .vars
            .iter()
            .filter(|(name, _)| referred.contains(name));
        Self {
            version: VERSION,
            first_commits: first_commits(runtime, repository).await,
            destroy: planning.destroy,
            no_refresh: planning.no_refresh,
            vars: vars.cloned().collect(),
            stacks,
        }
    }

    /// Reads the index of `set`, and fails unless each selected stack that it lists has its plan there,
    /// whole and made from the code that is here.
    pub async fn verified(
        runtime: &Runtime,
        repository: &Repository,
        set: &PlanSet,
        options: &RunOptions,
        control: &Control,
    ) -> Result<Self> {
        let incomplete = || {
            set.unfit(&format!("has no {INDEX}, so not every stack was planned"))
                .with_help("fill it with `tfbox plan --all --out DIR`")
        };
        let index = set.index()?.ok_or_else(incomplete)?;
        let (theirs, ours) = (
            &index.first_commits,
            first_commits(runtime, repository).await,
        );
        if !theirs.is_empty()
            && !ours.is_empty()
            && !ours.iter().any(|commit| theirs.contains(commit))
        {
            return Err(set.unfit("has the plans of another repository"));
        }

        for listed in &index.stacks {
            let name = &listed.stack;
            let missing = || {
                set.unfit(&format!(
                    "has a plan for {name}, and there is no such stack here"
                ))
                .with_help("apply them where they were made, or in another checkout of that")
            };
            let position = repository
                .stack_graph
                .position(&disk::normalize(&repository.top, name))
                .ok_or_else(missing)?;
            if repository.selected[position] {
                let reporter = Reporter::new(control);
                let checking = verify(
                    runtime,
                    &repository.stack_graph.stacks[position],
                    set,
                    listed,
                    options,
                    &reporter,
                );
                reporter
                    .clean(checking.await)
                    .map_err(|error| error.at(&format!("nothing was applied: {name}")))?;
            }
        }
        Ok(index)
    }
}

async fn verify(
    runtime: &Runtime,
    stack: &Stack,
    set: &PlanSet,
    listed: &Listed,
    options: &RunOptions,
    reporter: &Reporter,
) -> Result<()> {
    let file = set.open(listed)?;
    let Content::Saved(saved, _) = &file.content else {
        unreachable!("only a saved plan has an id");
    };
    let origin = &saved.header.origin;
    check_place(&runtime.host, &file.name, origin, stack, options)?;

    // As for one stack, a plan may be applied where it was made although the module has been edited.
    let laid_out =
        working_copy::for_reading(runtime, stack, options, origin.source.as_ref(), reporter)
            .await?;
    let is_same_place = origin.place == disk::digest(stack.dir.as_os_str().as_encoded_bytes());
    if (is_same_place && stack.trust.is_full()) || code_digest(runtime, &laid_out)? == listed.code {
        return Ok(());
    }
    Err(
        Error::new(ErrorKind::PlanFile, "its plan was made from other code")
            .with_help("check out what was planned, or plan again"),
    )
}

/// A digest of the local modules of a stack whose source, if it has one, is laid out.
pub(super) fn code_digest(runtime: &Runtime, stack: &Stack) -> Result<String> {
    let ledger = Ledger::read(stack, &stack.dirs(&runtime.host)?)?;
    let generated: Vec<_> = ledger.files.into_keys().collect();
    stack.check_dir(stack.module_dir(), &mut 0)?;
    let dir = stack.module_dir();
    let module = Module::read(dir, stack.syntax(), &generated)?;
    let is_written = |path: &Path| !generated.contains(&disk::relative(dir, path));
    let evaluated = module.evaluated(dir, stack.syntax(), |child| stack.check_dir(child, &mut 0));
    let children = evaluated.dirs.iter().filter(|child| *child != dir);
    let mut own: String = children
        .map(|child| {
            code::of_files(child, |name| {
                Module::loads(name) && is_written(&child.join(name))
            })
        })
        .collect();
    own += &module.digest(|name| !is_written(&dir.join(name)));
    let source = stack.working_copy.as_ref().map(|copy| &*copy.digest);
    Ok(disk::digest(
        format!("{own} {}", source.unwrap_or_default()).as_bytes(),
    ))
}

/// A tenant's repository is not asked.
async fn first_commits(runtime: &Runtime, repository: &Repository) -> Vec<String> {
    if repository
        .stack_graph
        .stacks
        .iter()
        .all(|stack| stack.trust.is_full())
    {
        git::first_commits(&runtime.host.environment, &repository.top)
            .await
            .unwrap_or_default()
    } else {
        Vec::new()
    }
}
