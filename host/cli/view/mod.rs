//! Results and messages as text for a person.

pub mod cases;
pub mod checks;
mod edits;
pub mod graph;
pub mod markdown;
pub mod messages;
pub mod outputs;
pub mod plan;
pub mod progress;
pub mod rendered;
#[cfg(feature = "providers")]
pub mod resource;
pub mod review;
#[cfg(feature = "providers")]
pub mod schema;
pub mod stacks;
pub mod step;
mod summary;

use console::Color;
use tfbox::{Action, Json, printable};

const SENSITIVE: &str = "(sensitive)";

/// A longer name pushes its own `=` to the right, and not those of its neighbours.
const MAX_NAME_WIDTH: usize = 40;

/// How an action is written.
pub struct ActionWords {
    sign: &'static str,
    color: Color,
    verb: &'static str,
    pub doing: &'static str,
    pub done: &'static str,
}

impl ActionWords {
    /// For a provider's action.
    const INVOKE: Self = Self {
        sign: "!",
        color: Color::Magenta,
        verb: "invoke",
        doing: "invoking",
        done: "invoked",
    };

    pub fn for_action(action: Action) -> Self {
        let (sign, color, verb, doing, done) = match action {
            Action::Create => ("+", Color::Green, "create", "creating", "created"),
            Action::Update => ("~", Color::Yellow, "update", "updating", "updated"),
            Action::Replace => ("-/+", Color::Red, "replace", "replacing", "replaced"),
            Action::Delete => ("-", Color::Red, "delete", "deleting", "deleted"),
            Action::Read => ("<=", Color::Cyan, "read", "reading", "read"),
            Action::Import => ("<-", Color::Cyan, "import", "importing", "imported"),
            Action::Move => ("->", Color::Cyan, "move", "moving", "moved"),
            Action::Forget => (".", Color::Magenta, "forget", "forgetting", "forgotten"),
            _ => ("?", Color::Red, "change", "changing", "changed"),
        };
        Self {
            sign,
            color,
            verb,
            doing,
            done,
        }
    }
}

/// Spells out what a terminal would act on. Dropping it could make two values look the same.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_plain = matches!(character, ' '..='~' | '\t')
            || !(character.is_control()
                || printable(character.encode_utf8(&mut [0; 4])).is_empty());
        if is_plain {
            shown.push(character)
        } else {
            shown.extend(character.escape_unicode())
        }
    }
    shown
}

/// Shows a value, or the mask for `None`, which stands for a secret.
fn value(value: Option<&Json>) -> String {
    value.map_or_else(|| SENSITIVE.to_owned(), |json| visible(json.as_str()))
}

/// Returns lines of `name = value`, with the signs in one column unless a name is very long.
fn aligned(indent: &str, rows: &[(String, String)]) -> String {
    let widths = rows.iter().map(|(name, _)| name.chars().count());
    let width = widths
        .filter(|&width| width <= MAX_NAME_WIDTH)
        .max()
        .unwrap_or_default();
    rows.iter()
        .map(|(name, value)| format!("{indent}{name:width$} = {value}\n"))
        .collect()
}
