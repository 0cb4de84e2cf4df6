//! Questions about what regorus has parsed.

use regorus::unstable::{Expr, Ref, Rule, RuleHead};

use crate::value::{Number, Value};

/// A key of a reference: `.name` or a constant in brackets, or else any expression in brackets.
pub type Key<'a> = Result<Value, &'a Expr>;

/// Splits `a.b[c]` into `a` and its keys. Any other expression has no keys.
pub fn reference(mut expr: &Expr) -> (&Expr, Vec<Key<'_>>) {
    let mut keys = Vec::new();
    loop {
        let (parent, key) = match expr {
            Expr::RefDot { refr, field, .. } => (refr, Ok(field.0.text().into())),
            Expr::RefBrack { refr, index, .. } => (refr, scalar(index).ok_or(&**index)),
            _ => break,
        };
        keys.insert(0, key);
        expr = parent;
    }
    (expr, keys)
}

/// `a.b["c"]` as its three parts; `None` unless every part is fixed.
pub fn path(expr: &Expr) -> Option<Vec<Value>> {
    let (root, keys) = reference(expr);
    let keys = keys.into_iter().map(Result::ok);
    [variable(root).map(Value::from)]
        .into_iter()
        .chain(keys)
        .collect()
}

pub fn variable(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Var { span, .. } => Some(span.text()),
        _ => None,
    }
}

pub fn scalar(expr: &Expr) -> Option<Value> {
    match expr {
        Expr::String { value, .. } | Expr::RawString { value, .. } => {
            Some((**value.as_string().ok()?).into())
        }
        Expr::Number { span, .. } => Number::parse(span.text()).map(Value::from),
        Expr::Bool { span, .. } => Some((span.text() == "true").into()),
        Expr::Null { .. } => Some(Value::Null),
        _ => None,
    }
}

/// The head of a rule, whichever way it is written.
pub struct Head<'a> {
    /// The first part of the rule's name.
    pub root: &'a str,
    /// The fixed parts of the name, which begin with the root.
    pub path: Vec<Value>,
    /// The rest of the name.
    pub keys: Vec<Key<'a>>,
    pub parameters: &'a [Ref<Expr>],
    /// The value, or the member that the rule adds.
    pub value: Key<'a>,
    pub adds_members: bool,
}

impl<'a> Head<'a> {
    pub fn new(rule: &'a Rule) -> Self {
        let (name, parameters, value): (_, &[_], _) = match rule {
            Rule::Default {
                refr, args, value, ..
            } => (refr, args, Some(value)),
            Rule::Spec { head, .. } => match head {
                RuleHead::Set { refr, key, .. } => (refr, &[], key.as_ref()),
                RuleHead::Compr { refr, assign, .. } => {
                    (refr, &[], assign.as_ref().map(|it| &it.value))
                }
                RuleHead::Func {
                    refr, args, assign, ..
                } => (refr, args, assign.as_ref().map(|it| &it.value)),
            },
        };
        let (root, mut keys) = reference(name);
        let root = variable(root).unwrap_or_default();

        // In the old dialect `p.a { ... }` and a bare `p["a"]` add a member, as `p["a"] { ... }`
        // does.
        let adds_members = match rule {
            Rule::Spec {
                head: RuleHead::Set { .. },
                ..
            } => true,
            Rule::Spec {
                head: RuleHead::Compr { .. },
                bodies,
                ..
            } => value.is_none() && bodies.is_empty() && keys.len() == 1,
            _ => false,
        };
        let value = match value {
            Some(value) => Some(Err(&**value)),
            None if adds_members => keys.pop(),
            None => None,
        };

        let fixed = keys.iter().take_while(|key| key.is_ok()).count();
        Self {
            root,
            path: [root.into()]
                .into_iter()
                .chain(keys.drain(..fixed).flatten())
                .collect(),
            keys,
            parameters,
            value: value.unwrap_or(Ok(true.into())),
            adds_members,
        }
    }
}
