//! The classes that have names.

use std::cell::RefCell;
use std::collections::BTreeMap;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};
use unicode_script::{Script, UnicodeScript};

use super::class::Class;

/// The short name of each general category.
const CATEGORIES: [(&str, GeneralCategory); 30] = {
    use GeneralCategory::*;
    [
        ("lu", UppercaseLetter),
        ("ll", LowercaseLetter),
        ("lt", TitlecaseLetter),
        ("lm", ModifierLetter),
        ("lo", OtherLetter),
        ("mn", NonspacingMark),
        ("mc", SpacingMark),
        ("me", EnclosingMark),
        ("nd", DecimalNumber),
        ("nl", LetterNumber),
        ("no", OtherNumber),
        ("pc", ConnectorPunctuation),
        ("pd", DashPunctuation),
        ("ps", OpenPunctuation),
        ("pe", ClosePunctuation),
        ("pi", InitialPunctuation),
        ("pf", FinalPunctuation),
        ("po", OtherPunctuation),
        ("sm", MathSymbol),
        ("sc", CurrencySymbol),
        ("sk", ModifierSymbol),
        ("so", OtherSymbol),
        ("zs", SpaceSeparator),
        ("zl", LineSeparator),
        ("zp", ParagraphSeparator),
        ("cc", Control),
        ("cf", Format),
        ("cs", Surrogate),
        ("co", PrivateUse),
        ("cn", Unassigned),
    ]
};

/// The class of `[:name:]`, or that of the escape `\d`, `\s` or `\w`.
pub fn ascii(name: &str) -> Option<Class> {
    let holds: fn(&char) -> bool = match name {
        "alnum" => char::is_ascii_alphanumeric,
        "alpha" => char::is_ascii_alphabetic,
        "ascii" => char::is_ascii,
        "blank" => |c| matches!(c, ' ' | '\t'),
        "cntrl" => char::is_ascii_control,
        "digit" | r"\d" => char::is_ascii_digit,
        "graph" => char::is_ascii_graphic,
        "lower" => char::is_ascii_lowercase,
        "print" => |c| !c.is_ascii_control(),
        "punct" => char::is_ascii_punctuation,
        "space" => |c| c.is_whitespace(),
        r"\s" => char::is_ascii_whitespace,
        "upper" => char::is_ascii_uppercase,
        "word" | r"\w" => |c| c.is_ascii_alphanumeric() || *c == '_',
        "xdigit" => char::is_ascii_hexdigit,
        _ => return None,
    };
    Some(Class::matching('\x7f', &|c| holds(&c)))
}

/// The class of `\p{name}`. Case, spaces, `-` and `_` in the name do not matter.
pub fn unicode(name: &str) -> Option<Class> {
    thread_local! {
        /// Making a class visits every character, and a loop may use a pattern many times.
        static KNOWN: RefCell<BTreeMap<String, Class>> = RefCell::default();
    }
    let name = name.replace([' ', '-', '_'], "").to_ascii_lowercase();
    KNOWN.with_borrow_mut(|known| {
        if !known.contains_key(&name) {
            known.insert(name.clone(), category(&name).or_else(|| script(&name))?);
        }
        known.get(&name).cloned()
    })
}

fn category(name: &str) -> Option<Class> {
    let name = match name {
        "ascii" => return ascii(name),
        "letter" => "l",
        "mark" | "combiningmark" => "m",
        "number" => "n",
        "punctuation" | "punct" => "p",
        "symbol" => "s",
        "separator" => "z",
        "other" => "c",
        "digit" => "nd",
        "cntrl" => "cc",
        "" => return None,
        _ => name,
    };
    let is_named = |(short, category): &(&str, GeneralCategory)| match name {
        "any" => true,
        "assigned" => *short != "cn",
        "lc" | "casedletter" => matches!(*short, "lu" | "ll" | "lt"),
        _ => short.starts_with(name) || format!("{category:?}").eq_ignore_ascii_case(name),
    };
    let named: Vec<_> = CATEGORIES
        .into_iter()
        .filter(is_named)
        .map(|(_, category)| category)
        .collect();
    (!named.is_empty())
        .then(|| Class::matching(char::MAX, &|c| named.contains(&c.general_category())))
}

fn script(name: &str) -> Option<Class> {
    // The library can list no scripts, but each has a character in the first two planes.
    let is_named = |script: &Script| {
        script
            .full_name()
            .replace('_', "")
            .eq_ignore_ascii_case(name)
    };
    let mut last = Script::Unknown;
    let script = ('\0'..'\u{20000}')
        .map(|c| c.script())
        .filter(|&script| {
            script != Script::Unknown && script != std::mem::replace(&mut last, script)
        })
        .find(is_named)?;
    Some(Class::matching(char::MAX, &|c| c.script() == script))
}
