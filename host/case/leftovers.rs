//! Looks through a masked recording for the secrets that masking cannot find.

use std::collections::HashMap;

use crate::sandbox::{Part, Parts, Transcript};
use crate::secret::{MASK, Secrets};
use crate::value::json::Node;
use crate::{Json, printable};

/// What may stand between a name, its `=` or `:`, and its value.
const FILLER: [char; 4] = [' ', '\t', '"', '\''];

/// Whether the recording still holds a secret: one that is too short to mask, split by terminal
/// escapes, or among bytes that are not text.
pub(super) fn are_in(document: &Json, transcript: &Transcript, secrets: &Secrets) -> bool {
    let node_at = |path: &[&str]| {
        path.iter()
            .try_fold(document.node(), |node, key| node.member(key))
    };
    let tables = [
        &["config"][..],
        &["input", "variables"],
        &["expected", "variables"],
        &["expected", "outputs"],
        &["expected", "backend", "settings"],
    ];
    let mut values = tables
        .into_iter()
        .filter_map(node_at)
        .flat_map(Node::members);

    values.any(|(_, value)| secrets.are_in(value))
        || document
            .node()
            .texts()
            .any(|(text, _)| secrets.are_in_bytes(printable(&text).as_bytes()))
        || binary_parts(transcript).any(|bytes| secrets.are_in_bytes(bytes))
}

/// Returns a name that an answer assigns to, as variables files do, with no mask for its value.
/// That value was overridden, or is written in a way that tfbox does not know.
pub(super) fn assigned_in_clear<'a>(
    document: &Json,
    transcript: &Transcript,
    names: &'a [String],
) -> Option<&'a String> {
    let names: HashMap<_, _> = names
        .iter()
        .map(|name| (name.to_lowercase(), name))
        .collect();
    let texts = document
        .node()
        .member("call")
        .filter(|_| !names.is_empty())?
        .texts()
        .map(|(text, _)| text);

    texts
        .chain(binary_parts(transcript).map(|bytes| String::from_utf8_lossy(bytes)))
        .find_map(|text| {
            text.match_indices(['=', ':']).find_map(|(at, _)| {
                let key = key_at_end(&text[..at])?;
                let name = names.get(key.trim_start_matches("tf_var_"))?;
                (!is_masked_value(&text[at + 1..])).then_some(*name)
            })
        })
}

/// The name with which `text` ends, in lower case.
fn key_at_end(text: &str) -> Option<String> {
    let key = text
        .trim_end()
        .trim_end_matches(FILLER)
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
        .next()?;
    Some(key.to_lowercase())
}

/// Whether the value with which `text` begins is the mask and nothing more.
fn is_masked_value(text: &str) -> bool {
    let Some(rest) = text.trim_start_matches(FILLER).strip_prefix(MASK) else {
        return false;
    };
    let rest = rest.trim_start_matches([' ', '\t']);
    // In a reply's JSON, the end of a line is escaped.
    let next = rest
        .strip_prefix("\\n")
        .map_or(rest.chars().next(), |_| Some('\n'));
    next.is_none_or(|next| "\"',}#\r\n".contains(next))
}

/// The bytes in the calls and the written files that are not text.
fn binary_parts(transcript: &Transcript) -> impl Iterator<Item = &[u8]> {
    let exchanges = transcript.exchanges.as_deref().unwrap_or_default();
    let parts = exchanges.iter().flat_map(|(request, reply)| {
        let answer = reply.iter().flat_map(Parts::values);
        request.arguments.values().chain(answer)
    });
    let exchanged = parts.filter_map(|part| match part {
        Part::Bytes(bytes) => Some(&bytes[..]),
        Part::Text(_) | Part::Texts(_) | Part::Status(_) => None,
    });

    let written = transcript.files.values().map(Vec::as_slice);
    exchanged
        .chain(written)
        .chain(transcript.requests.iter().map(|request| &*request.body))
        .filter(|bytes| str::from_utf8(bytes).is_err())
}
