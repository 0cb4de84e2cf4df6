//! Finds the policy files.

use tfbox_sdk::{Result, fs};

use super::policy::Policy;
use crate::source;

/// Reads and parses each file in `paths`, and the policies in each directory there.
pub fn load(paths: &[String]) -> Result<Vec<Policy>> {
    let is_rego = |path: &str| path.to_ascii_lowercase().ends_with(".rego");
    let mut files = Vec::new();
    for path in paths {
        let mut listed = if is_rego(path) {
            vec![path.clone()]
        } else {
            fs::list(path)?
        };
        listed.retain(|file| file == path || (is_rego(file) && !file.ends_with("_test.rego")));
        if listed.is_empty() {
            return Err(
                format!("there is no `.rego` file in `{path}` that `allow.read` matches").into(),
            );
        }
        files.extend(listed);
    }

    files.sort();
    files.dedup();
    let parse = |path: &String| {
        Ok(Policy::parse(
            path,
            &source::decode(path, &fs::read(path)?)?,
        )?)
    };
    files.iter().map(parse).collect()
}
