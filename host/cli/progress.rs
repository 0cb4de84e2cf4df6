//! Events for a person: a live line for each thing in progress on a terminal, and plain lines
//! elsewhere.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use bytesize::ByteSize;
use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tfbox::present::ActionWords;
use tfbox::{Action, Event, LogLevel, Stream};

use crate::streams;
use crate::view::messages;

/// A larger component takes seconds to compile.
const SLOW_BYTES: u64 = 2 << 20;

const PHASE: &str = "{spinner} {wide_msg}";

pub struct Progress {
    /// The live lines, if standard error is a terminal that can redraw.
    live: Option<MultiProgress>,
    phase: Option<ProgressBar>,
    resources: HashMap<String, ProgressBar>,
    /// Whether plain lines name each phase.
    narrates: bool,
    verbose: bool,
    /// The stack that each line is about, among many.
    stack: Option<String>,
}

impl Progress {
    pub fn new(may_be_live: bool, narrates: bool, verbose: bool) -> Self {
        let live = Some(MultiProgress::new()).filter(|live| may_be_live && !live.is_hidden());
        Self {
            live,
            phase: None,
            resources: HashMap::new(),
            narrates,
            verbose,
            stack: None,
        }
    }

    /// Returns the progress of one of many stacks, whose lines are plain and begin with its name.
    pub fn for_stack(&self, stack: &str) -> Self {
        Self {
            stack: Some(stack.to_owned()),
            ..Self::new(false, false, self.verbose)
        }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::StepBuilding { step, tool, .. } => {
                self.enter_slow(format!("Building step {step} with {tool}"))
            }
            Event::StepDownloading { step, host, .. } => {
                self.enter_slow(format!("Downloading step {step} from {host}"))
            }
            Event::ProviderFetching { provider, .. } => {
                self.enter_slow(format!("Fetching provider {provider}"))
            }
            Event::CliDownloading {
                cli,
                version,
                host,
                bytes,
                total,
                ..
            } => {
                let phase = format!("Installing {cli} {version} from {host}");
                match (bytes, total) {
                    (0, _) => self.enter_slow(phase),
                    (_, Some(total)) => self.enter(
                        format!("{phase}: {} of {}", ByteSize(*bytes), ByteSize(*total)),
                        false,
                    ),
                    _ => self.enter(format!("{phase}: {}", ByteSize(*bytes)), false),
                }
            }
            Event::CliInstalled { cli, version, .. } => self.print(&format!(
                "Installed {cli} {version}, whose signature and checksum are right\n"
            )),
            Event::InputReading { source, .. } => {
                self.enter(format!("Reading the outputs of {source}"), true)
            }
            Event::StepCompiling { step, bytes, .. } => {
                let phase = format!("Compiling step {step} ({}), once", ByteSize(*bytes));
                if *bytes > SLOW_BYTES {
                    self.enter_slow(phase)
                } else {
                    self.enter(phase, true)
                }
            }
            Event::StepRecorded { path, .. } => {
                self.print(&format!("Recorded {}\n", path.escape_debug()))
            }
            Event::StepStarted { step, kind, .. } => {
                self.enter(format!("Running {kind} step {step}"), false)
            }
            Event::CliStarted { cli, command, .. } => {
                self.enter(
                    format!("Running {cli} {command}"),
                    matches!(&**command, "init" | "plan" | "apply"),
                );
            }
            Event::ResourceRefreshing { address, .. } => {
                self.enter(format!("Refreshing {address}"), false)
            }
            Event::StepLog {
                level: LogLevel::Debug,
                ..
            }
            | Event::CliLog {
                level: LogLevel::Debug,
                ..
            } if !self.verbose => {}
            Event::StepLog {
                step,
                level,
                message,
                ..
            } => self.print(&messages::logged(step, *level, message)),
            Event::Audit {
                step,
                grant,
                target,
                allowed,
                ..
            } if self.verbose => {
                let verb = if *allowed { "used" } else { "was refused" };
                self.print(&format!(
                    "Step {step} {verb} `{grant}` {}\n",
                    target.replace('\n', "\\n")
                ))
            }
            Event::CliLog { message, .. } => self.print(&format!("{message}\n")),
            Event::CliOutput {
                stream: Stream::Stdout,
                text,
                ..
            } => streams::stdout(text),
            Event::CliOutput {
                stream: Stream::Stderr,
                text,
                ..
            } => streams::stderr(text),
            Event::FileWritten { path, .. } => {
                self.print(&format!("Wrote {}\n", path.escape_debug()))
            }
            Event::FileRemoved { path, .. } => {
                self.print(&format!("Removed {}\n", path.escape_debug()))
            }
            Event::Diagnostic(diagnostic) => self.print(&messages::diagnostic(diagnostic)),
            Event::ResourceStarted {
                address, action, ..
            } => self.start_resource(address, *action),
            Event::ResourceProgress {
                address,
                action,
                seconds,
                ..
            } if self.live.is_none() => {
                let doing = ActionWords::for_action(*action).doing;
                self.print(&format!("{address}: still {doing} after {seconds}s\n"))
            }
            Event::ResourceOutput {
                address, message, ..
            } => self.print(&messages::logged(address, LogLevel::Info, message)),
            Event::ResourceFinished {
                address,
                action,
                succeeded,
                seconds,
                ..
            } => self.finish_resource(address, *action, *succeeded, seconds),
            Event::Stopping => {
                self.print("Stopping: waiting until the state is saved and unlocked\n")
            }
            _ => {}
        }
    }

    pub fn hide(&self, is_hidden: bool) {
        let Some(live) = &self.live else { return };
        if is_hidden {
            let _ = live.clear();
            live.set_draw_target(ProgressDrawTarget::hidden());
        } else {
            live.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    pub fn clear(&mut self) {
        let bars: Vec<_> = self
            .resources
            .drain()
            .map(|(_, bar)| bar)
            .chain(self.phase.take())
            .collect();
        for bar in bars {
            self.remove(Some(bar));
        }
    }

    fn start_resource(&mut self, address: &str, action: Action) {
        let text = format!("{address}: {}", ActionWords::for_action(action).doing);
        match self.spinner("  {spinner} {wide_msg} {elapsed}", &text) {
            Some(bar) => drop(self.resources.insert(text, bar)),
            None => self.print(&format!("{text}\n")),
        }
    }

    fn finish_resource(
        &mut self,
        address: &str,
        action: Action,
        succeeded: bool,
        seconds: impl Display,
    ) {
        let words = ActionWords::for_action(action);
        let bar = self
            .resources
            .remove(&format!("{address}: {}", words.doing));
        self.remove(bar);

        let outcome = if succeeded {
            style(words.done).green()
        } else {
            style("failed").red()
        };
        self.print(&format!(
            "{address}: {} after {seconds}s\n",
            outcome.for_stderr()
        ));
    }

    /// Enters a phase that takes seconds, which no command passes in silence.
    fn enter_slow(&mut self, phase: String) {
        if self.live.is_none() && !self.verbose {
            self.print(&format!("{phase}\n"));
        }
        self.enter(phase, false);
        if let Some(bar) = &self.phase {
            bar.reset_elapsed();
            bar.set_style(bar_style("{spinner} {wide_msg} {elapsed}"));
        }
    }

    fn enter(&mut self, phase: String, is_major: bool) {
        if self.verbose || (is_major && self.narrates && self.live.is_none()) {
            self.print(&format!("{phase}\n"));
        }
        match &self.phase {
            Some(bar) => {
                bar.set_style(bar_style(PHASE));
                bar.set_message(phase);
            }
            None => self.phase = self.spinner(PHASE, &phase),
        }
    }

    fn spinner(&self, template: &str, message: &str) -> Option<ProgressBar> {
        let bar = self.live.as_ref()?.add(ProgressBar::new_spinner());
        bar.set_style(bar_style(template));
        bar.set_message(message.to_owned());
        bar.enable_steady_tick(Duration::from_millis(100));
        Some(bar)
    }

    fn remove(&self, bar: Option<ProgressBar>) {
        if let (Some(live), Some(bar)) = (&self.live, bar) {
            bar.finish_and_clear();
            live.remove(&bar);
        }
    }

    fn print(&self, lines: &str) {
        match (&self.live, &self.stack) {
            (Some(live), _) => live.suspend(|| streams::stderr(lines)),
            (None, Some(stack)) => streams::stderr(&messages::logged(stack, LogLevel::Info, lines)),
            (None, None) => streams::stderr(lines),
        }
    }
}

fn bar_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid")
}
