//! The CLI's `-json` stream, turned into events. Only chosen fields are passed on: others, such as
//! a resource's ID and the quoted lines of variables files, can hold secrets.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Cli;
use super::running::{Running, TextLog};
use crate::error::Result;
use crate::{Action, Diagnostic, Event, LogLevel, Severity};

/// What the stream held besides progress.
#[derive(Default)]
pub(super) struct Gathered {
    pub outputs: Option<Box<RawValue>>,
    /// The whole state, which the CLI prints when it can save it nowhere.
    pub state: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Message {
    r#type: String,
    terraform: Option<String>,
    tofu: Option<String>,
    hook: Option<Hook>,
    diagnostic: Option<CliDiagnostic>,
    outputs: Option<Box<RawValue>>,
    state: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    resource: Resource,
    action: Option<Box<RawValue>>,
    output: String,
    elapsed_seconds: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    addr: String,
}

#[derive(Deserialize)]
struct CliDiagnostic {
    severity: String,
    summary: String,
    detail: Option<String>,
    address: Option<String>,
    range: Option<Range>,
    snippet: Option<Snippet>,
}

#[derive(Deserialize)]
struct Range {
    filename: String,
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: usize,
    column: usize,
}

#[derive(Deserialize)]
struct Snippet {
    code: String,
    context: Option<String>,
    start_line: usize,
}

impl Cli {
    /// Reads `running` to its end.
    pub(super) async fn follow(&self, running: &mut Running<'_>) -> Result<Gathered> {
        let mut gathered = Gathered::default();
        let mut chatter = TextLog::new(self, LogLevel::Info);
        let mut line = Vec::new();
        while let Some(bytes) = running.stdout().await {
            for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                line.extend(piece);
                if !line.ends_with(b"\n") {
                    continue;
                }
                if !line.starts_with(b"{") {
                    chatter.push(self, &line);
                } else if let Ok(message) = serde_json::from_slice(&line) {
                    self.handle(message, running, &mut gathered)?;
                }
                line.clear();
            }
        }
        chatter.finish(self);
        Ok(gathered)
    }

    fn handle(
        &self,
        message: Message,
        running: &mut Running<'_>,
        gathered: &mut Gathered,
    ) -> Result<()> {
        if let Some(text) = message.terraform.or(message.tofu) {
            let _ = self.version.set(self.program.accept(&text)?);
        }
        gathered.outputs = message.outputs.or(gathered.outputs.take());
        gathered.state = message.state.or(gathered.state.take());
        if let Some(event) = message.hook.and_then(|hook| progress(&message.r#type, hook)) {
            self.reporter.emit(event);
        }
        if let Some(mut found) = message.diagnostic {
            // A line of a variables file may hold any secret.
            let in_module = |range: &Range| {
                let name = range.filename.trim_end_matches(".json");
                name.ends_with(".tf") || name.ends_with(".tofu")
            };
            found.snippet.take_if(|_| !found.range.as_ref().is_some_and(in_module));
            if found.severity == "error" {
                running.complain(&self.reporter.secrets.clean(&self.as_printed(&found)));
            }
            self.reporter.emit(Event::Diagnostic(self.diagnostic(found)));
        }
        Ok(())
    }

    /// As the CLI lays out an error in plain text, less the values that it would quote.
    fn as_printed(&self, found: &CliDiagnostic) -> String {
        let mut place =
            found.address.iter().map(|it| format!("  with {it},\n")).collect::<String>();
        if let Some(Range { filename, start }) = &found.range {
            let context = found.snippet.as_ref().and_then(|it| it.context.as_ref());
            let context = context.map(|it| format!(", in {it}")).unwrap_or_default();
            place += &match self.variables.locate(filename, start.line) {
                Some(variable) => format!("  in {variable}\n"),
                None => format!("  on {filename} line {}{context}:\n", start.line),
            };
        }
        if let Some(Snippet { code, start_line, .. }) = &found.snippet {
            place.extend(
                (*start_line..).zip(code.lines()).map(|(number, it)| format!("{number:4}: {it}\n")),
            );
        }
        let detail = found.detail.iter().filter(|it| !it.is_empty()).map(|it| format!("{it}\n"));
        let gap = if place.is_empty() { "" } else { "\n" };
        format!("\nError: {}\n\n{place}{gap}{}", found.summary, detail.collect::<String>())
    }

    fn diagnostic(&self, found: CliDiagnostic) -> Diagnostic {
        let location = found.range.map(|Range { filename, start }| {
            (self.variables.locate(&filename, start.line))
                .unwrap_or_else(|| format!("{filename}:{}:{}", start.line, start.column))
        });
        Diagnostic {
            severity: if found.severity == "error" { Severity::Error } else { Severity::Warning },
            summary: found.summary,
            detail: found.detail.filter(|detail| !detail.is_empty()),
            address: found.address,
            location,
            code: found.snippet.map(|snippet| snippet.code),
        }
    }
}

fn progress(r#type: &str, hook: Hook) -> Option<Event> {
    let address = hook.resource.addr;
    let action = match hook.action.as_deref().map(RawValue::get) {
        Some("\"create\"") => Some(Action::Create),
        Some("\"update\"") => Some(Action::Update),
        Some("\"replace\"") => Some(Action::Replace),
        Some("\"delete\"") => Some(Action::Delete),
        Some("\"read\"") => Some(Action::Read),
        _ => None,
    };
    Some(match r#type {
        "refresh_start" => Event::ResourceRefreshing { address },
        "provision_progress" => Event::ResourceOutput { address, message: hook.output },
        "apply_start" => Event::ResourceStarted { address, action: action? },
        "apply_complete" | "apply_errored" => Event::ResourceFinished {
            address,
            action: action?,
            succeeded: r#type == "apply_complete",
            seconds: hook.elapsed_seconds as u64,
        },
        _ => return None,
    })
}
