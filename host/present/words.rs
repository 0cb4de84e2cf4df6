//! The words and signs that the terminal and Markdown share.

use crate::{Action, printable};

pub const SENSITIVE: &str = "(sensitive)";

/// A longer name pushes its own `=` to the right, and not those of its neighbours.
pub const MAX_NAME_WIDTH: usize = 40;

/// How an action is written.
pub struct ActionWords {
    pub sign: &'static str,
    pub verb: &'static str,
    pub doing: &'static str,
    pub done: &'static str,
}

impl ActionWords {
    /// For a provider's action.
    pub(super) const INVOKE: Self = Self {
        sign: "!",
        verb: "invoke",
        doing: "invoking",
        done: "invoked",
    };

    pub fn for_action(action: Action) -> Self {
        let (sign, verb, doing, done) = match action {
            Action::Create => ("+", "create", "creating", "created"),
            Action::Update => ("~", "update", "updating", "updated"),
            Action::Replace => ("-/+", "replace", "replacing", "replaced"),
            Action::Delete => ("-", "delete", "deleting", "deleted"),
            Action::Read => ("<=", "read", "reading", "read"),
            Action::Import => ("<-", "import", "importing", "imported"),
            Action::Move => ("->", "move", "moving", "moved"),
            Action::Forget => (".", "forget", "forgetting", "forgotten"),
        };
        Self {
            sign,
            verb,
            doing,
            done,
        }
    }
}

/// Spells out what a terminal would act on. Dropping it could make two values look the same.
pub fn visible(text: &str) -> String {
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
