//! Makes it an error for a policy to read what the view withholds.
//!
//! To Rego a missing value is undefined, and a rule that meets one passes. So each is given a
//! stand-in, and the policy's text is rewritten to send what it reads through functions that fail
//! on one. Lines keep their numbers.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::bail;
use regorus::unstable::{BUILTINS, Expr};
use regorus::{Engine, Value};
use tfbox_sdk::Result;
use tfbox_sdk::plan::MASK;

use crate::policies::{self, Failure, Policy};
use crate::syntax::{self, Expressions};

/// Parts of Terraform's JSON that no grant shows.
const SECTIONS: [&str; 8] = [
    "planned_values",
    "configuration",
    "variables",
    "prior_state",
    "checks",
    "relevant_attributes",
    "deferred_changes",
    "timestamp",
];
const SECTION: &str = "(withheld section)";
const NEVER: &str = "which tfbox withholds from every step; use `input.resource_changes`";

/// Parts of a change that need `plan_values`.
const VALUES: [&str; 5] =
    ["before", "after", "after_unknown", "before_sensitive", "after_sensitive"];
const VALUE: &str = "(withheld value)";
const NEEDS_GRANT: &str = "which needs `plan_values = true` in the step's `allow`";

/// Each function, with how many levels into its argument it looks.
const READ: &str = "tfbox_read";
const ITERATE: &str = "tfbox_iterate";
const INSPECT: &str = "tfbox_inspect";
const WATCHERS: [(&str, usize); 3] = [(READ, 0), (ITERATE, 1), (INSPECT, usize::MAX)];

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

pub fn watching_engine(policies: &[Policy], plan: &str) -> Result<Engine> {
    let mut input = Value::from_json_str(plan)?;
    let has_values = input["plan_values"] == Value::Bool(true);
    add_stand_ins(&mut input, has_values)?;
    let mut engine = policies::new_engine();
    engine.set_input(input);
    for (name, depth) in WATCHERS {
        let watch = move |mut arguments: Vec<Value>| {
            check(&arguments[0], depth).map(|()| arguments.swap_remove(0))
        };
        engine.add_extension(name.to_owned(), 1, Box::new(watch))?;
    }
    engine.add_extension("object.get".to_owned(), 3, Box::new(object_get))?;
    let mut rewriter = Rewriter { plan, has_values, hidden_keys: HashMap::new() };
    for policy in policies {
        engine.set_rego_v0(policy.is_v0);
        engine
            .add_policy(policy.path.clone(), rewriter.rewrite(policy)?)
            .map_err(|error| Failure::of(&error).message)?;
    }
    Ok(engine)
}

fn add_stand_ins(input: &mut Value, has_values: bool) -> Result<()> {
    let fill = |object: &mut Value, keys: &[&str], stand_in: &Value| {
        object.as_object_mut().map(|object| {
            keys.iter().for_each(|&key| drop(object.insert(key.into(), stand_in.clone())))
        })
    };
    fill(input, &SECTIONS, &SECTION.into())?;
    let stand_in = VALUE.into();
    for (key, section) in input.as_object_mut()?.iter_mut().filter(|_| !has_values) {
        match &**key.as_string()? {
            "resource_changes" | "resource_drift" => {
                for resource in section.as_array_mut()?.iter_mut() {
                    resource
                        .as_object_mut()?
                        .get_mut(&"change".into())
                        .map(|change| fill(change, &VALUES, &stand_in))
                        .transpose()?;
                }
            }
            "output_changes" => section
                .as_object_mut()?
                .iter_mut()
                .try_for_each(|(_, change)| fill(change, &VALUES, &stand_in))?,
            _ => {}
        }
    }
    Ok(())
}

fn check(value: &Value, depth: usize) -> anyhow::Result<()> {
    match value {
        Value::String(text) if **text == *SECTION => {
            bail!("this reads a section of the plan {NEVER}")
        }
        Value::String(text) if **text == *VALUE => bail!("this reads a value, {NEEDS_GRANT}"),
        Value::String(text) if **text == *MASK => {
            bail!("this reads a sensitive value, which no step is shown")
        }
        _ if depth == 0 => Ok(()),
        Value::Array(items) => items.iter().try_for_each(|item| check(item, depth - 1)),
        Value::Set(items) => items.iter().try_for_each(|item| check(item, depth - 1)),
        Value::Object(members) => {
            members.iter().try_for_each(|(_, member)| check(member, depth - 1))
        }
        _ => Ok(()),
    }
}

/// The built-in would give its default for a path that leads through a stand-in.
fn object_get(arguments: Vec<Value>) -> anyhow::Result<Value> {
    let [object, key, default] = &arguments[..] else { bail!("`object.get` takes 3 arguments") };
    if arguments.contains(&Value::Undefined) || object.as_object().is_err() {
        return Ok(Value::Undefined);
    }
    let path: Vec<_> = key.as_array().map_or_else(|_| vec![key], |path| path.iter().collect());
    let found = path
        .into_iter()
        .try_fold(object, |parent, key| check(&parent[key], 0).map(|()| &parent[key]))?;
    Ok(if *found == Value::Undefined { default } else { found }.clone())
}

struct Rewriter<'a> {
    plan: &'a str,
    has_values: bool,
    /// Whether a key has a stand-in anywhere in this plan. Reading any other needs no watching.
    hidden_keys: HashMap<String, bool>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, policy: &Policy) -> Result<String> {
        let Expressions { all, iterated } = Expressions::of(&policy.module);
        let mut wrapped: Vec<_> = iterated.into_iter().map(|expr| (expr, ITERATE)).collect();
        for import in &policy.module.imports {
            self.refuse_known(policy, &import.refr)?;
        }
        for expr in all {
            self.refuse_known(policy, expr)?;
            if syntax::step(expr)
                .is_some_and(|(_, key)| key.is_none_or(|key| self.may_be_hidden(key)))
            {
                wrapped.push((expr, READ));
            }
            wrapped.extend(inspected(expr).into_iter().map(|operand| (operand, INSPECT)));
        }
        // A literal is watched through its parts, and may be a pattern, which no call can stand for.
        let mut edits = Vec::new();
        while let Some((expr, watcher)) = wrapped.pop() {
            let (start, end) = (expr.span().start as usize, expr.span().end as usize);
            let deeper = if watcher == INSPECT { INSPECT } else { READ };
            match expr {
                Expr::Array { items, .. } | Expr::Set { items, .. } => {
                    wrapped.extend(items.iter().map(|item| (&**item, deeper)))
                }
                Expr::Object { fields, .. } => {
                    wrapped.extend(fields.iter().map(|(_, _, value)| (&**value, deeper)))
                }
                Expr::Var { span, .. } if span.text() == "_" => {}
                Expr::Call { fcn, .. } if syntax::path(fcn).is_some_and(|name| name == "walk") => {}
                Expr::Var { .. }
                | Expr::RefDot { .. }
                | Expr::RefBrack { .. }
                | Expr::Call { .. }
                | Expr::ArrayCompr { .. }
                | Expr::SetCompr { .. }
                | Expr::ObjectCompr { .. } => {
                    edits.extend([
                        (start, Reverse(end), format!("{watcher}(")),
                        (end, Reverse(usize::MAX), ")".to_owned()),
                    ]);
                }
                _ => {}
            }
        }
        edits.sort();
        let (mut text, mut done) = (String::new(), 0);
        for (at, _, inserted) in edits {
            text.extend([&policy.text[done..at], &inserted]);
            done = at;
        }
        Ok(text + &policy.text[done..])
    }

    /// What can be told from the text is an error whether or not this plan reaches it.
    fn refuse_known(&self, policy: &Policy, expr: &Expr) -> Result<()> {
        let Some((parent, Some(key))) = syntax::step(expr) else { return Ok(()) };
        let is_input = || {
            syntax::path(parent)
                .is_some_and(|name| policy.imported(&name).unwrap_or(name) == "input")
        };
        let is_change = || matches!(syntax::step(parent), Some((_, Some("change"))));
        if SECTIONS.contains(&key) && is_input() {
            return Err(format!("{}: this reads `input.{key}`, {NEVER}", policy.place(expr)).into());
        }
        if !self.has_values && VALUES.contains(&key) && is_change() {
            return Err(format!(
                "{}: this reads `change.{key}`, {NEEDS_GRANT}",
                policy.place(expr)
            )
            .into());
        }
        Ok(())
    }

    fn may_be_hidden(&mut self, key: &str) -> bool {
        *self.hidden_keys.entry(key.to_owned()).or_insert_with(|| {
            SECTIONS.contains(&key)
                || VALUES.contains(&key)
                || self.plan.contains(&format!("{}:\"{MASK}\"", tfbox_sdk::json!(key)))
        })
    }
}

/// The operands of `expr` whose whole content decides its result.
fn inspected(expr: &Expr) -> Vec<&Expr> {
    let is_scalar = |it: &Expr| {
        matches!(
            it,
            Expr::String { .. }
                | Expr::RawString { .. }
                | Expr::Number { .. }
                | Expr::Bool { .. }
                | Expr::Null { .. }
        )
    };
    let is_pattern = |it: &Expr| matches!(it, Expr::Array { .. } | Expr::Object { .. });
    let is_variable = |it: &Expr| matches!(it, Expr::Var { .. });
    match expr {
        Expr::BoolExpr { lhs, rhs, .. } if !is_scalar(lhs) && !is_scalar(rhs) => vec![lhs, rhs],
        Expr::AssignExpr { lhs, rhs, .. }
            if ![lhs, rhs].iter().any(|it| is_scalar(it)) && !is_variable(lhs) =>
        {
            let is_binding = is_variable(rhs) && !is_pattern(lhs);
            [&**lhs, rhs].into_iter().filter(|it| !is_pattern(it) && !is_binding).collect()
        }
        Expr::Call { fcn, params, .. } => {
            let name =
                syntax::path(fcn).filter(|name| !SHALLOW.iter().any(|it| name.starts_with(it)));
            let inputs =
                name.and_then(|name| BUILTINS.get(&*name)).map_or(0, |&(_, count)| count.into());
            params.iter().take(inputs).map(|it| &**it).collect()
        }
        _ => Vec::new(),
    }
}
