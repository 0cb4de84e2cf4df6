//! Reads `[env]`.

use std::collections::BTreeMap;

use super::entry::{Entry, Problem};
use super::{references, secrets};
use crate::Json;
use crate::report::Result;

/// The beginnings of the names that tfbox itself must know the values of, each with what to use instead.
const RESERVED: [(&str, &str); 7] = [
    ("TF_VAR_", "set the variable under `[vars]`"),
    ("TF_WORKSPACE", "use `--workspace`"),
    (
        "TF_CLI_ARGS",
        "use tfbox's own flags, or set it where you run tfbox",
    ),
    ("TF_DATA_DIR", "set it where you run tfbox"),
    ("TF_PLUGIN_CACHE_DIR", "set it where you run tfbox"),
    ("TF_CLI_CONFIG_FILE", "set it where you run tfbox"),
    ("TFBOX_", "set it where you run tfbox"),
];

/// Merges one file's table into `variables`.
pub(super) fn add(
    table: &Entry<'_>,
    variables: &mut BTreeMap<String, Json>,
) -> Result<(), Problem> {
    for entry in table.members()? {
        if !secrets::is_environment_name(entry.key) {
            return Err(entry.problem("is not the name of an environment variable"));
        }
        if let Some((_, remedy)) = RESERVED
            .iter()
            .find(|(start, _)| entry.key.starts_with(start))
        {
            return Err(entry
                .problem("would reach the CLI without tfbox knowing")
                .with_help(*remedy));
        }

        let value = entry.json()?;
        if value.node().is_list() || value.node().is_object() || value.to_text().contains('\0') {
            return Err(entry.problem("must be a string, a number or a boolean, with no NUL"));
        }
        if !references::variables_in(&value).is_empty() {
            return Err(entry
                .problem("cannot refer to a variable, since it is needed before they are known"));
        }
        variables.insert(entry.key.to_owned(), value);
    }
    Ok(())
}
