//! Rules. A head keeps only variables and constants: in regorus, one undefined value there erases
//! all that the rule has yielded, and skips its `else`.

use regorus::unstable::{Expr, Query, Rule, RuleHead};

use super::{Lowering, member};
use crate::syntax;

impl<'a> Lowering<'a, '_> {
    pub(super) fn rule(&mut self, rule: &'a Rule) -> String {
        self.line = self.policy.line_of(rule.span());
        let (head, bodies) = match rule {
            Rule::Spec { head, bodies, .. } => (head, bodies),
            Rule::Default {
                refr, args, value, ..
            } => return self.default_rule(refr, args.len(), value),
        };

        // An `else` has the parameters of its head, so their names are the same in every clause.
        let parameters: Vec<_> = match head {
            RuleHead::Func { args, .. } => args
                .iter()
                .map(|pattern| (&**pattern, self.fresh()))
                .collect(),
            RuleHead::Compr { .. } | RuleHead::Set { .. } => Vec::new(),
        };
        let (name, operator, value) = match head {
            RuleHead::Set {
                refr,
                key: Some(key),
                ..
            } => (refr, "contains", Some(key)),
            RuleHead::Set {
                refr, key: None, ..
            } => (refr, ":=", None),
            RuleHead::Compr { refr, assign, .. } | RuleHead::Func { refr, assign, .. } => {
                (refr, ":=", assign.as_ref().map(|assign| &assign.value))
            }
        };
        let names: Vec<_> = parameters.iter().map(|(_, name)| &**name).collect();
        let signature = if matches!(head, RuleHead::Func { .. }) {
            format!("({})", names.join(", "))
        } else {
            String::new()
        };

        let mut clause = |query: Option<&'a Query>, value: Option<&'a Expr>, is_else: bool| {
            let (head, body) = self.scope(|lowering| {
                let first = lowering.locals.len();
                for (pattern, name) in &parameters {
                    lowering.bind(pattern, name.clone(), first);
                }
                if let Some(query) = query {
                    lowering.query(query);
                }
                let name = if is_else {
                    "else".to_owned()
                } else {
                    lowering.head_name(name) + &signature
                };
                format!(
                    "{name} {operator} {}",
                    value.map_or("true".to_owned(), |value| lowering.head_term(value))
                )
            });
            format!("{head} if {{ {body} }}\n")
        };

        let value = value.map(|value| &**value);
        if bodies.is_empty() {
            return clause(None, value, false);
        }
        let clauses = bodies.iter().map(|body| match body.is_else {
            true => clause(
                Some(&body.query),
                body.assign.as_ref().map(|assign| &*assign.value),
                true,
            ),
            false => clause(Some(&body.query), value, false),
        });
        clauses.collect()
    }

    fn default_rule(&mut self, name: &'a Expr, arity: usize, value: &'a Expr) -> String {
        let signature = if arity == 0 {
            String::new()
        } else {
            format!("({})", vec!["_"; arity].join(", "))
        };
        let value = if matches!(value, Expr::UnaryExpr { .. }) {
            value.span().text().to_owned()
        } else {
            self.value(value)
        };
        format!("default {}{signature} := {value}\n", self.head_name(name))
    }

    fn head_name(&mut self, name: &'a Expr) -> String {
        match (syntax::step(name), name) {
            (Some((parent, Some(key))), _) => self.head_name(parent) + &member(key),
            (_, Expr::RefBrack { refr, index, .. }) => {
                format!("{}[{}]", self.head_name(refr), self.head_term(index))
            }
            _ => name.span().text().to_owned(),
        }
    }

    /// Writes a term of a rule's head or of a comprehension. Call it after writing the query.
    pub(super) fn head_term(&mut self, term: &'a Expr) -> String {
        self.line = self.policy.line_of(term.span());
        let value = self.value(term);
        if syntax::is_scalar(term) {
            value
        } else {
            self.hoist(value)
        }
    }
}
