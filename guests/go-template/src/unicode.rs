//! Go's `unicode`. Go maps one character to one, where Rust may give several.

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

pub fn to_lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

pub fn to_upper(c: char) -> char {
    let shifted = |distance| char::from_u32(u32::from(c) + distance).unwrap_or(c);
    let mut capitals = c.to_uppercase();
    match (capitals.next(), capitals.next(), u32::from(c)) {
        (Some(capital), None, _) => capital,
        // Greek letters with an iota below them, which Rust writes out as a second capital.
        (.., 0x1f80..=0x1f87 | 0x1f90..=0x1f97 | 0x1fa0..=0x1fa7) => shifted(8),
        (.., 0x1fb3 | 0x1fc3 | 0x1ff3) => shifted(9),
        _ => c,
    }
}

/// Only digraphs and Georgian have a title case that is not their upper case.
pub fn to_title(c: char) -> char {
    match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        '\u{10d0}'..='\u{10ff}' => c,
        _ => to_upper(c),
    }
}

pub fn is_upper(c: char) -> bool {
    c.general_category() == GeneralCategory::UppercaseLetter
}

pub fn is_lower(c: char) -> bool {
    c.general_category() == GeneralCategory::LowercaseLetter
}

pub fn is_title(c: char) -> bool {
    c.general_category() == GeneralCategory::TitlecaseLetter
}

pub fn is_letter(c: char) -> bool {
    c.general_category_group() == GeneralCategoryGroup::Letter
}

pub fn is_punctuation(c: char) -> bool {
    c.general_category_group() == GeneralCategoryGroup::Punctuation
}
