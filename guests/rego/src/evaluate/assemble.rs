//! Makes one value of the parts that partial rules give.

use crate::outcome::{self, Miss, Outcome, require};
use crate::value::{Object, Value};

/// What a rule gives, after the path at which it does so.
pub(super) type Part = (Vec<Value>, Leaf);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Leaf {
    Value(Value),
    /// A member of the set that is there.
    Member(Value),
}

/// The `parts` are sorted, and their paths share `depth` keys. Without any, the result is an empty
/// object. It is undefined if two of them conflict.
pub(super) fn assemble(parts: &[Part], depth: usize) -> Outcome<Value> {
    let Some((_, first)) = parts.first().filter(|(path, _)| path.len() == depth) else {
        let groups = parts.chunk_by(|one, other| one.0[depth] == other.0[depth]);
        let entry = |group: &[Part]| {
            Ok((
                group[0].0[depth].shown()?.clone(),
                assemble(group, depth + 1)?,
            ))
        };
        return Ok(Object::new(outcome::all(groups.map(entry))?).into());
    };

    let mut members = Vec::new();
    for (path, leaf) in parts {
        require(path.len() == depth)?;
        match (first, leaf) {
            (Leaf::Member(_), Leaf::Member(member)) => members.push(member.clone()),
            (Leaf::Value(first), Leaf::Value(value)) => require(first.equals(value)?)?,
            _ => return Err(Miss::Undefined),
        }
    }
    Ok(match first {
        Leaf::Value(value) => value.clone(),
        Leaf::Member(_) => Value::set(members),
    })
}
