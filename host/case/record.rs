//! Writes down one call of a step in a real run, as a case that holds no secret.

use std::path::Path;

use super::model::{Case, FORMAT};
use super::trial::Trial;
use super::{document, leftovers};
use crate::control::Reporter;
use crate::os::disk;
use crate::sandbox::{Failure, Part, Reply, Request, Sandbox, Scope, Step, StepInput, Transcript};
use crate::secret::Secrets;
use crate::value::type_of;
use crate::{Json, RunContext, StepKind};

/// The start of every recording, by which tfbox tells its own files.
const MARK: &str = "# One call of a step, recorded by tfbox.";
const HEADING: &str = " `tfbox step test FILE` replays it.\n# Copy it to keep it: the next recording here replaces it.\n";

/// The limit on the values that a step is given and returns, which take the most time to write.
const MAX_VALUE_BYTES: usize = 8 << 20;

const HOLDS_A_SECRET: &str = "a secret cannot be taken out of it";

/// A call that has ended.
pub(crate) struct Observed<'a> {
    pub step: &'a Step,
    pub scope: &'a Scope,
    /// The step's `allow` and `limits`, as in the configuration.
    pub written: &'a [(&'static str, Json)],
    /// The step's `use`, relative to the recording's directory.
    pub source: String,
    pub trial: &'a Trial,
    pub secrets: &'a Secrets,
    /// The names of the run's sensitive variables.
    pub secret_variables: &'a [String],
}

/// Whether tfbox wrote the file, and so may replace it.
pub(crate) fn is_recording(path: &Path) -> bool {
    let mut start = [0; MARK.len()];
    let read = std::fs::File::open(path)
        .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start));
    read.is_ok() && start == MARK.as_bytes()
}

impl Observed<'_> {
    /// Returns the recording, or why there can be none.
    ///
    /// A secret may have come to the step in its config, a file or a program's output. It is masked
    /// there and in the result alike, and the recording is then replayed. If that gives another
    /// result, the step works the secret out from what is left, and so could a reader.
    pub async fn to_recording(
        &self,
        sandbox: &Sandbox,
        reporter: &Reporter,
    ) -> Result<String, String> {
        let secrets = self.secrets;
        let transcript = self
            .trial
            .transcript
            .as_ref()
            .ok_or("the step was not called")?;
        let exchanges = transcript
            .exchanges
            .as_ref()
            .ok_or("the answers that it got exceed 32 MiB")?;
        if value_bytes(transcript) > MAX_VALUE_BYTES {
            return Err("its values exceed 8 MiB".to_owned());
        }

        let whole = self.document(transcript, exchanges);
        let masked = whole.map_texts(|text| secrets.mask(text));
        let text = MARK.to_owned() + HEADING + &document::to_toml(&masked);
        if text.len() as u64 > disk::MAX_TEXT_BYTES {
            return Err("it would exceed 64 MiB".to_owned());
        }

        if let Some(name) = leftovers::assigned_in_clear(&masked, transcript, self.secret_variables)
        {
            return Err(format!(
                "a file or a program's output gives `{name}`, which is sensitive, a value that cannot be masked"
            ));
        }
        if leftovers::are_in(&masked, transcript, secrets)
            || secrets.are_in_bytes(text.as_bytes())
            || masked.node().member("recorded") != whole.node().member("recorded")
        {
            return Err(HOLDS_A_SECRET.to_owned());
        }

        // A failure may have a cause that is not on the tape, such as a program that took too long.
        if masked != whole || self.trial.error.is_some() {
            let case = Case::parse("", &text, Path::new("/")).map_err(|_| HOLDS_A_SECRET)?;
            let replayed = case.run(sandbox, &self.step.component, "", reporter).await;
            if !replayed.is_ok_and(|trial| case.expects(&trial) && case.asks_as_recorded(&trial)) {
                let reason = if masked == whole {
                    "its failure does not replay"
                } else {
                    "it does not replay once its secrets are masked"
                };
                return Err(reason.to_owned());
            }
        }
        Ok(text)
    }

    fn document(&self, transcript: &Transcript, exchanges: &[(Request, Reply)]) -> Json {
        let Transcript {
            given, replay_seed, ..
        } = transcript;
        let mut input = vec![
            ("step", Json::string(&self.step.name)),
            ("stack", Json::string(&self.scope.stack)),
            ("workspace", Json::string(&self.scope.workspace)),
            (
                "time",
                Json::string(&humantime::format_rfc3339_nanos(replay_seed.time).to_string()),
            ),
            ("seed", Json::string(&replay_seed.seed)),
        ];
        let RunContext {
            operation,
            run_id,
            commit,
            branch,
            actor,
        } = self.scope.context.clone();
        let context = [
            (
                "operation",
                operation.map(|operation| operation.to_string()),
            ),
            ("run_id", run_id),
            ("commit", commit),
            ("branch", branch),
            ("actor", actor),
        ];
        input.extend(
            context
                .into_iter()
                .filter_map(|(key, text)| Some((key, Json::string(&text?)))),
        );
        input.extend(given_parts(given));

        let recorded = [
            ("use", Json::string(&self.source)),
            ("sha256", Json::string(&self.step.component.digest)),
        ];
        let mut parts = vec![
            ("format", Json::from_compact(FORMAT.to_string())),
            ("kind", Json::string(&given.kind.to_string())),
            ("recorded", Json::object(recorded)),
            ("config", self.step.config.clone()),
        ];
        parts.extend(self.written.iter().cloned());
        parts.push(("input", Json::object(input)));
        parts.push((
            "call",
            Json::list(&exchanges.iter().map(exchange).collect::<Vec<_>>()),
        ));
        parts.retain(|(_, part)| !is_empty(part));
        parts.push(("expected", self.trial.result(!self.trial.log.is_empty())));
        Json::object(parts)
    }
}

/// The size of the values that the step was given and has returned.
fn value_bytes(transcript: &Transcript) -> usize {
    let given = transcript.given.values.values().flatten();
    let returned = transcript.returned.iter().map(|(_, value)| value);
    given
        .chain(returned)
        .map(|value| value.as_str().len())
        .sum()
}

/// The members of the `input` table that depend on the step's kind.
fn given_parts(given: &StepInput) -> Vec<(&'static str, Json)> {
    let plain = given
        .values
        .iter()
        .filter_map(|(name, value)| Some((&**name, value.as_ref()?)));
    let plain = Json::object(plain);
    let sensitive = given.values.iter().filter(|(_, value)| value.is_none());
    let mut parts = vec![("sensitive", strings(sensitive.map(|(name, _)| name)))];

    match given.kind {
        StepKind::Vars | StepKind::Files => parts.push(("variables", plain)),
        StepKind::Backend => {
            let mut backend = Vec::new();
            if let Some(r#type) = &given.backend {
                backend.push(("type", Json::string(r#type)));
            }
            backend.push(("settings", plain));
            parts.push(("backend", Json::object(backend)));
        }
        StepKind::Review => {
            parts.push((
                "view",
                Json::string(&document::indented(
                    Json::from_compact(given.view.clone()).node(),
                )),
            ));
        }
        StepKind::Notify => parts.push(("notice", Json::from_compact(given.view.clone()))),
        StepKind::Outputs => {
            let implied = |name: &str| {
                given.values[name]
                    .as_ref()
                    .map_or(Json::string("string"), |value| type_of(value.node()))
            };
            let types = given
                .types
                .iter()
                .filter(|(name, r#type)| implied(name) != **r#type);
            parts.extend([("outputs", plain), ("types", Json::object(types))]);
        }
    }
    parts.retain(|(_, part)| !is_empty(part));
    parts
}

/// Writes a `[[call]]` table.
fn exchange((request, reply): &(Request, Reply)) -> Json {
    let member = |(key, part): &(&'static str, Part)| {
        let value = match part {
            Part::Text(text) => Json::string(text),
            Part::Texts(texts) => strings(texts),
            Part::Bytes(bytes) => document::from_bytes(bytes),
            Part::Status(code) => Json::from_compact(code.to_string()),
        };
        (*key, value)
    };

    let mut members: Vec<_> = request.arguments.0.iter().map(member).collect();
    match reply {
        Ok(answer) => members.extend(answer.0.iter().map(member)),
        Err(Failure::Denied(message)) => members.push(("denied", Json::string(message))),
        Err(Failure::NotFound(message)) => members.push(("not_found", Json::string(message))),
        Err(Failure::Failed(message)) => members.push(("failed", Json::string(message))),
    }
    members.retain(|(key, value)| *key == request.format.name() || !is_empty(value));
    Json::object(members)
}

/// An empty part is left out of a recording, and reads back the same.
fn is_empty(part: &Json) -> bool {
    matches!(part.as_str(), "{}" | "[]" | "\"\"" | "0")
}

fn strings<'a>(texts: impl IntoIterator<Item = &'a String>) -> Json {
    Json::list(
        &texts
            .into_iter()
            .map(|text| Json::string(text))
            .collect::<Vec<_>>(),
    )
}
