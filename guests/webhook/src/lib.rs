//! `builtin:webhook`: sends one request about how a run ended.

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;

use std::collections::BTreeMap;

use go_template::{Dot, Missing, Renderer, Secret};
use serde::Deserialize;
use tfbox_sdk::http::Request;
use tfbox_sdk::{Context, Inputs, Notice, Notify, Outcome, Result, Value, Values, secrets, values};

/// The step's `config` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    url: Option<String>,
    url_secret: Option<String>,
    method: Option<String>,
    bearer: Option<String>,
    headers: BTreeMap<String, String>,
    body: Option<Value>,
    secrets: Vec<String>,
    on: Option<Vec<Outcome>>,
}

/// The step.
pub struct Step;

impl Notify for Step {
    type Config = Config;

    fn run(config: Config, context: &Context, notice: &Notice) -> Result<()> {
        if config
            .on
            .as_ref()
            .is_some_and(|on| !on.contains(&notice.outcome))
        {
            return Ok(());
        }

        let mut facts = values(context)?;
        facts.extend(values(notice)?);
        request(&config, &facts)?.send()?.require_success()?;
        Ok(())
    }
}

tfbox_sdk::export!(Step: Notify);

/// `facts` are the templates' dot, and the default body.
fn request(config: &Config, facts: &Values) -> Result<Request> {
    let renderer = renderer(config, facts)?;
    let render = |name: &str, source: &str| renderer.render(name, source)?.with_placeholders();

    let url = match (&config.url, &config.url_secret) {
        (Some(url), None) => render("url", url)?,
        (None, Some(name)) => secrets::get(name)?.to_string(),
        _ => return Err("its `config` needs either `url` or `url_secret`".into()),
    };
    let method = config.method.as_deref().unwrap_or("POST");
    let mut request = Request::new(method, url);

    request = match &config.body {
        None if matches!(method, "GET" | "DELETE") => request,
        None => request.json(facts)?,
        Some(Value::String(source)) if is_json(&config.headers) => {
            let document = renderer.render("body", source)?.parse_json();
            request.json(
                &document.map_err(|problem| format!("body: {problem}; write `body` as a table"))?,
            )?
        }
        Some(Value::String(source)) => request
            .header("content-type", "text/plain; charset=utf-8")
            .body(render("body", source)?),
        Some(document) => request.json(&render_strings(document, "body", &render)?)?,
    };

    if let Some(name) = &config.bearer {
        request = request.bearer(&secrets::get(name)?);
    }
    for (name, source) in &config.headers {
        request = request.header(name, render(&format!("headers.{name}"), source)?);
    }
    Ok(request)
}

fn renderer(config: &Config, facts: &Values) -> Result<Renderer<'static>> {
    let dot = facts.iter().fold(Inputs::new(), |dot, (name, fact)| {
        dot.with(name, fact.clone())
    });
    let secrets = config.secrets.iter().map(|name| Secret {
        at: vec!["secrets".into(), name.as_str().into()],
        name: name.clone(),
    });
    Ok(Renderer::new(
        Dot::Variables(&dot),
        &Vec::from_iter(secrets),
        Renderer::BRACES,
        Missing::Error,
    )?)
}

fn is_json(headers: &BTreeMap<String, String>) -> bool {
    headers.iter().any(|(name, value)| {
        name.eq_ignore_ascii_case("content-type") && value.to_ascii_lowercase().contains("json")
    })
}

/// Renders each string of `document`, so that whatever a template prints stays one string.
fn render_strings(
    document: &Value,
    place: &str,
    render: &impl Fn(&str, &str) -> Result<String, String>,
) -> Result<Value, String> {
    match document {
        Value::String(source) => render(place, source).map(Value::String),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| render_strings(item, &format!("{place}[{index}]"), render))
            .collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| {
                Ok((
                    key,
                    render_strings(member, &format!("{place}.{key}"), render)?,
                ))
            })
            .collect(),
        other => Ok(other.clone()),
    }
}
