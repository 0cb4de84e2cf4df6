//! A plan and its review, for a pull request. All text that users or steps chose is written as code.

mod list;
mod text;

use list::{Fold, Item, list};
pub use text::code;
use text::html_code;

use super::{ActionWords, edits, progress, summary};
use crate::{Action, ApplyProgress, Change, Edit, EditKind, Error, FindingSeverity, Plan, Review};

/// GitHub takes 65,536 characters in a comment, and what posts it may add a few.
pub const MAX_BYTES: usize = 64_000;

/// All that a run has to tell of one stack.
#[derive(Clone, Copy, Default)]
pub struct Report<'a> {
    pub plan: Option<&'a Plan>,
    pub review: Option<&'a Review>,
    pub error: Option<&'a Error>,
}

/// Whether a report shows the plan's values, or only the names of what changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    Shown,
    LeftOut,
    /// They are shown if tfbox made the plan, and had every secret to mask it with.
    IfSafe,
}

/// The report in `room` bytes. Each part leaves most of what remains to the changes, which come last.
pub fn describe(report: Report<'_>, values: Values, room: usize) -> String {
    let has_values = match values {
        Values::Shown => true,
        Values::LeftOut => false,
        Values::IfSafe => report.plan.is_none_or(|plan| plan.knows_secrets),
    };
    let mut page = Page {
        text: String::new(),
        room,
        has_values,
    };

    if let Some(error) = report.error {
        page.add_error(error);
    }
    if let Some(plan) = report.plan {
        page.add_plan(plan, report.review);
        if values == Values::IfSafe && !has_values && plan.has_changes {
            page.text +=
                "Values are left out, since tfbox may not know every secret in this plan.\n";
        }
    }
    page.text.trim_end().to_owned() + "\n"
}

struct Page {
    text: String,
    room: usize,
    has_values: bool,
}

impl Page {
    fn add_error(&mut self, error: &Error) {
        self.text += &format!("{}\n\n", code(&error.to_string()));
        if let Some(errors) = error.cli_errors().filter(|_| self.has_values) {
            let lines: Vec<_> = errors.lines().collect();
            self.text += &(text::block("text", lines.into_iter(), self.left() / 4) + "\n");
        }
        if let Some(progress) = error.progress() {
            let title = format!("Applied in part: {}", progress::counts(progress));
            self.add_list(&title, &progress_items(progress), 3);
        }
    }

    fn add_plan(&mut self, plan: &Plan, review: Option<&Review>) {
        let counts = summary::counts(plan, |words| format!("to {}", words.verb));
        let otherwise = match (plan.has_changes, plan.pending_inputs.is_empty()) {
            (true, _) => "no resource changes",
            (false, true) => "no changes",
            (false, false) => "nothing to do on the present inputs",
        };
        self.text += &format!("### Plan: {}\n\n", counts.as_deref().unwrap_or(otherwise));
        for proviso in summary::provisos(plan) {
            self.text += &format!("**{proviso}**\n\n");
        }

        if let Some(review) = review.filter(|review| !review.steps.is_empty()) {
            let title = format!("Review: {}", summary::verdict(review));
            self.add_list(&title, &finding_items(review), 3);
        }
        let drift = plan.drift.iter().map(|drifted| {
            let edits = if drifted.action == Action::Update {
                &drifted.edits[..]
            } else {
                &[]
            };
            self.change_item(ActionWords::for_action(drifted.action).done, drifted, edits)
        });
        let lists = [
            ("Failed checks", self.check_items(plan), 6),
            ("Warnings", self.warning_items(plan), 6),
            (
                "Changed outside Terraform",
                drift.collect(),
                if plan.has_changes { 3 } else { 1 },
            ),
            ("Changes", self.change_items(plan), 1),
        ];
        for (title, items, share) in lists.iter().filter(|(_, items, _)| !items.is_empty()) {
            self.add_list(title, items, *share);
        }
    }

    /// Adds a list that takes at most one `share`th of the room that is left.
    fn add_list(&mut self, title: &str, items: &[Item], share: usize) {
        self.text += &list(title, items, self.left() / share);
    }

    fn left(&self) -> usize {
        self.room.saturating_sub(self.text.len())
    }

    /// A check's message can quote values.
    fn check_items(&self, plan: &Plan) -> Vec<Item> {
        let items = plan
            .failed_checks
            .iter()
            .map(|check| match &check.messages[..] {
                messages if self.has_values && !messages.is_empty() => {
                    format!("{}: {}", code(&check.address), code(&messages.join(" ")))
                }
                _ => code(&check.address),
            });
        items.map(Item::from).collect()
    }

    /// A warning's detail can quote values.
    fn warning_items(&self, plan: &Plan) -> Vec<Item> {
        let items = plan.warnings.iter().map(|warning| {
            let detail = warning.detail.as_ref().filter(|_| self.has_values);
            let parts = [
                (" on ", warning.address.as_ref()),
                (" at ", warning.location.as_ref()),
                (": ", detail),
            ];
            let parts = parts
                .into_iter()
                .filter_map(|(lead, text)| Some(format!("{lead}{}", code(text?))));
            code(&warning.summary) + &parts.collect::<String>()
        });
        items.map(Item::from).collect()
    }

    fn change_items(&self, plan: &Plan) -> Vec<Item> {
        // What cannot be undone comes first, should the list be cut.
        let mut changes: Vec<_> = plan.changes.iter().collect();
        changes.sort_by_key(|change| {
            (
                !is_drastic(change.action),
                self.has_values && change.action != Action::Update,
            )
        });

        let resources = changes.into_iter().map(|change| {
            self.change_item(
                ActionWords::for_action(change.action).verb,
                change,
                &change.edits,
            )
        });
        let invocations = plan
            .invocations
            .iter()
            .map(|address| format!("invoke {}", code(address)).into());
        let outputs = plan.output_changes.iter().map(|output| {
            let verb = ActionWords::for_action(output.action).verb;
            let summary = format!("{verb} output {}", html_code(&output.name));
            Item {
                line: format!("{verb} output {}", code(&output.name)),
                fold: self.fold(summary, &[], &output.edits),
            }
        });
        resources.chain(invocations).chain(outputs).collect()
    }

    fn change_item(&self, verb: &str, change: &Change, edits: &[Edit]) -> Item {
        let import = if change.importing && change.action != Action::Import {
            "import and "
        } else {
            ""
        };
        let deposed = if change.deposed.is_some() {
            " the deposed object of"
        } else {
            ""
        };
        let mut names: Vec<_> = edits::in_reading_order(edits)
            .iter()
            .map(|edit| edit.key.path_in(""))
            .collect();
        names.dedup();
        let names = Some(names.join(", ")).filter(|names| {
            !names.is_empty() && matches!(change.action, Action::Update | Action::Replace)
        });

        let headline = |quote: fn(&str) -> String, (open, close): (&str, &str)| {
            let (open, close) = if is_drastic(change.action) {
                (open, close)
            } else {
                ("", "")
            };
            let parts = [
                (" from ", change.previous_address.as_ref()),
                (": ", names.as_ref()),
            ];
            let parts = parts
                .into_iter()
                .filter_map(|(lead, text)| Some(format!("{lead}{}", quote(text?))));
            format!(
                "{import}{open}{verb}{close}{deposed} {}{}",
                quote(&change.address),
                parts.collect::<String>()
            )
        };
        let remarks = summary::remarks(change, &code);
        Item {
            line: headline(code, ("**", "**")),
            fold: self.fold(headline(html_code, ("<b>", "</b>")), &remarks, edits),
        }
    }

    fn fold(&self, summary: String, remarks: &[String], edits: &[Edit]) -> Option<Fold> {
        (self.has_values && !edits.is_empty()).then(|| Fold {
            summary,
            remarks: if remarks.is_empty() {
                String::new()
            } else {
                remarks.join(" ") + "\n\n"
            },
            values: edits::lines(edits).into_iter().map(diff_line).collect(),
        })
    }
}

/// A line in a `diff` block, which is coloured by its first character.
fn diff_line(line: edits::Line) -> String {
    let sign = if line.kind == EditKind::Changed {
        '!'
    } else {
        line.sign()
    };
    let mut text = format!("{sign} {}{}", "    ".repeat(line.depth), line.text);
    let forcing = line.forces_replacement.then_some("forces replacement");
    for note in forcing.into_iter().chain(line.note.as_deref()) {
        text.extend(["  # ", note]);
    }
    text
}

fn is_drastic(action: Action) -> bool {
    matches!(action, Action::Delete | Action::Replace)
}

fn progress_items(progress: &ApplyProgress) -> Vec<Item> {
    let resources = progress::by_status(progress).into_iter();
    let items = resources.map(|resource| {
        format!(
            "{}: {}",
            code(&resource.address),
            progress::outcome(resource)
        )
    });
    items.map(Item::from).collect()
}

fn finding_items(review: &Review) -> Vec<Item> {
    let mut findings: Vec<_> = review.findings.iter().collect();
    findings.sort_by_key(|finding| finding.severity);

    let items = findings.into_iter().map(|finding| {
        let label = match finding.severity {
            FindingSeverity::Deny => "**Deny**",
            FindingSeverity::Warn => "**Warn**",
            FindingSeverity::Note => "Note",
        };
        let address = match &finding.address {
            Some(address) => format!(" on {}", code(address)),
            None => String::new(),
        };
        format!(
            "{label} by {}{address}: {}",
            code(&finding.step),
            code(&finding.message)
        )
    });
    items.map(Item::from).collect()
}
