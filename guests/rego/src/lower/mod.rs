//! Writes a policy of either dialect again, in a small part of today's Rego.
//!
//! That does two jobs. All that the policy reads goes through the functions of [`crate::withheld`].
//! And it takes the steps that OPA's compiler does, without which regorus differs from OPA in ways
//! that make a rule pass: terms move out of heads and out of `not`, and patterns become tests.
//!
//! The files here are one mutually recursive `impl` of [`Lowering`], since expressions and
//! statements hold each other. Only `definitions.rs` and `local.rs` stand apart, with its data types.

mod call;
mod definitions;
mod expression;
mod local;
mod names;
mod rule;
mod statement;

pub use definitions::Definitions;
use local::Local;

use regorus::unstable::Expr;
use tfbox_sdk::{Result, json};

use crate::policies::Policy;
use crate::syntax;
use crate::withheld::StandIns;

/// Begins a comment with the source line of the statement that follows.
const LINE_MARK: &str = "#@";

/// The state of writing one policy again.
struct Lowering<'a, 'plan> {
    policy: &'a Policy,
    definitions: &'a Definitions,
    stand_ins: &'a mut StandIns<'plan>,
    /// The variables in scope, innermost last.
    locals: Vec<Local<'a>>,
    /// How deep the current expression is.
    depth: usize,
    /// The statements of the query that is being written.
    statements: Vec<String>,
    /// The source line of the current statement.
    line: usize,
    /// The `with` clauses of that statement, which also hold for what is moved out of it.
    modifiers: String,
    /// How many temporary variables have been named.
    temporaries: usize,
    /// The first reason to refuse the policy.
    problem: Option<String>,
}

/// Returns the policy's lowered text. It fails on what would be wrong whether or not this plan
/// reaches it.
pub fn lower(
    policy: &Policy,
    definitions: &Definitions,
    stand_ins: &mut StandIns<'_>,
) -> Result<String> {
    let mut lowering = Lowering {
        policy,
        definitions,
        stand_ins,
        locals: Vec::new(),
        depth: 0,
        statements: Vec::new(),
        line: 0,
        modifiers: String::new(),
        temporaries: 0,
        problem: None,
    };

    let mut text = format!("package {}\n", name(&policy.package));
    for import in &policy.module.imports {
        let parts = syntax::parts(&import.refr).unwrap_or_default();
        if !matches!(parts[..], ["future" | "rego", ..]) {
            lowering.check_reference(&import.refr);
            let alias = import
                .r#as
                .as_ref()
                .map(|alias| format!(" as {}", alias.text()));
            text += &format!("import {}{}\n", name(&parts), alias.unwrap_or_default());
        }
    }
    text.extend(policy.module.policy.iter().map(|rule| lowering.rule(rule)));

    match lowering.problem {
        Some(problem) => Err(problem.into()),
        None => Ok(text),
    }
}

/// The line of the policy that `line` of its `lowered` text comes from.
pub fn source_line(lowered: &str, line: usize) -> usize {
    lowered
        .lines()
        .take(line)
        .filter_map(|text| text.strip_prefix(LINE_MARK)?.parse().ok())
        .last()
        .unwrap_or(1)
}

/// Writes a path such as `a.b["c-d"]` from its parts.
pub fn name(parts: &[impl AsRef<str>]) -> String {
    let mut parts = parts.iter().map(AsRef::as_ref);
    parts.next().unwrap_or_default().to_owned() + &parts.map(member).collect::<String>()
}

/// Writes the access to `key`: `.key` where Rego allows that, or else `["key"]`.
fn member(key: &str) -> String {
    const KEYWORDS: [&str; 15] = [
        "as", "contains", "default", "else", "every", "false", "if", "import", "in", "not", "null",
        "package", "some", "true", "with",
    ];
    let is_word = key.starts_with(|c: char| !c.is_ascii_digit())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && !KEYWORDS.contains(&key) {
        format!(".{key}")
    } else {
        format!("[{}]", json!(key))
    }
}

impl Lowering<'_, '_> {
    fn refuse(&mut self, expr: &Expr, problem: &str) {
        self.problem.get_or_insert_with(|| {
            format!(
                "{}:{}: {problem}",
                self.policy.path,
                self.policy.line_of(expr.span())
            )
        });
    }

    fn emit(&mut self, statement: String) {
        self.statements.push(format!(
            "\n{LINE_MARK}{}\n{statement}{}",
            self.line, self.modifiers
        ));
    }

    /// Returns the name of a new temporary variable.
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
        let outer_statements = std::mem::take(&mut self.statements);
        let outer_modifiers = std::mem::take(&mut self.modifiers);
        let outer_line = self.line;
        let locals = self.locals.len();

        let result = write(self);
        let query = if self.statements.is_empty() {
            "true".to_owned()
        } else {
            self.statements.join(";")
        };

        self.statements = outer_statements;
        self.modifiers = outer_modifiers;
        self.line = outer_line;
        self.locals.truncate(locals);
        (result, query)
    }
}
