//! Reads a case from its TOML file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::document;
use super::model::{Case, FORMAT, Recorded, plain_notice};
use crate::config::entry::{self, Entry, Problem, Table};
use crate::config::{StepSource, allow};
use crate::os::disk;
use crate::plan::{Content, RawPlan};
use crate::sandbox::{
    CALL_FORMATS, Failure, Part, Parts, Replay, ReplaySeed, Reply, Request, Script, Shape,
    StepInput,
};
use crate::{Json, Operation, PlanFile, RunContext, StepKind};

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

/// The keys of `input` that suit only some kinds of step, with those kinds.
const KIND_KEYS: [(&str, &[StepKind]); 8] = [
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
    ("notice", &[StepKind::Notify]),
];

impl Case {
    /// Returns the case and its text. `name` is a path from `dir`.
    pub fn open(dir: &Path, name: &str) -> crate::report::Result<(Self, String)> {
        let text = disk::read_text(dir, name)?;
        let path = disk::locate(dir, name);
        let case = Self::parse(name, &text, path.parent().unwrap_or(dir))?;
        Ok((case, text))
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
    let input = input_table(&file)?;
    let field = |key| input.as_ref().and_then(|input| input.get(key));
    let text = |key| {
        field(key)
            .map(|entry| entry.string().map(str::to_owned))
            .transpose()
    };

    let recorded = file
        .get("recorded")
        .map(|entry| recorded(&entry))
        .transpose()?;
    let root = root_dir(field("directory"), dir, recorded.is_some())?;
    let replay_seed = ReplaySeed {
        time: match field("time") {
            Some(entry) => time(&entry)?,
            None => SystemTime::UNIX_EPOCH + DEFAULT_TIME,
        },
        seed: text("seed")?.unwrap_or_default(),
    };
    let exchanges = file.each("call", |entry| exchange(entry, recorded.is_some()))?;

    Ok(Case {
        kind: file
            .get("kind")
            .map(|entry| entry.step_kind())
            .transpose()?,
        config: match file.get("config") {
            Some(entry) => data(&entry)?,
            None => Json::empty_object(),
        },
        grants: match file.get("allow") {
            Some(entry) => allow::grants(&entry, &root, None)?,
            None => Default::default(),
        },
        limits: match file.get("limits") {
            Some(entry) => allow::limits(&entry)?,
            None => Default::default(),
        },
        step: text("step")?,
        stack: text("stack")?.unwrap_or("stack".to_owned()),
        workspace: text("workspace")?.unwrap_or("default".to_owned()),
        context: RunContext {
            operation: field("operation")
                .map(|entry| operation(&entry))
                .transpose()?,
            run_id: text("run_id")?,
            commit: text("commit")?,
            branch: text("branch")?,
            actor: text("actor")?,
        },
        given: match &input {
            Some(input) => given(input)?,
            None => StepInput::new(StepKind::Vars, []),
        },
        kind_keys: KIND_KEYS
            .into_iter()
            .filter(|(key, _)| field(key).is_some())
            .collect(),
        plan: field("plan").map(|entry| plan(&entry, dir)).transpose()?,
        script: Script {
            replay_seed,
            exchanges,
            is_sealed: recorded.is_some(),
        },
        expected: file
            .get("expected")
            .map(|entry| expected(&entry))
            .transpose()?,
        recorded,
        root,
    })
}

fn input_table<'a>(file: &Table<'a>) -> Result<Option<Table<'a>>> {
    let Some(input) = file.get("input") else {
        return Ok(None);
    };
    let common = [
        "step",
        "stack",
        "workspace",
        "operation",
        "run_id",
        "commit",
        "branch",
        "actor",
        "directory",
        "time",
        "seed",
    ];
    let keys: Vec<_> = common
        .into_iter()
        .chain(KIND_KEYS.map(|(key, _)| key))
        .collect();
    input.table(&keys).map(Some)
}

/// Where the step's files and programs are. `directory` is the case's `input.directory`.
fn root_dir(directory: Option<Entry<'_>>, case_dir: &Path, is_recorded: bool) -> Result<PathBuf> {
    if is_recorded {
        // A replay touches nothing there. The path is deep, so that `..` in a recorded path keeps
        // its meaning.
        return Ok(PathBuf::from("/replay".repeat(64)));
    }
    let Some(entry) = directory else {
        return Ok(case_dir.to_owned());
    };

    let root = disk::locate(case_dir, entry.string()?);
    if !root.is_dir() {
        return Err(entry.problem("is not a directory"));
    }
    Ok(root)
}

fn recorded(entry: &Entry<'_>) -> Result<Recorded> {
    let table = entry.table(&["use", "sha256"])?;
    let digest = table.require("sha256")?.digest()?;
    let mut source = StepSource::read(&table.require("use")?)?;
    source.pin(&digest);
    Ok(Recorded { source, digest })
}

fn operation(entry: &Entry<'_>) -> Result<Operation> {
    let names = Operation::ALL.map(|operation| operation.to_string());
    Ok(Operation::ALL[entry.one_of(&names.each_ref().map(String::as_str))?])
}

fn time(entry: &Entry<'_>) -> Result<SystemTime> {
    humantime::parse_rfc3339_weak(&entry.json()?.to_text())
        .map_err(|_| entry.problem("must be a time in UTC, such as 2026-01-31T12:00:00Z"))
}

/// Reads a table with any content, and undoes its escapes.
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
        .map(|(name, value)| (name.into(), value.to_json()))
        .collect())
}

fn given(input: &Table<'_>) -> Result<StepInput> {
    let backend = input
        .get("backend")
        .map(|entry| entry.table(&["type", "settings"]))
        .transpose()?;
    let backend_field = |key| backend.as_ref().and_then(|backend| backend.get(key));
    let plain = values(
        input
            .get("variables")
            .or(input.get("outputs"))
            .or(backend_field("settings")),
    )?;

    let mut given = StepInput {
        values: plain
            .into_iter()
            .map(|(name, value)| (name, Some(value)))
            .collect(),
        types: values(input.get("types"))?,
        backend: backend_field("type")
            .map(|entry| entry.string().map(str::to_owned))
            .transpose()?,
        ..StepInput::new(StepKind::Vars, [])
    };
    for name in input.each("sensitive", |entry| entry.string())? {
        given.values.insert(name.to_owned(), None);
    }

    if let Some(view) = input.get("view") {
        let json = Json::parse_any_depth(view.string()?).filter(|_| input.get("plan").is_none());
        let json =
            json.ok_or_else(|| view.problem("must be JSON text, and cannot go with `plan`"))?;
        given.view = json.node().tokens().collect();
    }
    if let Some(entry) = input.get("notice") {
        given.view = notice(&entry)?.to_string();
    }
    Ok(given)
}

/// Reads `input.notice`. What it leaves out is as in [`plain_notice`].
fn notice(entry: &Entry<'_>) -> Result<Json> {
    let plain = plain_notice();
    let keys = plain.node().members();
    entry.table(&keys.iter().map(|(key, _)| &**key).collect::<Vec<_>>())?;

    let given = data(entry)?;
    Ok(Json::object(keys.iter().map(|(key, plain)| {
        (key, given.node().member(key).unwrap_or(*plain).to_json())
    })))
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
        .ok_or_else(|| entry.problem("needs `run` or `send`, as in run = [\"date\"] or send = \"GET https://example.com/\""))?;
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
            (Shape::Status, None) => Part::Status(0),
            (Shape::Status, Some(entry)) => {
                let code = i32::try_from(entry.count()?);
                Part::Status(code.map_err(|_| entry.problem("is not a status"))?)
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
        "requests",
        "error",
        "log",
    ];
    entry.table(&keys)?;
    Ok(document::canonical(&data(entry)?))
}
