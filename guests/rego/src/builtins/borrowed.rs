//! The built-ins of regorus that give what OPA's do.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use regorus::Value as Theirs;
use regorus::unstable::{BUILTINS, Expr, Ref, Source, Span};

use super::builtin::{Builtin, Implementation};
use crate::outcome::{self, Miss, OrUndefined, Outcome};
use crate::value::{Number, Object, Value};

const NAMES: &[&str] = &[
    "bits.and",
    "bits.lsh",
    "bits.negate",
    "bits.or",
    "bits.rsh",
    "bits.xor",
    "graph.reachable",
    "json.patch",
    "time.clock",
    "time.date",
    "time.diff",
    "time.now_ns",
    "time.parse_duration_ns",
    "time.weekday",
    "units.parse",
    "units.parse_bytes",
];

thread_local! {
    /// regorus wants each argument's source for its error messages, which are not shown.
    static SOURCES: OnceCell<Vec<Ref<Expr>>> = const { OnceCell::new() };
    /// The time stands still while policies are evaluated.
    static NOW: OnceCell<Outcome<Value>> = const { OnceCell::new() };
}

pub fn find(name: &str) -> Option<Builtin> {
    Some(Builtin {
        name: NAMES.iter().find(|&&other| other == name)?,
        arity: BUILTINS.get(name)?.1.into(),
        implementation: Implementation::Borrowed,
    })
}

/// Calls a built-in with arguments that are wholly shown.
pub fn call(name: &str, arguments: &[Value]) -> Outcome<Value> {
    let run = || {
        let arguments = outcome::all(arguments.iter().map(export))?;
        let (function, _) = BUILTINS.get(name).or_undefined()?;
        let result = SOURCES.with(|sources| {
            let sources = sources.get_or_init(blank_sources);
            function(
                sources[0].span(),
                &sources[..arguments.len()],
                &arguments,
                true,
            )
        });
        import(&result.or_undefined()?)
    };
    match name {
        "time.now_ns" => NOW.with(|now| now.get_or_init(run).clone()),
        // OPA writes a fraction here with ten places.
        "units.parse" => match run()?.number()? {
            Number::Text(text) if text.contains('.') => {
                let places = format!("{:.10}", text.parse::<f64>().or_undefined()?);
                Ok(Number::parse(&places).or_undefined()?.into())
            }
            whole => Ok(whole.clone().into()),
        },
        _ => run(),
    }
}

fn blank_sources() -> Vec<Ref<Expr>> {
    const MAX_ARITY: usize = 4;

    let span = Span {
        source: Source::from_contents(String::new(), " ".to_owned()).expect("it is short"),
        line: 1,
        col: 1,
        start: 0,
        end: 0,
    };
    let blank = Expr::Null {
        span,
        value: Theirs::Null,
        eidx: 0,
    };
    vec![Ref::new(blank); MAX_ARITY]
}

fn export(value: &Value) -> Outcome<Theirs> {
    Ok(match value {
        Value::Null => Theirs::Null,
        Value::Bool(truth) => Theirs::Bool(*truth),
        Value::Number(Number::Integer(integer)) => (*integer).into(),
        // regorus takes no `4.0` for a count.
        Value::Number(Number::Text(text)) if let Some(whole) = whole(text) => whole.into(),
        Value::Number(Number::Text(text)) => Theirs::from_numeric_string(text)
            .map_err(|_| Miss::error(format!("this built-in cannot take the number {text}")))?,
        Value::String(text) => Theirs::String(text.clone()),
        Value::Array(items) => outcome::all(items.iter().map(export))?.into(),
        Value::Set(members) => {
            BTreeSet::from_iter(outcome::all(members.iter().map(export))?).into()
        }
        Value::Object(object) => {
            let entries = object.entries().iter();
            let entries = entries.map(|(key, value)| Ok((export(key)?, export(value)?)));
            BTreeMap::from_iter(outcome::all(entries)?).into()
        }
        Value::Hidden(_) => return Err(value.doubt()),
    })
}

/// Reads a number whose fraction is all zeros.
fn whole(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.')?;
    whole
        .parse()
        .ok()
        .filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

fn import(value: &Theirs) -> Outcome<Value> {
    Ok(match value {
        Theirs::Null => Value::Null,
        Theirs::Bool(truth) => Value::Bool(*truth),
        Theirs::Number(number) => Number::parse(&number.format_decimal())
            .or_undefined()?
            .into(),
        Theirs::String(text) => Value::String(text.clone()),
        Theirs::Array(items) => outcome::all(items.iter().map(import))?.into(),
        Theirs::Set(members) => Value::set(outcome::all(members.iter().map(import))?),
        Theirs::Object(object) => {
            let entries = object
                .iter()
                .map(|(key, value)| Ok((import(key)?, import(value)?)));
            Object::new(outcome::all(entries)?).into()
        }
        Theirs::Undefined => return Err(Miss::Undefined),
    })
}
