//! Strings that stand for a secret, or for another resource's attribute.

use std::collections::BTreeMap;

use crate::Json;
use crate::provider::path::{Problem, each_item, each_member};
use crate::provider::{Path, Value};
use crate::report::suggest;
use crate::secret::Secrets;

/// How deep attributes may nest once references are filled in. Deeper ones would not fit into the
/// state.
const MAX_DEPTH: usize = 32;

/// A reference is always a whole string. Each variant holds the text after its prefix.
pub(super) enum Reference<'a> {
    /// `$kusion_path.ID.PATH`
    Attribute(&'a str),
    /// `$tfbox_secret.NAME`
    Secret(&'a str),
}

/// A resource's attributes, as others can refer to them.
#[derive(Default)]
pub(super) struct MarkedValue {
    pub value: Value,
    pub sensitive: Vec<Path>,
}

/// The values of the secrets that a spec may name.
#[derive(Default)]
pub(super) struct DeclaredSecrets(pub BTreeMap<String, String>);

/// Calls `visit` for each reference in `value`.
pub(super) fn each(
    value: &Value,
    visit: &mut impl FnMut(Reference<'_>) -> Result<(), Problem>,
) -> Result<(), Problem> {
    fill(value, &mut |reference| {
        visit(reference).map(|()| Value::Null)
    })
    .map(drop)
}

/// Copies `value` with each reference replaced by what `resolve` gives for it. That result is data,
/// and is not searched for more references.
pub(super) fn fill(
    value: &Value,
    resolve: &mut impl FnMut(Reference<'_>) -> Result<Value, Problem>,
) -> Result<Value, Problem> {
    fill_within(value, MAX_DEPTH, resolve)
}

fn fill_within(
    value: &Value,
    levels: usize,
    resolve: &mut impl FnMut(Reference<'_>) -> Result<Value, Problem>,
) -> Result<Value, Problem> {
    let too_deep = || Problem::new(format!("is nested more than {MAX_DEPTH} levels deep"));
    let below = levels.checked_sub(1).ok_or_else(too_deep)?;

    let reference = value.as_str().and_then(|text| {
        text.strip_prefix("$kusion_path.")
            .map(Reference::Attribute)
            .or(text.strip_prefix("$tfbox_secret.").map(Reference::Secret))
    });
    match (value, reference) {
        (_, Some(reference)) => {
            let resolved = resolve(reference)?;
            if depth(&resolved) > levels {
                return Err(too_deep());
            }
            Ok(resolved)
        }
        (Value::List(items), _) => {
            each_item(items, |_, item| fill_within(item, below, resolve)).map(Value::List)
        }
        (Value::Map(members), _) => {
            each_member(members, |_, member| fill_within(member, below, resolve)).map(Value::Map)
        }
        _ => Ok(value.clone()),
    }
}

fn depth(value: &Value) -> usize {
    1 + value.parts().map(depth).max().unwrap_or(0)
}

/// Roughly how many bytes of memory a copy of `value` takes.
pub(super) fn size(value: &Value) -> usize {
    let keys = value
        .members()
        .into_iter()
        .flat_map(|members| members.keys());
    let own = match value.bare() {
        Value::String(text) => text.len(),
        Value::Number(number) => number.to_string().len(),
        _ => keys.map(|key| size_of::<String>() + key.len()).sum(),
    };
    size_of::<Value>() + own + value.parts().map(size).sum::<usize>()
}

/// The problem that the resource `id` has no attribute at `path`.
pub(super) fn lacks(id: &str, path: &Path) -> Problem {
    Problem::new(format!("{id} has no `{:.200}`", path.to_string()))
}

impl MarkedValue {
    /// Returns the part at `path`, and adds the secrets in it to `taken`. `id` names this resource
    /// in errors.
    pub fn part(&self, id: &str, path: &Path, taken: &Secrets) -> Result<&Value, Problem> {
        let mut part = &self.value;
        for step in &path.0 {
            part = part.part(step).ok_or_else(|| {
                let names = part
                    .members()
                    .into_iter()
                    .flat_map(|members| members.keys());
                let help = suggest::did_you_mean(&step.to_string(), names.map(String::as_str));
                lacks(id, path).with_help(help)
            })?;
        }

        // A key that is a number reads as an index.
        let overlaps = |sensitive: &&Path| {
            sensitive
                .0
                .iter()
                .zip(&path.0)
                .all(|(ours, theirs)| ours.to_string() == theirs.to_string())
        };
        let inner = |sensitive: &Path| {
            if sensitive.0.len() > path.0.len() {
                sensitive.clone()
            } else {
                path.clone()
            }
        };
        let secret: Vec<_> = self.sensitive.iter().filter(overlaps).map(inner).collect();
        self.value.add_secrets_to(&secret, taken)?;
        Ok(part)
    }
}

impl DeclaredSecrets {
    /// Returns the secret called `name`, and adds it to `taken`.
    pub fn get(&self, name: &str, taken: &Secrets) -> Result<Value, Problem> {
        let value = self.0.get(name).ok_or_else(|| {
            let help = suggest::did_you_mean(name, self.0.keys().map(String::as_str));
            Problem::new(format!("the stack declares no secret `{name:.200}`")).with_help(
                help.unwrap_or_else(|| {
                    "declare it in a `[secrets.NAME]` table of tfbox.toml".to_owned()
                }),
            )
        })?;

        taken.add_declared(Json::string(value).node())?;
        Ok(Value::String(value.clone()))
    }

    /// Fills in the secrets of a value that may not refer to a resource.
    pub fn fill(&self, value: &Value) -> Result<Value, Problem> {
        fill(value, &mut |reference| match reference {
            Reference::Secret(name) => self.get(name, &Secrets::default()),
            Reference::Attribute(_) => Err(Problem::new("cannot refer to a resource")),
        })
    }
}
