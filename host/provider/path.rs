//! Places in a value, and what is wrong at one.

use std::fmt;

use crate::{Error, Json};

/// The steps from the top of an object to one of its parts. It displays as `rule.0.port`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<Step>);

/// One step of a [`Path`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// An attribute, a block, or a map's key.
    Key(String),
    /// An item.
    Index(usize),
}

impl Path {
    /// Reads `rule.0.port`, or `rule[0].port`. A key with dots is written as in `labels["a.b"]`.
    pub fn parse(text: &str) -> Self {
        let mut steps = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            let (step, after) = split_first_step(rest);
            steps.push(step);
            rest = after.strip_prefix('.').unwrap_or(after);
        }
        Self(steps)
    }

    pub(crate) fn to_json(&self) -> Json {
        let step = |step: &Step| match step {
            Step::Key(key) => Json::string(key),
            Step::Index(index) => Json::from_compact(index.to_string()),
        };
        let steps: Vec<_> = self.0.iter().map(step).collect();
        Json::list(&steps)
    }
}

/// Returns the first step that `text` names, and the text after it.
fn split_first_step(text: &str) -> (Step, &str) {
    let quoted = text
        .strip_prefix("[\"")
        .and_then(|rest| rest.split_once("\"]"));
    if let Some((key, after)) = quoted {
        return (Step::Key(key.to_owned()), after);
    }

    let bracketed = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let end = text
        .match_indices(['.', '['])
        .map(|(at, _)| at)
        .find(|&at| at > 0);
    let (part, after) = bracketed.unwrap_or_else(|| text.split_at(end.unwrap_or(text.len())));

    // Only a number in its usual form is an index, so `01` is a key.
    match part.parse::<usize>() {
        Ok(index) if index.to_string() == part => (Step::Index(index), after),
        _ => (Step::Key(part.to_owned()), after),
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => f.write_str(key),
            Self::Index(index) => index.fmt(f),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(Step::to_string)
                .collect::<Vec<_>>()
                .join("."),
        )
    }
}

/// What is wrong at one place in a value. It never quotes the value, which may be a secret.
#[derive(Debug)]
pub(crate) struct Problem {
    path: Path,
    message: String,
    help: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            path: Path::default(),
            message: message.into(),
            help: None,
        }
    }

    pub fn with_help(self, help: impl Into<Option<String>>) -> Self {
        Self {
            help: help.into(),
            ..self
        }
    }

    pub fn in_key(mut self, key: &str) -> Self {
        self.path.0.insert(0, Step::Key(key.to_owned()));
        self
    }

    pub fn in_item(mut self, index: usize) -> Self {
        self.path.0.insert(0, Step::Index(index));
        self
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(error.to_string()).with_help(error.help().map(str::to_owned))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let Problem {
            path,
            message,
            help,
        } = problem;
        let error = Self::invalid(message).with_help(help);
        if path.0.is_empty() {
            error
        } else {
            error.at(&format!("`{:.300}`", path.to_string()))
        }
    }
}

/// Converts each item, and says which one failed.
pub(crate) fn each_item<T, U>(
    items: impl IntoIterator<Item = T>,
    mut convert: impl FnMut(usize, T) -> Result<U, Problem>,
) -> Result<Vec<U>, Problem> {
    items
        .into_iter()
        .enumerate()
        .map(|(index, item)| convert(index, item).map_err(|problem| problem.in_item(index)))
        .collect()
}

/// Converts each member, and says which one failed.
pub(crate) fn each_member<T, U>(
    members: impl IntoIterator<Item = (impl AsRef<str>, T)>,
    mut convert: impl FnMut(&str, T) -> Result<U, Problem>,
) -> Result<std::collections::BTreeMap<String, U>, Problem> {
    let mut converted = std::collections::BTreeMap::new();
    for (key, member) in members {
        let key = key.as_ref();
        let member = convert(key, member).map_err(|problem| problem.in_key(key))?;
        if converted.insert(key.to_owned(), member).is_some() {
            return Err(Problem::new("is set twice; remove one").in_key(key));
        }
    }
    Ok(converted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_dots_or_brackets() {
        let key = |name: &str| Step::Key(name.to_owned());
        assert_eq!(
            Path::parse("a.0.01").0,
            [key("a"), Step::Index(0), key("01")]
        );
        assert_eq!(
            Path::parse(r#"a[0]["b.c"].d["1"]"#).0,
            [key("a"), Step::Index(0), key("b.c"), key("d"), key("1")]
        );
        assert_eq!(Path::parse("a[b").0, [key("a"), key("[b")]);
    }
}
