//! Which types a run can need. Any word of its code may be one, and so is each `type` in its state and
//! its plan. That is too many rather than too few, and needs no knowledge of the language.

use std::collections::BTreeSet;
use std::path::PathBuf;

use aho_corasick::AhoCorasick;

use super::Schemas;
use crate::os::disk;
use crate::terraform::Cli;
use crate::{Error, ErrorKind, Event, LogLevel};

/// How the CLIs say that the module has something which its schemas lack, in lower case.
const NOT_IN_SCHEMA: [&str; 10] = [
    "no schema",
    "missing schema",
    "does not support",
    "invalid resource type",
    "missing required argument",
    "unsupported argument",
    "unsupported block type",
    "attributes is required",
    "unknown provider function",
    "function not found in provider",
];

/// No type has a longer name.
const MAX_NAME_BYTES: usize = 200;

/// The words in these files. `None` if one cannot be read.
pub(super) fn words_in(files: &[PathBuf]) -> Option<BTreeSet<String>> {
    let mut words = BTreeSet::new();
    for file in files {
        let content = disk::read(file, disk::MAX_TEXT_BYTES).ok()?;
        for word in content.split(|&byte| !is_in_name(byte)) {
            add(&mut words, word);
        }
    }
    Some(words)
}

/// Adds each string in `json` that is the value of a member `type`.
fn add_types_in(json: &[u8], types: &mut BTreeSet<String>) {
    let keys = AhoCorasick::new([r#""type""#]).expect("the pattern is fixed");
    for key in keys.find_iter(json) {
        let value = json[key.end()..].trim_ascii_start().strip_prefix(b":");
        if let Some(text) = value.and_then(|value| value.trim_ascii_start().strip_prefix(b"\"")) {
            add(
                types,
                text.split(|&byte| !is_in_name(byte))
                    .next()
                    .unwrap_or_default(),
            );
        }
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-') || !byte.is_ascii()
}

fn add(names: &mut BTreeSet<String>, name: &[u8]) {
    if let Ok(name) = str::from_utf8(name)
        && name.len() <= MAX_NAME_BYTES
        && !names.contains(name)
    {
        names.insert(name.to_owned());
    }
}

impl Cli {
    /// Cuts the schemas down to the types of the code and the state, unless that is done. If the state
    /// cannot be read, they stay whole.
    pub(in crate::terraform) async fn learn_types_in_state(&self) {
        let is_whole = matches!(*self.relay.schemas(), Schemas::Whole);
        if is_whole
            && self.relay.words.is_some()
            && let Ok(state) = self.pull_state(true).await
        {
            self.learn_types_in(&state);
        }
    }

    /// Cuts the schemas down to the types of the code, of `json`, and those that were learnt before.
    pub(in crate::terraform) fn learn_types_in(&self, json: &[u8]) {
        let Some(words) = &self.relay.words else {
            return;
        };
        let mut schemas = self.relay.schemas();
        if matches!(*schemas, Schemas::Whole) {
            *schemas = Schemas::Of(words.clone());
        }
        if let Schemas::Of(types) = &mut *schemas {
            add_types_in(json, types);
        }
    }

    /// Whether [`doubts_schemas`](Self::doubts_schemas) may yet have a command run again.
    pub(in crate::terraform) fn may_doubt_schemas(&self) -> bool {
        !self.relay.providers.is_empty() && !self.relay.asks_for_schemas()
    }

    /// As [`doubts_schemas`](Self::doubts_schemas), for a plan. Most providers have been asked for that.
    pub(in crate::terraform) fn doubts_schemas_of_plan(&self, error: &Error) -> bool {
        let mut providers = self.relay.providers.values();
        providers.any(|relayed| relayed.holds_anywhere) && self.doubts_schemas(error)
    }

    /// Whether a command that changes nothing should be run again after `error`, because the cache's
    /// schemas may be at fault. From then on, the providers themselves are asked.
    pub(in crate::terraform) fn doubts_schemas(&self, error: &Error) -> bool {
        let printed = error.cli_failure().map_or("", |failure| &failure.printed);
        let printed = printed
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase();
        let is_doubted = self.may_doubt_schemas()
            && *error.kind() == ErrorKind::Cli
            && NOT_IN_SCHEMA.iter().any(|words| printed.contains(words));
        if is_doubted {
            self.relay.ask_for_schemas();
            self.reporter.emit(Event::CliLog {
                level: LogLevel::Info,
                message:
                    "Something is not in the cached schemas, so the providers are asked for theirs."
                        .to_owned(),
            });
        }
        is_doubted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_found_however_the_json_is_laid_out() {
        let json = br#"{"type":"aws_vpc","a":{"type" :
            "aws-x"},"b":["type"],"c":{"type":["list"]},"type":"cut"#;
        let mut types = BTreeSet::new();
        add_types_in(json, &mut types);
        assert_eq!(Vec::from_iter(types), ["aws-x", "aws_vpc", "cut"]);
    }
}
