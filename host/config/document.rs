//! The text of a configuration or a policy, from a file or from code.

use std::sync::Arc;

use serde::Serialize;
use toml::Spanned;
use toml::de::DeValue;

use super::entry::{Entry, Problem};
use crate::literal::source::Mistake;
use crate::report::Result;
use crate::{Error, literal};

/// The name of a stack's configuration file.
pub(crate) const FILE: &str = "tfbox.toml";

const TOKEN: &str = "{stack}";
const MAX_TOKENS: usize = 1000;

#[derive(Clone)]
pub(crate) struct Document {
    /// What messages call the document.
    name: String,
    text: Arc<str>,
    /// Whether a person wrote the text, so that a position in it means something to them.
    is_written: bool,
}

impl Document {
    pub fn written(name: &str, text: &str) -> Self {
        Self {
            name: name.to_owned(),
            text: text.into(),
            is_written: true,
        }
    }

    /// A value from code passes the same checks as a file, since it is read as one.
    pub fn from_value(name: &str, value: &impl Serialize) -> Result<Self> {
        let text = toml::to_string(value).map_err(|cause| {
            Error::invalid(format!("{name} is not a table that TOML can hold: {cause}"))
                .with_help("leave out keys that are null")
        })?;
        Ok(Self {
            is_written: false,
            ..Self::written(name, &text)
        })
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// An upper bound on the length once `name` stands for each `{stack}`.
    pub fn len_as(&self, name: &str) -> usize {
        self.len() + self.text.matches(TOKEN).count() * name.len()
    }

    /// Parses the text and hands it to `read`, with each `{stack}` left as it is.
    pub fn read<T>(&self, read: impl FnOnce(&Entry<'_>) -> Result<T, Problem>) -> Result<T> {
        self.read_as(Ok(TOKEN), read)
    }

    /// As [`read`](Self::read), with `name` for each `{stack}` in a string. If `name` is an error,
    /// it is the help for a document that uses `{stack}`.
    pub fn read_as<T>(
        &self,
        name: Result<&str, &str>,
        read: impl FnOnce(&Entry<'_>) -> Result<T, Problem>,
    ) -> Result<T> {
        let read = || {
            let mut root = literal::toml::parse(&self.text)?;
            fill_in(&mut root, name, &mut 0)?;
            read(&Entry::root(&root))
        };
        read().map_err(|problem: Problem| {
            if self.is_written {
                problem.in_file(&self.name, &self.text)
            } else {
                Error::invalid(problem.mistake.message)
                    .with_help(problem.help)
                    .at(&self.name)
            }
        })
    }
}

/// Replaces `{stack}` in every string within `value`, and counts the replacements. `${stack}` and
/// `{{stack}}` belong to other languages, and stay.
fn fill_in(
    value: &mut Spanned<DeValue<'_>>,
    name: Result<&str, &str>,
    count: &mut usize,
) -> Result<(), Problem> {
    let offset = value.span().start;
    match value.get_mut() {
        DeValue::Table(table) => table
            .iter_mut()
            .try_for_each(|(_, member)| fill_in(member, name, count)),
        DeValue::Array(items) => items
            .iter_mut()
            .try_for_each(|item| fill_in(item, name, count)),
        DeValue::String(text) if text.contains(TOKEN) => {
            let mut filled = String::new();
            let mut done = 0;
            for (at, _) in text
                .match_indices(TOKEN)
                .filter(|&(at, _)| !text[..at].ends_with(['$', '{']))
            {
                *count += 1;
                if *count > MAX_TOKENS {
                    return Err(Mistake::at(
                        offset,
                        format!("a file may have `{TOKEN}` at most {MAX_TOKENS} times"),
                    )
                    .into());
                }
                let name = name.map_err(|reason| {
                    Problem::from(Mistake::at(offset, format!("`{TOKEN}` has no value here")))
                        .with_help(reason)
                })?;
                filled.extend([&text[done..at], name]);
                done = at + TOKEN.len();
            }
            *text = (filled + &text[done..]).into();
            Ok(())
        }
        _ => Ok(()),
    }
}
