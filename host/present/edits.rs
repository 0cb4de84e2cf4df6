//! The changed values of a resource or an output, as lines for a terminal or for Markdown.

use std::collections::BTreeMap;

use similar::{Algorithm, DiffTag};

use super::{MAX_NAME_WIDTH, SENSITIVE, visible};
use crate::{Edit, EditKey, EditKind, Json, MaskReason, Masking, Shown};

/// A longer value is spread over several lines, if it has parts.
const MAX_VALUE_WIDTH: usize = 100;

/// How many levels of a long value are spread out.
const MAX_SPREAD_DEPTH: usize = 12;

/// How many unchanged lines of a text stand on each side of a changed one.
const CONTEXT_LINES: usize = 2;

/// One line. No text in it has anything that a terminal would act on.
pub struct Line {
    pub kind: EditKind,
    /// How far it is indented, in levels.
    pub depth: usize,
    /// What stands before ` = `, if anything does.
    name: Option<String>,
    pub text: String,
    pub forces_replacement: bool,
    /// A remark on the value.
    pub note: Option<String>,
}

/// Lays out `edits`, with the signs of neighbouring lines in one column.
pub fn lines(edits: &[Edit]) -> Vec<Line> {
    let mut lines = Lines::default();
    lines.add_all(edits, "", None, 0);
    let Lines(mut lines) = lines;

    for neighbours in lines.chunk_by_mut(|one, next| one.depth == next.depth) {
        let names = neighbours.iter().filter_map(|line| line.name.as_ref());
        let widths = names.map(|name| name.chars().count());
        let width = widths
            .filter(|&width| width <= MAX_NAME_WIDTH)
            .max()
            .unwrap_or_default();
        for line in neighbours {
            if let Some(name) = line.name.take() {
                line.text = format!("{name:width$} = {}", line.text);
            }
        }
    }
    lines
}

/// `edits`, with those that only become unknown last, since those tell least.
pub fn in_reading_order(edits: &[Edit]) -> Vec<&Edit> {
    let mut edits: Vec<_> = edits.iter().collect();
    edits.sort_by_key(|edit| edit.after == Shown::Unknown && !edit.forces_replacement);
    edits
}

impl Line {
    pub fn sign(&self) -> char {
        match self.kind {
            EditKind::Added => '+',
            EditKind::Removed => '-',
            EditKind::Changed => '~',
            EditKind::Kept => ' ',
        }
    }
}

#[derive(Default)]
struct Lines(Vec<Line>);

impl Lines {
    /// `parent` is the path of what holds the edits, as far as no line above shows it.
    fn add_all(
        &mut self,
        edits: &[Edit],
        parent: &str,
        parent_kind: Option<EditKind>,
        depth: usize,
    ) {
        for edit in in_reading_order(edits) {
            let path = edit.key.path_in(parent);
            if edit.parts.is_empty() && !edit.is_document {
                self.add_value(edit, &path, depth);
            } else if let Some(list) = as_short_list(edit) {
                self.push_for(edit, depth, Some(&path), list);
            } else if edit.is_document {
                let remark = if edit.parts.is_empty() {
                    ", of which only the layout changes"
                } else {
                    ""
                };
                self.push_for(
                    edit,
                    depth,
                    None,
                    format!("{} (JSON{remark})", visible(&path)),
                );
                // Its parts say for themselves what they hide.
                self.last().note = None;
                self.add_all(&edit.parts, "", Some(edit.kind), depth + 1);
            } else if is_block(edit, parent_kind, edits.len()) {
                self.push_for(edit, depth, None, visible(&path));
                let first = self.0.len();
                self.add_all(&edit.parts, "", Some(edit.kind), depth + 1);
                if edit.forces_replacement {
                    self.0[first..]
                        .iter_mut()
                        .for_each(|line| line.forces_replacement = false);
                }
            } else {
                self.add_all(&edit.parts, &path, Some(edit.kind), depth);
            }
        }
    }

    fn add_value(&mut self, edit: &Edit, path: &str, depth: usize) {
        let masking = edit.masking.as_deref();
        let before = Value::new(
            &edit.before,
            masking.and_then(|masking| masking.before.as_ref()),
        );
        let after = Value::new(
            &edit.after,
            masking.and_then(|masking| masking.after.as_ref()),
        );
        let only = match (edit.kind, &before, &after) {
            (EditKind::Removed, ..) => Some(&before),
            (EditKind::Added, Value::Word(_), _) | (EditKind::Kept, ..) => Some(&after),
            _ => None,
        };

        if let Some(value) = only {
            self.push_for(edit, depth, Some(path), String::new());
            self.finish_with(value, edit.kind, depth);
        } else if let (Some(old), Some(new)) = (before.text(), after.text())
            && (old.contains('\n') || new.contains('\n'))
        {
            self.push_for(edit, depth, Some(path), "(text)".to_owned());
            let secret_changes = masking.is_some_and(|masking| masking.secret_changes);
            self.add_text_diff(&old, &new, secret_changes, depth + 1);
        } else if before.is_short()
            && after.is_short()
            && before.width() + after.width() <= 3 * MAX_VALUE_WIDTH / 2
        {
            self.push_for(
                edit,
                depth,
                Some(path),
                format!("{} -> {}", before.on_one_line(), after.on_one_line()),
            );
        } else {
            self.push_for(edit, depth, None, visible(path));
            for (value, kind) in [(before, EditKind::Removed), (after, EditKind::Added)] {
                self.push(kind, depth + 1, String::new());
                self.finish_with(&value, kind, depth + 1);
            }
        }
    }

    /// Ends the last line with `value`, or with what it is if it takes lines of its own.
    fn finish_with(&mut self, value: &Value<'_>, kind: EditKind, depth: usize) {
        let Value::Json(json) = value else {
            return self.last().text += &value.on_one_line();
        };
        let text = value.text();
        let document = text.as_deref().and_then(as_document);

        if value.is_short() && text.as_ref().is_none_or(|text| !text.contains('\n')) {
            self.last().text += &value.on_one_line();
        } else if let Some(document) = document {
            self.last().text += "(JSON)";
            self.spread(&document, "", kind, depth + 1, MAX_SPREAD_DEPTH);
        } else if let Some(text) = text.filter(|text| text.contains('\n')) {
            self.last().text += "(text)";
            for line in text.split('\n') {
                self.push(kind, depth + 1, visible(line));
            }
        } else if let Some(parts) = parts_of(json) {
            self.last().text += if json.as_str().starts_with('[') {
                "(list)"
            } else {
                "(object)"
            };
            self.spread_parts(&parts, "", kind, depth + 1, MAX_SPREAD_DEPTH);
        } else {
            self.last().text += &value.on_one_line();
        }
    }

    /// Adds a line for each short part of `json`, under its path.
    fn spread(&mut self, json: &Json, path: &str, kind: EditKind, depth: usize, levels: usize) {
        let is_whole = levels == 0
            || (!path.is_empty()
                && json.as_str().len() <= MAX_VALUE_WIDTH
                && !json.as_str().contains('{'));
        match (!is_whole).then(|| parts_of(json)).flatten() {
            Some(parts) => self.spread_parts(&parts, path, kind, depth, levels),
            None => {
                self.push(kind, depth, visible(json.as_str()));
                self.last().name = Some(visible(path)).filter(|path| !path.is_empty());
            }
        }
    }

    fn spread_parts(
        &mut self,
        parts: &[(EditKey, Json)],
        path: &str,
        kind: EditKind,
        depth: usize,
        levels: usize,
    ) {
        for (key, part) in parts {
            let path = key.path_in(path);
            if matches!(key, EditKey::Index(_)) && part.as_str().starts_with("{\"") {
                self.push(kind, depth, visible(&path));
                self.spread(part, "", kind, depth + 1, levels - 1);
            } else {
                self.spread(part, &path, kind, depth, levels - 1);
            }
        }
    }

    /// With `secret_changes`, a line that holds a secret counts as changed, though it looks the same.
    fn add_text_diff(&mut self, old: &str, new: &str, secret_changes: bool, depth: usize) {
        let [old, new] = [(old, true), (new, false)].map(|(text, is_old)| {
            let side = |line: &str| is_old && secret_changes && line.contains(SENSITIVE);
            text.split('\n')
                .map(|line| (line, side(line)))
                .collect::<Vec<_>>()
        });
        let operations = similar::capture_diff_slices(Algorithm::Myers, &old, &new);

        for (index, hunk) in similar::group_diff_ops(operations, CONTEXT_LINES)
            .iter()
            .enumerate()
        {
            if index > 0 {
                self.push(EditKind::Kept, depth, "...".to_owned());
            }
            for (tag, old_range, new_range) in hunk.iter().map(|operation| operation.as_tag_tuple())
            {
                let (old_kind, added) = match tag {
                    DiffTag::Equal => (EditKind::Kept, &[][..]),
                    _ => (EditKind::Removed, &new[new_range]),
                };
                for (line, _) in &old[old_range] {
                    self.push(old_kind, depth, visible(line));
                }
                for (line, _) in added {
                    self.push(EditKind::Added, depth, visible(line));
                }
            }
        }
    }

    fn push_for(&mut self, edit: &Edit, depth: usize, path: Option<&str>, text: String) {
        let shifted = edit.previous_index.map(|index| format!("was [{index}]"));
        self.0.push(Line {
            kind: edit.kind,
            depth,
            name: path.map(visible),
            text,
            forces_replacement: edit.forces_replacement,
            note: edit.masking.as_deref().map(reason).or(shifted),
        });
    }

    fn push(&mut self, kind: EditKind, depth: usize, text: String) {
        self.0.push(Line {
            kind,
            depth,
            name: None,
            text,
            forces_replacement: false,
            note: None,
        });
    }

    fn last(&mut self) -> &mut Line {
        self.0.last_mut().expect("a line has just been added")
    }
}

/// One side of an edit.
enum Value<'a> {
    Json(&'a Json),
    /// What stands in place of a value.
    Word(&'static str),
}

impl<'a> Value<'a> {
    /// `masked` is what is left of a value that is hidden in part.
    fn new(shown: &'a Shown, masked: Option<&'a Json>) -> Self {
        match (shown, masked) {
            (Shown::Known(json), _) | (Shown::Sensitive, Some(json)) => Self::Json(json),
            (Shown::Absent, _) => Self::Word("null"),
            (Shown::Unknown, _) => Self::Word("(known after apply)"),
            _ => Self::Word(SENSITIVE),
        }
    }

    /// The content of a string.
    fn text(&self) -> Option<String> {
        match self {
            Self::Json(json) if json.as_str().starts_with('"') => Some(json.to_text().into_owned()),
            _ => None,
        }
    }

    fn on_one_line(&self) -> String {
        match self {
            Self::Json(json) => visible(json.as_str()),
            Self::Word(word) => (*word).to_owned(),
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Json(json) => json.as_str().len(),
            Self::Word(word) => word.len(),
        }
    }

    fn is_short(&self) -> bool {
        self.width() <= MAX_VALUE_WIDTH
    }
}

/// Whether a member of a list gets a line of its own, with its parts below. Otherwise it is only a
/// step in their paths, as suits a single nested block.
fn is_block(edit: &Edit, parent_kind: Option<EditKind>, siblings: usize) -> bool {
    let has_context = edit.parts.iter().any(|part| part.kind == EditKind::Kept);
    let is_new_or_gone =
        edit.kind != EditKind::Changed && (parent_kind != Some(edit.kind) || siblings > 1);
    matches!(edit.key, EditKey::Index(_))
        && (has_context || is_new_or_gone || edit.previous_index.is_some())
}

/// The text of a list that comes or goes as a whole, if it has only a few plain values.
fn as_short_list(edit: &Edit) -> Option<String> {
    let mut members = Vec::new();
    let mut width = 0;
    for part in &edit.parts {
        let (Shown::Known(json), Shown::Absent) = (if edit.kind == EditKind::Removed {
            (&part.before, &part.after)
        } else {
            (&part.after, &part.before)
        }) else {
            return None;
        };
        width += json.as_str().len() + ", ".len();
        if edit.kind == EditKind::Changed
            || !matches!(part.key, EditKey::Index(_))
            || width > MAX_VALUE_WIDTH
        {
            return None;
        }
        members.push(visible(json.as_str()));
    }
    (!members.is_empty()).then(|| format!("[{}]", members.join(", ")))
}

/// The object or list that a text holds, if it has any parts.
fn as_document(text: &str) -> Option<Json> {
    text.parse().ok().filter(|json| parts_of(json).is_some())
}

/// The parts of a collection, if it has any. An object that repeats a key has none, so that it is shown as it is.
fn parts_of(json: &Json) -> Option<Vec<(EditKey, Json)>> {
    let text = json.as_str();
    let parts: Vec<_> = if text.starts_with('[') {
        let items: Vec<Json> = serde_json::from_str(text).ok()?;
        items
            .into_iter()
            .enumerate()
            .map(|(index, item)| (EditKey::Index(index), item))
            .collect()
    } else {
        let members: BTreeMap<String, Json> = serde_json::from_str(text).ok()?;
        if serde_json::to_string(&members).ok()?.len() != text.len() {
            return None;
        }
        members
            .into_iter()
            .map(|(name, member)| (EditKey::Name(name), member))
            .collect()
    };
    Some(parts).filter(|parts| !parts.is_empty())
}

/// Says why tfbox hides what the CLI would print.
fn reason(masking: &Masking) -> String {
    let reason = match masking.reason {
        MaskReason::Secret => "holds a secret",
        MaskReason::MarkedElsewhere => "holds a value that is sensitive elsewhere in the plan",
        MaskReason::PreviousSecret => "holds what a secret replaces, which may be the previous one",
        MaskReason::CopyOfInput => "is a copy of the sensitive input",
        MaskReason::OldFormat => "this old format does not say whether it is sensitive",
        MaskReason::TooManySecrets => "the plan has too many sensitive values to look for",
    };
    let change = if masking.secret_changes {
        ", which changes"
    } else {
        ""
    };
    format!("{reason}{change}")
}
