//! Writes numbers and quoted strings as Go's `strconv` does. `builtin:rego` includes this file too.

/// Writes `number` as `%e` does. Without a precision, it has the fewest digits that tell the number
/// from all others.
pub fn scientific(number: f64, precision: Option<usize>) -> String {
    let (mantissa, exponent) = split(number, precision);
    format!("{mantissa}e{exponent:+03}")
}

/// Writes `number` as `%g` does, and without a precision as `%v` does.
pub fn general(number: f64, precision: Option<usize>) -> String {
    let digits = precision.map(|precision| precision.max(1));
    let (mantissa, exponent) = split(number, digits.map(|digits| digits - 1));
    let trim = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    match digits {
        _ if exponent < -4 || exponent >= digits.unwrap_or(6) as i64 => {
            format!("{}e{exponent:+03}", trim(&mantissa))
        }
        Some(digits) => trim(&format!(
            "{number:.*}",
            (digits as i64 - 1 - exponent) as usize
        )),
        None => number.to_string(),
    }
}

/// Writes `number` as `encoding/json` does.
pub fn json(number: f64) -> String {
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
        return number.to_string();
    }
    let (mantissa, exponent) = split(number, None);
    format!("{mantissa}e{exponent:+}")
}

/// The mantissa and the exponent of `number` in scientific notation.
fn split(number: f64, precision: Option<usize>) -> (String, i64) {
    let text = precision.map_or_else(
        || format!("{number:e}"),
        |places| format!("{number:.places$e}"),
    );
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

/// Quotes `text` as `%q` does.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match u32::from(c) {
            _ if matches!(c, '"' | '\\') => quoted.extend(['\\', c]),
            _ if is_printable(c) => quoted.push(c),
            code @ 7..=13 => quoted.extend(['\\', char::from(b"abtnvfr"[code as usize - 7])]),
            code @ ..0x80 => quoted += &format!("\\x{code:02x}"),
            code @ ..0x10000 => quoted += &format!("\\u{code:04x}"),
            code => quoted += &format!("\\U{code:08x}"),
        }
    }
    quoted + "\""
}

/// Go's `unicode.IsPrint`.
pub fn is_printable(c: char) -> bool {
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    // Rust escapes the same categories, except that it escapes a combining mark at the start too.
    format!("a{c}").escape_debug().count() == 2
}
