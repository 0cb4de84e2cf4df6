//! Resource addresses, such as `module.app[0].aws_instance.web["a.b"]`.

/// Each run of names, with the key that follows it, brackets included. The last key may be empty.
pub(crate) fn parts(mut address: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (names, rest) = address.split_at(address.find('[').unwrap_or(address.len()));
        let mut in_quotes = false;
        let mut escaped = false;
        let end = rest.bytes().position(|byte| {
            in_quotes ^= byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            byte == b']' && !in_quotes
        });
        let (key, after) = rest.split_at(end.map_or(rest.len(), |end| end + 1));
        address = after;
        Some((names, key)).filter(|&part| part != ("", ""))
    })
}

/// Returns `address` with every `[key]` left out.
pub(crate) fn without_keys(address: &str) -> String {
    parts(address).map(|(names, _)| names).collect()
}
