//! Blocks and attributes, alike for the native syntax and JSON.

use std::borrow::Cow;
use std::rc::Rc;

use crate::Json;
use crate::literal::hcl::{self, Kind, Tokens};
use crate::literal::source::Mistake;
use crate::module::{json_syntax, literals};
use crate::value::json::Node;

/// A file, a block's body, or an expression.
#[derive(Clone, Copy)]
pub(super) enum Syntax<'a> {
    Native(Tokens<'a>),
    Json(Node<'a>),
}

/// A block's labels and its body.
pub(super) type Block<'a, const N: usize> = ([Rc<str>; N], Syntax<'a>);

/// An attribute or a block. JSON does not say which.
pub(super) struct Member<'a> {
    pub name: Cow<'a, str>,
    /// Where the member is in its file. A member in JSON has no offset.
    pub offset: Option<usize>,
    /// The labels, if this is a block in native syntax.
    labels: Option<Vec<String>>,
    content: Syntax<'a>,
}

impl<'a> Syntax<'a> {
    pub fn members(self) -> Result<Vec<Member<'a>>, Mistake> {
        Ok(match self {
            Self::Native(tokens) => hcl::items(tokens)?
                .into_iter()
                .map(|item| Member {
                    name: item.name.text.into(),
                    offset: Some(item.name.mistake("").offset),
                    labels: item.labels,
                    content: Self::Native(item.content),
                })
                .collect(),
            Self::Json(node) => json_syntax::members(node)
                .into_iter()
                .filter(|(name, _)| name != "//")
                .map(|(name, value)| Member::attribute(name, Self::Json(value)))
                .collect(),
        })
    }
}

impl<'a> Member<'a> {
    fn attribute(name: Cow<'a, str>, content: Syntax<'a>) -> Self {
        Self {
            name,
            offset: None,
            labels: None,
            content,
        }
    }

    /// The blocks that this stands for, each with its `N` labels.
    pub fn blocks<const N: usize>(&self) -> Result<Vec<Block<'a, N>>, Mistake> {
        let Syntax::Json(node) = self.content else {
            let labels = self
                .labels
                .clone()
                .and_then(|labels| labels.try_into().ok());
            let message = || format!("`{}` must be a block with {N} labels", self.name);
            let labels = labels.ok_or_else(|| Mistake::at(self.offset.unwrap_or(0), message()))?;
            return Ok(vec![(<[String; N]>::map(labels, Rc::from), self.content)]);
        };

        let mut blocks = vec![(std::array::from_fn(|_| Rc::from("")), node)];
        for index in 0..N {
            let mut deeper = Vec::new();
            for (labels, node) in blocks {
                for (label, body) in json_syntax::members(node) {
                    let mut labels: [Rc<str>; N] = labels.clone();
                    // A long label is cut, or it would be looked at again for each block below it.
                    labels[index] = format!("{label:.256}").into();
                    deeper.push((labels, body));
                }
            }
            blocks = deeper;
        }

        let bodies = blocks.into_iter().flat_map(|(labels, node)| {
            json_syntax::bodies(node)
                .into_iter()
                .map(move |body| (labels.clone(), Syntax::Json(body)))
        });
        Ok(bodies.collect())
    }

    /// The member's value. It is `None` for a block, and for what the CLI would evaluate or respell.
    pub fn literal(&self) -> Option<Json> {
        let literal = match self.content {
            _ if self.labels.is_some() => None,
            Syntax::Native(tokens) => literals::literal(tokens),
            Syntax::Json(node) => {
                (!node.texts().any(|(text, _)| is_template(&text))).then(|| node.to_json())
            }
        };
        literal.filter(|literal| literal.node().is_composed())
    }

    pub fn text(&self) -> Option<String> {
        self.literal()
            .filter(|literal| literal.node().is_string())
            .map(|literal| literal.to_text().into_owned())
    }

    /// The first name of a reference, such as the `aws` of `aws.west`.
    pub fn reference(&self) -> Option<String> {
        let text = match self.content {
            Syntax::Native(tokens) => tokens
                .0
                .iter()
                .find(|token| matches!(token.kind, Kind::Name | Kind::Text))?
                .text
                .into(),
            Syntax::Json(node) => node.to_text(),
        };
        text.split(['.', '['])
            .next()
            .map(|name| name.trim().to_owned())
    }

    /// The members of an object that is written out. Their values may be computed; no key is.
    pub fn entries(&self) -> Option<Vec<Self>> {
        match self.content {
            _ if self.labels.is_some() => None,
            Syntax::Json(node) if node.is_object() => node
                .members()
                .into_iter()
                .map(|(key, value)| {
                    (!is_template(&key)).then(|| Self::attribute(key, Syntax::Json(value)))
                })
                .collect(),
            Syntax::Json(_) => None,
            Syntax::Native(mut tokens) => {
                let object = tokens
                    .next()
                    .filter(|group| group.0[0].is("{") && tokens.0.is_empty())?;
                let mut rest = object.inside();
                let mut entries = Vec::new();
                while rest.skip_newlines().first().is_some() {
                    let mut entry =
                        rest.until(|token| token.is(",") || token.kind == Kind::Newline);
                    rest.next();
                    let key = match entry.until(|token| token.is("=") || token.is(":")) {
                        Tokens([word]) if word.kind == Kind::Name => word.text.into(),
                        key => literals::literal(key)?.to_text().into_owned().into(),
                    };
                    entry.next()?;
                    entries.push(Self::attribute(key, Syntax::Native(entry)));
                }
                Some(entries)
            }
        }
    }
}

pub(super) fn is_template(text: &str) -> bool {
    text.contains("${") || text.contains("%{")
}
