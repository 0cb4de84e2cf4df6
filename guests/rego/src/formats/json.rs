//! JSON, as Go's `encoding/json` reads and writes it.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::value::{Number, Object, Value};

/// `serde_json` hands over a number's text as an object with this one key.
const NUMBER_KEY: &str = "$serde_json::private::Number";

pub fn is_valid(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

pub fn read(text: &str) -> serde_json::Result<Value> {
    read_with(text, &|text| text.into())
}

/// Reads `text`, and lets `string` make the value of each string that is not a key.
pub fn read_with(text: &str, string: &dyn Fn(&str) -> Value) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let value = Reader(string).deserialize(&mut deserializer)?;
    deserializer.end().map(|()| value)
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a dyn Fn(&str) -> Value);

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Value, E> {
        Ok(integer.into())
    }

    fn visit_u64<E: de::Error>(self, integer: u64) -> Result<Value, E> {
        i64::try_from(integer).map_or_else(|_| number(&integer.to_string()), |it| Ok(it.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(self.0(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = access.next_key_seed(Reader(&|text| text.into()))? {
            if entries.is_empty() && matches!(key.text(), Ok(NUMBER_KEY)) {
                return number(&access.next_value::<String>()?);
            }
            entries.push((key, access.next_value_seed(self)?));
        }
        entries.shrink_to_fit();
        Ok(Object::new(entries).into())
    }
}

fn number<E: de::Error>(text: &str) -> Result<Value, E> {
    let number = Number::parse(text).ok_or_else(|| E::custom("a number is out of range"))?;
    Ok(number.into())
}

/// What goes at the start of each line, and once more for each level.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub prefix: &'a str,
    pub indent: &'a str,
}

/// Writes a value that is wholly shown. Without a layout it takes one line.
pub fn write(value: &Value, layout: Option<Layout<'_>>) -> String {
    let mut writer = Writer {
        text: layout.map_or("", |layout| layout.prefix).to_owned(),
        layout,
    };
    writer.value(value, 0);
    writer.text
}

struct Writer<'a> {
    text: String,
    layout: Option<Layout<'a>>,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) {
        match value {
            Value::String(text) => self.string(text),
            Value::Array(items) | Value::Set(items) => {
                self.collection(['[', ']'], items.iter().map(|item| (None, item)), depth)
            }
            Value::Object(object) => {
                let name =
                    |key: &Value| key.text().map_or_else(|_| write(key, None), str::to_owned);
                let entries = object.entries().iter();
                let sorted = BTreeMap::from_iter(entries.map(|(key, it)| (Some(name(key)), it)));
                self.collection(['{', '}'], sorted.into_iter(), depth)
            }
            scalar => self.text += &scalar.to_string(),
        }
    }

    fn collection<'v>(
        &mut self,
        [open, close]: [char; 2],
        members: impl ExactSizeIterator<Item = (Option<String>, &'v Value)>,
        depth: usize,
    ) {
        let count = members.len();
        self.text.push(open);
        for (index, (key, member)) in members.enumerate() {
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.string(&key);
                self.text += if self.layout.is_some() { ": " } else { ":" };
            }
            self.value(member, depth + 1);
            if index + 1 < count {
                self.text.push(',');
            } else {
                self.new_line(depth);
            }
        }
        self.text.push(close);
    }

    fn new_line(&mut self, depth: usize) {
        if let Some(Layout { prefix, indent }) = self.layout {
            self.text.extend(["\n", prefix, &indent.repeat(depth)]);
        }
    }

    /// Go also escapes what would be unsafe in HTML.
    fn string(&mut self, text: &str) {
        for character in serde_json::Value::from(text).to_string().chars() {
            if matches!(character, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
                let _ = write!(self.text, "\\u{:04x}", u32::from(character));
            } else {
                self.text.push(character);
            }
        }
    }
}
