//! Sprig's functions on lists.

use super::arguments::Arguments;
use super::function::{Function, MANY, carries, reads};
use super::maths::to_int;
use super::parts::{span, string_list, substring};
use super::strings::printed_items;
use crate::result::{OVERFLOW, Result};
use crate::value::{ANY_LIST, STRING_LIST, Value};

pub const ALL: &[Function] = &[
    carries("list tuple", 0..=MANY, |a| Ok(Value::list(a.to_vec()))),
    carries("first mustFirst", 1..=1, |a| {
        Ok(items(a)?.next().unwrap_or(Value::Null))
    }),
    carries("last mustLast", 1..=1, |a| {
        Ok(items(a)?.next_back().unwrap_or(Value::Null))
    }),
    carries("rest mustRest", 1..=1, |a| {
        Ok(part(a.list(0)?.items().split_first()))
    }),
    carries("initial mustInitial", 1..=1, |a| {
        Ok(part(a.list(0)?.items().split_last()))
    }),
    carries("append push mustAppend mustPush", 2..=2, |a| {
        Ok(Value::list(items(a)?.chain([a[1].clone()])))
    }),
    carries("prepend mustPrepend", 2..=2, |a| {
        Ok(Value::list([a[1].clone()].into_iter().chain(items(a)?)))
    }),
    carries("reverse mustReverse", 1..=1, |a| {
        Ok(Value::list(items(a)?.rev()))
    }),
    carries("concat", 0..=MANY, |a| {
        let lists = (0..a.len())
            .map(|index| a.list(index))
            .collect::<Result<Vec<_>>>()?;
        match check_length(lists.iter().map(|list| list.items().len() as i128).sum())? {
            0 => Ok(Value::nil_list(ANY_LIST)),
            _ => Ok(Value::list(
                lists.iter().flat_map(|list| list.items()).cloned(),
            )),
        }
    }),
    carries("compact mustCompact", 1..=1, |a| {
        let mut kept = Vec::new();
        for item in items(a)? {
            if item.is_true()? {
                kept.push(item);
            }
        }
        Ok(Value::list(kept))
    }),
    carries("chunk mustChunk", 2..=2, |a| {
        let size = usize::try_from(a.int(0)?).ok().filter(|&size| size > 0);
        let chunks = a
            .list(1)?
            .items()
            .chunks(size.ok_or("the size is out of range")?);
        Ok(Value::list_of(
            "[][]interface {}",
            chunks.map(|chunk| Value::list(chunk.to_vec())),
        ))
    }),
    carries("slice", 1..=MANY, |a| match a[0].as_bytes() {
        Some(text) if a.len() <= 3 => slice_text(a, text),
        _ => slice(a),
    }),
    carries("mustSlice", 1..=MANY, slice),
    reads("has mustHas", 2..=2, |a| {
        Ok((!a[1].is_nil() && holds(a.list(1)?.items(), &a[0])).into())
    }),
    reads("without mustWithout", 1..=MANY, |a| {
        Ok(Value::list(items(a)?.filter(|item| !holds(&a[1..], item))))
    }),
    reads("uniq mustUniq", 1..=1, |a| {
        let mut kept = Vec::new();
        for item in items(a)? {
            if !holds(&kept, &item) {
                kept.push(item);
            }
        }
        Ok(Value::list(kept))
    }),
    reads("sortAlpha", 1..=1, sort),
    reads("until", 1..=1, |a| {
        Ok(int_list(steps(0, a.int(0)?, a.int(0)?.signum())?))
    }),
    reads("untilStep", 3..=3, |a| {
        Ok(int_list(steps(a.int(0)?, a.int(1)?, a.int(2)?)?))
    }),
    reads("seq", 0..=MANY, |a| {
        if !(1..=3).contains(&a.len()) {
            return (0..a.len())
                .try_for_each(|index| a.int(index).map(drop))
                .map(|()| "".into());
        }
        let start = if a.len() > 1 { a.int(0)? } else { 1 };
        let last = a.int(a.len() - 1)?;
        let direction = if last < start { -1 } else { 1 };
        let stop = last.checked_add(direction).ok_or(OVERFLOW)?;
        let numbers = steps(
            start,
            stop,
            if a.len() == 3 { a.int(1)? } else { direction },
        )?;
        Ok(numbers
            .map(|number| number.to_string())
            .collect::<Vec<_>>()
            .join(" ")
            .into())
    }),
];

fn items<'a>(a: &'a Arguments) -> Result<impl DoubleEndedIterator<Item = Value> + 'a> {
    Ok(a.list(0)?.items().iter().cloned())
}

/// The list that is left after its first or last item is split off.
fn part(split: Option<(&Value, &[Value])>) -> Value {
    split.map_or_else(
        || Value::nil_list(ANY_LIST),
        |(_, part)| Value::list(part.to_vec()),
    )
}

fn holds(items: &[Value], wanted: &Value) -> bool {
    items.iter().any(|item| item.deep_equals(wanted))
}

fn slice(a: &Arguments) -> Result<Value> {
    let list = a.list(0)?;
    let length = list.items().len();
    let bound = |index, default| a.get(index).map_or(Ok(default), to_int);
    let start = bound(1, 0)?;
    let end = bound(2, length as i64)?;
    if length == 0 {
        return Ok(Value::Null);
    }
    Ok(Value::list_of(
        list.type_name,
        list.items()[span(start, end, length)?].to_vec(),
    ))
}

/// Go's own `slice`, for the one type that Sprig's refuses.
fn slice_text(a: &Arguments, text: &[u8]) -> Result<Value> {
    let bound = |index, default| match a.get(index) {
        None => Ok(default),
        Some(Value::Int(offset, _)) => Ok(*offset),
        Some(other) => Err(other.is_not("an integer")),
    };
    substring(text, bound(1, 0)?, bound(2, text.len() as i64)?)
}

fn sort(a: &Arguments) -> Result<Value> {
    let items = if let Value::List(_) = a[0] {
        printed_items(a, &a[0])?
    } else {
        a.to_vec()
    };
    let mut texts = items
        .iter()
        .map(|item| a.spelled(item))
        .collect::<Result<Vec<_>>>()?;
    texts.sort();

    let sorted = texts.into_iter().map(Value::String);
    match &a[0] {
        Value::List(list) if list.type_name == STRING_LIST => {
            list.sorted.get_or_init(|| sorted.collect());
            Ok(a[0].clone())
        }
        _ => Ok(string_list(sorted)),
    }
}

/// The numbers from `start` up to, but not including, `stop`. A `step` of 0 gives none.
fn steps(start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>> {
    let [start, stop, step] = [start, stop, step].map(i128::from);
    let count = (stop - start + step - step.signum())
        .checked_div(step)
        .unwrap_or(0);
    Ok((0..check_length(count)?).map(move |index| (start + index * step) as i64))
}

fn int_list(numbers: impl Iterator<Item = i64>) -> Value {
    Value::list_of("[]int", numbers.map(Value::int))
}

fn check_length(length: i128) -> Result<i128> {
    const MAX_ITEMS: i128 = 1_000_000;
    if length > MAX_ITEMS {
        return Err(format!("the list would have more than {MAX_ITEMS} items"));
    }
    Ok(length)
}
