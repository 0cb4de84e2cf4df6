//! Writes any value by one directive.

use crate::objects::Object;
use crate::options::Missing;
use crate::result::Result;
use crate::text::Text;
use crate::value::{IntType, Value, deeper};

const NIL: &str = "cannot print a missing key or null; use `default`, or set `missing = \"print\"`";

/// A `%` and what follows it.
#[derive(Clone, Copy, PartialEq)]
pub struct Directive {
    pub flags: Flags,
    pub width: Option<usize>,
    pub precision: Option<usize>,
    pub verb: char,
    /// `%#v`, which writes a value as Go's source would.
    pub as_source: bool,
    /// `%+v`, which names the fields of a struct.
    names_fields: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Flags {
    pub plus: bool,
    pub minus: bool,
    pub zero: bool,
    pub space: bool,
    pub sharp: bool,
}

impl Directive {
    pub fn new(
        mut flags: Flags,
        width: Option<usize>,
        precision: Option<usize>,
        verb: char,
    ) -> Self {
        let as_source = verb == 'v' && std::mem::take(&mut flags.sharp);
        let names_fields = verb == 'v' && std::mem::take(&mut flags.plus);
        Self {
            flags,
            width,
            precision,
            verb,
            as_source,
            names_fields,
        }
    }

    pub fn bare(verb: char) -> Self {
        Self::new(Flags::default(), None, None, verb)
    }

    pub fn write(
        self,
        out: &mut Text,
        value: &Value,
        missing: Missing,
        depth: usize,
    ) -> Result<()> {
        let is_bare = self == Self::bare(self.verb);
        let takes_text = !self.as_source && "vsqxX".contains(self.verb);
        match (value, self.verb) {
            (Value::Missing | Value::Null, 'T') => self.pad(out, "<nil>"),
            (_, 'T') => self.pad(out, self.cut(value.type_name()?)),
            (Value::Missing | Value::Null, _) if missing == Missing::Error => Err(NIL.into()),
            (Value::Null, _) if depth > 0 && self.as_source => out.push("interface {}(nil)"),
            (Value::Null, _) if depth > 0 => out.push("<nil>"),
            (Value::Missing | Value::Null, 'v') => self.pad(out, "<nil>"),
            (Value::Secret(text), 'v' | 's') if is_bare => out.append(text),
            (Value::Digits(digits), 'v') if is_bare => out.push(digits),
            (Value::Digits(digits), 'd') if is_bare && !digits.contains(['.', 'e', 'E']) => {
                out.push(digits)
            }
            (Value::Bool(truth), 'v' | 't') => self.pad(out, &truth.to_string()),
            (Value::String(text), 'v' | 's' | 'q' | 'x' | 'X') => self.text(out, text),
            (Value::Bytes(bytes), 'x' | 'X') => self.hexadecimal(out, bytes),
            (Value::Bytes(_), _) => value.as_text().map(drop),
            (Value::Int(int, int_type), _)
                if takes_text && let Some(name) = int_type.spell(*int) =>
            {
                self.text(out, &name)
            }
            (Value::Int(int, IntType::Byte | IntType::Uint64), 'v') if self.as_source => {
                let flags = Flags {
                    sharp: true,
                    ..self.flags
                };
                Self {
                    flags,
                    verb: 'x',
                    ..self
                }
                .integer(out, *int)
            }
            (Value::Int(int, _), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X') => {
                self.integer(out, *int)
            }
            (Value::Int(code, _), 'c' | 'q' | 'U') => self.character(out, *code),
            (Value::Float(float), 'v' | 'f' | 'F' | 'e' | 'E' | 'g' | 'G') => {
                self.float(out, *float)
            }
            (Value::Object(object), _) if takes_text => match &**object {
                Object::Certificate(pair) => {
                    for (before, name, field) in
                        [("{", "Cert:", &pair.cert), (" ", "Key:", &pair.key)]
                    {
                        out.push(before)?;
                        out.push(if self.names_fields { name } else { "" })?;
                        self.text(out, field)?;
                    }
                    out.push("}")
                }
                _ => self.text(out, &object.text()),
            },
            (Value::List(list), _) if list.is_nil && self.as_source => {
                out.push(&format!("{}(nil)", list.type_name))
            }
            (Value::Map(map), _) if map.is_nil && self.as_source => {
                out.push(&format!("{}(nil)", map.type_name))
            }
            (Value::List(list), _) => {
                let mut items = list.items().iter().map(|item| (None, item));
                self.group(out, [list.type_name, "["], &mut items, missing, depth)
            }
            (Value::Map(map), _) => {
                let entries = map.entries.borrow();
                let mut entries = entries.iter().map(|(key, item)| (Some(key.as_str()), item));
                self.group(out, [map.type_name, "map["], &mut entries, missing, depth)
            }
            (_, verb) => Err(value.is_not(&format!("a value that `%{verb}` can print"))),
        }
    }

    fn group(
        self,
        out: &mut Text,
        [type_name, open]: [&str; 2],
        members: &mut dyn Iterator<Item = (Option<&str>, &Value)>,
        missing: Missing,
        depth: usize,
    ) -> Result<()> {
        let [name, open, separator, close] = match self.as_source {
            true => [type_name, "{", ", ", "}"],
            false => ["", open, " ", "]"],
        };
        out.push(name)?;
        out.push(open)?;
        for (index, (key, item)) in members.enumerate() {
            out.push(if index > 0 { separator } else { "" })?;
            if let Some(key) = key {
                self.write(out, &key.into(), missing, depth)?;
                out.push(":")?;
            }
            self.write(out, item, missing, deeper(depth)?)?;
        }
        out.push(close)
    }
}
