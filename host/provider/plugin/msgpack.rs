//! Encodes and decodes values as MessagePack. Both directions need the value's type.

use rmpv::Value as Packed;

use crate::Json;
use crate::provider::path::{Problem, each_item, each_member};
use crate::provider::{Number, Type, Value};

/// The decoder's depth limit. The decoder counts two levels for each level of a value, so a decoded
/// value always fits into JSON.
const MAX_DEPTH: usize = 128;

/// `value` must have been converted to `type` already.
pub(super) fn encode(value: &Value, r#type: &Type) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &pack(value, r#type)).expect("a vector takes any bytes");
    bytes
}

pub(super) fn decode(mut bytes: &[u8], r#type: &Type) -> Result<Value, Problem> {
    let packed = rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH);
    unpack(
        packed.map_err(|_| Problem::new("it is no MessagePack, or is nested too deeply"))?,
        r#type,
    )
}

/// An identity, whose own schema may be gone. It is an object of scalars and of lists of them.
pub(super) fn identity_as_json(mut bytes: &[u8]) -> Result<Json, Problem> {
    fn convert(packed: &Packed) -> Option<Json> {
        Some(match packed {
            Packed::Nil => Json::null(),
            Packed::String(text) => Json::string(text.as_str()?),
            Packed::Boolean(_) | Packed::Integer(_) | Packed::F32(_) | Packed::F64(_) => {
                Json::parse(&packed.to_string()).ok()?
            }
            Packed::Array(items) => {
                Json::list(&items.iter().map(convert).collect::<Option<Vec<_>>>()?)
            }
            Packed::Map(members) => {
                let members = members
                    .iter()
                    .map(|(key, value)| Some((key.as_str()?, convert(value)?)));
                Json::object(members.collect::<Option<Vec<_>>>()?)
            }
            Packed::Binary(_) | Packed::Ext(..) => return None,
        })
    }
    let packed = rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH).ok();
    packed
        .as_ref()
        .and_then(convert)
        .ok_or_else(|| Problem::new("its stored identity is damaged"))
}

fn pack(value: &Value, r#type: &Type) -> Packed {
    let part = |value, r#type: Option<&Type>| pack(value, r#type.unwrap_or(&Type::Dynamic));

    match value {
        Value::Null => Packed::Nil,
        Value::Unknown => Packed::Ext(0, vec![0]),
        Value::Typed(own, value) if *r#type == Type::Dynamic && *own != Type::Dynamic => {
            Packed::Array(vec![Packed::Binary(own.to_text().into()), pack(value, own)])
        }
        Value::Typed(_, value) => pack(value, r#type),
        Value::Bool(truth) => (*truth).into(),
        Value::String(text) => text.as_str().into(),
        Value::Number(number) => match number.as_str().parse::<i64>() {
            Ok(whole) => whole.into(),
            Err(_) => number
                .as_float()
                .map_or_else(|| number.as_str().into(), Packed::F64),
        },
        Value::List(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| part(item, r#type.item(index)))
            .collect(),
        Value::Map(members) => Packed::Map(
            members
                .iter()
                .map(|(key, member)| (key.as_str().into(), part(member, r#type.member(key))))
                .collect(),
        ),
    }
}

fn unpack(packed: Packed, r#type: &Type) -> Result<Value, Problem> {
    let unfit = || Problem::new(format!("expected {}", r#type.noun()));
    let part = |packed, r#type: Option<&Type>| match r#type {
        Some(r#type) => unpack(packed, r#type),
        None => Ok(Value::Null),
    };
    let number = |number: Option<Number>| number.map(Value::Number).ok_or_else(unfit);

    let value = match (packed, r#type) {
        (Packed::Nil, _) => Value::Null,
        // An extension may say something of the value that is to come, which can be left out.
        (Packed::Ext(..), _) => Value::Unknown,
        (Packed::Array(pair), Type::Dynamic) => {
            let [own, value] = pair.try_into().map_err(|_| unfit())?;
            let own = own.as_slice().and_then(Type::parse).ok_or_else(unfit)?;
            let value = unpack(value, &own)?;
            if own == Type::Dynamic {
                value
            } else {
                Value::Typed(own, value.into())
            }
        }
        (Packed::Boolean(truth), _) => Value::Bool(truth),
        (Packed::Integer(whole), _) => number(Number::read(&whole.to_string()))?,
        (Packed::F32(float), _) => number(Number::from_float(float.into()))?,
        (Packed::F64(float), _) => number(Number::from_float(float))?,
        (Packed::String(text), Type::Number) => number(text.as_str().and_then(Number::read))?,
        (Packed::String(text), _) => {
            Value::String(String::from_utf8_lossy(text.as_bytes()).into_owned())
        }
        (Packed::Array(items), _) => Value::List(each_item(items, |index, item| {
            part(item, r#type.item(index))
        })?),
        (Packed::Map(members), _) => {
            let members = members
                .into_iter()
                .map(|(key, member)| (key.as_str().unwrap_or_default().to_owned(), member));
            Value::Map(each_member(members, |key, member| {
                part(member, r#type.member(key))
            })?)
        }
        (Packed::Binary(_), _) => return Err(unfit()),
    };
    value.shaped(r#type)
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::provider::value::sort_set;

    fn any_type() -> impl Strategy<Value = Type> {
        let leaves = prop_oneof![
            Just(Type::String),
            Just(Type::Number),
            Just(Type::Bool),
            Just(Type::Dynamic)
        ];
        leaves.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                inner.clone().prop_map(|element| Type::List(element.into())),
                inner.clone().prop_map(|element| Type::Set(element.into())),
                inner.clone().prop_map(|element| Type::Map(element.into())),
                btree_map("[a-c]", inner.clone(), 0..3).prop_map(Type::Object),
                vec(inner, 0..3).prop_map(Type::Tuple),
            ]
        })
    }

    fn value_of(r#type: Type) -> BoxedStrategy<Value> {
        let known = match r#type {
            Type::String => any::<String>().prop_map(Value::String).boxed(),
            Type::Bool => any::<bool>().prop_map(Value::Bool).boxed(),
            Type::Number => prop_oneof![
                r"-?[0-9]{1,40}(\.[0-9]{1,30})?(e-?[0-9])?".prop_map(|text| Number::read(&text)),
                any::<i64>().prop_map(|whole| Some(whole.into())),
                proptest::num::f64::NORMAL.prop_map(Number::from_float),
                (0..200, 0..80).prop_map(|(numerator, shift)| Number::read(&format!(
                    "{:.80}",
                    f64::from(numerator) / 2_f64.powi(shift)
                ))),
            ]
            .prop_map(|number| Value::Number(number.unwrap()))
            .boxed(),
            Type::Dynamic => prop_oneof![Just(Type::Number), Just(Type::Set(Type::String.into()))]
                .prop_flat_map(|own| {
                    value_of(own.clone())
                        .prop_map(move |value| Value::Typed(own.clone(), value.into()))
                })
                .boxed(),
            Type::List(element) => vec(value_of(*element), 0..3).prop_map(Value::List).boxed(),
            Type::Set(element) => vec(value_of(*element), 0..3)
                .prop_map(|mut items| {
                    sort_set(&mut items);
                    Value::List(items)
                })
                .boxed(),
            Type::Map(element) => btree_map(".{0,3}", value_of(*element), 0..3)
                .prop_map(Value::Map)
                .boxed(),
            Type::Tuple(items) => items
                .into_iter()
                .map(value_of)
                .collect::<Vec<_>>()
                .prop_map(Value::List)
                .boxed(),
            Type::Object(attributes) => attributes
                .into_iter()
                .map(|(key, r#type)| (Just(key), value_of(r#type)))
                .collect::<Vec<_>>()
                .prop_map(Value::from_iter)
                .boxed(),
        };
        prop_oneof![8 => known, 1 => Just(Value::Null), 1 => Just(Value::Unknown)].boxed()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_value_comes_back_from_the_wire_and_from_a_state((r#type, value) in any_type().prop_flat_map(|r#type| (Just(r#type.clone()), value_of(r#type)))) {
            prop_assert_eq!(&decode(&encode(&value, &r#type), &r#type).unwrap(), &value);
            prop_assert_eq!(Type::parse(r#type.to_text().as_bytes()), Some(r#type.clone()));
            if value.is_known() {
                prop_assert_eq!(Value::from_state(value.to_state().node(), &r#type).unwrap(), value);
            }
        }

        #[test]
        fn any_bytes_are_decoded_or_refused(r#type in any_type(), bytes in vec(any::<u8>(), 0..12)) {
            if let Ok(value) = decode(&bytes, &r#type) {
                prop_assert_eq!(decode(&encode(&value, &r#type), &r#type).unwrap(), value);
            }
        }
    }

    #[test]
    fn the_bytes_are_those_that_terraform_sends() {
        let number = |text| Value::Number(Number::read(text).unwrap());
        for (value, r#type, bytes) in [
            (Value::Null, Type::Dynamic, &b"\xc0"[..]),
            (Value::Unknown, Type::String, b"\xd4\0\0"),
            (number("-1"), Type::Number, b"\xff"),
            (number("0.5"), Type::Number, b"\xcb\x3f\xe0\0\0\0\0\0\0"),
            (number("0.1"), Type::Number, b"\xa30.1"),
            (
                number("18446744073709551615"),
                Type::Number,
                b"\xb418446744073709551615",
            ),
            (
                Value::Typed(Type::String, Value::Unknown.into()),
                Type::Dynamic,
                b"\x92\xc4\x08\"string\"\xd4\0\0",
            ),
        ] {
            assert_eq!(encode(&value, &r#type), bytes);
        }
        assert_eq!(
            decode(b"\xd7\x0c\x82\x01\xc2\x02\xa3ab-", &Type::String).unwrap(),
            Value::Unknown
        );
    }

    /// The input is a type in JSON, a new line, and a value.
    #[test]
    fn fuzz_values_of_providers() {
        let seeds: [&[u8]; 3] = [
            b"[\"object\",{\"a\":[\"set\",\"number\"],\"b\":\"bool\"}]\n\x82\xa1a\x92\x01\xa41e-9\xa1b\xd4\x00\x00",
            b"\"dynamic\"\n\x92\xc4\x08\"string\"\xa1a",
            b"[\"tuple\",[[\"map\",\"number\"]]]\n\x91\x81\xa1a\xcb\x3f\xf8\0\0\0\0\0\0",
        ];
        crate::fuzz::run(&seeds, |bytes| {
            let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
            let (text, packed) = (parts.next().unwrap(), parts.next().unwrap_or_default());
            let _ = crate::provider::Path::parse(&String::from_utf8_lossy(text));
            let _ = identity_as_json(packed);
            let Some(r#type) = Type::parse(text) else {
                return false;
            };
            let again =
                |value: &Value| drop(decode(&encode(value, &r#type), &r#type).ok().unwrap());
            decode(packed, &r#type).inspect(again).is_ok()
        });
    }
}
