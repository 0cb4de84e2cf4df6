//! Queries, and the statements in them.

use regorus::unstable::{AssignOp, BoolOp, Expr, Literal, LiteralStmt, Query, Span};

use super::Lowering;
use super::local::Binding;
use crate::builtins::SIZED;
use crate::syntax::{self, is_pattern, is_scalar, variable};
use crate::withheld::{INSPECT, ITERATE, READ};

impl<'a> Lowering<'a, '_> {
    pub(super) fn query(&mut self, query: &'a Query) {
        // regorus declares a variable again each time that a loop before it goes round.
        let (declarations, others): (Vec<_>, Vec<_>) = query
            .stmts
            .iter()
            .partition(|statement| matches!(statement.literal, Literal::SomeVars { .. }));
        for statement in declarations.into_iter().chain(others) {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &'a LiteralStmt) {
        self.line = self.policy.line_of(&statement.span);
        let modifiers = statement.with_mods.iter().map(|with| {
            // A name may be a function's, which is no value.
            let is_name = syntax::parts(&with.r#as)
                .is_some_and(|parts| self.local(parts[0]).is_none() && parts[0] != "input");
            let replacement = if is_name {
                with.r#as.span().text().to_owned()
            } else {
                self.operand(&with.r#as)
            };
            format!(" with {} as {replacement}", with.refr.span().text())
        });
        self.modifiers = modifiers.collect();

        match &statement.literal {
            Literal::SomeVars { vars, .. } => {
                let names: Vec<_> = vars
                    .iter()
                    .map(|name| self.declare(name.text(), Binding::Unbound))
                    .collect();
                self.emit(format!("some {}", names.join(", ")));
            }
            Literal::SomeIn {
                key,
                value,
                collection,
                ..
            } => self.some_in(key.as_deref(), value, collection),
            Literal::Every {
                key,
                value,
                domain,
                query,
                ..
            } => self.every(key.as_ref(), value, domain, query),
            Literal::NotExpr { expr, .. } => {
                let negated = self.negated(expr);
                self.emit(format!("not {negated}"));
            }
            Literal::Expr { expr, .. } => self.expression_statement(expr),
        }
        self.modifiers.clear();
    }

    /// Writes `some key, value in collection`, where the key and the value may be patterns.
    fn some_in(&mut self, key: Option<&'a Expr>, value: &'a Expr, collection: &'a Expr) {
        let collection = self.value(collection);
        let key_name = self.fresh();
        let value_name = self.fresh();
        let first = self.locals.len();
        self.emit(format!(
            "some {key_name}, {value_name} in {ITERATE}({collection})"
        ));

        if let Some(key) = key {
            self.bind(key, key_name, first);
        }
        self.bind(value, value_name, first);
    }

    /// Writes `every key, value in domain { query }`, which fails unless `domain` is a collection.
    fn every(
        &mut self,
        key: Option<&'a Span>,
        value: &'a Span,
        domain: &'a Expr,
        query: &'a Query,
    ) {
        let domain = self.value(domain);
        let domain = self.hoist(domain);
        let (names, body) = self.scope(|lowering| {
            let names: Vec<_> = key
                .into_iter()
                .chain([value])
                .map(|name| lowering.declare(name.text(), Binding::Bound))
                .collect();
            lowering.query(query);
            names
        });

        self.emit(format!(
            "type_name({domain}) in {{\"array\", \"object\", \"set\"}}"
        ));
        self.emit(format!(
            "every {} in {domain} {{ {body} }}",
            names.join(", ")
        ));
    }

    fn expression_statement(&mut self, expr: &'a Expr) {
        match expr {
            Expr::AssignExpr {
                op: AssignOp::ColEq,
                lhs,
                rhs,
                ..
            } => {
                let source = self.value(rhs);
                let source = if is_pattern(lhs) || variable(lhs) == Some("_") {
                    self.hoist(source)
                } else {
                    source
                };
                self.bind(lhs, source, self.locals.len());
            }
            Expr::Call { fcn, params, .. }
                if params.len() == 2 && variable(fcn) == Some("walk") =>
            {
                let input = self.inspected(&params[0]);
                let output = self.value(&params[1]);
                self.emit(format!("walk({input}, {output})"));
            }
            _ => {
                let text = self.value(expr);
                self.emit(text);
            }
        }
    }

    /// Declares the variables of `pattern` as the parts of `source`. Those that were bound from
    /// `first` on belong to the same declaration, so that one which is repeated is compared.
    pub(super) fn bind(&mut self, pattern: &'a Expr, source: String, first: usize) {
        let parts: Vec<(String, &Expr)> = match pattern {
            Expr::Var { span, .. } if span.text() == "_" => return,
            Expr::Var { span, .. } if !self.is_declared_since(span.text(), first) => {
                let name = self.declare(span.text(), Binding::Bound);
                return self.emit(format!("{name} := {source}"));
            }
            Expr::Array { items, .. } => {
                self.emit(format!("is_array({READ}({source}))"));
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| (index.to_string(), &**item))
                    .collect()
            }
            Expr::Object { fields, .. } => {
                self.emit(format!("is_object({READ}({source}))"));
                let parts: Vec<_> = fields
                    .iter()
                    .map(|(_, key, value)| (self.value(key), &**value))
                    .collect();
                for (key, _) in &parts {
                    self.emit(format!("{key} in object.keys({source})"));
                }
                parts
            }
            _ => {
                let expected = self.inspected(pattern);
                return self.emit(format!(
                    "{}({source}) == {expected}",
                    if is_scalar(pattern) { READ } else { INSPECT }
                ));
            }
        };

        self.emit(format!("count({source}) == {}", parts.len()));
        for (key, part) in parts {
            self.bind(part, format!("{source}[{key}]"), first);
        }
    }

    /// `a = b`, which binds whatever is not bound yet and compares the rest.
    pub(super) fn unification(&mut self, lhs: &'a Expr, rhs: &'a Expr) -> String {
        let [left, right] = [(lhs, rhs), (rhs, lhs)].map(|(side, other)| match other {
            _ if is_scalar(other) || self.is_unbound(other) => self.value(side),
            // regorus lets an object with more keys match.
            Expr::Object { fields, .. } if !is_pattern(side) && self.free(side).is_none() => {
                format!("{SIZED}({}, {})", self.inspected(side), fields.len())
            }
            _ => self.unified(side),
        });
        if let Some(name) = self
            .free(lhs)
            .xor(self.free(rhs))
            .filter(|&name| name != "_")
        {
            self.set_binding(name, Binding::Bound);
        }
        format!("{left} = {right}")
    }

    /// Whether `expr` is a variable that will take whatever it is unified with.
    fn is_unbound(&self, expr: &'a Expr) -> bool {
        self.free(expr).is_some_and(|name| {
            self.local(name)
                .is_none_or(|local| local.binding == Binding::Unbound)
        })
    }

    /// Writes a side of a unification that may be compared, in whole or in part.
    pub(super) fn unified(&mut self, side: &'a Expr) -> String {
        match side {
            Expr::Array { items, .. } => {
                format!(
                    "[{}]",
                    self.list(items.iter().map(|item| &**item), Self::unified)
                )
            }
            Expr::Object { fields, .. } => self.object(fields, Self::unified),
            _ if self.free(side).is_some() => self.value(side),
            _ => self.inspected(side),
        }
    }

    /// OPA evaluates a negated expression's operands first, so that an undefined one fails the
    /// statement. Only the references that `==` compares, and a lone reference, stay inside.
    fn negated(&mut self, expr: &'a Expr) -> String {
        match expr {
            Expr::BoolExpr {
                op: BoolOp::Eq,
                lhs,
                rhs,
                ..
            }
            | Expr::AssignExpr { lhs, rhs, .. } => {
                let watcher = if is_scalar(lhs) || is_scalar(rhs) {
                    READ
                } else {
                    INSPECT
                };
                let sides =
                    [lhs, rhs].map(|side| format!("{watcher}({})", self.negated_term(side)));
                sides.join(" == ")
            }
            Expr::RefDot { .. } | Expr::RefBrack { .. } => self.negated_term(expr),
            Expr::Call { fcn, params, .. }
                if params.len() == 2 && variable(fcn) == Some("walk") =>
            {
                let input = self.operand(&params[0]);
                let output = self.value(&params[1]);
                format!("count([1 | walk({INSPECT}({input}), {output})]) > 0")
            }
            _ => self.operation(expr, Self::operand),
        }
    }

    fn negated_term(&mut self, expr: &'a Expr) -> String {
        match expr {
            Expr::RefDot { .. } | Expr::RefBrack { .. } => {
                self.reference(expr, Self::negated_term, Self::operand)
            }
            Expr::Var { .. } => self.value(expr),
            _ => self.operand(expr),
        }
    }

    /// Writes a value that is worked out before the statement that it is in.
    fn operand(&mut self, expr: &'a Expr) -> String {
        let value = self.value(expr);
        if is_scalar(expr) || (variable(expr).is_some() && self.resolve(expr).is_none()) {
            value
        } else {
            self.hoist(value)
        }
    }
}
