//! Points out a pattern in a stack's own `builtin:guard` rule that names nothing, and so guards
//! nothing. A rule in an extended file or a policy is for many stacks, and need not suit this one.

use std::collections::HashSet;

use crate::config::StepSource;
use crate::control::Reporter;
use crate::literal::address::{parts, without_keys};
use crate::module::Module;
use crate::value::json::Node;
use crate::{Error, Stack};

/// A guard rule's pattern that has no wildcard.
struct ExactPattern {
    step: String,
    /// Where the pattern is in the step's config, such as `deny[0].address`.
    key: String,
    text: String,
    /// Whether the pattern is a resource type, and not an address.
    is_type: bool,
}

impl ExactPattern {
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

/// Warns of the dead patterns in a run. `addresses` returns all that the run's plan knows, both with
/// their keys and without.
pub(crate) fn warn(
    stack: &Stack,
    addresses: impl FnOnce() -> HashSet<String>,
    reporter: &Reporter,
) {
    let patterns = exact_patterns(stack);
    if patterns.is_empty() {
        return;
    }

    let addresses = addresses();
    for pattern in &patterns {
        if is_among(pattern, &addresses) || is_only_in_module(stack, pattern, &addresses) {
            continue;
        }
        let error = pattern.error();
        reporter.warn(error.to_string(), error.help().map(str::to_owned));
    }
}

/// Finds dead patterns for `doctor`, which has only the module's files and cannot look into a module
/// that is downloaded.
pub(crate) fn in_module(stack: &Stack) -> Vec<Error> {
    // A step that writes Terraform code could declare anything.
    if stack.steps.iter().any(|step| step.grants.terraform_code) {
        return Vec::new();
    }

    let is_dead =
        |pattern: &&ExactPattern| !pattern.is_type && declares(stack, pattern) == Some(false);
    exact_patterns(stack)
        .iter()
        .filter(is_dead)
        .map(ExactPattern::error)
        .collect()
}

/// Whether the module declares what the plan lacks. A plan of single resources knows nothing of the
/// module beside them.
fn is_only_in_module(stack: &Stack, pattern: &ExactPattern, addresses: &HashSet<String>) -> bool {
    !pattern.is_type
        && !addresses.contains(&without_keys(&pattern.text))
        && declares(stack, pattern) == Some(true)
}

/// Whether the stack's module declares the pattern's address; `None` if its files cannot tell.
fn declares(stack: &Stack, pattern: &ExactPattern) -> Option<bool> {
    if stack.source.is_some() && stack.working_copy.is_none() {
        return None;
    }
    let mut code_bytes = 0;
    let mut read = |dir: &_| {
        stack.check_dir(dir, &mut code_bytes).ok()?;
        Module::read(dir, stack.syntax(), &[])
            .ok()
            .filter(|module| module.has_files)
    };
    Module::declares(stack.module_dir(), &without_keys(&pattern.text), &mut read)
}

/// Whether the pattern names one of `addresses`.
fn is_among(pattern: &ExactPattern, addresses: &HashSet<String>) -> bool {
    if pattern.is_type {
        return addresses
            .iter()
            .any(|address| without_keys(address).rsplit('.').nth(1) == Some(&pattern.text));
    }

    let begins = |address: &str, start: &str| {
        address
            .strip_prefix(start)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let is_module = pattern.text.starts_with("module.")
        && without_keys(&pattern.text).rsplit('.').nth(1) == Some("module");
    let has_keys = parts(&pattern.text).any(|(_, key)| !key.is_empty());
    addresses.contains(&pattern.text)
        || ((is_module || has_keys)
            && addresses
                .iter()
                .any(|address| begins(address, &pattern.text)))
}

/// The exact patterns of the guard steps that the stack's own file lists.
fn exact_patterns(stack: &Stack) -> Vec<ExactPattern> {
    let is_guard = |source: &StepSource| matches!(source, StepSource::Builtin("guard", _));
    let guards = stack
        .steps
        .iter()
        .filter(|step| is_guard(&step.source) && stack.own_names.steps.contains(&step.name));

    let mut patterns = Vec::new();
    for step in guards {
        for list in ["deny", "warn"] {
            let Some(rules) = step.config.node().member(list) else {
                continue;
            };
            for (index, rule) in rules.items().into_iter().enumerate() {
                patterns.extend(patterns_of_rule(
                    &step.name,
                    &format!("{list}[{index}]"),
                    rule,
                ));
            }
        }
    }
    patterns
}

/// The exact patterns of one rule. `place` is where the rule is in the config, such as `deny[0]`.
fn patterns_of_rule(step: &str, place: &str, rule: Node<'_>) -> Vec<ExactPattern> {
    let mut keys = vec!["address", "except"];
    if guards_what_exists(rule) {
        keys.push("type");
    }

    let mut patterns = Vec::new();
    for key in keys {
        let Some(value) = rule.member(key) else {
            continue;
        };
        for scalar in value.scalars() {
            let text = scalar.to_text().trim().to_owned();
            if !text.contains('*') {
                patterns.push(ExactPattern {
                    step: step.to_owned(),
                    key: format!("{place}.{key}"),
                    is_type: key == "type",
                    text,
                });
            }
        }
    }
    patterns
}

/// Whether a rule is only about resources that exist. A rule against creating something may well
/// name a type that the stack does not have.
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
