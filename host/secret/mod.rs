//! Secrets: where they come from, how steps refer to them, and how they are kept out of text.

mod command;
mod cut_quotes;
mod exact;
mod forms;
mod known;
mod line_editing;
mod matcher;
mod placeholder;
mod redactor;
mod source;
mod store;

pub(crate) use forms::Encoding;
pub(crate) use known::{Secrets, is_ordinary, is_searchable};
pub(crate) use matcher::MIN_LENGTH;
pub(crate) use placeholder::{FillError, Held, Placeholders};
pub(crate) use redactor::Redactor;
pub(crate) use source::Source;
pub use store::SecretStore;
pub(crate) use store::SharedStore;

/// What stands in a secret's place.
pub(crate) const MASK: &str = "(sensitive)";

/// Whether `text` has a URL with something before an `@`, which may also be a token alone.
pub(crate) fn has_url_with_login(text: &str) -> bool {
    let mut addresses = text.split("://").skip(1);
    addresses.any(|rest| rest.split('/').next().is_some_and(|it| it.contains('@')))
}

/// Whether a setting or an environment variable of this name is likely to hold a credential.
pub(crate) fn is_credential_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('-', "_");
    // These words only happen to have `pass` in them.
    let name = ["bypass", "compass", "passthrough", "passive"]
        .iter()
        .fold(name, |name, word| name.replace(word, ""));
    let words = [
        "pass",
        "secret",
        "token",
        "_key",
        "apikey",
        "conn_str",
        "credential",
        "authorization",
    ];
    // A name with such an ending only says where a credential is, or what it is called.
    let endings = [
        "_suffix", "_file", "_path", "_name", "_prefix", "_url", "_dir",
    ];
    words.iter().any(|word| name.contains(word))
        && !endings.iter().any(|ending| name.ends_with(ending))
}
