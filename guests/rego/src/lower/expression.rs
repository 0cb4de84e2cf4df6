//! Lowers expressions.

use regorus::unstable::{ArithOp, BinOp, BoolOp, Expr, Query, Ref, Span};
use tfbox_sdk::json;

use super::local::Binding;
use super::{Lowering, member};
use crate::syntax::{self, is_pattern, is_scalar};
use crate::withheld::{INDEXED, INSPECT, MEMBER, READ};

/// How a part of an expression is written.
pub(super) type Write<'a, L> = fn(&mut L, &'a Expr) -> String;

impl<'a> Lowering<'a, '_> {
    /// Writes `expr` so that its result is never a stand-in, though it may hold some.
    pub(super) fn value(&mut self, expr: &'a Expr) -> String {
        /// regorus parses 32 levels, and the functions that watch take some.
        const MAX_DEPTH: usize = 5;

        let outer = self.depth;
        let is_too_deep = outer >= MAX_DEPTH
            && matches!(
                expr,
                Expr::ArithExpr { .. } | Expr::BinExpr { .. } | Expr::Call { .. }
            );
        self.depth = if is_too_deep { 0 } else { outer + 1 };
        let text = self.operation(expr, Self::value);
        self.depth = outer;

        if is_too_deep {
            return self.hoist(text);
        }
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

    /// Writes `expr` so that its result holds no stand-in at any depth.
    pub(super) fn inspected(&mut self, expr: &'a Expr) -> String {
        self.inspected_with(expr, Self::value)
    }

    pub(super) fn inspected_with(&mut self, expr: &'a Expr, write: Write<'a, Self>) -> String {
        let text = write(self, expr);
        if is_scalar(expr) {
            text
        } else {
            format!("{INSPECT}({text})")
        }
    }

    /// Writes `expr` with `write` for its operands.
    pub(super) fn operation(&mut self, expr: &'a Expr, write: Write<'a, Self>) -> String {
        match expr {
            Expr::BinExpr { op, lhs, rhs, .. } => {
                self.infix(lhs, if *op == BinOp::Union { "|" } else { "&" }, rhs, write)
            }
            Expr::BoolExpr { op, lhs, rhs, .. } => self.infix(lhs, comparison(op), rhs, write),
            Expr::ArithExpr { op, lhs, rhs, .. } => self.infix(lhs, arithmetic(op), rhs, write),
            Expr::UnaryExpr { expr, .. } => format!("0 - {}", write(self, expr)),
            Expr::AssignExpr { lhs, rhs, .. } => self.unification(lhs, rhs),
            Expr::Membership {
                key,
                value,
                collection,
                ..
            } => self.membership(key.as_deref(), value, collection, write),
            Expr::Call { fcn, params, .. } => self.call(
                expr,
                fcn,
                &params.iter().map(|param| &**param).collect::<Vec<_>>(),
                write,
            ),
            Expr::RefDot { .. } | Expr::RefBrack { .. } => {
                self.reference(expr, Self::value, Self::value)
            }
            Expr::Var { span, .. } if self.is_grouping(expr) => or_empty(span.text()),
            Expr::Var { span, .. } => match self.local(span.text()).map(|local| local.binding) {
                Some(Binding::Bound) => format!("{READ}({})", self.written(span.text())),
                _ => self.written(span.text()),
            },
            Expr::String { .. } | Expr::RawString { .. } => json!(syntax::text(expr)).to_string(),
            Expr::Number { span, .. } | Expr::Bool { span, .. } | Expr::Null { span, .. } => {
                span.text().to_owned()
            }
            Expr::Set { items, .. } => self.set(items),
            Expr::Array { items, .. } => {
                format!(
                    "[{}]",
                    self.list(items.iter().map(|item| &**item), Self::value)
                )
            }
            Expr::Object { fields, .. } => self.object(fields, Self::value),
            Expr::ArrayCompr { term, query, .. } => {
                format!("[{}]", self.comprehension(&[term], query))
            }
            Expr::SetCompr { term, query, .. } => {
                format!("{{{}}}", self.comprehension(&[term], query))
            }
            Expr::ObjectCompr {
                key, value, query, ..
            } => {
                format!("{{{}}}", self.comprehension(&[key, value], query))
            }
        }
    }

    fn infix(
        &mut self,
        lhs: &'a Expr,
        sign: &str,
        rhs: &'a Expr,
        write: Write<'a, Self>,
    ) -> String {
        if is_scalar(lhs) || is_scalar(rhs) {
            format!("{} {sign} {}", write(self, lhs), write(self, rhs))
        } else {
            format!(
                "{} {sign} {}",
                self.inspected_with(lhs, write),
                self.inspected_with(rhs, write)
            )
        }
    }

    /// Writes `value in collection`, or `key, value in collection`.
    fn membership(
        &mut self,
        key: Option<&'a Expr>,
        value: &'a Expr,
        collection: &'a Expr,
        write: Write<'a, Self>,
    ) -> String {
        let Some(key) = key else {
            return format!(
                "{MEMBER}({}, {})",
                write(self, value),
                write(self, collection)
            );
        };
        let member = format!("{}[{}]", write(self, collection), write(self, key));
        format!(
            "{MEMBER}({}, [tfbox_0 | tfbox_0 := {member}])",
            write(self, value)
        )
    }

    /// A set compares its members with each other, so they are inspected if there are several.
    fn set(&mut self, items: &'a [Ref<Expr>]) -> String {
        let write: Write<'a, Self> = match items.len() {
            0 => return "set()".to_owned(),
            1 => Self::value,
            _ => Self::inspected,
        };
        format!("{{{}}}", self.list(items.iter().map(|item| &**item), write))
    }

    pub(super) fn object(
        &mut self,
        fields: &'a [(Span, Ref<Expr>, Ref<Expr>)],
        write: Write<'a, Self>,
    ) -> String {
        let fields: Vec<_> = fields
            .iter()
            .map(|(_, key, value)| format!("{}: {}", self.value(key), write(self, value)))
            .collect();
        format!("{{{}}}", fields.join(", "))
    }

    pub(super) fn list(
        &mut self,
        items: impl Iterator<Item = &'a Expr>,
        write: Write<'a, Self>,
    ) -> String {
        items
            .map(|item| write(self, item))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn comprehension(&mut self, terms: &[&'a Expr], query: &'a Query) -> String {
        let (terms, body) = self.scope(|lowering| {
            lowering.query(query);
            terms
                .iter()
                .map(|term| lowering.head_term(term))
                .collect::<Vec<_>>()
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
        let Some((parent, key)) = syntax::step(expr) else {
            return self.value(expr);
        };

        // An empty grouping has no members either way.
        let parent_text = match syntax::parts(parent).filter(|_| self.is_grouping(parent)) {
            Some(parts) => super::name(&parts),
            None => write_parent(self, parent),
        };
        match (key, expr) {
            (Some(key), _) if self.is_grouping(expr) => or_empty(&(parent_text + &member(key))),
            (Some(key), _) if self.stand_ins.may_be(key) => {
                format!("{READ}({parent_text}{})", member(key))
            }
            (None, Expr::RefBrack { index, .. }) => {
                self.index(parent, parent_text, index, write_index)
            }
            _ => parent_text + &member(key.unwrap_or_default()),
        }
    }

    /// A set is indexed by whole members, so a collection as the index is compared with them.
    fn index(
        &mut self,
        parent: &Expr,
        parent_text: String,
        index: &'a Expr,
        write: Write<'a, Self>,
    ) -> String {
        if is_pattern(index) {
            return format!("{INSPECT}({parent_text})[{}]", self.unified(index));
        }

        let free = self.free(index);
        if let Some(name) = free.filter(|&name| name != "_") {
            self.set_binding(name, Binding::Indexed);
        }
        let key = if free.is_some() {
            self.value(index)
        } else {
            self.inspected_with(index, write)
        };

        let is_package = self
            .resolve(parent)
            .is_some_and(|path| !self.definitions.is_in_rule(&path));
        if free.is_some() || is_scalar(index) || is_package {
            return format!("{READ}({parent_text}[{key}])");
        }
        let key = self.hoist(key);
        format!("{READ}({INDEXED}({parent_text}, {key})[{key}])")
    }

    /// Refuses a reference that names a withheld part of the plan, or `data.conftest`.
    pub(super) fn check_reference(&mut self, expr: &Expr) {
        let Some((parent, Some(key))) = syntax::step(expr) else {
            return;
        };
        let parent_name = self.resolve(parent);
        let is_change = matches!(syntax::step(parent), Some((_, Some("change"))));
        let problem = match parent_name.as_deref() {
            Some("data") if key == "conftest" => Some("tfbox has no `data.conftest`".to_owned()),
            Some("input") => self.stand_ins.section(key),
            _ => self.stand_ins.part_of_change(key).filter(|_| is_change),
        };
        if let Some(problem) = problem {
            self.refuse(expr, &problem);
        }
    }
}

/// Writes `object` so that it is the empty object where it would be undefined.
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
