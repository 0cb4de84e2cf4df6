//! A case's file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::document;
use super::model::{Case, FORMAT, Recorded};
use crate::config::entry::{self, Entry, Problem, Table};
use crate::config::{StepSource, allow};
use crate::os::disk;
use crate::plan::{Content, RawPlan};
use crate::sandbox::{
    CALL_FORMATS, Failure, Given, Part, Parts, Replay, ReplaySeed, Reply, Request, Script, Shape,
};
use crate::{Json, PlanFile, StepKind};

type Result<T> = std::result::Result<T, Problem>;

/// 2026-01-01T00:00:00Z.
const DEFAULT_TIME: Duration = Duration::from_secs(1_767_225_600);

type MakeFailure = fn(String) -> Failure;

/// The keys under which a `[[call]]` has a failure in place of an answer.
const FAILURES: [(&str, MakeFailure); 3] = [
    ("denied", Failure::Denied),
    ("not_found", Failure::NotFound),
    ("failed", Failure::Failed),
];

const KIND_KEYS: [(&str, &[StepKind]); 7] = [
    ("variables", &[StepKind::Vars, StepKind::Files]),
    ("backend", &[StepKind::Backend]),
    ("outputs", &[StepKind::Outputs]),
    ("types", &[StepKind::Outputs]),
    (
        "sensitive",
        &[
            StepKind::Vars,
            StepKind::Backend,
            StepKind::Files,
            StepKind::Outputs,
        ],
    ),
    ("plan", &[StepKind::Review]),
    ("view", &[StepKind::Review]),
];

impl Case {
    /// Returns the case and its text. `name` is a path from `dir`.
    pub fn open(dir: &Path, name: &str) -> crate::report::Result<(Self, String)> {
        let text = disk::read_text(dir, name)?;
        let path = disk::locate(dir, name);
        Ok((
            Self::parse(name, &text, path.parent().unwrap_or(dir))?,
            text,
        ))
    }

    /// `dir` is the file's directory, resolved, and `name` is only for messages.
    pub fn parse(name: &str, text: &str, dir: &Path) -> crate::report::Result<Self> {
        entry::read(name, text, |document| read(document, dir))
    }
}

fn read(document: &Entry<'_>, dir: &Path) -> Result<Case> {
    document.check_format(FORMAT)?;
    let keys = [
        "format", "kind", "config", "allow", "limits", "recorded", "input", "call", "expected",
    ];
    let file = document.table(&keys)?;
    let common = ["step", "stack", "workspace", "directory", "time", "seed"];
    let input_keys: Vec<_> = common
        .into_iter()
        .chain(KIND_KEYS.map(|(key, _)| key))
        .collect();
    let input = file
        .get("input")
        .map(|it| it.table(&input_keys))
        .transpose()?;
    let field = |key| input.as_ref().and_then(|input| input.get(key));
    let text = |key| {
        field(key)
            .map(|it| it.string().map(str::to_owned))
            .transpose()
    };

    let recorded = file.get("recorded").map(|it| recorded(&it)).transpose()?;
    let root = match field("directory") {
        // Nothing there is touched. It is deep, so that `..` in a recorded path keeps its meaning.
        _ if recorded.is_some() => PathBuf::from("/replay".repeat(64)),
        Some(entry) => Some(disk::locate(dir, entry.string()?))
            .filter(|root| root.is_dir())
            .ok_or_else(|| entry.problem("is not a directory"))?,
        None => dir.to_owned(),
    };
    let replay_seed = ReplaySeed {
        time: field("time").map_or(Ok(SystemTime::UNIX_EPOCH + DEFAULT_TIME), |it| time(&it))?,
        seed: text("seed")?.unwrap_or_default(),
    };
    let exchanges = file.each("call", |entry| exchange(entry, recorded.is_some()))?;
    Ok(Case {
        kind: file.get("kind").map(|it| it.step_kind()).transpose()?,
        config: file
            .get("config")
            .map_or(Ok(Json::empty_object()), |it| data(&it))?,
        grants: file
            .get("allow")
            .map(|it| allow::grants(&it, &root, None))
            .transpose()?
            .unwrap_or_default(),
        limits: file
            .get("limits")
            .map(|it| allow::limits(&it))
            .transpose()?
            .unwrap_or_default(),
        step: text("step")?,
        stack: text("stack")?.unwrap_or("stack".to_owned()),
        workspace: text("workspace")?.unwrap_or("default".to_owned()),
        given: input
            .as_ref()
            .map_or(Ok(Given::new(StepKind::Vars, [])), given)?,
        kind_keys: KIND_KEYS
            .into_iter()
            .filter(|(key, _)| field(key).is_some())
            .collect(),
        plan: field("plan").map(|it| plan(&it, dir)).transpose()?,
        script: Script {
            replay_seed,
            exchanges,
            is_sealed: recorded.is_some(),
        },
        expected: file.get("expected").map(|it| expected(&it)).transpose()?,
        recorded,
        root,
    })
}

fn recorded(entry: &Entry<'_>) -> Result<Recorded> {
    let table = entry.table(&["use", "sha256"])?;
    let digest = table.require("sha256")?.digest()?;
    let mut source = StepSource::read(&table.require("use")?)?;
    source.pin(&digest);
    Ok(Recorded { source, digest })
}

fn time(entry: &Entry<'_>) -> Result<SystemTime> {
    humantime::parse_rfc3339_weak(&entry.json()?.to_text())
        .map_err(|_| entry.problem("must be a time in UTC, such as 2026-01-31T12:00:00Z"))
}

/// A table with any content.
fn data(entry: &Entry<'_>) -> Result<Json> {
    document::unescape(entry.json_object()?.node()).map_err(|problem| entry.problem(&problem))
}

fn values(entry: Option<Entry<'_>>) -> Result<BTreeMap<String, Json>> {
    let Some(entry) = entry else {
        return Ok(BTreeMap::new());
    };
    Ok(data(&entry)?
        .node()
        .members()
        .into_iter()
        .map(|(name, it)| (name.into(), it.to_json()))
        .collect())
}

fn given(input: &Table<'_>) -> Result<Given> {
    let backend = input
        .get("backend")
        .map(|it| it.table(&["type", "settings"]))
        .transpose()?;
    let of_backend = |key| backend.as_ref().and_then(|backend| backend.get(key));
    let plain = values(
        input
            .get("variables")
            .or(input.get("outputs"))
            .or(of_backend("settings")),
    )?;
    let mut given = Given {
        values: plain
            .into_iter()
            .map(|(name, value)| (name, Some(value)))
            .collect(),
        types: values(input.get("types"))?,
        backend: of_backend("type")
            .map(|it| it.string().map(str::to_owned))
            .transpose()?,
        ..Given::new(StepKind::Vars, [])
    };
    for name in input.each("sensitive", |it| it.string())? {
        given.values.insert(name.to_owned(), None);
    }
    if let Some(view) = input.get("view") {
        let json = Json::parse_any_depth(view.string()?).filter(|_| input.get("plan").is_none());
        let json =
            json.ok_or_else(|| view.problem("must be JSON text, and cannot go with `plan`"))?;
        given.view = json.node().tokens().collect();
    }
    Ok(given)
}

fn plan(entry: &Entry<'_>, dir: &Path) -> Result<Arc<RawPlan>> {
    let help = "give the path of what `terraform show -json PLAN` prints";
    let name = entry.string().map_err(|problem| problem.with_help(help))?;
    let file = PlanFile::read(name, &dir.join(name), None)
        .map_err(|error| entry.problem(&format!("is of no use: {error}")))?;
    match file.content {
        Content::Described(raw) => Ok(raw),
        Content::Saved(..) | Content::Binary(_) => {
            Err(entry.problem("is not a plan in JSON").with_help(help))
        }
    }
}

/// Reads a `[[call]]` table.
fn exchange(entry: &Entry<'_>, is_recorded: bool) -> Result<(Request, Reply)> {
    let format_named = |key: &str| CALL_FORMATS.into_iter().find(|format| format.name() == key);
    let (asked, format) = entry
        .members()?
        .into_iter()
        .find_map(|member| format_named(member.key).map(|format| (member, format)))
        .ok_or_else(|| entry.problem("needs `run`, as in run = [\"git\", \"status\"]"))?;
    if !is_recorded && format.replay != Replay::FromRecordingsAndCases {
        return Err(asked
            .problem("is only for recordings")
            .with_help("put the step's files beside the case"));
    }

    let mut keys = vec![format.name()];
    keys.extend(FAILURES.map(|(key, _)| key));
    keys.extend(
        format.request[1..]
            .iter()
            .chain(format.answer)
            .map(|&(key, _)| key),
    );
    let table = entry.table(&keys)?;

    let request = Request {
        format,
        arguments: parts(&table, format.request)?,
    };
    for (key, failure) in FAILURES {
        if let Some(message) = table.get(key) {
            return Ok((request, Err(failure(message.any_string()?))));
        }
    }
    Ok((request, Ok(parts(&table, format.answer)?)))
}

/// A part that the table leaves out is empty.
fn parts(table: &Table<'_>, shapes: &[(&'static str, Shape)]) -> Result<Parts> {
    let mut parts = Vec::new();
    for &(key, shape) in shapes {
        let part = match (shape, table.get(key)) {
            (Shape::Text, None) => Part::Text(String::new()),
            (Shape::Text, Some(entry)) => Part::Text(entry.any_string()?),
            (Shape::Texts, _) => Part::Texts(table.each(key, Entry::any_string)?),
            (Shape::Bytes, None) => Part::Bytes(Default::default()),
            (Shape::Bytes, Some(entry)) => {
                let bytes = document::to_bytes(entry.json()?.node());
                let unfit = || entry.problem("must be a string, or { base64 = \"...\" }");
                Part::Bytes(bytes.ok_or_else(unfit)?.into())
            }
            (Shape::ExitCode, None) => Part::ExitCode(0),
            (Shape::ExitCode, Some(entry)) => {
                let code = i32::try_from(entry.count()?);
                Part::ExitCode(code.map_err(|_| entry.problem("is not an exit code"))?)
            }
        };
        parts.push((key, part));
    }
    Ok(Parts(parts))
}

fn expected(entry: &Entry<'_>) -> Result<Json> {
    let keys = [
        "variables",
        "backend",
        "findings",
        "outputs",
        "remove",
        "files",
        "error",
        "log",
    ];
    entry.table(&keys)?;
    Ok(document::canonical(&data(entry)?))
}
