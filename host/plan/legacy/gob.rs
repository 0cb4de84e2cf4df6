//! Turns a Go gob stream into JSON text: a struct into an object, bytes into hexadecimal, and a
//! nested stream into its value. Every length is checked against the input before it is used.

use std::collections::HashMap;
use std::fmt::Write;
use std::rc::Rc;

use crate::os::disk;
use crate::value::json;

const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 4_000_000;

/// A field's name is written again for every value, so a long one would multiply the input.
const MAX_NAME_BYTES: usize = 64;

const TRUNCATED: &str = "it is truncated";

// The ids of gob's predefined types.
const BOOL: i64 = 1;
const INT: i64 = 2;
const UINT: i64 = 3;
const FLOAT: i64 = 4;
const BYTES: i64 = 5;
const STRING: i64 = 6;
const INTERFACE: i64 = 8;

// The kinds of declared type, which are the fields of gob's `wireType`.
const ARRAY_KIND: usize = 0;
const SLICE_KIND: usize = 1;
const STRUCT_KIND: usize = 2;
const MAP_KIND: usize = 3;
const NESTED_KIND: usize = 4;

type Result<T> = std::result::Result<T, &'static str>;

#[derive(Clone)]
enum Type {
    List(i64),
    /// The quoted name and the type of each field.
    Struct(Rc<[(String, i64)]>),
    Map(i64),
    Nested,
}

struct Decoder<'a> {
    rest: &'a [u8],
    types: HashMap<i64, Type>,
    output: &'a mut Output,
}

#[derive(Default)]
struct Output {
    json: String,
    values: usize,
}

pub(super) fn to_json(stream: &[u8]) -> Result<String> {
    let mut output = Output::default();
    decode(stream, &mut output, 0)?;
    Ok(output.json)
}

fn decode(stream: &[u8], output: &mut Output, depth: usize) -> Result<()> {
    let mut decoder = Decoder {
        rest: stream,
        types: HashMap::new(),
        output,
    };
    decoder.length()?;
    let id = decoder.declarations()?;
    decoder.whole_value(id, depth)?;
    if decoder.rest.is_empty() {
        Ok(())
    } else {
        Err("it goes on after its end")
    }
}

impl<'a> Decoder<'a> {
    fn uint(&mut self) -> Result<u64> {
        let first = *self.rest.split_off_first().ok_or(TRUNCATED)?;
        match first {
            0..0x80 => Ok(first.into()),
            0xf8.. => {
                let bytes = self
                    .rest
                    .split_off(..256 - usize::from(first))
                    .ok_or(TRUNCATED)?;
                Ok(bytes
                    .iter()
                    .fold(0, |number, &byte| number << 8 | u64::from(byte)))
            }
            _ => Err("a number is too long"),
        }
    }

    fn int(&mut self) -> Result<i64> {
        let folded = self.uint()?;
        let half = (folded >> 1).cast_signed();
        Ok(if folded & 1 == 0 { half } else { !half })
    }

    /// Reads a count of bytes or of values. Each takes a byte at least, so the input bounds it.
    fn length(&mut self) -> Result<usize> {
        let length = self.uint()?;
        usize::try_from(length)
            .ok()
            .filter(|&length| length <= self.rest.len())
            .ok_or(TRUNCATED)
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.length()?;
        self.rest.split_off(..length).ok_or(TRUNCATED)
    }

    fn quoted(&mut self) -> Result<String> {
        Ok(json::quote(&String::from_utf8_lossy(self.bytes()?)))
    }

    /// Calls `read` with the index of each field of a struct.
    fn fields(&mut self, mut read: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        let mut next = 0_usize;
        while let delta @ 1.. = self.uint()? {
            next = next.saturating_add(usize::try_from(delta).unwrap_or(usize::MAX));
            read(self, next - 1)?;
        }
        Ok(())
    }

    /// Reads any declarations of types, and returns the type of the value that follows them.
    fn declarations(&mut self) -> Result<i64> {
        loop {
            let id = self.int()?;
            if id >= 0 {
                return Ok(id);
            }
            let mut declared = None;
            self.fields(|decoder, kind| {
                declared = Some(decoder.declaration(kind)?);
                Ok(())
            })?;
            self.types
                .insert(id.wrapping_neg(), declared.ok_or("a type is empty")?);
            // A declaration ends its message, even in the middle of a value.
            self.length()?;
        }
    }

    fn declaration(&mut self, kind: usize) -> Result<Type> {
        let mut ids = [0; 3];
        let mut fields = Vec::new();
        self.fields(|decoder, index| {
            match (kind, index) {
                (_, 0) => {
                    decoder.name_and_id()?;
                }
                (STRUCT_KIND, 1) => {
                    for _ in 0..decoder.length()? {
                        fields.push(decoder.name_and_id()?);
                    }
                }
                (_, 1 | 2) => ids[index] = decoder.int()?,
                _ => return Err("a type has an unknown part"),
            }
            Ok(())
        })?;

        match kind {
            ARRAY_KIND | SLICE_KIND => Ok(Type::List(ids[1])),
            STRUCT_KIND if fields.iter().all(|(name, _)| name.len() <= MAX_NAME_BYTES) => {
                Ok(Type::Struct(fields.into()))
            }
            MAP_KIND if ids[1] == STRING => Ok(Type::Map(ids[2])),
            NESTED_KIND => Ok(Type::Nested),
            _ => Err("it has a type that no plan has"),
        }
    }

    fn name_and_id(&mut self) -> Result<(String, i64)> {
        self.count()?;
        let mut name = json::quote("");
        let mut id = 0;
        self.fields(|decoder, index| {
            match index {
                0 => name = decoder.quoted()?,
                1 => id = decoder.int()?,
                _ => return Err("a type has an unknown part"),
            }
            Ok(())
        })?;
        Ok((name, id))
    }

    fn count(&mut self) -> Result<()> {
        self.output.values += 1;
        if self.output.values > MAX_VALUES {
            Err("it has more than 4 million values")
        } else {
            Ok(())
        }
    }

    /// At the top of a stream or an interface, all but a struct has a zero before it.
    fn whole_value(&mut self, id: i64, depth: usize) -> Result<()> {
        if !matches!(self.types.get(&id), Some(Type::Struct(_))) && self.uint()? != 0 {
            return Err("a value has no start");
        }
        self.value(id, depth)
    }

    fn value(&mut self, id: i64, depth: usize) -> Result<()> {
        self.count()?;
        if depth > MAX_DEPTH {
            return Err("it is nested more than 100 levels deep");
        }

        let text = match id {
            BOOL => (self.uint()? != 0).to_string(),
            INT => self.int()?.to_string(),
            UINT => self.uint()?.to_string(),
            FLOAT => Some(f64::from_bits(self.uint()?.swap_bytes()))
                .filter(|number| number.is_finite())
                .ok_or("a number is not finite")?
                .to_string(),
            BYTES => json::quote(&disk::hex(self.bytes()?)),
            STRING => self.quoted()?,
            INTERFACE if self.bytes()?.is_empty() => "null".to_owned(),
            INTERFACE => {
                let id = self.declarations()?;
                // This length may count only the value's first fragment, so it is skipped.
                self.length()?;
                return self.whole_value(id, depth + 1);
            }
            _ => {
                return self.composite(
                    self.types.get(&id).ok_or("a value has no type")?.clone(),
                    depth + 1,
                );
            }
        };
        self.output.json.push_str(&text);
        Ok(())
    }

    fn composite(&mut self, r#type: Type, depth: usize) -> Result<()> {
        let (open, close) = match r#type {
            Type::Nested => return decode(self.bytes()?, self.output, depth),
            Type::List(_) => ('[', ']'),
            Type::Struct(_) | Type::Map(_) => ('{', '}'),
        };

        self.output.json.push(open);
        let mut separator = "";
        let mut member = |decoder: &mut Self, key: Option<&str>, id| {
            let colon = if key.is_some() { ":" } else { "" };
            let _ = write!(
                decoder.output.json,
                "{}{}{colon}",
                std::mem::replace(&mut separator, ","),
                key.unwrap_or_default()
            );
            decoder.value(id, depth)
        };

        match r#type {
            Type::List(item) => {
                for _ in 0..self.length()? {
                    member(self, None, item)?;
                }
            }
            Type::Map(item) => {
                for _ in 0..self.length()? {
                    let key = self.quoted()?;
                    member(self, Some(&key), item)?;
                }
            }
            Type::Struct(fields) => self.fields(|decoder, index| {
                let (name, id) = fields.get(index).ok_or("a struct has an unknown field")?;
                member(decoder, Some(name), *id)
            })?,
            Type::Nested => {}
        }
        self.output.json.push(close);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Declares type 65 as a list of itself, and begins a value of it.
    const ENDLESS_LIST: &[u8] = &[1, 0xff, 0x81, 2, 2, 0xff, 0x82, 0, 0, 1, 0xff, 0x82, 0];

    #[test]
    fn depth_and_lengths_are_checked() {
        let nested = |depth| to_json(&[ENDLESS_LIST, &vec![1; depth], &[0]].concat());
        assert_eq!(nested(2).unwrap(), "[[[]]]");
        assert_eq!(
            nested(100_000),
            Err("it is nested more than 100 levels deep")
        );
        assert_eq!(
            to_json(&[ENDLESS_LIST, &[0xf8, 0x7f, 0, 0, 0, 0, 0, 0, 0]].concat()),
            Err(TRUNCATED)
        );
    }
}
