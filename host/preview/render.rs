//! A preview of what the steps would set and write.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::control::Reporter;
use crate::module::PROVIDERS_FILE;
use crate::report::Result;
use crate::run::prepare::Rank;
use crate::run::{Inputs, Preparation, working_copy};
use crate::sandbox::Offered;
use crate::secret::{MASK, Secrets};
use crate::step::{Claims, Ledger};
use crate::{Control, Json, Operation, RunOptions, Runtime, Stack, StepKind};

/// What a run would give to the CLI. It holds no secret.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Rendered {
    /// Every variable that something sets, by name.
    pub variables: BTreeMap<String, RenderedValue>,
    /// The backend, or `None` if no step chooses one.
    pub backend: Option<RenderedBackend>,
    /// What the `files` steps would write.
    pub files: Vec<RenderedFile>,
}

/// A variable or a backend setting.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RenderedValue {
    /// `None` if it is sensitive, or an input's, whose state is not read.
    pub value: Option<Json>,
    /// Whether it holds a secret.
    pub sensitive: bool,
    /// The file, table, step or flag that set it, for a person.
    pub set_by: String,
}

/// The backend that steps chose.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RenderedBackend {
    /// The backend's type, such as `s3`.
    pub r#type: String,
    /// The backend's settings, by key.
    pub settings: BTreeMap<String, RenderedValue>,
}

/// A file that a step would write.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RenderedFile {
    /// The path from the stack's directory.
    pub path: String,
    /// The step's name.
    pub step: String,
    /// Whether it would hold a secret.
    pub sensitive: bool,
    /// The text, with secrets masked; `None` if it is not UTF-8.
    pub content: Option<String>,
}

impl Runtime {
    /// Runs the `vars`, `backend` and `files` steps, with the commands and requests granted to them.
    /// It runs no CLI and writes nothing, and uses a secret only where one of those steps sends it.
    pub async fn render(
        &self,
        stack: &Stack,
        options: &RunOptions,
        control: &Control,
    ) -> Result<Rendered> {
        let reporter = Reporter::new(control);
        let options = &options.for_operation(Operation::Render);
        reporter.clean(render(self, stack, options, &reporter).await)
    }
}

async fn render(
    runtime: &Runtime,
    stack: &Stack,
    options: &RunOptions,
    reporter: &Reporter,
) -> Result<Rendered> {
    let stack = &working_copy::for_reading(runtime, stack, options, None, reporter).await?;
    let ledger = Ledger::read(stack, &stack.dirs(&runtime.host)?)?;
    let mut prepared =
        Preparation::begin(runtime, stack, options, stack.syntax(), &ledger, reporter).await?;
    prepared.inputs = Inputs::unread(stack, |input, output| {
        input.default_for(output).unwrap_or_else(Json::null)
    });

    let rendered = preview(&mut prepared, &reporter.secrets).await;
    prepared.write_recordings(false).await;
    rendered
}

/// Calls the `files` steps, and checks the variables unless a step's code may declare more.
async fn render_files(
    prepared: &mut Preparation<'_>,
    secrets: &Secrets,
) -> Result<Vec<RenderedFile>> {
    let mut files = Vec::new();
    let mut claims = Claims::default();
    let mut declarations_are_final = true;
    for ready in prepared.steps.of_kind(StepKind::Files) {
        let pending = prepared.call_files(&ready).await?;
        claims.add(&ready.step.name, &pending)?;
        declarations_are_final &= pending.is_empty() || !ready.step.grants.terraform_code;
        files.extend(pending.into_iter().map(|file| {
            RenderedFile {
                path: secrets.clean(&file.path),
                step: ready.step.name.clone(),
                sensitive: file.has_secret,
                content: str::from_utf8(&file.content)
                    .ok()
                    .map(|text| secrets.clean(text)),
            }
        }));
    }

    if declarations_are_final {
        prepared.check_variables().await?;
    }

    Ok(files)
}

async fn preview(prepared: &mut Preparation<'_>, secrets: &Secrets) -> Result<Rendered> {
    prepared.preview(|_| MASK.to_owned()).await?;
    let providers = prepared.provider_blocks()?;
    let mut files = render_files(prepared, secrets).await?;
    files.extend(providers.map(|blocks| RenderedFile {
        path: PROVIDERS_FILE.to_owned(),
        step: "[providers]".to_owned(),
        sensitive: false,
        content: Some(secrets.clean(&Json::object([("provider", blocks)]).to_string())),
    }));

    let show = |offered: Offered<'_>, origin: &str| {
        let value = (!offered.sensitive).then(|| offered.value.clone());
        (
            secrets.clean(offered.name),
            RenderedValue {
                value,
                sensitive: offered.sensitive,
                set_by: secrets.clean(origin),
            },
        )
    };
    let mut variables = BTreeMap::new();
    for (name, winner) in prepared.variables.winners() {
        let Some(setting) = &winner.setting else {
            continue;
        };
        let (name, mut shown) = show(prepared.offer(name, setting), &setting.origin);
        // A preview reads no state, so an input has only a stand-in.
        if winner.rank == Rank::Input {
            shown.value = None;
        }
        variables.insert(name, shown);
    }

    Ok(Rendered {
        variables,
        backend: prepared.backend.as_ref().map(|backend| RenderedBackend {
            r#type: backend.r#type.clone(),
            settings: backend
                .settings
                .iter()
                .map(|(name, setting)| show(setting.offer(name, secrets), &setting.origin))
                .collect(),
        }),
        files,
    })
}
