//! Makes one value of the parts that several rules give.

use crate::outcome::{self, Cause, Miss, Outcome};
use crate::tree::Document;
use crate::value::{Object, Value};

/// What a rule gives at some path.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Leaf {
    Value(Value),
    /// A member of the set that is there.
    Member(Value),
}

/// Without leaves, the result is an empty object.
pub(super) fn assemble(document: &Document, mut leaves: Vec<(Vec<Value>, Leaf)>) -> Outcome<Value> {
    leaves.sort_by(|one, other| one.0.cmp(&other.0));
    assemble_at(&leaves, 0).map_err(|miss| match miss {
        Miss::Undefined => {
            let cause = Cause::new(&format!(
                "`{}` has two different values for one key",
                document.name()
            ));
            Miss::Error(
                document
                    .rules
                    .first()
                    .into_iter()
                    .fold(cause, |cause, rule| cause.at(&rule.place)),
            )
        }
        other => other,
    })
}

/// The paths of `leaves` are sorted, and share `depth` keys. A conflict makes the result undefined.
fn assemble_at(leaves: &[(Vec<Value>, Leaf)], depth: usize) -> Outcome<Value> {
    let (here, below) = leaves.split_at(leaves.partition_point(|(path, _)| path.len() == depth));
    let mut members = Vec::new();
    let mut whole: Option<Value> = None;
    for (_, leaf) in here {
        match leaf {
            Leaf::Member(member) => members.push(member.clone()),
            Leaf::Value(value) => {
                outcome::require(whole.get_or_insert_with(|| value.clone()).equals(value)?)?
            }
        }
    }
    if !members.is_empty() {
        if let Some(set) = &whole {
            members.extend_from_slice(set.set_members()?);
        }
        whole = Some(Value::set(members));
    }

    let groups = below.chunk_by(|one, other| one.0[depth] == other.0[depth]);
    let entries = groups.map(|group| {
        Ok((
            group[0].0[depth].shown()?.clone(),
            assemble_at(group, depth + 1)?,
        ))
    });
    let object = Object::new(outcome::all(entries)?).into();
    match whole {
        Some(whole) if below.is_empty() => Ok(whole),
        Some(whole) => whole.merge(&object),
        None => Ok(object),
    }
}
