//! Reads `.tf` and `.tofu` files.

use super::literals::literal;
use super::model::{Attribute, Module, Piece};
use crate::literal::hcl::{self, Item, Kind, Tokens};
use crate::literal::source::Mistake;
use crate::report::Result;
use crate::{Error, Json};

pub(super) fn read(module: &mut Module, file: &str, text: &str) -> Result<()> {
    read_blocks(module, file, text).map_err(|mistake| Error::invalid(mistake.describe(file, text)))
}

fn read_blocks(module: &mut Module, file: &str, text: &str) -> Result<(), Mistake> {
    let tokens = hcl::lex(text)?;
    for block in hcl::items(Tokens(&tokens))? {
        match (block.name.text, block.labels.as_deref()) {
            ("variable", Some([name])) => module.declare(name, attributes(&block)?),
            ("module", Some([name])) => module.add_call(name, attributes(&block)?),
            ("output", Some([name])) => {
                let words = block.content.0.iter().map(|token| token.text);
                module.add_output(name, attributes(&block)?, words)
            }
            (kind @ ("resource" | "data"), Some([r#type, name])) => {
                module.add_resource(kind, r#type, name)
            }
            ("terraform", Some([])) => {
                module.require_version(file, attributes(&block)?);
                for inner in hcl::items(block.content)? {
                    match (inner.name.text, inner.labels.as_deref()) {
                        ("backend", Some([r#type])) => {
                            module.set_backend(file, r#type, settings(&inner)?)
                        }
                        ("cloud", Some([])) => module.set_backend(file, "cloud", settings(&inner)?),
                        ("encryption", Some([])) => {
                            module.encryption.add_block(&text[inner.content.span()])
                        }
                        _ => {}
                    }
                }
            }
            ("locals", Some([])) => {
                // A mistake among locals is for the CLI to report.
                for local in hcl::items(block.content).unwrap_or_default() {
                    module
                        .encryption
                        .add_local(local.name.text, &text[local.content.span()]);
                }
            }
            ("language", Some([])) => {
                let mut versions = Vec::new();
                for inner in hcl::items(block.content)? {
                    if inner.name.text == "compatible_with" && inner.labels.is_some() {
                        versions.extend(attributes(&inner)?);
                    }
                }
                module.add_language(file, versions.into_iter());
            }
            _ => {}
        }
    }

    for (index, token) in tokens.iter().enumerate() {
        if token.kind == Kind::Name && token.text == "templatefile" {
            let call = Tokens(&tokens[index + 1..])
                .skip_newlines()
                .next()
                .filter(|group| group.0[0].is("("));
            if let Some(call) = call {
                module.templates.insert(first_argument(call.inside()));
            }
        }
    }
    Ok(())
}

fn attributes<'a>(
    block: &Item<'a>,
) -> Result<impl Iterator<Item = Attribute<'a>> + use<'a>, Mistake> {
    let attributes = hcl::items(block.content)?
        .into_iter()
        .filter(|item| item.labels.is_none());
    Ok(attributes.map(|Item { name, content, .. }| Attribute {
        name: name.text,
        literal: literal(content),
        word: content
            .0
            .iter()
            .find(|token| matches!(token.kind, Kind::Name | Kind::Text))
            .map_or("", |token| token.text),
    }))
}

/// A backend's attributes, and each block in it as an object.
fn settings<'a>(backend: &Item<'a>) -> Result<impl Iterator<Item = Attribute<'a>>, Mistake> {
    let mut settings: Vec<_> = attributes(backend)?.collect();
    for block in hcl::items(backend.content)?
        .iter()
        .filter(|item| item.labels.is_some())
    {
        let members: Option<Vec<_>> = attributes(block)?
            .map(|member| Some((member.name, member.literal?)))
            .collect();
        settings.push(Attribute {
            name: block.name.text,
            literal: members.map(Json::object),
            word: "",
        });
    }
    Ok(settings.into_iter())
}

/// The path that a call of `templatefile` is given, as far as it is known without evaluating it.
fn first_argument(mut arguments: Tokens<'_>) -> Vec<Piece> {
    let mut argument = arguments.skip_newlines().until(|token| token.is(","));
    let string = argument.next().filter(|first| {
        first.0[0].kind == Kind::Quote && argument.skip_newlines().first().is_none()
    });
    let piece = |part: Tokens<'_>| match part.0 {
        [text] if !text.text.contains(['\\', '{']) => Piece::Text(text.text.to_owned()),
        [_, path, _, which, _] if path.text == "path" && which.text == "module" => Piece::ModuleDir,
        [_, path, _, which, _] if path.text == "path" && matches!(which.text, "root" | "cwd") => {
            Piece::Text(".".into())
        }
        _ => Piece::Unknown,
    };
    match string {
        Some(string) => string.inside().map(piece).collect(),
        None => vec![Piece::Unknown],
    }
}
