//! Questions about a parsed expression.

use regorus::Value;
use regorus::unstable::Expr;

/// `a.b["c"]` as its three parts; `None` unless every part is fixed.
pub fn parts(expr: &Expr) -> Option<Vec<&str>> {
    match expr {
        Expr::Var { span, .. } => Some(vec![span.text()]),
        _ => {
            let (parent, key) = step(expr)?;
            Some([parts(parent)?, vec![key?]].concat())
        }
    }
}

/// The [`parts`] of `expr`, joined by dots.
pub fn path(expr: &Expr) -> Option<String> {
    Some(parts(expr)?.join("."))
}

/// For `parent.key` or `parent[key]`: the parent, and the key if it is a fixed string.
pub fn step(expr: &Expr) -> Option<(&Expr, Option<&str>)> {
    match expr {
        Expr::RefDot { refr, field, .. } => Some((refr, Some(field.0.text()))),
        Expr::RefBrack { refr, index, .. } => Some((refr, text(index))),
        _ => None,
    }
}

pub fn text(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::String {
            value: Value::String(text),
            ..
        }
        | Expr::RawString {
            value: Value::String(text),
            ..
        } => Some(text),
        _ => None,
    }
}

pub fn variable(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Var { span, .. } => Some(span.text()),
        _ => None,
    }
}

pub fn is_scalar(expr: &Expr) -> bool {
    text(expr).is_some()
        || matches!(
            expr,
            Expr::Number { .. } | Expr::Bool { .. } | Expr::Null { .. }
        )
}

/// Whether `expr` can take a value apart, if it has variables that are not bound yet.
pub fn is_pattern(expr: &Expr) -> bool {
    matches!(expr, Expr::Array { .. } | Expr::Object { .. })
}
