//! Expressions.

use regorus::unstable::{ArithOp, BUILTINS, BinOp, BoolOp, Expr, Query};
use tfbox_sdk::json;

use super::{Lowering, member};
use crate::builtins::{self, REGEX};
use crate::syntax::{self, is_pattern, is_scalar, variable};
use crate::withheld::{INSPECT, MEMBER, READ};

/// Built-ins that pass on or count a collection's members without looking at them.
const SHALLOW: [&str; 8] = [
    "count",
    "is_",
    "type_name",
    "array.",
    "object.get",
    "object.keys",
    "object.remove",
    "object.filter",
];

/// How a part of an expression is written.
type Write<'a, L> = fn(&mut L, &'a Expr) -> String;

impl<'a> Lowering<'a, '_> {
    /// The result is never a stand-in, though it may hold some.
    pub(super) fn value(&mut self, expr: &'a Expr) -> String {
        let text = self.operation(expr, Self::value);
        if matches!(
            expr,
            Expr::BinExpr { .. }
                | Expr::BoolExpr { .. }
                | Expr::ArithExpr { .. }
                | Expr::UnaryExpr { .. }
        ) {
            format!("({text})")
        } else {
            text
        }
    }

    /// The result holds no stand-in at any depth.
    pub(super) fn inspected(&mut self, expr: &'a Expr) -> String {
        self.inspected_with(expr, Self::value)
    }

    fn inspected_with(&mut self, expr: &'a Expr, write: Write<'a, Self>) -> String {
        let text = write(self, expr);
        if is_scalar(expr) { text } else { format!("{INSPECT}({text})") }
    }

    /// Writes `expr` with `write` for its operands.
    pub(super) fn operation(&mut self, expr: &'a Expr, write: Write<'a, Self>) -> String {
        let mut infix =
            |lhs: &'a Expr, sign: &str, rhs: &'a Expr| match is_scalar(lhs) || is_scalar(rhs) {
                true => format!("{} {sign} {}", write(self, lhs), write(self, rhs)),
                false => format!(
                    "{} {sign} {}",
                    self.inspected_with(lhs, write),
                    self.inspected_with(rhs, write)
                ),
            };
        match expr {
            Expr::BinExpr { op, lhs, rhs, .. } => {
                infix(lhs, if *op == BinOp::Union { "|" } else { "&" }, rhs)
            }
            Expr::BoolExpr { op, lhs, rhs, .. } => infix(lhs, comparison(op), rhs),
            Expr::ArithExpr { op, lhs, rhs, .. } => infix(lhs, arithmetic(op), rhs),
            Expr::UnaryExpr { expr, .. } => format!("0 - {}", write(self, expr)),
            Expr::AssignExpr { lhs, rhs, .. } => self.unification(lhs, rhs),
            Expr::Membership { key: None, value, collection, .. } => {
                format!("{MEMBER}({}, {})", write(self, value), write(self, collection))
            }
            Expr::Membership { key: Some(key), value, collection, .. } => {
                let member = format!("{}[{}]", write(self, collection), write(self, key));
                format!("{MEMBER}({}, [tfbox_0 | tfbox_0 := {member}])", write(self, value))
            }
            Expr::Call { fcn, params, .. } => {
                self.call(expr, fcn, &params.iter().map(|it| &**it).collect::<Vec<_>>(), write)
            }
            Expr::RefDot { .. } | Expr::RefBrack { .. } => {
                self.reference(expr, Self::value, Self::value)
            }
            Expr::Var { span, .. } if self.bound.contains(&span.text()) => {
                format!("{READ}({})", span.text())
            }
            Expr::Var { span, .. }
                if self.definitions.groupings.contains(span.text())
                    && self.policy.is_global(span.text()) =>
            {
                or_empty(span.text())
            }
            Expr::String { .. } | Expr::RawString { .. } => json!(syntax::text(expr)).to_string(),
            Expr::Var { span, .. }
            | Expr::Number { span, .. }
            | Expr::Bool { span, .. }
            | Expr::Null { span, .. } => span.text().to_owned(),
            Expr::Set { items, .. } if items.is_empty() => "set()".to_owned(),
            Expr::Set { items, .. } => {
                format!("{{{}}}", self.list(items.iter().map(|it| &**it), Self::value))
            }
            Expr::Array { items, .. } => {
                format!("[{}]", self.list(items.iter().map(|it| &**it), Self::value))
            }
            Expr::Object { fields, .. } => {
                let fields: Vec<_> = fields
                    .iter()
                    .map(|(_, key, value)| format!("{}: {}", self.value(key), self.value(value)))
                    .collect();
                format!("{{{}}}", fields.join(", "))
            }
            Expr::ArrayCompr { term, query, .. } => {
                format!("[{}]", self.comprehension(&[term], query))
            }
            Expr::SetCompr { term, query, .. } => {
                format!("{{{}}}", self.comprehension(&[term], query))
            }
            Expr::ObjectCompr { key, value, query, .. } => {
                format!("{{{}}}", self.comprehension(&[key, value], query))
            }
        }
    }

    fn list(&mut self, items: impl Iterator<Item = &'a Expr>, write: Write<'a, Self>) -> String {
        items.map(|item| write(self, item)).collect::<Vec<_>>().join(", ")
    }

    fn comprehension(&mut self, terms: &[&'a Expr], query: &'a Query) -> String {
        let (terms, body) = self.scope(|this| {
            this.query(query);
            terms.iter().map(|term| this.head_term(term)).collect::<Vec<_>>()
        });
        format!("{} | {body}", terms.join(": "))
    }

    pub(super) fn reference(
        &mut self,
        expr: &'a Expr,
        write_parent: Write<'a, Self>,
        write_index: Write<'a, Self>,
    ) -> String {
        self.check_reference(expr);
        match (syntax::step(expr), expr) {
            (Some((parent, Some(key))), _) => {
                let text = write_parent(self, parent) + &member(key);
                let root = syntax::parts(parent)
                    .map(|parts| parts[0])
                    .filter(|root| !self.bound.contains(root));
                let is_data = root.is_some_and(|root| {
                    self.policy.imported(root).unwrap_or(root.to_owned()).starts_with("data")
                });
                match () {
                    () if is_data && self.definitions.groupings.contains(key) => or_empty(&text),
                    () if self.hidden.may_be(key) => format!("{READ}({text})"),
                    () => text,
                }
            }
            // A set is indexed by whole members, which a pattern takes apart.
            (_, Expr::RefBrack { refr, index, .. }) if is_pattern(index) => {
                format!("{}[{}]", self.inspected_with(refr, write_parent), self.value(index))
            }
            (_, Expr::RefBrack { refr, index, .. }) => {
                let is_free = variable(index).is_some_and(|name| !self.bound.contains(&name));
                let parent = write_parent(self, refr);
                format!(
                    "{READ}({parent}[{}])",
                    if is_free {
                        self.value(index)
                    } else {
                        self.inspected_with(index, write_index)
                    }
                )
            }
            _ => self.value(expr),
        }
    }

    pub(super) fn check_reference(&mut self, expr: &Expr) {
        let Some((parent, Some(key))) = syntax::step(expr) else { return };
        let parent_name =
            syntax::path(parent).map(|name| self.policy.imported(&name).unwrap_or(name));
        let is_change = matches!(syntax::step(parent), Some((_, Some("change"))));
        let problem = match parent_name.as_deref() {
            Some("data") if key == "conftest" => Some("tfbox has no `data.conftest`".to_owned()),
            Some("input") => self.hidden.section(key),
            _ => self.hidden.part_of_change(key).filter(|_| is_change),
        };
        problem.into_iter().for_each(|problem| self.refuse(expr, &problem));
    }

    fn call(
        &mut self,
        call: &Expr,
        function: &'a Expr,
        arguments: &[&'a Expr],
        write: Write<'a, Self>,
    ) -> String {
        let name = syntax::path(function).unwrap_or_default();
        let meanings = [
            self.policy.imported(&name),
            Some(format!("data.{}.{name}", self.policy.package.join("."))),
            Some(name.clone()),
        ];
        if name == "print"
            || meanings.iter().flatten().any(|it| self.definitions.functions.contains(it))
        {
            return format!(
                "{}({})",
                function.span().text(),
                self.list(arguments.iter().copied(), write)
            );
        }
        let name = if name == "re_match" { "regex.match" } else { &name };
        let Some(inputs) = BUILTINS
            .get(name)
            .map(|&(_, count)| count)
            .or_else(|| builtins::arity(name))
            .or((name == "net.cidr_intersects").then_some(2))
        else {
            self.refuse(
                call,
                &format!("`{name}` is neither defined nor a built-in that tfbox supports"),
            );
            return String::new();
        };
        let (inputs, outputs) = arguments.split_at(arguments.len().min(inputs.into()));
        let is_shallow = SHALLOW.iter().any(|it| name.starts_with(it)) && outputs.is_empty();
        let mut inputs: Vec<_> = inputs
            .iter()
            .map(|it| if is_shallow { write(self, it) } else { self.inspected_with(it, write) })
            .collect();
        let pattern = match name {
            "regex.match" | "regex.is_valid" | "regex.split" | "regex.find_n" => inputs.get_mut(0),
            "regex.replace" => inputs.get_mut(1),
            _ => None,
        };
        pattern.into_iter().for_each(|pattern| *pattern = format!("{REGEX}({pattern})"));
        match (name, &inputs[..], outputs) {
            // Two blocks meet only if one holds the other.
            ("net.cidr_intersects", [one, other], []) => {
                return format!(
                    "any([net.cidr_contains({one}, {other}), net.cidr_contains({other}, {one})])"
                );
            }
            // regorus has only the form with an output, and yields nothing for this one.
            ("walk", [input], []) => {
                let (path, value) = (self.fresh(), self.fresh());
                self.emit(format!("walk({input}, [{path}, {value}])"));
                return format!("[{path}, {value}]");
            }
            // Unlike the other functions, it is undefined for a pattern that it cannot compile.
            ("regex.replace", [_, pattern, _], _) => {
                self.emit(format!("is_boolean(regex.match({pattern}, \"\"))"))
            }
            _ => {}
        }
        let outputs: Vec<_> = outputs.iter().map(|output| self.value(output)).collect();
        format!("{name}({})", [inputs, outputs].concat().join(", "))
    }
}

fn or_empty(object: &str) -> String {
    format!("object.union_n([tfbox_0 | tfbox_0 := {object}])")
}

fn comparison(op: &BoolOp) -> &'static str {
    match op {
        BoolOp::Lt => "<",
        BoolOp::Le => "<=",
        BoolOp::Eq => "==",
        BoolOp::Ge => ">=",
        BoolOp::Gt => ">",
        BoolOp::Ne => "!=",
    }
}

fn arithmetic(op: &ArithOp) -> &'static str {
    match op {
        ArithOp::Add => "+",
        ArithOp::Sub => "-",
        ArithOp::Mul => "*",
        ArithOp::Div => "/",
        ArithOp::Mod => "%",
    }
}
