//! Rewrites the `expected` table of a case's file, and keeps the rest of its text.

use toml_parser::lexer::TokenKind;

use super::model::Case;
use super::trial::Trial;
use crate::config::entry::Entry;
use crate::literal::toml;
use crate::report::Result;
use crate::{Error, Json};

impl Case {
    /// Returns `text`, which is this case's, with [`Self::actual_text`] in place of its `expected`.
    /// Comments within the old table move above the new one.
    pub fn updated(&self, name: &str, text: &str, trial: &Trial) -> Result<String> {
        let kept = before_expected(text).ok_or_else(|| {
            Error::invalid(format!(
                "{name} cannot be updated, since `expected` is not its last table"
            ))
            .with_help("move it to the end, under an `[expected]` heading")
        })?;

        let replaced = &text[kept.len()..];
        let comments = toml_parser::Source::new(replaced)
            .lex()
            .filter(|token| token.kind() == TokenKind::Comment);
        let comments: String = comments
            .map(|comment| replaced[comment.span().start()..comment.span().end()].to_owned() + "\n")
            .collect();

        // A comment just above the table stays attached to it.
        let kept = if kept
            .lines()
            .last()
            .is_some_and(|line| line.starts_with('#'))
        {
            kept.trim_end().to_owned()
        } else {
            format!("{}\n", kept.trim_end())
        };
        Ok(format!("{kept}\n{comments}{}", self.actual_text(trial))
            .trim_start()
            .to_owned())
    }
}

/// The text up to the `expected` table; `None` if something else follows that.
fn before_expected(text: &str) -> Option<&str> {
    let document = toml::parse(text).ok()?;
    let expected = Entry::root(&document)
        .members()
        .ok()?
        .into_iter()
        .find(|member| member.key == "expected");
    let Some(start) = expected.map(|entry| entry.first_offset()) else {
        return Some(text);
    };

    let kept = &text[..text[..start].rfind('\n').map_or(0, |end| end + 1)];
    (other_members(kept)? == other_members(text)?).then_some(kept)
}

/// The top-level members of a case's text, apart from `expected`.
fn other_members(text: &str) -> Option<Vec<(String, Json)>> {
    let document = Json::parse_any_depth(&toml::to_json(&toml::parse(text).ok()?).ok()?)?;
    let members = document
        .node()
        .members()
        .into_iter()
        .filter(|(key, _)| key != "expected")
        .map(|(key, value)| (key.into_owned(), value.to_json()));
    Some(members.collect())
}
