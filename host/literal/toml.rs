//! TOML values as JSON text.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::source::Mistake;

/// Parses a document into a table, with the position of every key and value.
pub(crate) fn parse(text: &str) -> Result<Spanned<DeValue<'_>>, Mistake> {
    // The error's own `Display` quotes the line.
    let table = DeTable::parse(text).map_err(|error| {
        let message = match error.message() {
            other if other.contains("recursion") => "this is nested more than 80 levels deep",
            other => other,
        };
        Mistake::at(error.span().map_or(0, |span| span.start), message)
    })?;
    Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

/// Converts a value. Dates and times become strings.
pub(crate) fn to_json(value: &Spanned<DeValue<'_>>) -> Result<String, Mistake> {
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    let mistake = |message| Mistake::at(value.span().start, message);
    // The parser lets any text pass after an underscore, as in `1_0%`.
    let number = |text: &str| {
        let digits = text.trim_start_matches('+');
        let is_number = serde_json::from_str::<serde::de::IgnoredAny>(digits).is_ok();
        if is_number {
            Ok(digits.to_owned())
        } else {
            Err(mistake("this is not a number"))
        }
    };

    Ok(match value.get_ref() {
        DeValue::String(text) => quote(text),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(moment) => quote(&moment.to_string()),
        DeValue::Integer(integer) if integer.radix() == 10 => number(integer.as_str())?,
        DeValue::Integer(integer) => u128::from_str_radix(integer.as_str(), integer.radix())
            .map_err(|_| mistake("this number is too large; write it in decimal"))?
            .to_string(),
        DeValue::Float(float) if float.as_str().ends_with(|c: char| c.is_ascii_digit()) => {
            number(float.as_str())?
        }
        DeValue::Float(_) => return Err(mistake("Terraform has no `inf` or `nan`; use a number")),
        DeValue::Array(items) => {
            let items: Vec<_> = items.iter().map(to_json).collect::<Result<_, _>>()?;
            format!("[{}]", items.join(","))
        }
        DeValue::Table(table) => {
            let members: Vec<_> = table
                .iter()
                .map(|(key, item)| Ok(format!("{}:{}", quote(key.get_ref()), to_json(item)?)))
                .collect::<Result<_, Mistake>>()?;
            format!("{{{}}}", members.join(","))
        }
    })
}
