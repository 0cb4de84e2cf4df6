//! Comparisons, membership and questions about types.

use super::builtin::{Builtin, discerning};
use crate::outcome::{Outcome, optional};
use crate::value::{Type, Value};

pub const BUILTINS: &[Builtin] = &[
    discerning("equal", 2, |it| Ok(it[0].equals(&it[1])?.into())),
    discerning("neq", 2, |it| Ok((!it[0].equals(&it[1])?).into())),
    discerning("lt", 2, |it| Ok(it[0].order(&it[1])?.is_lt().into())),
    discerning("lte", 2, |it| Ok(it[0].order(&it[1])?.is_le().into())),
    discerning("gt", 2, |it| Ok(it[0].order(&it[1])?.is_gt().into())),
    discerning("gte", 2, |it| Ok(it[0].order(&it[1])?.is_ge().into())),
    discerning("internal.member_2", 2, |it| {
        Ok(it[1].has_member(&it[0])?.into())
    }),
    discerning("internal.member_3", 3, |it| match &it[2] {
        Value::Set(_) => Ok(false.into()),
        collection => match optional(collection.get(&it[0]))? {
            Some(member) => Ok(member.equals(&it[1])?.into()),
            None => Ok(false.into()),
        },
    }),
    discerning("is_null", 1, |it| has_type(&it[0], Type::Null)),
    discerning("is_boolean", 1, |it| has_type(&it[0], Type::Boolean)),
    discerning("is_number", 1, |it| has_type(&it[0], Type::Number)),
    discerning("is_string", 1, |it| has_type(&it[0], Type::String)),
    discerning("is_array", 1, |it| has_type(&it[0], Type::Array)),
    discerning("is_object", 1, |it| has_type(&it[0], Type::Object)),
    discerning("is_set", 1, |it| has_type(&it[0], Type::Set)),
    discerning("cast_null", 1, |it| cast(&it[0], Type::Null)),
    discerning("cast_boolean", 1, |it| cast(&it[0], Type::Boolean)),
    discerning("cast_string", 1, |it| cast(&it[0], Type::String)),
    discerning("cast_object", 1, |it| cast(&it[0], Type::Object)),
    discerning("cast_array", 1, |it| Ok(it[0].list()?.to_vec().into())),
    discerning("cast_set", 1, |it| Ok(Value::set(it[0].list()?.to_vec()))),
    discerning("type_name", 1, |it| match it[0].types().only() {
        Some(only) => Ok(only.name().into()),
        None => Err(it[0].doubt()),
    }),
];

fn has_type(value: &Value, wanted: Type) -> Outcome<Value> {
    match value.types() {
        types if types.has(wanted) && types.only().is_none() => Err(value.doubt()),
        types => Ok(types.has(wanted).into()),
    }
}

fn cast(value: &Value, wanted: Type) -> Outcome<Value> {
    has_type(value, wanted)?.test().map(|()| value.clone())
}
