//! Reads the format of `printf`, and gives each directive its arguments.

use super::directive::{Directive, Flags};
use crate::options::Missing;
use crate::result::Result;
use crate::text::Text;
use crate::value::Value;

const MAX_WIDTH: usize = 10_000;

pub fn printf(format: &str, values: &[Value], missing: Missing) -> Result<Text> {
    let mut out = Text::default();
    let mut reader = Reader {
        rest: format,
        values,
        next: 0,
        has_index: false,
    };
    while let Some((before, rest)) = reader.rest.split_once('%') {
        out.push(before)?;
        reader.rest = rest;
        match reader.directive()? {
            Directive { verb: '%', .. } => out.push("%")?,
            directive => directive.write(&mut out, reader.argument()?, missing, 0)?,
        }
    }

    if reader.next < values.len() && !reader.has_index {
        return Err("the format needs fewer arguments".into());
    }
    out.push(reader.rest)?;
    Ok(out)
}

struct Reader<'a> {
    rest: &'a str,
    values: &'a [Value],
    /// The index of the argument that is used next.
    next: usize,
    /// Whether a directive chose an argument by `[n]`, after which Go allows unused ones.
    has_index: bool,
}

impl<'a> Reader<'a> {
    /// Reads what follows a `%`.
    fn directive(&mut self) -> Result<Directive> {
        let signs = self.take("+-0 #");
        let mut flags = Flags {
            plus: signs.contains('+'),
            minus: signs.contains('-'),
            zero: signs.contains('0'),
            space: signs.contains(' '),
            sharp: signs.contains('#'),
        };
        let width = self.size()?;
        flags.minus |= width.is_some_and(i64::is_negative);
        let mut precision = None;
        if self.skip('.') {
            let size = self.size()?.unwrap_or(0);
            precision = Some(usize::try_from(size).map_err(|_| "a precision is negative")?);
        }
        self.index()?;

        let verb = self
            .rest
            .chars()
            .next()
            .ok_or("the format ends after a `%`")?;
        self.rest = &self.rest[verb.len_utf8()..];
        let width = width.map(|width| width.unsigned_abs() as usize);
        Ok(Directive::new(flags, width, precision, verb))
    }

    /// Reads a width or a precision, if one is next. A `*` takes it from the arguments.
    fn size(&mut self) -> Result<Option<i64>> {
        if self
            .rest
            .split_once(']')
            .is_some_and(|(_, after)| after.starts_with('*'))
        {
            self.index()?;
        }
        let size = match self.skip('*') {
            true => match self.argument()? {
                Value::Int(size, _) => *size,
                other => return Err(other.is_not("an integer for `*`")),
            },
            false => match self.take("0123456789") {
                "" => return Ok(None),
                digits => digits.parse().unwrap_or(i64::MAX),
            },
        };
        if size.unsigned_abs() > MAX_WIDTH as u64 {
            return Err(format!("a width or precision may be at most {MAX_WIDTH}"));
        }
        Ok(Some(size))
    }

    /// Reads `[n]`, if it is next.
    fn index(&mut self) -> Result<()> {
        if self.skip('[') {
            let number = self.take("0123456789").parse().unwrap_or(0);
            if !self.skip(']') || !(1..=self.values.len()).contains(&number) {
                return Err("the format has a `[n]` that names no argument".into());
            }
            self.next = number - 1;
            self.has_index = true;
        }
        Ok(())
    }

    fn argument(&mut self) -> Result<&'a Value> {
        self.next += 1;
        Ok(self
            .values
            .get(self.next - 1)
            .ok_or("the format needs more arguments")?)
    }

    fn skip(&mut self, sign: char) -> bool {
        self.rest
            .strip_prefix(sign)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// Takes the characters in `set` from the start of what is left.
    fn take(&mut self, set: &str) -> &'a str {
        let end = self
            .rest
            .find(|c| !set.contains(c))
            .unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(end);
        taken
    }
}
