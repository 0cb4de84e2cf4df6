//! Expressions.

use regorus::unstable::{ArithOp, BinOp, BoolOp, Expr, Query};

use super::scope::{Result, Scope, Term};
use crate::builtins;
use crate::parse::syntax::{self, Key};
use crate::tree::{Body, Callee, Form, Shape, Slot, Statement};

impl Scope<'_> {
    pub(super) fn term(&mut self, expr: &Expr) -> Result<Term> {
        match expr {
            Expr::Var { span, .. } => Ok(self.name(span.text())),
            Expr::RefDot { .. } | Expr::RefBrack { .. } => {
                let (root, keys) = syntax::reference(expr);
                keys.iter().try_fold(self.term(root)?, |parent, key| {
                    let key = self.key(key)?;
                    Ok(self.index(parent, key))
                })
            }
            Expr::Array { items, .. } => {
                self.collection(Shape::Array, items.iter().map(|it| &**it))
            }
            Expr::Set { items, .. } => self.collection(Shape::Set, items.iter().map(|it| &**it)),
            Expr::Object { fields, .. } => {
                let parts = fields.iter().flat_map(|(_, key, value)| [&**key, &**value]);
                self.collection(Shape::Object, parts)
            }
            Expr::ArrayCompr { term, query, .. } => {
                self.comprehension(Shape::Array, &[term], Some(query))
            }
            Expr::SetCompr { term, query, .. } => {
                self.comprehension(Shape::Set, &[term], Some(query))
            }
            Expr::ObjectCompr {
                key, value, query, ..
            } => self.comprehension(Shape::Object, &[key, value], Some(query)),
            Expr::Call { fcn, params, .. } => match self.call(fcn, params)? {
                (call, None) => Ok(call),
                (_, Some(_)) => self.refuse(expr, "this call has too many arguments"),
            },
            Expr::BinExpr {
                op: BinOp::Union,
                lhs,
                rhs,
                ..
            } => self.operation("or", &[lhs, rhs]),
            Expr::BinExpr { lhs, rhs, .. } => self.operation("and", &[lhs, rhs]),
            Expr::BoolExpr { op, lhs, rhs, .. } => self.operation(comparison(op), &[lhs, rhs]),
            Expr::ArithExpr { op, lhs, rhs, .. } => self.operation(arithmetic(op), &[lhs, rhs]),
            Expr::Membership {
                key,
                value,
                collection,
                ..
            } => match key {
                Some(key) => self.operation("internal.member_3", &[key, value, collection]),
                None => self.operation("internal.member_2", &[value, collection]),
            },
            Expr::UnaryExpr { .. } => {
                self.refuse(expr, "only a number can have a sign; write `0 - x`")
            }
            _ => match syntax::scalar(expr) {
                Some(value) => Ok(Term::Constant(value)),
                None => self.refuse(expr, "this is not a value"),
            },
        }
    }

    pub(super) fn key(&mut self, key: &Key<'_>) -> Result<Term> {
        match key {
            Ok(value) => Ok(Term::Constant(value.clone())),
            Err(expr) => self.term(expr),
        }
    }

    pub(super) fn terms<'e>(&mut self, exprs: impl Iterator<Item = &'e Expr>) -> Result<Vec<Term>> {
        exprs.map(|expr| self.term(expr)).collect()
    }

    fn collection<'e>(
        &mut self,
        shape: Shape,
        parts: impl Iterator<Item = &'e Expr>,
    ) -> Result<Term> {
        Ok(Term::collection(shape, self.terms(parts)?))
    }

    fn operation(&mut self, name: &str, operands: &[&Expr]) -> Result<Term> {
        let builtin = builtins::find(name).ok_or_else(|| format!("tfbox lacks `{name}`"))?;
        Ok(Term::Call(
            Callee::Builtin(builtin),
            self.terms(operands.iter().copied())?,
        ))
    }

    pub(super) fn comprehension(
        &mut self,
        shape: Shape,
        head: &[&Expr],
        query: Option<&Query>,
    ) -> Result<Term> {
        let outer = self.declared.len();
        let mut body = self.body(query)?;
        let mut outputs = Vec::new();
        for expr in head {
            let term = self.term(expr)?;
            outputs.push(self.output(&mut body, term, Some(expr)));
        }
        self.declared.truncate(outer);
        Ok(Term::Comprehension(shape, outputs, body))
    }

    /// Ends `body` with a statement that puts a term of its head in a slot. As in OPA, the body
    /// then has no solution where that term is undefined.
    pub(super) fn output(&mut self, body: &mut Body, term: Term, source: Option<&Expr>) -> Slot {
        let slot = self.new_slot("");
        body.0.push(Statement {
            place: source.map_or_else(|| self.rule.clone(), |expr| self.policy.place(expr.span())),
            form: Form::Unify(Term::Variable(slot), term),
            overrides: Vec::new(),
        });
        slot
    }
}

fn comparison(op: &BoolOp) -> &'static str {
    match op {
        BoolOp::Lt => "lt",
        BoolOp::Le => "lte",
        BoolOp::Eq => "equal",
        BoolOp::Ge => "gte",
        BoolOp::Gt => "gt",
        BoolOp::Ne => "neq",
    }
}

fn arithmetic(op: &ArithOp) -> &'static str {
    match op {
        ArithOp::Add => "plus",
        ArithOp::Sub => "minus",
        ArithOp::Mul => "mul",
        ArithOp::Div => "div",
        ArithOp::Mod => "rem",
    }
}
