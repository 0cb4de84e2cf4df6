//! The CLI's `-json` stream, turned into events. Only chosen fields are passed on: others, such as
//! a resource's ID and the quoted lines of variables files, can hold secrets.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Cli;
use super::running::{Running, TextLog};
use crate::control::Reporter;
use crate::report::Result;
use crate::value::hcl_text;
use crate::{Action, Diagnostic, Event, LogLevel, ResourceStatus, Severity};

/// What the stream held besides progress.
#[derive(Default)]
pub(crate) struct StreamSummary {
    pub outputs: Option<Box<RawValue>>,
    /// The whole state, which the CLI prints when it can save it nowhere.
    pub state: Option<Box<RawValue>>,
    pub diagnostics: Diagnostics,
    pub creations: Creations,
    pub operations: Operations,
}

/// Each create, update and delete that the CLI began, in order.
#[derive(Default)]
pub(crate) struct Operations {
    pub all: Vec<(String, Action, ResourceStatus)>,
    /// The places in `all` of those that are under way. A deposed object shares its address.
    under_way: HashMap<(String, Action), Vec<usize>>,
}

/// The resources that the CLI began to create, by their addresses.
#[derive(Default)]
pub(crate) struct Creations {
    /// The creations that are still under way, or that a stop cut short.
    pub unanswered: BTreeSet<String>,
    pub failed: BTreeSet<String>,
    pub completed: BTreeSet<String>,
}

/// The warnings and errors of one call. The CLI prints them as it ends.
#[derive(Default)]
pub(crate) struct Diagnostics {
    all: Vec<Diagnostic>,
    /// The root module's outputs that have a sensitive value, and do not say so.
    pub unmarked_outputs: BTreeSet<String>,
}

impl Diagnostics {
    pub fn report(self, reporter: &Reporter) {
        for diagnostic in self.all {
            reporter.emit(Event::Diagnostic(diagnostic));
        }
    }

    /// The warnings, not masked yet.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let warnings = self
            .all
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Warning);
        warnings.cloned().collect()
    }

    /// Whether there are unmarked outputs, and nothing else is wrong.
    pub fn are_only_of_unmarked_outputs(&self) -> bool {
        !self.unmarked_outputs.is_empty()
            && self.errors().all(|error| error.summary == UNMARKED_OUTPUT)
    }

    /// The first error that is about a sensitive value where the CLI can take none.
    pub fn refused_mark(&self) -> Option<&Diagnostic> {
        self.errors().find(|error| {
            let text = format!(
                "{} {}",
                error.summary,
                error.detail.as_deref().unwrap_or_default()
            );
            error.summary != UNMARKED_OUTPUT
                && (text.contains("ensitive") || error.summary == "Invalid dynamic for_each value")
        })
    }

    fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.all
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error)
    }
}

const UNMARKED_OUTPUT: &str = "Output refers to sensitive values";

/// One line of the stream.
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
    #[serde(default)]
    highlight_end_offset: usize,
    #[serde(default)]
    values: Vec<QuotedValue>,
}

/// What the CLI says of one reference in an expression, as in `var.size` and `is "huge"`.
#[derive(Deserialize)]
struct QuotedValue {
    traversal: String,
    statement: String,
}

/// Whether the CLI knows which of the run's variables hold secrets. Only then can its errors keep
/// the values that they quote: it leaves out what is marked, and no search finds a part of a secret.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Secrecy {
    Marked,
    Unmarked,
}

impl Snippet {
    /// The name of the block whose head is highlighted. In either syntax, it is the last word there.
    fn block_name(&self) -> Option<&str> {
        let is_in_name =
            |character: char| character == '-' || unicode_ident::is_xid_continue(character);
        let head = self.code.get(..self.highlight_end_offset)?;
        head.split(|character| !is_in_name(character))
            .rfind(|word| !word.is_empty())
            .filter(|word| hcl_text::is_identifier(word))
    }
}

impl Cli {
    /// Reads `running` to its end, and reports the progress of all resources but the `unshown` ones.
    pub(crate) async fn follow(
        &self,
        running: &mut Running<'_>,
        unshown: &HashSet<String>,
        secrecy: Secrecy,
    ) -> Result<StreamSummary> {
        let mut summary = StreamSummary::default();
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
                    let complain = |text: &str| running.complain(text);
                    self.handle(message, complain, unshown, secrecy, &mut summary)?;
                }
                line.clear();
            }
        }
        chatter.finish(self);
        Ok(summary)
    }

    fn handle(
        &self,
        message: Message,
        complain: impl FnOnce(&str),
        unshown: &HashSet<String>,
        secrecy: Secrecy,
        summary: &mut StreamSummary,
    ) -> Result<()> {
        if let Some(text) = message.terraform.or(message.tofu) {
            let _ = self.version.set(self.program.accept(&text)?);
        }
        summary.outputs = message.outputs.or(summary.outputs.take());
        summary.state = message.state.or(summary.state.take());

        let hook = message
            .hook
            .filter(|hook| !unshown.contains(&hook.resource.addr));
        if let Some(event) = hook.and_then(|hook| progress(&message.r#type, hook)) {
            summary
                .creations
                .note(&event, self.reporter.control.is_stopped());
            summary.operations.note(&event);
            self.reporter.emit(event);
        }

        if let Some(diagnostic) = message.diagnostic {
            self.handle_diagnostic(diagnostic, complain, secrecy, &mut summary.diagnostics);
        }
        Ok(())
    }

    /// Adds a diagnostic to `diagnostics`, and gives an error to `complain`, to explain the call's failure.
    fn handle_diagnostic(
        &self,
        mut diagnostic: CliDiagnostic,
        complain: impl FnOnce(&str),
        secrecy: Secrecy,
        diagnostics: &mut Diagnostics,
    ) {
        let secrets = &self.reporter.secrets;
        let values = match &mut diagnostic.snippet {
            Some(snippet) if secrecy == Secrecy::Marked => std::mem::take(&mut snippet.values),
            _ => Vec::new(),
        };

        // Only the module's code is quoted, since a line of a variables file may hold any secret.
        let in_module = |range: &Range| {
            let name = range.filename.trim_end_matches(".json");
            name.ends_with(".tf") || name.ends_with(".tofu")
        };
        if !diagnostic.range.as_ref().is_some_and(in_module) {
            diagnostic.snippet = None;
        }
        if let Some(detail) = &mut diagnostic.detail {
            *detail = secrets.redactor().masking_cut_quotes().whole(detail);
            let place = diagnostic.range.as_ref();
            let line =
                place.and_then(|range| self.variables.locate(&range.filename, range.start.line));
            if detail.contains("bool") && line.is_some_and(|line| line.has_old_boolean) {
                detail.push_str(
                    " Write `true` or `false`: yes, no, on and off are text, in YAML too.",
                );
            }
        }

        if diagnostic.summary == UNMARKED_OUTPUT
            && let Some(name) = diagnostic.snippet.as_ref().and_then(Snippet::block_name)
        {
            diagnostics.unmarked_outputs.insert(name.to_owned());
        }
        if diagnostic.severity == "error" {
            complain(&secrets.clean(&self.as_printed(&diagnostic, &values)));
        }
        diagnostics.all.push(self.diagnostic(diagnostic));
    }

    /// Lays out an error as the CLI does in plain text, and quotes only `values`.
    fn as_printed(&self, diagnostic: &CliDiagnostic, values: &[QuotedValue]) -> String {
        let mut place = String::new();
        if let Some(address) = &diagnostic.address {
            place += &format!("  with {address},\n");
        }
        if let Some(Range { filename, start }) = &diagnostic.range {
            let context = diagnostic
                .snippet
                .as_ref()
                .and_then(|snippet| snippet.context.as_ref());
            let context = context
                .map(|block| format!(", in {block}"))
                .unwrap_or_default();
            place += &match self.variables.locate(filename, start.line) {
                Some(line) => format!("  in {}\n", line.description),
                None => format!("  on {filename} line {}{context}:\n", start.line),
            };
        }
        if let Some(Snippet {
            code, start_line, ..
        }) = &diagnostic.snippet
        {
            for (number, line) in (*start_line..=usize::MAX).zip(code.lines()) {
                place += &format!("{number:4}: {line}\n");
            }
        }
        if !values.is_empty() {
            place += "    ├────────────────\n";
        }
        for value in values {
            place += &format!("    │ {} {}\n", value.traversal, value.statement);
        }

        let detail = match &diagnostic.detail {
            Some(detail) if !detail.is_empty() => format!("{detail}\n"),
            _ => String::new(),
        };
        let gap = if place.is_empty() { "" } else { "\n" };
        format!("\nError: {}\n\n{place}{gap}{detail}", diagnostic.summary)
    }

    fn diagnostic(&self, diagnostic: CliDiagnostic) -> Diagnostic {
        let location = diagnostic.range.map(|Range { filename, start }| {
            self.variables
                .locate(&filename, start.line)
                .map(|line| line.description.clone())
                .unwrap_or_else(|| format!("{filename}:{}:{}", start.line, start.column))
        });
        Diagnostic {
            severity: if diagnostic.severity == "error" {
                Severity::Error
            } else {
                Severity::Warning
            },
            summary: diagnostic.summary,
            detail: diagnostic.detail.filter(|detail| !detail.is_empty()),
            address: diagnostic.address,
            location,
            code: diagnostic.snippet.map(|snippet| snippet.code),
        }
    }
}

impl Operations {
    fn note(&mut self, event: &Event) {
        match event {
            Event::ResourceStarted { address, action } => {
                let places = self.under_way.entry((address.clone(), *action));
                places.or_default().push(self.all.len());
                self.all
                    .push((address.clone(), *action, ResourceStatus::Unfinished));
            }
            Event::ResourceFinished {
                address,
                action,
                succeeded,
                ..
            } => {
                let places = self.under_way.get_mut(&(address.clone(), *action));
                if let Some(place) = places.and_then(Vec::pop) {
                    self.all[place].2 = if *succeeded {
                        ResourceStatus::Done
                    } else {
                        ResourceStatus::Failed
                    };
                }
            }
            _ => {}
        }
    }
}

impl Creations {
    fn note(&mut self, event: &Event, is_stopped: bool) {
        match event {
            Event::ResourceStarted {
                address,
                action: Action::Create,
            } => {
                self.unanswered.insert(address.clone());
            }
            Event::ResourceFinished {
                address,
                action: Action::Create,
                succeeded: true,
                ..
            } => {
                self.completed.extend(self.unanswered.take(address));
            }
            Event::ResourceFinished {
                address,
                action: Action::Create,
                ..
            } if !is_stopped => {
                self.failed.extend(self.unanswered.take(address));
            }
            _ => {}
        }
    }
}

/// The event for a message about one resource; `None` for a message that is not shown.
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
        "provision_progress" => Event::ResourceOutput {
            address,
            message: hook.output,
        },
        "apply_start" => Event::ResourceStarted {
            address,
            action: action?,
        },
        "apply_progress" => Event::ResourceProgress {
            address,
            action: action?,
            seconds: hook.elapsed_seconds as u64,
        },
        "apply_complete" | "apply_errored" => Event::ResourceFinished {
            address,
            action: action?,
            succeeded: r#type == "apply_complete",
            seconds: hook.elapsed_seconds as u64,
        },
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::{Environment, HostSettings, Scratch};
    use crate::program::Program;
    use crate::terraform::{ChildEnvironment, ScratchCli};
    use crate::{Control, Flavor};

    /// A CLI that is never started.
    fn idle_cli() -> Cli {
        let job = ScratchCli {
            host: &HostSettings::new(Environment::default()),
            program: Program {
                flavor: Flavor::Terraform,
                path: "terraform".into(),
            },
            version: None,
            scratch: Scratch::new_in(&std::env::temp_dir()).unwrap().into(),
            environment: ChildEnvironment {
                inherited: None,
                changes: Vec::new(),
                scoped: Vec::new(),
            },
            allowance: None,
            limits: None,
            reporter: Reporter::new(&Control::new(drop)),
            activity: tokio::sync::watch::channel(()).1,
        };
        Cli::in_scratch(job).unwrap()
    }

    #[test]
    fn fuzz_messages_of_the_cli() {
        const SECRET: &str = "tok-5521";
        let progress = r#"{"type":"version","terraform":"1.9.0"}
            {"type":"apply_start","hook":{"resource":{"addr":"a.b[\"c\"]"},"action":"create"}}
            {"type":"apply_complete","hook":{"resource":{"addr":"a.b[\"c\"]"},"action":"create","elapsed_seconds":1.5}}
            {"type":"provision_progress","hook":{"output":"d"},"outputs":{"e":{"value":1}}}"#;
        let error = concat!(
            r#"{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Output refers to sensitive values","#,
            r#""detail":"a bool, not tok-5521","address":"a.b","range":{"filename":"main.tf","start":{"line":1,"column":1}},"#,
            r#""snippet":{"code":"output \"é\" {\n}","context":"c","start_line":18446744073709551615,"highlight_end_offset":11,"#,
            r#""values":[{"traversal":"var.d","statement":"is tok-5521"}]}}}"#
        );
        let cli = idle_cli();
        cli.reporter.secrets.add_text(SECRET).unwrap();
        crate::fuzz::run_on_text(&[progress, error], |text| {
            let (unshown, mut summary) = (HashSet::new(), StreamSummary::default());
            text.lines().all(|line| {
                let complain = |text: &str| assert!(!text.contains(SECRET), "{text}");
                serde_json::from_str(line).is_ok_and(|message| {
                    cli.handle(message, complain, &unshown, Secrecy::Marked, &mut summary)
                        .is_ok()
                })
            })
        });
    }
}
