//! Makes text safe to show on a terminal.

/// Returns `text` without anything that a terminal would act on, other than tabs and line feeds.
pub fn printable(text: &str) -> String {
    let mut plain = anstream::adapter::strip_str(text).to_string();
    plain.retain(|character| !is_terminal_control(character));
    plain
}

pub(crate) fn is_terminal_control(character: char) -> bool {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_text || (character.is_control() && !matches!(character, '\n' | '\t'))
}
