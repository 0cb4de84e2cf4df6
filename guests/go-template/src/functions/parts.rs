//! Makes the parts of strings and lists that several tables of functions return.

use crate::result::Result;
use crate::value::{STRING_LIST, Value};

pub(super) fn string_list(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Value::list_of(STRING_LIST, items.into_iter().map(Into::into))
}

/// The part between two byte offsets.
pub(super) fn substring(text: &[u8], start: i64, end: i64) -> Result<Value> {
    Ok(text[span(start, end, text.len())?].to_vec().into())
}

pub(super) fn span(start: i64, end: i64, length: usize) -> Result<std::ops::Range<usize>> {
    if start < 0 || start > end || end > length as i64 {
        return Err("an index is out of range".into());
    }
    Ok(start as usize..end as usize)
}
