//! Results and messages as text for a person.

pub mod cases;
pub mod checks;
pub mod graph;
pub mod markdown;
pub mod messages;
pub mod outputs;
pub mod plan;
pub mod progress;
pub mod rendered;
#[cfg(feature = "providers")]
pub mod resource;
pub mod review;
#[cfg(feature = "providers")]
pub mod schema;
pub mod stacks;
pub mod step;

use tfbox::Json;
use tfbox::present::{MAX_NAME_WIDTH, SENSITIVE, visible};

/// Shows a value, or the mask for `None`, which stands for a secret.
fn value(value: Option<&Json>) -> String {
    value.map_or_else(|| SENSITIVE.to_owned(), |json| visible(json.as_str()))
}

/// Returns lines of `name = value`, with the signs in one column unless a name is very long.
fn aligned(indent: &str, rows: &[(String, String)]) -> String {
    let widths = rows.iter().map(|(name, _)| name.chars().count());
    let width = widths
        .filter(|&width| width <= MAX_NAME_WIDTH)
        .max()
        .unwrap_or_default();
    rows.iter()
        .map(|(name, value)| format!("{indent}{name:width$} = {value}\n"))
        .collect()
}
