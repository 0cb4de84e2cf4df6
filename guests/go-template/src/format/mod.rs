//! Go's `fmt`. Where Go would print a complaint such as `%!d(string=a)`, this fails.

mod directive;
mod printf;
mod scalars;

use self::directive::Directive;
pub use self::printf::printf;
use crate::options::Missing;
use crate::result::Result;
use crate::text::Text;
use crate::value::Value;

/// Appends `value` as `%v` does.
pub fn write(out: &mut Text, value: &Value, missing: Missing) -> Result<()> {
    Directive::bare('v').write(out, value, missing, 0)
}

/// Appends the values, with `separator` between them.
pub fn join<'a>(
    out: &mut Text,
    values: impl IntoIterator<Item = &'a Value>,
    separator: &str,
    missing: Missing,
) -> Result<()> {
    for (index, value) in values.into_iter().enumerate() {
        out.push(if index > 0 { separator } else { "" })?;
        write(out, value, missing)?;
    }
    Ok(())
}

/// Go's `Sprint`, which puts a space between two values only if neither is a string.
pub fn print(values: &[Value], missing: Missing) -> Result<Text> {
    let is_text =
        |value: &Value| matches!(value, Value::String(_) | Value::Bytes(_) | Value::Secret(_));
    let mut out = Text::default();
    for (index, value) in values.iter().enumerate() {
        if index > 0 && !is_text(value) && !is_text(&values[index - 1]) {
            out.push(" ")?;
        }
        write(&mut out, value, missing)?;
    }
    Ok(out)
}
