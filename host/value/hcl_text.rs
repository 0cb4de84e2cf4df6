//! Values written as HCL that evaluates to exactly those values.

use std::fmt::Write;

use super::json::token_text;
use crate::Json;

/// Whether `name` can stand before `=`, or as a block's label, with no escaping.
pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first| first == '_' || unicode_ident::is_xid_start(first))
        && name
            .chars()
            .all(|character| character == '-' || unicode_ident::is_xid_continue(character))
}

/// Doubles the signs that begin a template's sequences. In HCL's own syntax, use [`string`].
pub(crate) fn escape_template(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

/// A quoted string with nothing left in it that HCL interprets. `$${` would be shorter, but the
/// CLIs disagree about it.
pub(crate) fn string(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    for character in text.chars() {
        if matches!(character, '$' | '%' | '"' | '\\') || character.is_control() {
            let _ = write!(quoted, "\\u{:04x}", u32::from(character));
        } else {
            quoted.push(character);
        }
    }
    quoted + "\""
}

/// One `name = value` line each, so that a line number tells which value an error is about.
/// Every name must be an identifier.
pub(crate) fn assignments<'a>(values: impl IntoIterator<Item = (&'a str, &'a Json)>) -> String {
    let mut hcl = String::new();
    for (name, value) in values {
        assert!(is_identifier(name), "a name reached HCL unchecked");
        hcl.extend([name, " = ", &expression(value), "\n"]);
    }
    hcl
}

/// The value on one line. Apart from its strings, compact JSON is an HCL expression.
pub(crate) fn expression(value: &Json) -> String {
    let mut hcl = String::new();
    for token in value.node().tokens() {
        if token.starts_with('"') {
            hcl.push_str(&string(&token_text(token)));
        } else {
            hcl.push_str(token);
        }
    }
    hcl
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::literal::hcl;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_comes_back_from_one_line(key in r#"(for|[$%{}"\\\n\r\x00é ])*"#, text in r#"([$%{}"\\\n]|\PC)*"#) {
            let value = Json::object([(&*key, &Json::list(&[Json::string(&text)]))]);
            let written = assignments([("v", &value)]);
            prop_assert_eq!(written.lines().count(), 1);
            prop_assert!(!written.contains(['$', '%']));
            let tokens = hcl::lex(&written).unwrap();
            let read = hcl::to_json(hcl::assignments(hcl::Tokens(&tokens)).unwrap()[0].1).unwrap();
            prop_assert_eq!(read, value.as_str());
        }

        #[test]
        fn reading_any_text_gives_json_or_a_mistake(text in r#"v = ([\[\]{}(),=:"\n\\ 1.eé$%-]|<<-?E\n|E\n|/\*|\*/){0,12}"#) {
            let read = hcl::lex(&text).and_then(|tokens| hcl::to_json(hcl::assignments(hcl::Tokens(&tokens))?[0].1));
            match read {
                Ok(json) => prop_assert!(Json::parse(&json).is_ok(), "{json}"),
                Err(mistake) => prop_assert!(mistake.describe("f", &text).starts_with("f:")),
            }
        }
    }
}
