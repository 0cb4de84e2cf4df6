//! Bodies, and the statements in them.

use regorus::unstable::{AssignOp, Expr, Literal, Query, WithModifier};

use super::scope::{Result, Scope, Term};
use crate::parse::syntax;
use crate::tree::{Body, Callee, Form, Override, Statement};

impl Scope<'_> {
    /// What the body declares stays in scope, for the head that it belongs to.
    pub(super) fn body(&mut self, query: Option<&Query>) -> Result<Body> {
        let mut statements = Vec::new();
        for statement in query.iter().flat_map(|query| &query.stmts) {
            let overrides = statement.with_mods.iter().map(|with| self.with(with));
            let overrides = overrides.collect::<Result<_>>()?;
            if let Some(form) = self.literal(&statement.literal)? {
                statements.push(Statement {
                    place: self.policy.place(&statement.span),
                    form,
                    overrides,
                });
            }
        }
        Ok(Body(statements))
    }

    /// Returns `None` for a mere declaration.
    fn literal(&mut self, literal: &Literal) -> Result<Option<Form>> {
        Ok(Some(match literal {
            Literal::SomeVars { vars, .. } => {
                vars.iter().for_each(|name| self.declare(name.text()));
                return Ok(None);
            }
            Literal::SomeIn {
                key,
                value,
                collection,
                ..
            } => {
                let collection = self.term(collection)?;
                key.iter()
                    .chain([value])
                    .for_each(|pattern| self.declare_all(pattern));
                let key = key
                    .as_ref()
                    .map_or(Ok(Term::Wildcard), |key| self.term(key))?;
                Form::Some([key, self.term(value)?, collection])
            }
            Literal::Every {
                key,
                value,
                domain,
                query,
                ..
            } => {
                let collection = self.term(domain)?;
                let outer = self.declared.len();
                let [key, value] =
                    [key.as_ref().map_or("_", |key| key.text()), value.text()].map(|name| {
                        self.declare(name);
                        self.name(name)
                    });
                let body = self.body(Some(query))?;
                self.declared.truncate(outer);
                Form::Every([key, value, collection], body)
            }
            Literal::NotExpr { expr, .. } => Form::Not(self.form(expr)?.into()),
            Literal::Expr { expr, .. } => self.form(expr)?,
        }))
    }

    fn form(&mut self, expr: &Expr) -> Result<Form> {
        Ok(match expr {
            Expr::AssignExpr { op, lhs, rhs, .. } => {
                let source = self.term(rhs)?;
                if *op == AssignOp::ColEq {
                    self.declare_all(lhs);
                }
                Form::Unify(self.term(lhs)?, source)
            }
            Expr::Call { fcn, params, .. } => match self.call(fcn, params)? {
                (call, Some(output)) => Form::Output(call, output),
                (call, None) => Form::Test(call),
            },
            _ => Form::Test(self.term(expr)?),
        })
    }

    fn with(&mut self, with: &WithModifier) -> Result<Override<Body>> {
        if let Some((target, arity)) = self.callee(&with.refr) {
            let is_variable = syntax::variable(&with.r#as)
                .is_some_and(|name| self.declared.iter().any(|&slot| self.names[slot] == name));
            return match self.callee(&with.r#as).filter(|_| !is_variable) {
                _ if matches!(target, Callee::Walk | Callee::Print) => {
                    self.refuse(&with.refr, "`with` cannot replace this function")
                }
                Some((other, other_arity)) if arity == other_arity => {
                    Ok(Override::Function(target, other))
                }
                Some(_) => self.refuse(
                    &with.r#as,
                    "these functions take different numbers of arguments",
                ),
                None => Ok(Override::Result(target, self.term(&with.r#as)?)),
            };
        }

        let replacement = self.term(&with.r#as)?;
        // A variable named `input` does not shadow the target.
        let target = self
            .resolve(&with.refr)
            .or_else(|| syntax::path(&with.refr));
        match target.as_deref() {
            Some([root, path @ ..]) if *root == "input".into() => {
                Ok(Override::Input(path.to_vec(), replacement))
            }
            Some([root, path @ ..]) if *root == "data".into() => {
                Ok(Override::Data(path.to_vec(), replacement))
            }
            _ => self.refuse(
                &with.refr,
                "`with` replaces only `input`, `data` and functions that tfbox supports",
            ),
        }
    }
}
