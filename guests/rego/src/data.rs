//! The policies' `data`, apart from their own rules.

use tfbox_sdk::{Result, Values, fs};

use crate::formats::json;
use crate::formats::yaml::{self, Booleans};
use crate::outcome::Cause;
use crate::source;
use crate::value::{Hidden, Object, Type, Value};

/// Merges the JSON and YAML `files` and the config's `table`.
pub fn load(files: &[String], table: &Values) -> Result<Value> {
    let mut data = json::read(&serde_json::to_string(table)?)?;
    for path in files {
        let text = source::decode(path, &fs::read(path)?)?;
        let document = match path.to_ascii_lowercase().ends_with(".json") {
            true => json::read(&text).map_err(|error| error.to_string()),
            false => yaml::read(&text, Booleans::Wide),
        };
        data = match document.map_err(|problem| format!("{path}: {problem}"))? {
            Value::Null => continue,
            document @ Value::Object(_) => data.merge(&document).map_err(|_| {
                format!("{path}: this gives another value to a key that `data` has already")
            })?,
            _ => return Err(format!("{path}: a data file must hold an object").into()),
        };
    }

    // conftest puts the name of the file that it tests here.
    let mut object = data.into_object().unwrap_or_else(|_| Object::default());
    if object.get(&"conftest".into()).is_none() {
        let cause = Cause::new("tfbox has no `data.conftest`");
        object.insert("conftest".into(), Hidden::new(cause, Type::Object).into());
        object.unlist(&["conftest"]);
    }
    Ok(object.into())
}
