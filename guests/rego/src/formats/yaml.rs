//! YAML, as OPA reads it: the first document, with anchors and merge keys, turned into JSON.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, Tag};

pub use super::yaml_scalar::Booleans;
use super::yaml_scalar::resolve;
use crate::strconv;
use crate::value::{Object, Value};

const MAX_DEPTH: usize = 200;

pub fn read(text: &str, booleans: Booleans) -> Result<Value, String> {
    let mut reader = Reader {
        events: &mut Parser::new_from_str(text),
        anchors: BTreeMap::new(),
        booleans,
    };
    loop {
        match reader.next()? {
            Event::StreamEnd { .. } => return Ok(Value::Null),
            event if event.is_node() => return reader.node(event, 0),
            _ => {}
        }
    }
}

struct Reader<'a, 'text> {
    events: &'a mut dyn Iterator<Item = Result<(Event<'text>, Span), ScanError>>,
    anchors: BTreeMap<usize, Value>,
    booleans: Booleans,
}

impl<'text> Reader<'_, 'text> {
    fn next(&mut self) -> Result<Event<'text>, String> {
        let event = self.events.next().ok_or("the document ends early")?;
        Ok(event.map_err(|error| error.to_string())?.0)
    }

    /// Reads the node that begins with `event`.
    fn node(&mut self, event: Event<'text>, depth: usize) -> Result<Value, String> {
        let value = match &event {
            _ if depth > MAX_DEPTH => return Err("the document is nested too deeply".into()),
            Event::Alias { anchor_id, .. } => {
                let anchored = self.anchors.get(anchor_id).cloned();
                return anchored.ok_or_else(|| "an anchor contains itself".into());
            }
            Event::Scalar { value, style, .. } => self.scalar(value, *style, event.tag())?,
            Event::SequenceStart { .. } => self.sequence(depth + 1)?,
            Event::MappingStart { .. } => self.mapping(depth + 1)?,
            _ => return Err("a value is missing".into()),
        };
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
        match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
            None if matches!(style, ScalarStyle::Plain { .. }) => resolve(text, self.booleans),
            Some(Some(name)) if name == "binary" => {
                let bytes = BASE64.decode(text.replace('\n', "").as_bytes());
                Ok((*String::from_utf8_lossy(&bytes.map_err(|error| error.to_string())?)).into())
            }
            Some(Some(name)) if ["bool", "int", "float", "null"].contains(&&*name) => {
                match (&*name, resolve(text, self.booleans)?) {
                    ("bool", value @ Value::Bool(_))
                    | ("int" | "float", value @ Value::Number(_))
                    | ("null", value @ Value::Null) => Ok(value),
                    _ => Err(format!("a value does not fit its tag `!!{name}`")),
                }
            }
            _ => Ok(text.into()),
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    /// Later entries replace earlier ones. In Go that also holds for those of a merge key.
    fn mapping(&mut self, depth: usize) -> Result<Value, String> {
        let mut entries = Vec::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(Object::new(entries).into());
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.node(event, depth)?;
            let event = self.next()?;
            let value = self.node(event, depth)?;

            if !is_merge {
                entries.push((key_text(key)?, value));
                continue;
            }
            let sources = value.array().unwrap_or(std::slice::from_ref(&value));
            for source in sources.iter().rev() {
                let source = source
                    .object()
                    .map_err(|_| "`<<` needs a map, or a list of maps")?;
                entries.extend_from_slice(source.entries());
            }
        }
    }
}

/// JSON's keys are strings, so `on` becomes `"true"`.
fn key_text(key: Value) -> Result<Value, String> {
    match &key {
        Value::String(_) => Ok(key),
        Value::Number(number) if number.to_i64().is_none() => {
            let short = (number.to_f64() as f32).to_string().parse();
            Ok(strconv::general(short.unwrap_or(f64::NAN), None).into())
        }
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string().into()),
        _ => Err("a key must be a string, a number or a boolean".into()),
    }
}
