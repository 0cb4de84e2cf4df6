//! Saves a reviewed plan, and takes one up again.

mod origin;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use origin::check_place;
use serde::Serialize;

use super::prepare::inputs;
use super::{Draft, Renewal, start};
use crate::control::Reporter;
use crate::os::disk;
use crate::plan::saved::{self, Header};
use crate::plan::{self, Content, RawPlan, encryption};
use crate::report::Result;
use crate::{
    Control, Error, Json, Operation, PlanFile, PlanOptions, PlanStore, PlannedRun, Recipient,
    ReviewedRun, Run, RunOptions, Runtime, Stack, WithoutState, config,
};

/// How many plans are kept by id. Each holds secrets, and most are never applied.
const MAX_KEPT: usize = 10;

/// How to save a plan.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SaveOptions {
    /// The file, from the stack's directory. By default tfbox keeps the plan by its id.
    pub out: Option<PathBuf>,
    /// If there are any, only their keys can open it.
    pub recipients: Vec<Recipient>,
}

/// A plan on disk, in a file that only its owner can read.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SavedPlan {
    /// The start of the digest of its content.
    pub id: String,
    /// An absolute path.
    pub path: PathBuf,
}

impl ReviewedRun {
    /// Saves the plan for [`Runtime::resume`]. The file holds every secret that the plan does.
    pub async fn save(&self, options: &SaveOptions) -> Result<SavedPlan> {
        self.run.cli.reporter.clean(self.write(options).await)
    }

    /// As [`save`](Self::save), into the embedder's store. Returns the id for [`PlanFile::load`].
    pub async fn save_to(
        &self,
        store: &impl PlanStore,
        recipients: &[Recipient],
    ) -> Result<String> {
        let saving = async {
            let (content, id) = self.encode(recipients).await?;
            let stored = store.put(&id, content).await;
            stored
                .map_err(|cause| Error::system("store the plan", cause))
                .map(|()| id)
        };
        self.run.cli.reporter.clean(saving.await)
    }

    /// Returns the file's content and its id.
    async fn encode(&self, recipients: &[Recipient]) -> Result<(Vec<u8>, String)> {
        let run = &self.run;
        let Draft {
            sealed, json: text, ..
        } = self.approved.draft();
        // Among many stacks, a plan on stand-ins is kept as the bound for the one that replaces it.
        if !run.options.is_one_of_many() {
            inputs::require_real(&run.missing_inputs, "the plan was not saved")?;
        }
        let binary = sealed.bytes()?;
        if !binary.starts_with(plan::ZIP_MAGIC) && recipients.is_empty() {
            return Err(Error::invalid("the plan was not saved: OpenTofu encrypts it, and tfbox's file would hold it in the clear")
                .with_help("add `--encrypt-to`"));
        }

        let json = str::from_utf8(text).ok().and_then(Json::parse_any_depth);
        let header = Header {
            origin: origin::current(run).await?,
            destroy: self.facts.destroy,
            targeted: self.facts.targeted,
            asks_for_schemas: run.cli.relay.asks_for_schemas(),
            variables: run.saved_variables.clone(),
            inputs: run
                .stack
                .inputs
                .iter()
                .any(|input| !input.vars.is_empty())
                .then(|| {
                    run.input_digests
                        .clone()
                        .into_iter()
                        .chain(inputs::stand_in_digests(&run.missing_inputs))
                        .collect()
                }),
            secrets: match &json {
                Some(json) => run
                    .cli
                    .reporter
                    .secrets
                    .found_in(json.node())
                    .into_iter()
                    .collect(),
                None => Default::default(),
            },
            warnings: self.facts.plan.warnings.clone(),
            added_marks: run.added_marks.clone(),
            binary_bytes: binary.len(),
            json_bytes: text.len(),
        };

        let (mut content, id) = saved::encode(&header, &binary, text);
        if !recipients.is_empty() {
            content = encryption::encrypt(&content, recipients)?;
        }
        Ok((content, id))
    }

    async fn write(&self, options: &SaveOptions) -> Result<SavedPlan> {
        let stack = &self.run.stack;
        let (content, id) = self.encode(&options.recipients).await?;

        let path = match &options.out {
            Some(out)
                if stack
                    .trust
                    .policy()
                    .is_some_and(|policy| policy.is_tenants(out)) =>
            {
                return Err(replaceable_by_tenant(&out.to_string_lossy()));
            }
            Some(out) => replaceable(
                disk::normalize(&stack.dir, out),
                !options.recipients.is_empty(),
            )?,
            None => make_room(&plan::saved_plans_dir(&self.run.dirs))?.join(&id),
        };

        if options.out.is_some() && options.recipients.is_empty() {
            self.run.keep_out_of_git(&disk::resolve(&path)).await?;
        }
        disk::write_private(&path, &content)
            .map_err(|cause| Error::file("write", &path, cause.kind()))?;
        Ok(SavedPlan { id, path })
    }
}

/// A plan is not signed, and can carry code and a backend that the policy has never seen.
pub(crate) fn replaceable_by_tenant(name: &str) -> Error {
    config::policy_denied(format!(
        "a plan in {name}, where the stack could replace it"
    ))
    .with_help("use the plan's id, or a file outside the root")
}

/// Returns `path` unless something other than a plan is there. An encrypted file cannot be told
/// from a plan, so only another encrypted plan replaces it.
fn replaceable(path: PathBuf, encrypts: bool) -> Result<PathBuf> {
    let is_plan = || {
        let mut start = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(64).read_to_end(&mut start))
            .is_ok()
            && (start.is_empty()
                || start.starts_with(saved::MAGIC)
                || (encrypts && start.starts_with(encryption::MAGIC))
                || (start.starts_with(plan::ZIP_MAGIC)
                    && start.windows(6).any(|window| window == b"tfplan")))
    };
    if path
        .symlink_metadata()
        .is_ok_and(|metadata| !metadata.is_file() || !is_plan())
    {
        return Err(Error::invalid(format!(
            "{} exists and is not a plan, so it was left alone",
            path.display()
        )));
    }
    Ok(path)
}

/// Creates `store`, and removes its oldest plans so that one more fits.
fn make_room(store: &Path) -> Result<&Path> {
    let entries = disk::create_private_dir(store).and_then(|()| store.read_dir());
    let entries = entries
        .map_err(|cause| Error::file("open", store, cause))?
        .flatten();

    let mut kept: Vec<_> = entries
        .map(|entry| {
            (
                entry
                    .metadata()
                    .and_then(|metadata| metadata.modified())
                    .ok(),
                entry.path(),
            )
        })
        .collect();
    kept.sort();
    for (_, path) in kept.iter().rev().skip(MAX_KEPT - 1) {
        disk::remove(path)?;
    }
    Ok(store)
}

impl Runtime {
    /// Prepares the stack again for a plan that tfbox saved, with the plan's own variables. It
    /// refuses a plan of another stack, workspace, backend, CLI, lock file or generated files, and
    /// under a policy, one of other code. Applying it needs a new review.
    pub async fn resume(
        &self,
        stack: &Stack,
        file: &PlanFile,
        options: &RunOptions,
        control: &Control,
    ) -> Result<PlannedRun> {
        self.resume_with(stack, file, (options, &PlanOptions::default()), control)
            .await
    }

    /// As [`resume`](Self::resume). The plan's options are for one that takes its place.
    pub(crate) async fn resume_with(
        &self,
        stack: &Stack,
        file: &PlanFile,
        (options, planning): (&RunOptions, &PlanOptions),
        control: &Control,
    ) -> Result<PlannedRun> {
        let reporter = &Reporter::new(control);
        let destroy = matches!(&file.content, Content::Saved(saved, _) if saved.header.destroy);
        let planning = PlanOptions {
            destroy,
            ..planning.clone()
        };
        let options = &options
            .for_operation(Operation::applying(destroy))
            .with_run_id(&self.host, &reporter.control);

        let started = self.start_for(stack, file, options, reporter).await;
        let (mut run, saved, shown) = self
            .unless_unstarted(started, stack, options, reporter)
            .await?;
        let draft = Box::pin(run.take_up(&file.name, saved, shown, &planning)).await;
        let draft = run.unless_failed(draft).await?;

        let mut planned = PlannedRun::new(run, draft, planning, saved.header.targeted);
        planned.facts.id = Some(saved.id.clone());
        planned.facts.bound = (options.renewal != Renewal::Never).then(|| shown.clone());
        Ok(planned)
    }

    /// Starts a run for the plan in `file`. Also returns that plan, and what it shows.
    async fn start_for<'a>(
        &self,
        stack: &Stack,
        file: &'a PlanFile,
        options: &RunOptions,
        reporter: &Reporter,
    ) -> Result<(Run, &'a saved::Saved, &'a Arc<RawPlan>)> {
        let name = &file.name;
        if file.is_tenants {
            return Err(replaceable_by_tenant(name));
        }
        let Content::Saved(saved, shown) = &file.content else {
            return Err(plan::unfit(
                name,
                "was not saved by tfbox, so it can be shown and reviewed but not applied",
            )
            .with_help("make one with `tfbox plan --out FILE`"));
        };
        let header = &saved.header;
        header.add_secrets_to(&reporter.secrets)?;
        origin::check_place(&self.host, name, &header.origin, stack, options)?;

        let without_state = if header.destroy {
            WithoutState::Destroy
        } else {
            options.without_state
        };
        let options = &RunOptions {
            without_state,
            ..options.clone()
        };
        let run = start(self, stack, options, Some(header), reporter).await?;
        Ok((run, saved, shown))
    }
}

impl Run {
    /// Reads the `saved` plan, unless it is for something other than this run.
    async fn take_up(
        &mut self,
        name: &str,
        saved: &saved::Saved,
        shown: &RawPlan,
        planning: &PlanOptions,
    ) -> Result<Draft> {
        let header = &saved.header;
        if header.destroy {
            self.accept_stand_ins_for_destroy();
        }
        origin::check_rest(name, &header.origin, self).await?;
        if self.replans {
            self.require_approved_code().await?;
            return self.draft(planning).await;
        }

        self.added_marks = header.added_marks.clone();
        let mut draft = self.read_plan(&saved.binary, Some(header.targeted)).await?;
        draft.warnings = header.warnings.clone();
        // People approved the JSON, and the CLI applies the binary.
        if !draft.raw.does_the_same_as(shown) {
            return Err(plan::unfit(
                name,
                "has been altered: it would not do what it shows",
            ));
        }
        Ok(draft)
    }
}
