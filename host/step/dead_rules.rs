//! Points out a pattern in a stack's own `builtin:guard` rule that names nothing, and so guards
//! nothing. A rule in an extended file or a policy is for many stacks, and need not suit this one.

use std::collections::HashSet;

use crate::config::StepSource;
use crate::control::Reporter;
use crate::literal::address::{parts, without_keys};
use crate::module::Module;
use crate::value::json::Node;
use crate::{Error, Stack};

/// A pattern with no wildcard.
struct Literal {
    step: String,
    /// Such as `deny[0].address`.
    key: String,
    text: String,
    is_type: bool,
}

impl Literal {
    fn error(&self) -> Error {
        let Self {
            step, key, text, ..
        } = self;
        Error::step(
            step,
            format!("has `{text}` in `{key}`, which names nothing in this stack"),
        )
        .with_help("the rule does nothing for it; mend the pattern, or remove it")
    }
}

/// For a run. `addresses` are all that its plan knows, with their keys and without.
pub(crate) fn warn(
    stack: &Stack,
    addresses: impl FnOnce() -> HashSet<String>,
    reporter: &Reporter,
) {
    let literals = literals(stack);
    if literals.is_empty() {
        return;
    }
    let addresses = addresses();
    for literal in literals.iter().filter(|literal| {
        !is_among(literal, &addresses) && !is_declared_aside(stack, literal, &addresses)
    }) {
        let error = literal.error();
        reporter.warn(error.to_string(), error.help().map(str::to_owned));
    }
}

/// For `doctor`, which has only the module's files. It cannot look into one that is downloaded.
pub(crate) fn in_module(stack: &Stack) -> Vec<Error> {
    if stack.steps.iter().any(|step| step.grants.terraform_code) {
        return Vec::new();
    }
    let is_dead = |literal: &&Literal| !literal.is_type && declares(stack, literal) == Some(false);
    literals(stack)
        .iter()
        .filter(is_dead)
        .map(Literal::error)
        .collect()
}

/// A plan of single resources knows nothing of the module beside them.
fn is_declared_aside(stack: &Stack, literal: &Literal, addresses: &HashSet<String>) -> bool {
    !literal.is_type
        && !addresses.contains(&without_keys(&literal.text))
        && declares(stack, literal) == Some(true)
}

fn declares(stack: &Stack, literal: &Literal) -> Option<bool> {
    let mut code_bytes = 0;
    let mut read = |dir: &_| {
        stack.check_dir(dir, &mut code_bytes).ok()?;
        Module::read(dir, stack.syntax(), &[])
            .ok()
            .filter(|module| module.has_files)
    };
    Module::declares(&stack.dir, &without_keys(&literal.text), &mut read)
}

fn is_among(literal: &Literal, addresses: &HashSet<String>) -> bool {
    if literal.is_type {
        return addresses
            .iter()
            .any(|address| without_keys(address).rsplit('.').nth(1) == Some(&literal.text));
    }
    let begins = |address: &str, start: &str| {
        address
            .strip_prefix(start)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let is_module = literal.text.starts_with("module.")
        && without_keys(&literal.text).rsplit('.').nth(1) == Some("module");
    let has_keys = parts(&literal.text).any(|(_, key)| !key.is_empty());
    addresses.contains(&literal.text)
        || ((is_module || has_keys)
            && addresses
                .iter()
                .any(|address| begins(address, &literal.text)))
}

fn literals(stack: &Stack) -> Vec<Literal> {
    let is_guard = |source: &StepSource| matches!(source, StepSource::Builtin("guard", _));
    let guards = stack
        .steps
        .iter()
        .filter(|step| is_guard(&step.source) && stack.own_names.steps.contains(&step.name));
    let mut literals = Vec::new();
    for (step, list) in guards.flat_map(|step| [(step, "deny"), (step, "warn")]) {
        let rules = step
            .config
            .node()
            .member(list)
            .map(Node::items)
            .unwrap_or_default();
        for (index, rule) in rules.into_iter().enumerate() {
            for key in ["address", "except"]
                .into_iter()
                .chain(guards_what_exists(rule).then_some("type"))
            {
                let texts = rule
                    .member(key)
                    .into_iter()
                    .flat_map(Node::scalars)
                    .map(|text| text.to_text().trim().to_owned());
                literals.extend(
                    texts
                        .filter(|text| !text.contains('*'))
                        .map(|text| Literal {
                            step: step.name.clone(),
                            key: format!("{list}[{index}].{key}"),
                            is_type: key == "type",
                            text,
                        }),
                );
            }
        }
    }
    literals
}

/// A rule against making something may well name a type that the stack does not have.
fn guards_what_exists(rule: Node<'_>) -> bool {
    let is_about_existing = |action: Node<'_>| {
        matches!(
            &*action.to_text(),
            "delete" | "replace" | "update" | "forget" | "move"
        )
    };
    rule.member("actions")
        .is_some_and(|actions| actions.scalars().all(is_about_existing))
}
