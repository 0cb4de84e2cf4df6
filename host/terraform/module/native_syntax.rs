//! `.tf` and `.tofu` files.

use hcl_edit::Span;
use hcl_edit::expr::{Expression, FuncCall};
use hcl_edit::structure::Block;
use hcl_edit::visit::{Visit, visit_func_call};

use super::{Attribute, Module};
use crate::error::Result;
use crate::literal::hcl;
use crate::{Error, Json};

pub(super) fn read(module: &mut Module, file: &str, text: &str) -> Result<()> {
    let body = hcl::parse(text).map_err(|mistake| Error::invalid(mistake.describe(file, text)))?;
    for block in body.blocks() {
        match (block.ident.as_str(), &block.labels[..]) {
            ("variable", [name]) => module.declare(name, attributes(block, text)),
            ("terraform", []) => {
                for inner in block.body.blocks() {
                    match (inner.ident.as_str(), &inner.labels[..]) {
                        ("backend", [r#type]) => {
                            module.set_backend(file, r#type, attributes(inner, text))
                        }
                        ("cloud", []) => module.set_backend(file, "cloud", attributes(inner, text)),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    Templates(&mut module.template_endings).visit_body(&body);
    Ok(())
}

fn attributes<'a>(block: &'a Block, text: &'a str) -> impl Iterator<Item = Attribute<'a>> {
    block.body.attributes().map(move |attribute| Attribute {
        name: attribute.key.as_str(),
        literal: hcl::to_json(&attribute.value, text).ok().and_then(|json| Json::parse(&json).ok()),
        text: attribute.value.span().map_or("", |span| &text[span]),
    })
}

struct Templates<'a>(&'a mut Vec<String>);

impl Visit for Templates<'_> {
    fn visit_func_call(&mut self, call: &FuncCall) {
        let path = match call.args.get(0).filter(|_| call.name.name.as_str() == "templatefile") {
            Some(Expression::String(path)) => Some(path.as_str()),
            Some(Expression::StringTemplate(parts)) => {
                parts.iter().last().and_then(|last| last.as_literal()).map(|it| it.as_str())
            }
            _ => None,
        };
        let ending = path.and_then(|path| path.rsplit("./").next()).filter(|it| !it.is_empty());
        self.0.extend(ending.map(str::to_owned));
        visit_func_call(self, call);
    }
}
