//! Writes numbers and strings by one directive.

use super::directive::{Directive, Flags};
use crate::result::Result;
use crate::strconv::{self, is_printable};
use crate::text::Text;

impl Directive {
    pub fn text(self, out: &mut Text, text: &str) -> Result<()> {
        let cut = self.cut(text);
        let needs_escape =
            |c: char| matches!(c, '`' | '\u{feff}') || c.is_ascii_control() && c != '\t';
        match self.verb {
            'x' | 'X' => self.hexadecimal(out, text.as_bytes()),
            'q' if self.flags.sharp && !cut.contains(needs_escape) => {
                self.pad(out, &format!("`{cut}`"))
            }
            _ if self.verb == 'q' || self.as_source => self.pad(out, &self.quote(cut)),
            _ => self.pad(out, cut),
        }
    }

    /// With the `+` flag, the result is ASCII.
    fn quote(self, text: &str) -> String {
        let mut quoted = String::new();
        for c in strconv::quote(text).chars() {
            match u32::from(c) {
                code @ 0x80..0x10000 if self.flags.plus => quoted += &format!("\\u{code:04x}"),
                code @ 0x10000.. if self.flags.plus => quoted += &format!("\\U{code:08x}"),
                _ => quoted.push(c),
            }
        }
        quoted
    }

    pub fn hexadecimal(self, out: &mut Text, bytes: &[u8]) -> Result<()> {
        let Flags { space, sharp, .. } = self.flags;
        let mut digits = String::new();
        for (index, byte) in bytes
            .iter()
            .take(self.precision.unwrap_or(usize::MAX))
            .enumerate()
        {
            let gap = if space && index > 0 { " " } else { "" };
            let base = if sharp && (space || index == 0) {
                "0x"
            } else {
                ""
            };
            digits += &format!("{gap}{base}{byte:02x}");
        }
        self.pad(out, &self.cased(digits))
    }

    pub fn character(self, out: &mut Text, code: i64) -> Result<()> {
        let character = u32::try_from(code).ok().and_then(char::from_u32);
        let shown = character.unwrap_or(char::REPLACEMENT_CHARACTER);
        match (self.verb, shown) {
            ('c', _) => self.pad(out, &shown.to_string()),
            ('q', '"') => self.pad(out, "'\"'"),
            ('q', '\'') => self.pad(out, r"'\''"),
            ('q', _) => self.pad(out, &self.quote(&shown.to_string()).replace('"', "'")),
            _ => {
                let mut name = format!("U+{code:00$X}", self.precision.unwrap_or(0).max(4));
                if self.flags.sharp && character.is_some_and(is_printable) {
                    name += &format!(" '{shown}'");
                }
                self.spaced().pad(out, &name)
            }
        }
    }

    pub fn integer(self, out: &mut Text, int: i64) -> Result<()> {
        let sign = self.sign(int < 0);
        let least = match self.precision {
            Some(0) if int == 0 => return self.spaced().pad(out, ""),
            Some(least) => least,
            None => self.zero_width().saturating_sub(sign.len()),
        };
        let size = int.unsigned_abs();
        let (base, digits) = match self.verb {
            'b' => ("0b", format!("{size:0least$b}")),
            'o' | 'O' => ("0", format!("{size:0least$o}")),
            'x' | 'X' => ("0x", format!("{size:0least$x}")),
            _ => ("", format!("{size:0least$}")),
        };
        let shows_base = self.flags.sharp && !(base == "0" && digits.starts_with('0'));
        let number = format!("{}{digits}", if shows_base { base } else { "" });
        let number = match self.verb {
            'O' => format!("{sign}0o{number}"),
            _ => format!("{sign}{}", self.cased(number)),
        };
        self.spaced().pad(out, &number)
    }

    pub fn float(self, out: &mut Text, float: f64) -> Result<()> {
        let size = float.abs();
        let places = self.precision.unwrap_or(6);
        let (mut digits, kept) = match self.verb {
            'f' | 'F' => (format!("{size:.places$}"), 0),
            'e' | 'E' => (strconv::scientific(size, Some(places)), 0),
            _ => (strconv::general(size, self.precision), places),
        };
        // The `#` flag keeps the point, and the zeros that `%g` drops.
        if self.flags.sharp {
            let exponent = digits.split_off(digits.find('e').unwrap_or(digits.len()));
            let significant = digits.replace('.', "").trim_start_matches('0').len().max(1);
            let point = if digits.contains('.') { "" } else { "." };
            digits.extend([
                point,
                &"0".repeat(kept.saturating_sub(significant)),
                &exponent,
            ]);
        }
        let sign = self.sign(float.is_sign_negative());
        let least = self.zero_width().saturating_sub(sign.len());
        self.pad(out, &format!("{sign}{:0>least$}", self.cased(digits)))
    }

    fn sign(self, is_negative: bool) -> &'static str {
        match self.flags {
            _ if is_negative => "-",
            Flags { plus: true, .. } => "+",
            Flags { space: true, .. } => " ",
            _ => "",
        }
    }

    fn cased(self, digits: String) -> String {
        if self.verb.is_ascii_uppercase() {
            digits.to_ascii_uppercase()
        } else {
            digits
        }
    }

    /// Shortens `text` to as many characters as the precision says.
    pub fn cut(self, text: &str) -> &str {
        let end = self
            .precision
            .and_then(|count| text.char_indices().nth(count));
        end.map_or(text, |(end, _)| &text[..end])
    }

    /// The width, if it is filled with zeros.
    fn zero_width(self) -> usize {
        self.width
            .filter(|_| self.flags.zero && !self.flags.minus)
            .unwrap_or(0)
    }

    fn spaced(mut self) -> Self {
        self.flags.zero = false;
        self
    }

    pub fn pad(self, out: &mut Text, body: &str) -> Result<()> {
        let gap = self
            .width
            .map_or(0, |width| width.saturating_sub(body.chars().count()));
        let parts = match (self.flags.minus, self.flags.zero) {
            (true, _) => [body, &" ".repeat(gap)],
            (false, true) => [&"0".repeat(gap), body],
            (false, false) => [&" ".repeat(gap), body],
        };
        parts.iter().try_for_each(|part| out.push(part))
    }
}
