//! Sprig's changes of case.

use super::function::{Function, reads};
use crate::unicode::{self, is_upper, to_lower, to_title, to_upper};
use crate::value::Value;

pub const ALL: &[Function] = &[
    reads("lower", 1..=1, |a| Ok(map(a.text(0)?, |_, c| to_lower(c)))),
    reads("upper", 1..=1, |a| Ok(map(a.text(0)?, |_, c| to_upper(c)))),
    reads("title", 1..=1, |a| Ok(map(a.text(0)?, title))),
    reads("untitle", 1..=1, |a| Ok(map(a.text(0)?, untitle))),
    reads("swapcase", 1..=1, |a| Ok(map(a.text(0)?, swap))),
    reads("snakecase", 1..=1, |a| Ok(lower_words(a.text(0)?, '_'))),
    reads("kebabcase", 1..=1, |a| Ok(lower_words(a.text(0)?, '-'))),
    reads("camelcase", 1..=1, |a| Ok(pascal(a.text(0)?))),
];

/// `change` gets the character before, which at the start is a space, and the one to change.
fn map(text: &str, change: fn(char, char) -> char) -> Value {
    let pairs = " ".chars().chain(text.chars()).zip(text.chars());
    String::from_iter(pairs.map(|(before, c)| change(before, c))).into()
}

fn title(before: char, c: char) -> char {
    let separates = before.is_ascii() && !before.is_alphanumeric() && before != '_';
    if separates || before.is_whitespace() {
        to_title(c)
    } else {
        c
    }
}

fn untitle(before: char, c: char) -> char {
    if before.is_whitespace() {
        to_lower(c)
    } else {
        c
    }
}

fn swap(before: char, c: char) -> char {
    match unicode::is_lower(c) {
        true if before.is_whitespace() => to_title(c),
        true => to_upper(c),
        false if is_upper(c) || unicode::is_title(c) => to_lower(c),
        false => c,
    }
}

/// The part that a character plays in an identifier.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Gap,
    Punctuation,
    Capital,
    Letter,
    Digit,
    Other,
}

fn kind(c: char) -> Kind {
    match c {
        _ if c == '-' || c == '_' || c.is_whitespace() => Kind::Gap,
        // To Sprig, these Han characters are not letters.
        '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}' => {
            Kind::Other
        }
        _ if is_upper(c) => Kind::Capital,
        _ if unicode::is_letter(c) => Kind::Letter,
        _ if c.is_numeric() => Kind::Digit,
        _ if unicode::is_punctuation(c) => Kind::Punctuation,
        _ => Kind::Other,
    }
}

fn lower_words(text: &str, separator: char) -> Value {
    use Kind::{Capital, Digit, Gap, Letter, Punctuation};

    let mut out = String::new();
    let mut before = Gap;
    let mut word_has_digit = false;
    for (at, c) in text.char_indices() {
        let mut ahead = text[at..].chars().skip(1).map(kind);
        let current = match c {
            '-' | '_' if before == Punctuation => Punctuation,
            _ => kind(c),
        };
        let starts_word = match (before, current) {
            (Gap | Punctuation, _) | (_, Gap | Punctuation) => false,
            (Capital, Capital) => ahead.next() == Some(Letter),
            (_, Digit) => !word_has_digit && ahead.find(|&next| next != Digit) == Some(Letter),
            (Capital | Digit, Letter) => false,
            _ => before != current,
        };
        if starts_word {
            out.push(separator);
        }
        out.push(match current {
            Gap => separator,
            Capital => to_lower(c),
            _ => c,
        });
        word_has_digit = current == Digit || word_has_digit && current == Letter;
        before = current;
    }
    out.into()
}

fn pascal(text: &str) -> Value {
    let mut out = String::new();
    let mut follows_gap = true;
    let mut has_word = false;
    let mut is_shouting = false;
    for c in text.chars() {
        let is_gap = kind(c) == Kind::Gap;
        let starts_word = follows_gap && !is_gap;
        if starts_word && has_word {
            out.pop();
        }
        is_shouting = (starts_word || is_shouting) && is_upper(c);
        out.push(match c {
            _ if starts_word => to_upper(c),
            _ if is_shouting => to_lower(c),
            _ => c,
        });
        follows_gap = is_gap;
        has_word = has_word || starts_word;
    }
    // Sprig repeats the last character of a text that has only separators.
    out.extend(text.chars().next_back().filter(|_| !has_word));
    out.into()
}
