//! Undoes the ways in which the view differs from the CLI's JSON.
//!
//! To Rego a missing value is undefined, and a rule that meets one passes. So all that the host
//! leaves out is put back as a hidden value, and what it adds is found by name alone.

use tfbox_sdk::{Plan, Result};

use super::masks;
use crate::outcome::Cause;
use crate::value::{Hidden, Object, Type, Types, Value};

/// The CLI leaves these out where they are empty.
const OPTIONAL: [&str; 5] = [
    "resource_changes",
    "resource_drift",
    "output_changes",
    "action_invocations",
    "terraform_version",
];
/// The parts of a change that need `plan_values`.
const VALUES: [&str; 5] = [
    "before",
    "after",
    "after_unknown",
    "before_sensitive",
    "after_sensitive",
];
const NEEDS_GRANT: &str = "which needs `plan_values = true` in the step's `allow`";
const NEVER: &str = "which tfbox withholds from every step";

pub struct Input<'a> {
    plan: Plan<'a>,
    object: Object,
    /// The large sections that can be asked for, and have not been. Until then each is hidden, for
    /// the cause beside its name.
    pending: Vec<(String, Cause)>,
}

impl<'a> Input<'a> {
    pub fn read(plan: Plan<'a>) -> Result<Self> {
        let mut object = masks::read(plan.json(), "")?
            .into_object()
            .map_err(|_| "the plan is not an object")?;
        let has_values = object.get(&"plan_values".into()) == Some(&true.into());
        let ungranted =
            (!has_values).then(|| Cause::new(&format!("this reads a value, {NEEDS_GRANT}")));
        let ungranted = ungranted.as_ref();
        let unread = Cause::new(&format!("this reads a data source's result, {NEVER}"));

        let resources =
            |list: Value, cause| list.map_members(|_, it| edit(it, |it| resource(it, cause)));
        object.update("resource_changes", |list| resources(list, ungranted));
        object.update("resource_drift", |list| resources(list, ungranted));
        object.update("data_sources", |list| resources(list, Some(&unread)));
        object.update("output_changes", |all| {
            all.map_members(|_, it| edit(it, |it| change(it, ungranted, Types::ANY)))
        });
        if let Some(cause) = ungranted {
            object.update("checks", |list| checks(list, cause));
        }
        for key in OPTIONAL {
            remove_if_empty(&mut object, key);
        }
        object.unlist(&["plan_values", "data_sources"]);

        let mut pending = Vec::new();
        for key in take_list(&mut object, "sections") {
            let name = key.to_plain_string();
            let cause = Cause::new(&format!("this reads `input.{name}`, {NEEDS_GRANT}"));
            object.insert(key, Hidden::new(cause.clone(), Type::Object).into());
            pending.extend(has_values.then_some((name, cause)));
        }
        hide_withheld(&mut object, "input");
        Ok(Self {
            plan,
            object,
            pending,
        })
    }

    /// Asks the host for the sections whose names are wanted.
    pub fn fetch_named(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        self.fetch(|name, _| is_wanted(name)).map(drop)
    }

    /// Asks the host for the sections that may clear up a doubt. Returns whether there were any.
    pub fn fetch_for(&mut self, doubt: &Cause) -> Result<bool> {
        // A query keeps only its first doubt, and a section may be behind a later one.
        Ok(self.fetch(|_, cause| cause.is(doubt))? || self.fetch(|_, _| true)?)
    }

    fn fetch(&mut self, is_wanted: impl Fn(&str, &Cause) -> bool) -> Result<bool> {
        let wanted = Vec::from_iter(
            self.pending
                .extract_if(.., |(name, cause)| is_wanted(name, cause)),
        );
        for (name, _) in &wanted {
            let section = masks::read(&self.plan.section(name)?, name)?;
            self.object.insert(name.as_str().into(), section);
        }
        Ok(!wanted.is_empty())
    }

    pub fn plan(&self) -> Value {
        self.object.clone().into()
    }
}

/// Changes `value` if it is an object.
fn edit(value: Value, change: impl FnOnce(&mut Object)) -> Value {
    value.into_object().map_or_else(
        |other| other,
        |mut object| {
            change(&mut object);
            object.into()
        },
    )
}

/// `no_values` is the reason why the resource has no values, if it has none.
fn resource(resource: &mut Object, no_values: Option<&Cause>) {
    let types = Types::of(&[Type::Object, Type::Null]);
    resource.update("change", |it| edit(it, |it| change(it, no_values, types)));
    remove_if_empty(resource, "provider_name");
    resource.unlist(&["action", "next_address", "provisioners"]);
}

/// `types` are those that `before` and `after` can have.
fn change(change: &mut Object, no_values: Option<&Cause>, types: Types) {
    change.unlist(&["changed"]);
    change.update("importing", |it| {
        edit(it, |it| hide_withheld(it, "importing"))
    });
    hide_withheld(change, "change");

    let Some(cause) = no_values else {
        return;
    };
    for key in VALUES {
        let types = if key.contains('_') { Types::ANY } else { types };
        change.insert(key.into(), Hidden::new(cause.clone(), types).into());
    }
    // Only the first step of each path is shown.
    let whole_path = |path: Value| Hidden {
        prefix: path.array().unwrap_or_default().to_vec(),
        ..Hidden::new(cause.clone(), Type::Array)
    };
    change.update("replace_paths", |paths| {
        paths.map_members(|_, path| whole_path(path).into())
    });
}

/// Hides the `problems` of each instance that has not passed.
fn checks(list: Value, cause: &Cause) -> Value {
    let instance = |instance: &mut Object| {
        if matches!(
            instance.get(&"status".into()).map(Value::text),
            Some(Ok("fail" | "error"))
        ) {
            instance.insert(
                "problems".into(),
                Hidden::new(cause.clone(), Type::Array).into(),
            );
        }
    };
    let check = |check: &mut Object| {
        check.update("instances", |list| {
            list.map_members(|_, it| edit(it, instance))
        })
    };
    list.map_members(|_, it| edit(it, check))
}

/// Puts a hidden value at each key that the object, which is called `name`, lists as withheld.
fn hide_withheld(object: &mut Object, name: &str) {
    for key in take_list(object, "withheld") {
        let cause = Cause::new(&format!(
            "this reads `{name}.{}`, {NEVER}",
            key.to_plain_string()
        ));
        let types = match key.text() {
            Ok("unknown") => Type::Boolean.into(),
            Ok("generated_config") => Type::String.into(),
            Ok("relevant_attributes" | "deferred_changes") => Type::Array.into(),
            Ok("prior_state" | "variables" | "planned_values" | "configuration") => {
                Type::Object.into()
            }
            _ => Types::ANY,
        };
        object.insert(key, Hidden::new(cause, types).into());
    }
}

fn take_list(object: &mut Object, key: &str) -> Vec<Value> {
    let list = object.remove(&key.into());
    list.map_or_else(Vec::new, |list| list.array().unwrap_or_default().to_vec())
}

fn remove_if_empty(object: &mut Object, key: &str) {
    let is_empty = |value: &Value| {
        matches!(value.text(), Ok("")) || value.members().is_ok_and(|mut all| all.next().is_none())
    };
    if object.get(&key.into()).is_some_and(is_empty) {
        object.remove(&key.into());
    }
}
