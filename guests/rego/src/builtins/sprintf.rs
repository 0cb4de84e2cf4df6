//! Go's `fmt.Sprintf` on what OPA hands it, with its complaints such as `%!d(string=a)`, since they
//! are part of the messages that conftest prints.

use data_encoding::HEXLOWER;
use num_bigint::{BigInt, Sign};

use crate::outcome::{Miss, Outcome};
use crate::strconv;
use crate::value::Value;

/// The largest width or precision.
const MAX_SIZE: usize = 10_000;

/// OPA turns every value but a number into a string first.
enum Operand {
    Integer(BigInt),
    Float(f64),
    Text(String),
}

/// A `%` and what follows it.
#[derive(Clone, Default)]
struct Directive {
    flags: String,
    width: Option<usize>,
    precision: Option<usize>,
    verb: char,
}

struct Printer<'a> {
    /// What is left of the format.
    rest: &'a str,
    operands: Vec<Operand>,
    /// The index of the operand that is used next.
    next: usize,
    /// Whether the format has chosen an operand, as `%[2]v` does.
    has_indexes: bool,
}

pub fn sprintf(format: &str, values: &[Value]) -> Outcome<String> {
    let mut printer = Printer {
        rest: format,
        operands: values.iter().map(Operand::new).collect(),
        next: 0,
        has_indexes: false,
    };
    let mut text = String::new();
    while let Some((before, directive)) = printer.rest.split_once('%') {
        text += before;
        printer.rest = directive;
        printer.has_indexes = false;
        text += &printer.print_directive().ok_or_else(|| {
            let length = directive.len() - printer.rest.len();
            Miss::error(format!(
                "`sprintf` does not support `%{}` here",
                &directive[..length]
            ))
        })?;
    }
    text += printer.rest;

    let extra = &printer.operands[printer.next..];
    if !printer.has_indexes && !extra.is_empty() {
        let described = extra
            .iter()
            .filter_map(|it| Directive::default().describe(it));
        text += &format!("%!(EXTRA {})", Vec::from_iter(described).join(", "));
    }
    Ok(text)
}

impl Operand {
    fn new(value: &Value) -> Self {
        let text = value.to_plain_string();
        match (value.number(), text.parse()) {
            (Ok(_), Ok(integer)) => Self::Integer(integer),
            (Ok(number), _) if number.to_f64().is_finite() => Self::Float(number.to_f64()),
            _ => Self::Text(text),
        }
    }

    fn type_name(&self) -> &'static str {
        match self {
            Self::Integer(integer) if i64::try_from(integer).is_ok() => "int",
            Self::Integer(_) => "*big.Int",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
        }
    }
}

impl<'a> Printer<'a> {
    /// Reads what follows a `%`, and prints it. `None` if tfbox cannot tell what Go would print.
    fn print_directive(&mut self) -> Option<String> {
        let mut directive = Directive {
            flags: self.take_any("#+-0 ").to_owned(),
            ..Directive::default()
        };
        if let Some(width) = self.size()? {
            directive.flags += if width < 0 { "-" } else { "" };
            directive.width = Some(width.unsigned_abs());
        }
        if self.rest.len() > 1 && self.take('.') {
            directive.precision = Some(self.size()?.unwrap_or(0).try_into().ok()?);
        }
        self.index()?;

        let Some(verb) = self.rest.chars().next() else {
            return Some("%!(NOVERB)".to_owned());
        };
        self.take(verb);
        directive.verb = verb;
        match self.operands.get(self.next) {
            _ if verb == '%' => Some("%".to_owned()),
            None => Some(format!("%!{verb}(MISSING)")),
            Some(operand) => {
                self.next += 1;
                directive.print(operand)
            }
        }
    }

    fn take(&mut self, wanted: char) -> bool {
        let rest = self.rest.strip_prefix(wanted);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn take_any(&mut self, set: &str) -> &'a str {
        let rest = self.rest.trim_start_matches(|c| set.contains(c));
        let taken = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        taken
    }

    /// Reads a choice of operand such as `[2]`, if one is there.
    fn index(&mut self) -> Option<()> {
        if self.take('[') {
            let position: usize = self.take_any("0123456789").parse().ok()?;
            self.next = position
                .checked_sub(1)
                .filter(|&it| it < self.operands.len())?;
            self.has_indexes = true;
            let is_closed = self.take(']');
            let is_size_next = self
                .rest
                .starts_with(|c: char| c.is_ascii_digit() || c == '.');
            return (is_closed && !is_size_next).then_some(());
        }
        Some(())
    }

    /// Reads a width or a precision, if one is there. With `*` it is an operand.
    fn size(&mut self) -> Option<Option<isize>> {
        self.index()?;
        let size: isize = if self.take('*') {
            let Operand::Integer(size) = self.operands.get(self.next)? else {
                return None;
            };
            self.next += 1;
            size.try_into().ok()?
        } else {
            match self.take_any("0123456789") {
                "" => return Some(None),
                digits => digits.parse().ok()?,
            }
        };
        (size.unsigned_abs() <= MAX_SIZE).then_some(Some(size))
    }
}

impl Directive {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn print(mut self, operand: &Operand) -> Option<String> {
        if self.verb == 'v' {
            // With `%v`, these two flags ask for Go's own syntax.
            if self.has('#') && matches!(operand, Operand::Text(_)) {
                self.verb = 'q';
                self.flags.retain(|flag| flag != '#');
            }
            self.flags.retain(|flag| flag != '+');
        }

        let is_big = operand.type_name() == "*big.Int";
        match (operand, self.verb) {
            (_, 'T') => Some(self.pad("", self.cut(operand.type_name()))),
            (Operand::Text(_), 'q' | 'x' | 'X') | (Operand::Float(_), _) if self.has('#') => None,
            (Operand::Text(text), 'v' | 's') => Some(self.pad("", self.cut(text))),
            (Operand::Text(text), 'q') if text.is_ascii() || !self.has('+') => {
                Some(self.pad("", &strconv::quote(self.cut(text))))
            }
            (Operand::Text(text), 'x' | 'X') if self.precision.is_none() && !self.has(' ') => {
                Some(self.pad("", &self.cased(HEXLOWER.encode(text.as_bytes()))))
            }
            (Operand::Integer(integer), 'v' | 'd' | 'b' | 'o' | 'x' | 'X') => self.integer(integer),
            (Operand::Integer(integer), 's') if is_big => self.integer(integer),
            _ if is_big => None,
            (Operand::Integer(code), 'c') => {
                let character = u32::try_from(code).ok().and_then(char::from_u32);
                Some(self.pad("", &character.unwrap_or('\u{fffd}').to_string()))
            }
            (Operand::Integer(code), 'q') if !self.has('+') => {
                Some(self.pad("", &quote_character(code)))
            }
            (Operand::Float(float), 'v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => {
                Some(self.float(*float))
            }
            (Operand::Text(_), 'q' | 'x' | 'X')
            | (Operand::Integer(_), 'O' | 'U' | 'q')
            | (Operand::Float(_), 'b' | 'x' | 'X')
            | (_, 'w') => None,
            (_, verb) => Some(format!("%!{verb}({})", self.describe(operand)?)),
        }
    }

    /// An operand's type and value, for a complaint. The flags and sizes still hold.
    fn describe(&self, operand: &Operand) -> Option<String> {
        let plain = Self {
            verb: 'v',
            ..self.clone()
        };
        let value = match operand {
            Operand::Integer(integer) => plain.integer(integer)?,
            Operand::Float(float) => plain.float(*float),
            Operand::Text(text) => plain.pad("", plain.cut(text)),
        };
        Some(format!("{}={value}", operand.type_name()))
    }

    fn integer(&self, integer: &BigInt) -> Option<String> {
        let (radix, prefix) = match self.verb {
            'b' => (2, "0b"),
            'o' if self.has('#') => return None,
            'o' => (8, ""),
            'x' | 'X' => (16, "0x"),
            _ => (10, ""),
        };
        let sign = self.sign(integer.sign() == Sign::Minus);
        let least = match self.precision {
            Some(precision) => precision,
            None if self.has('0') && !self.has('-') => {
                self.width.unwrap_or(0).saturating_sub(sign.len())
            }
            None => 1,
        };

        let digits = integer.magnitude().to_str_radix(radix);
        let zeros = "0".repeat(least.saturating_sub(digits.len()));
        let prefix = if self.has('#') { prefix } else { "" };
        let text = match (self.precision, integer.sign()) {
            (Some(0), Sign::NoSign) => String::new(),
            _ => self.cased([sign, prefix, &zeros, &digits].concat()),
        };
        let spaced = Self {
            flags: self.flags.replace('0', ""),
            ..self.clone()
        };
        Some(spaced.pad("", &text))
    }

    fn float(&self, float: f64) -> String {
        let size = float.abs();
        let places = self.precision.unwrap_or(6);
        let digits = match self.verb {
            'f' | 'F' => format!("{size:.places$}"),
            'e' | 'E' => strconv::scientific(size, Some(places)),
            _ => strconv::general(size, self.precision),
        };
        self.pad(self.sign(float.is_sign_negative()), &self.cased(digits))
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match is_negative {
            true => "-",
            false if self.has('+') => "+",
            false if self.has(' ') => " ",
            false => "",
        }
    }

    fn cased(&self, digits: String) -> String {
        if self.verb.is_ascii_uppercase() {
            digits.to_ascii_uppercase()
        } else {
            digits
        }
    }

    /// Shortens `text` to as many characters as the precision says.
    fn cut<'t>(&self, text: &'t str) -> &'t str {
        let end = self
            .precision
            .and_then(|count| text.char_indices().nth(count));
        end.map_or(text, |(end, _)| &text[..end])
    }

    fn pad(&self, sign: &str, body: &str) -> String {
        let gap = self.width.map_or(0, |width| {
            width.saturating_sub(sign.len() + body.chars().count())
        });
        match (self.has('-'), self.has('0')) {
            (true, _) => [sign, body, &" ".repeat(gap)].concat(),
            (false, true) => [sign, &"0".repeat(gap), body].concat(),
            (false, false) => [&" ".repeat(gap), sign, body].concat(),
        }
    }
}

/// `%q` takes an integer for a character's code.
fn quote_character(code: &BigInt) -> String {
    match u32::try_from(code)
        .ok()
        .and_then(char::from_u32)
        .unwrap_or('\u{fffd}')
    {
        '"' => "'\"'".to_owned(),
        '\'' => r"'\''".to_owned(),
        character => strconv::quote(&character.to_string()).replace('"', "'"),
    }
}
