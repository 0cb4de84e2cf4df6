//! The ways in which a secret gets written down.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;

use crate::literal::quote;
use crate::value::{hcl_text, json};
use crate::{Json, printable};

const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Shorter pieces of base64 turn up in innocent text.
const MIN_BASE64_LENGTH: usize = 8;

/// An encoding that a step may ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Json,
    Base64,
    Url,
    Shell,
    Dotenv,
}

impl Encoding {
    pub const ALL: [Self; 5] = [
        Self::Json,
        Self::Base64,
        Self::Url,
        Self::Shell,
        Self::Dotenv,
    ];

    /// Encodes `value`. Returns `None` if it has a NUL that the encoding cannot hold.
    pub(super) fn apply(self, value: &Json) -> Option<String> {
        let text = value.to_text();
        match self {
            Self::Json => Some(quote::portable_json(value.as_str())),
            Self::Base64 => Some(STANDARD.encode(&*text)),
            Self::Url => Some(utf8_percent_encode(&text, URL_RESERVED).to_string()),
            Self::Shell => quote::shell(&text),
            Self::Dotenv => quote::dotenv(&text),
        }
    }
}

/// `text` as tfbox, the CLI and common functions would print it, less any outer quotes.
pub(super) fn encoded(text: &str) -> Vec<String> {
    let value = Json::string(text);
    let unquote = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let json = unquote(json::quote(text));
    let url = Encoding::Url.apply(&value).unwrap_or_default();
    // Terraform normalises every string.
    let normal: String = text.nfc().collect();

    let mut forms = vec![
        printable(text),
        text.to_uppercase(),
        text.to_lowercase(),
        unquote(hcl_text::string(text)),
        json.replace('<', r"\u003c")
            .replace('>', r"\u003e")
            .replace('&', r"\u0026"),
        hcl_text::escape_template(&json),
        hcl_text::escape_template(text),
        by_bytes(text),
        by_bytes(&normal),
        normal,
        url.replace("%20", "+"),
        url,
        json,
        STANDARD.encode(text),
    ];

    let quoted = [Encoding::Json, Encoding::Shell, Encoding::Dotenv];
    forms.extend(
        quoted
            .iter()
            .filter_map(|encoding| encoding.apply(&value))
            .map(unquote),
    );
    for core in within_base64(text) {
        forms.extend([core.replace('+', "-").replace('/', "_"), core]);
    }
    forms
}

/// Escapes `text` byte by byte, as Go's `time` package does when it quotes what it cannot parse.
fn by_bytes(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..0x80 => char::from(byte).into(),
        _ => format!("\\x{byte:02x}"),
    });
    escaped.collect()
}

/// What base64 shows of `text` when it is part of a longer input, at each of the three alignments.
pub(super) fn within_base64(text: &str) -> impl Iterator<Item = String> {
    (0..3_usize)
        .map(move |before| {
            let input = [&[0; 2][..before], text.as_bytes()].concat();
            let start = (before * 8).div_ceil(6);
            let end = input.len() * 8 / 6;
            STANDARD_NO_PAD
                .encode(input)
                .get(start..end)
                .unwrap_or_default()
                .to_owned()
        })
        .filter(|core| core.len() >= MIN_BASE64_LENGTH)
}

/// The lines in which `base64` prints `text`.
pub(super) fn base64_lines(text: &str) -> Vec<String> {
    const COLUMNS: usize = 76;
    let encoded = within_base64(text).next().unwrap_or_default().into_bytes();
    encoded
        .chunks(COLUMNS)
        .map(|line| String::from_utf8_lossy(line).into())
        .collect()
}
