//! Removes a terminal's escapes from a stream, but for those that a line editor needs.

use crate::report::is_terminal_control;

const ESCAPE: char = '\x1b';

/// The last letters of the sequences that move the cursor and erase.
const EDITS: &str = "ABCDHJK";

/// The parameters of those sequences are a few digits.
const MAX_SEQUENCE_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct LineEditing {
    /// The start of a sequence whose last letter is yet to come.
    sequence: String,
}

impl LineEditing {
    /// Takes the next text. Of a string that is meant for the terminal, such as a window's title,
    /// only the escape is dropped, which leaves the rest as text.
    pub fn keep(&mut self, text: &str) -> String {
        let mut kept = String::new();
        for character in text.chars() {
            let sequence = std::mem::take(&mut self.sequence);
            match (sequence.len(), character) {
                (_, ESCAPE) => self.sequence.push(ESCAPE),
                (1, '[') | (2..MAX_SEQUENCE_BYTES, '0'..='?') => {
                    self.sequence = sequence;
                    self.sequence.push(character);
                }
                (2.., _) if EDITS.contains(character) => {
                    kept.push_str(&sequence);
                    kept.push(character);
                }
                (2.., _) => {}
                (_, '\r' | '\x08') => kept.push(character),
                _ if is_terminal_control(character) => {}
                _ => kept.push(character),
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_escapes_that_edit_a_line_stay_however_the_text_is_cut() {
        let text = "\x1b[J\x1b[2K\r> é\x08\x1b[31m\x1b[6n\x1b]52;c;x\x07\u{9b}\r\n";
        for (cut, _) in text.char_indices() {
            let mut editing = LineEditing::default();
            let kept = editing.keep(&text[..cut]) + &editing.keep(&text[cut..]);
            assert_eq!(kept, "\x1b[J\x1b[2K\r> é\x08]52;c;x\r\n");
        }
    }
}
