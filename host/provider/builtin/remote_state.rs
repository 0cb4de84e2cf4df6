//! The built-in data source `terraform_remote_state`. Unlike the CLI's, it keeps the marks of
//! sensitive outputs.

use std::collections::BTreeMap;
use std::io;

use reqwest::{StatusCode, Url};
use serde::Deserialize;

use super::through_cli;
use crate::module::survey::Settings;
use crate::os::{Environment, disk};
use crate::provider::path::Problem;
use crate::provider::{Data, Launch, Path, Step, Type, Value, failed};
use crate::report::Result;
use crate::secret::is_credential_name;
use crate::terraform::{StateOutput, StateOutputs, decode};
use crate::{Error, Json, http};

const MAX_STATE_BYTES: u64 = 512 << 20;

/// The settings of `http` that reading needs, or that mean nothing to it. Any other is left to the CLI.
const HTTP_KEYS: [&str; 11] = [
    "address",
    "username",
    "password",
    "update_method",
    "lock_address",
    "lock_method",
    "unlock_address",
    "unlock_method",
    "retry_max",
    "retry_wait_min",
    "retry_wait_max",
];

#[derive(Deserialize)]
struct StateFile {
    version: u32,
    #[serde(default)]
    outputs: StateOutputs,
    /// Format 3 keeps its outputs here, by module.
    #[serde(default)]
    modules: Vec<OldModule>,
}

#[derive(Deserialize)]
struct OldModule {
    path: Vec<String>,
    #[serde(default)]
    outputs: StateOutputs,
}

pub(in crate::provider) fn validate(config: &Value) -> Result<()> {
    let is_unfit = |name: &&str| {
        !matches!(
            config.get(name).bare(),
            Value::Null | Value::Unknown | Value::Map(_)
        )
    };
    match ["config", "defaults"].into_iter().find(is_unfit) {
        Some(name) => Err(Problem::new("expected an object").in_key(name).into()),
        None => Ok(()),
    }
}

pub(in crate::provider) async fn read(launch: &Launch, config: Value) -> Result<Data> {
    let backend = config
        .get("backend")
        .as_str()
        .unwrap_or_default()
        .trim_start_matches('_');
    let workspace = config.get("workspace").as_str().unwrap_or("default");
    let mut settings = BTreeMap::new();
    if let Some(members) = config.get("config").members() {
        for (key, value) in members.iter().filter(|(_, value)| !value.is_null()) {
            settings.insert(key.clone(), value.to_json());
        }
    }

    let mut sensitive: Vec<_> = settings
        .keys()
        .filter(|key| is_credential_name(key))
        .map(|key| member_path("config", key))
        .collect();
    config.add_secrets_to(&sensitive, &launch.reporter.secrets)?;

    let outputs = outputs(launch, backend, &settings, config.get("workspace").as_str()).await?;
    let outputs = outputs.ok_or_else(|| {
        failed(format!(
            "the `{backend}` backend has no state for the workspace `{workspace}`"
        ))
    })?;

    let mut values = config
        .get("defaults")
        .members()
        .cloned()
        .unwrap_or_default();
    for (name, output) in outputs {
        let value = output_value(&output)?;
        if output.sensitive {
            sensitive.push(member_path("outputs", &name));
        }
        values.insert(name, value);
    }

    let mut attributes = config.members().cloned().unwrap_or_default();
    attributes.insert(
        "outputs".to_owned(),
        Value::Map(values).convert(&Type::Dynamic)?,
    );
    Ok(Data {
        value: Value::Map(attributes),
        sensitive,
    })
}

fn member_path(attribute: &str, key: &str) -> Path {
    Path(vec![
        Step::Key(attribute.to_owned()),
        Step::Key(key.to_owned()),
    ])
}

fn output_value(output: &StateOutput) -> Result<Value> {
    match Type::from_node(output.r#type.node()) {
        Some(r#type) => {
            let value = Value::from_state(output.value.node(), &r#type)?;
            Ok(Value::Typed(r#type, value.into()))
        }
        // Format 3 says only `list` or `map`, which is not a whole type.
        None => Value::from_json(&output.value),
    }
}

/// Reads the outputs of a backend's state; `None` if there is no state.
pub(crate) async fn outputs(
    launch: &Launch,
    backend: &str,
    settings: &BTreeMap<String, Json>,
    named_workspace: Option<&str>,
) -> Result<Option<StateOutputs>> {
    let workspace = named_workspace.unwrap_or("default");
    if workspace.is_empty() || workspace.contains('/') || workspace.starts_with(['.', '-']) {
        return Err(Problem::new("is not the name of a workspace")
            .in_key("workspace")
            .into());
    }

    if let Some(policy) = launch.stack.trust.module_policy() {
        let named = named_workspace.map(|name| ("workspace".to_owned(), Json::string(name)));
        let checked: Settings = settings
            .clone()
            .into_iter()
            .chain(named)
            .map(|(key, value)| (key, Some(value)))
            .collect();
        policy.check_remote_state(backend, &checked, &launch.stack.dir)?;
    }

    let is_plain_http = settings.contains_key("address")
        && settings.keys().all(|key| HTTP_KEYS.contains(&key.as_str()))
        && !launch.environment.has_any("TF_HTTP_");
    Ok(match backend {
        "local" => local(launch, settings, workspace)?,
        "http" if workspace != "default" => {
            return Err(Error::invalid("the `http` backend has no workspaces"));
        }
        "http" if is_plain_http => {
            launch
                .reporter
                .control
                .unless_stopped(over_http(&launch.host.environment, settings))
                .await??
        }
        _ => through_cli::outputs(launch, backend, settings, workspace).await?,
    })
}

fn local(
    launch: &Launch,
    settings: &BTreeMap<String, Json>,
    workspace: &str,
) -> Result<Option<StateOutputs>> {
    if let Some(key) = settings
        .keys()
        .find(|key| !["path", "workspace_dir"].contains(&key.as_str()))
    {
        return Err(Problem::new("is no setting of the `local` backend")
            .in_key(key)
            .in_key("config")
            .into());
    }

    let setting =
        |key, default: &'static str| settings.get(key).map_or(default.into(), Json::to_text);
    let name = match workspace {
        "default" => setting("path", "terraform.tfstate").into_owned(),
        _ => format!(
            "{}/{workspace}/terraform.tfstate",
            setting("workspace_dir", "terraform.tfstate.d")
        ),
    };
    let path = match workspace {
        "default" => launch.stack.dir.join(&name),
        // Here the CLI removes `..` before it looks at the disk.
        _ => disk::normalize(&launch.stack.dir, &name),
    };

    if let Some(policy) = launch.stack.trust.module_policy() {
        policy.check_readable("reading", &path, &launch.stack.dir)?;
    }
    match disk::read(&path, MAX_STATE_BYTES) {
        Ok(bytes) => parse(&bytes),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(failed(format!("cannot read {name}: {cause}"))),
    }
}

async fn over_http(
    environment: &Environment,
    settings: &BTreeMap<String, Json>,
) -> Result<Option<StateOutputs>> {
    let text = |key| settings.get(key).map(Json::to_text);
    let url = text("address")
        .and_then(|address| Url::parse(&address).ok())
        .filter(|url| url.scheme().starts_with("http"));
    let url = url.ok_or_else(|| {
        Problem::new("expected an http or https address")
            .in_key("address")
            .in_key("config")
    })?;

    let mut request = http::client(environment, &url)?.get(url.clone());
    if let Some(user) = text("username") {
        request = request.basic_auth(user, text("password"));
    }

    let response = http::send(request).await?;
    match response.status() {
        StatusCode::OK => parse(&http::body(response, MAX_STATE_BYTES).await?),
        StatusCode::NOT_FOUND | StatusCode::NO_CONTENT => Ok(None),
        other => Err(failed(format!(
            "{} answered {other}",
            url.host_str().unwrap_or_default()
        ))),
    }
}

fn parse(bytes: &[u8]) -> Result<Option<StateOutputs>> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        return Ok(None);
    }

    let unreadable = || failed("that is no state of format 3 or 4, or it is encrypted");
    match decode("state", bytes).map_err(|_| unreadable())? {
        StateFile {
            version: 4,
            outputs,
            ..
        } => Ok(Some(outputs)),
        StateFile {
            version: 3,
            modules,
            ..
        } => Ok(Some(
            modules
                .into_iter()
                .find(|module| module.path == ["root"])
                .map(|module| module.outputs)
                .unwrap_or_default(),
        )),
        _ => Err(unreadable()),
    }
}
