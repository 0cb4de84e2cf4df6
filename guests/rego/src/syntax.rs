//! Walks a parsed policy.

use regorus::Value;
use regorus::unstable::{Expr, Literal, Module, Query, Rule, RuleHead};

/// `a.b["c"]` as `a.b.c`; `None` unless every part is fixed.
pub fn path(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Var { span, .. } => Some(span.text().to_owned()),
        _ => {
            let (parent, key) = step(expr)?;
            Some(format!("{}.{}", path(parent)?, key?))
        }
    }
}

/// For `parent.key` or `parent[key]`: the parent, and the key if it is a fixed string.
pub fn step(expr: &Expr) -> Option<(&Expr, Option<&str>)> {
    match expr {
        Expr::RefDot { refr, field, .. } => Some((refr, Some(field.0.text()))),
        Expr::RefBrack { refr, index, .. } => Some((refr, text(index))),
        _ => None,
    }
}

fn text(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::String { value: Value::String(text), .. }
        | Expr::RawString { value: Value::String(text), .. } => Some(text),
        _ => None,
    }
}

/// Every expression of a module that is evaluated, and among them those that are iterated over.
/// The names of rules and functions, and what `with` replaces, are not evaluated.
#[derive(Default)]
pub struct Expressions<'a> {
    pub all: Vec<&'a Expr>,
    pub iterated: Vec<&'a Expr>,
}

impl<'a> Expressions<'a> {
    pub fn of(module: &'a Module) -> Self {
        let mut this = Self::default();
        module.policy.iter().for_each(|rule| this.rule(rule));
        this
    }

    fn rule(&mut self, rule: &'a Rule) {
        let (head, bodies) = match rule {
            Rule::Default { value, .. } => return self.expr(value),
            Rule::Spec { head, bodies, .. } => (head, bodies),
        };
        let (mut name, value) = match head {
            RuleHead::Set { refr, key, .. } => (refr, key.as_ref()),
            RuleHead::Compr { refr, assign, .. } | RuleHead::Func { refr, assign, .. } => {
                (refr, assign.as_ref().map(|it| &it.value))
            }
        };
        value.into_iter().for_each(|value| self.expr(value));
        while let Expr::RefDot { refr, .. } | Expr::RefBrack { refr, .. } = &**name {
            if let Expr::RefBrack { index, .. } = &**name {
                self.expr(index);
            }
            name = refr;
        }
        for body in bodies {
            body.assign.iter().for_each(|assign| self.expr(&assign.value));
            self.query(&body.query);
        }
    }

    fn query(&mut self, query: &'a Query) {
        for statement in &query.stmts {
            match &statement.literal {
                Literal::SomeVars { .. } => {}
                Literal::SomeIn { collection, .. } => self.collection(collection),
                Literal::Expr { expr, .. } | Literal::NotExpr { expr, .. } => self.expr(expr),
                Literal::Every { domain, query, .. } => {
                    self.collection(domain);
                    self.query(query);
                }
            }
            statement.with_mods.iter().for_each(|with| self.expr(&with.r#as));
        }
    }

    fn collection(&mut self, expr: &'a Expr) {
        self.iterated.push(expr);
        self.expr(expr);
    }

    fn expr(&mut self, expr: &'a Expr) {
        self.all.push(expr);
        match expr {
            Expr::String { .. }
            | Expr::RawString { .. }
            | Expr::Number { .. }
            | Expr::Bool { .. }
            | Expr::Null { .. }
            | Expr::Var { .. } => {}
            Expr::Array { items, .. }
            | Expr::Set { items, .. }
            | Expr::Call { params: items, .. } => items.iter().for_each(|item| self.expr(item)),
            Expr::Object { fields, .. } => {
                fields.iter().flat_map(|(_, key, value)| [key, value]).for_each(|it| self.expr(it))
            }
            Expr::ArrayCompr { term, query, .. } | Expr::SetCompr { term, query, .. } => {
                self.expr(term);
                self.query(query);
            }
            Expr::ObjectCompr { key, value, query, .. } => {
                self.expr(key);
                self.expr(value);
                self.query(query);
            }
            Expr::UnaryExpr { expr, .. } | Expr::RefDot { refr: expr, .. } => self.expr(expr),
            Expr::RefBrack { refr: lhs, index: rhs, .. }
            | Expr::BinExpr { lhs, rhs, .. }
            | Expr::BoolExpr { lhs, rhs, .. }
            | Expr::ArithExpr { lhs, rhs, .. }
            | Expr::AssignExpr { lhs, rhs, .. } => {
                self.expr(lhs);
                self.expr(rhs);
            }
            Expr::Membership { key, value, collection, .. } => {
                key.iter().chain([value]).for_each(|it| self.expr(it));
                self.collection(collection);
            }
        }
    }
}
