//! Writes a policy of either dialect again, in a small part of today's Rego.
//!
//! That does two jobs. All that the policy reads goes through the functions of [`crate::withheld`].
//! And it takes the steps that OPA's compiler does, without which regorus differs from OPA in ways
//! that make a rule pass: terms move out of heads and out of `not`, and patterns become tests.

mod expression;
mod rule;
mod statement;

use std::collections::HashSet;

use regorus::unstable::{Expr, Rule, RuleHead};
use tfbox_sdk::{Result, json};

use crate::policies::Policy;
use crate::syntax;
use crate::withheld::Hidden;

/// Begins a comment with the source line of the statement that follows.
const LINE_MARK: &str = "#@";

/// What the policies define between them.
#[derive(Default)]
pub struct Definitions {
    /// With `data.` and their package.
    functions: HashSet<String>,
    /// The names of rules such as `by_type[type] contains x`, which regorus leaves undefined when
    /// they are empty.
    groupings: HashSet<String>,
}

impl Definitions {
    pub fn of(policies: &[Policy]) -> Self {
        let mut this = Self::default();
        for policy in policies {
            let functions = policy
                .rules()
                .filter(|&(_, is_function)| is_function)
                .filter_map(|(name, _)| syntax::path(name));
            this.functions
                .extend(functions.map(|name| format!("data.{}.{name}", policy.package.join("."))));
            for rule in &policy.module.policy {
                if let Rule::Spec { head: RuleHead::Set { refr, key: Some(_), .. }, .. } = &**rule
                    && let Some((parent, None)) = syntax::step(refr)
                {
                    this.groupings.extend(
                        syntax::parts(parent).and_then(|mut it| it.pop()).map(str::to_owned),
                    );
                }
            }
        }
        this
    }
}

struct Lowering<'a, 'plan> {
    policy: &'a Policy,
    definitions: &'a Definitions,
    hidden: &'a mut Hidden<'plan>,
    /// The variables that are known to have a value here.
    bound: Vec<&'a str>,
    /// The query that is being written, and the source line of its current statement.
    statements: Vec<String>,
    line: usize,
    /// The `with` clauses of that statement, which also hold for what is moved out of it.
    modifiers: String,
    temporaries: usize,
    problem: Option<String>,
}

/// Fails on what would be wrong whether or not this plan reaches it.
pub fn lower(
    policy: &Policy,
    definitions: &Definitions,
    hidden: &mut Hidden<'_>,
) -> Result<String> {
    let (bound, statements, modifiers) = Default::default();
    let mut lowering = Lowering {
        policy,
        definitions,
        hidden,
        bound,
        statements,
        line: 0,
        modifiers,
        temporaries: 0,
        problem: None,
    };
    let mut text = format!("package {}\n", name(&policy.package));
    for import in &policy.module.imports {
        let parts = syntax::parts(&import.refr).unwrap_or_default();
        if !matches!(parts[..], ["future" | "rego", ..]) {
            lowering.check_reference(&import.refr);
            let alias = import.r#as.as_ref().map(|alias| format!(" as {}", alias.text()));
            text += &format!("import {}{}\n", name(&parts), alias.unwrap_or_default());
        }
    }
    text.extend(policy.module.policy.iter().map(|rule| lowering.rule(rule)));
    lowering.problem.map_or(Ok(text), |problem| Err(problem.into()))
}

/// The line of the policy that `line` of its `lowered` text comes from.
pub fn source_line(lowered: &str, line: usize) -> usize {
    lowered
        .lines()
        .take(line)
        .filter_map(|it| it.strip_prefix(LINE_MARK)?.parse().ok())
        .last()
        .unwrap_or(1)
}

pub fn name(parts: &[impl AsRef<str>]) -> String {
    let mut parts = parts.iter().map(AsRef::as_ref);
    parts.next().unwrap_or_default().to_owned() + &parts.map(member).collect::<String>()
}

fn member(key: &str) -> String {
    const KEYWORDS: [&str; 15] = [
        "as", "contains", "default", "else", "every", "false", "if", "import", "in", "not", "null",
        "package", "some", "true", "with",
    ];
    let is_word = key.starts_with(|it: char| !it.is_ascii_digit())
        && key.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_word && !KEYWORDS.contains(&key) {
        format!(".{key}")
    } else {
        format!("[{}]", json!(key))
    }
}

impl Lowering<'_, '_> {
    fn refuse(&mut self, expr: &Expr, problem: &str) {
        self.problem.get_or_insert_with(|| {
            format!("{}:{}: {problem}", self.policy.path, self.policy.line_of(expr.span()))
        });
    }

    fn emit(&mut self, statement: String) {
        self.statements.push(format!("\n{LINE_MARK}{}\n{statement}{}", self.line, self.modifiers));
    }

    fn fresh(&mut self) -> String {
        self.temporaries += 1;
        format!("tfbox_{}", self.temporaries)
    }

    /// Gives `value` a statement of its own, which fails if it is undefined.
    fn hoist(&mut self, value: String) -> String {
        let temporary = self.fresh();
        self.emit(format!("{temporary} := {value}"));
        temporary
    }

    /// Returns what `write` does, and the statements that it emitted as a query of their own.
    fn scope<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> (T, String) {
        let outer =
            (std::mem::take(&mut self.statements), std::mem::take(&mut self.modifiers), self.line);
        let bound = self.bound.clone();
        let result = write(self);
        let query =
            if self.statements.is_empty() { "true".to_owned() } else { self.statements.join(";") };
        ((self.statements, self.modifiers, self.line), self.bound) = (outer, bound);
        (result, query)
    }
}
