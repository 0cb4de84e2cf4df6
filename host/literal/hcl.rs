//! HCL literals as JSON text.

use std::collections::HashSet;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Object, ObjectKey, UnaryOperator};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::template::Element;

use super::source::Mistake;

pub(crate) fn parse(text: &str) -> Result<Body, Mistake> {
    // The error's own `Display` quotes the line.
    hcl_edit::parser::parse_body(text)
        .map_err(|error| Mistake::at(error.location().offset(), error.message()))
}

/// Returns the assignments of a variables file, whose values are not yet looked at.
pub(crate) fn assignments(body: &Body) -> Result<Vec<(&str, &Expression)>, Mistake> {
    body.iter()
        .map(|structure| match structure {
            Structure::Attribute(attribute) => Ok((attribute.key.as_str(), &attribute.value)),
            Structure::Block(block) => Err(at(
                block,
                "a variables file holds only `name = value` lines; is an `=` missing?",
            )),
        })
        .collect()
}

/// Converts a literal that was parsed from `text`. Anything that needs evaluating is a mistake.
pub(crate) fn to_json(expression: &Expression, text: &str) -> Result<String, Mistake> {
    let mut json = String::new();
    write(expression, text, &mut json)?;
    Ok(json)
}

fn write(expression: &Expression, text: &str, json: &mut String) -> Result<(), Mistake> {
    match expression {
        Expression::Null(_) => json.push_str("null"),
        Expression::Bool(flag) => json.push_str(if *flag.value() { "true" } else { "false" }),
        // The parsed number is rounded to 64 bits; the source has every digit.
        Expression::Number(number) => write_number(&text[number.span().unwrap_or(0..0)], json),
        Expression::UnaryOp(operation)
            if *operation.operator.value() == UnaryOperator::Neg && operation.expr.is_number() =>
        {
            write_number(&text[operation.span().unwrap_or(0..0)], json);
        }
        Expression::String(string) => write_string(string, json),
        Expression::StringTemplate(template) => write_string(&plain_text(template.iter())?, json),
        Expression::HeredocTemplate(heredoc) => {
            write_string(&plain_text(heredoc.template.iter())?, json);
        }
        Expression::Parenthesis(parenthesis) => write(parenthesis.inner(), text, json)?,
        Expression::Array(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                json.push_str(if index == 0 { "" } else { "," });
                write(item, text, json)?;
            }
            json.push(']');
        }
        Expression::Object(object) => write_object(object, text, json)?,
        other => {
            return Err(at(
                other,
                "expected a literal value; put text in double quotes, and compute in the module",
            ));
        }
    }
    Ok(())
}

fn write_object(object: &Object, text: &str, json: &mut String) -> Result<(), Mistake> {
    let mut seen = HashSet::new();
    json.push('{');
    for (key, value) in object {
        let mut name = String::new();
        match key {
            ObjectKey::Ident(ident) => write_string(ident.as_str(), &mut name),
            ObjectKey::Expression(expression) => match to_json(expression, text)? {
                string if string.starts_with('"') => name = string,
                list if list.starts_with(['[', '{']) => return Err(at(key, "a key must be text")),
                scalar => write_string(&scalar, &mut name),
            },
        }
        json.push_str(if seen.is_empty() { "" } else { "," });
        json.push_str(&name);
        json.push(':');
        write(value.expr(), text, json)?;
        if !seen.insert(name) {
            return Err(at(key, "this key is set twice; remove one"));
        }
    }
    json.push('}');
    Ok(())
}

fn plain_text<'a>(elements: impl Iterator<Item = &'a Element>) -> Result<String, Mistake> {
    elements
        .map(|element| match element {
            Element::Literal(literal) => Ok(literal.as_str()),
            other => Err(at(
                other,
                "templates are not evaluated here; write `$${` or `%%{` to keep it as text",
            )),
        })
        .collect()
}

/// HCL allows leading zeros and a gap after the sign; JSON does not.
fn write_number(source: &str, json: &mut String) {
    if source.starts_with('-') {
        json.push('-');
    }
    let digits = source.trim_start_matches(['-', ' ', '\t']).trim_start_matches('0');
    if !digits.starts_with(|c: char| c.is_ascii_digit()) {
        json.push('0');
    }
    json.push_str(digits);
}

fn write_string(string: &str, json: &mut String) {
    json.push_str(&serde_json::Value::from(string).to_string());
}

fn at(node: &impl Span, message: &str) -> Mistake {
    Mistake::at(node.span().map_or(0, |span| span.start), message)
}
