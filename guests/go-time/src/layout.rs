//! Splits a layout into its fields. Go writes each field as it is in one reference time.

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

/// A field comes before any other that it begins with.
const FIELDS: [&str; 33] = [
    "January",
    "Jan",
    "Monday",
    "Mon",
    "MST",
    "PM",
    "pm",
    "2006",
    "002",
    "01",
    "02",
    "03",
    "04",
    "05",
    "06",
    "15",
    "1",
    "2",
    "3",
    "4",
    "5",
    "__2",
    "_2",
    "-070000",
    "-07:00:00",
    "-0700",
    "-07:00",
    "-07",
    "Z070000",
    "Z07:00:00",
    "Z0700",
    "Z07:00",
    "Z07",
];

#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Field(&'static str),
    /// The fraction of a second, as in `.000`. With nines it has no trailing zeros.
    Fraction(&'a str),
    Plain(char),
}

pub fn pieces(layout: &str) -> Vec<Piece<'_>> {
    let mut rest = layout;
    let mut pieces = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (piece, length) = match (field(rest), fraction(rest)) {
            (Some(field), _) => (Piece::Field(field), field.len()),
            (_, Some(fraction)) => (Piece::Fraction(fraction), fraction.len()),
            _ => (Piece::Plain(first), first.len_utf8()),
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    pieces
}

fn field(text: &str) -> Option<&'static str> {
    let field = FIELDS.into_iter().find(|field| text.starts_with(field))?;
    let is_part_of_word =
        matches!(field, "Jan" | "Mon") && text[3..].starts_with(|c: char| c.is_ascii_lowercase());
    (!is_part_of_word && !text.starts_with("_2006")).then_some(field)
}

fn fraction(text: &str) -> Option<&str> {
    let digits = text.strip_prefix(['.', ','])?;
    let rest = digits.trim_start_matches(digits.chars().next().filter(|&c| c == '0' || c == '9')?);
    (!rest.starts_with(|c: char| c.is_ascii_digit())).then(|| &text[..text.len() - rest.len()])
}
