//! Saved plans in the age format, for its own two kinds of key: X25519 and post-quantum.

use std::io::{Read, Write};
use std::str::FromStr;
use std::sync::Arc;

use age::{pq, x25519};

use crate::Error;

pub(crate) const MAGIC: &[u8] = b"age-encryption.org/";

/// An age public key, `age1...`, to which a saved plan can be encrypted.
#[derive(Clone)]
pub struct Recipient(Arc<dyn age::Recipient + Send + Sync>);

impl std::fmt::Debug for Recipient {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Recipient").finish_non_exhaustive()
    }
}

impl FromStr for Recipient {
    type Err = Error;

    /// The error does not quote the text, which may be the private key by mistake.
    #[expect(deprecated, reason = "most keys in use are X25519")]
    fn from_str(text: &str) -> Result<Self, Error> {
        let classic = text
            .trim()
            .parse::<x25519::Recipient>()
            .map(|recipient| Self(Arc::new(recipient)));
        let parsed = classic.or_else(|_| {
            text.trim()
                .parse::<pq::Recipient>()
                .map(|recipient| Self(Arc::new(recipient)))
        });
        parsed.map_err(|_| {
            Error::invalid("a recipient must be an age public key, which begins with `age1`")
        })
    }
}

pub(crate) fn encrypt(content: &[u8], recipients: &[Recipient]) -> Result<Vec<u8>, Error> {
    let encrypted = || -> Result<_, Box<dyn std::error::Error>> {
        let encryptor =
            age::Encryptor::with_recipients(recipients.iter().map(|recipient| &*recipient.0 as _))?;
        let mut writer = encryptor.wrap_output(Vec::new())?;
        writer.write_all(content)?;
        Ok(writer.finish()?)
    };
    encrypted().map_err(|cause| Error::system("encrypt the plan", cause))
}

/// Decrypts with `keys`, the text of an identity file. The error completes "FILE ...".
pub(super) fn decrypt(content: &[u8], keys: Option<&str>) -> Result<Vec<u8>, String> {
    const DAMAGED: &str = "is truncated, or has been altered since it was encrypted";
    let keys =
        keys.ok_or("is encrypted; give its age key with `--identity FILE`, or in TFBOX_AGE_KEY")?;
    let lines = keys
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let parse = |line: &str| -> Option<Box<dyn age::Identity>> {
        match line.parse::<x25519::Identity>() {
            Ok(classic) => Some(Box::new(classic)),
            Err(_) => Some(Box::new(line.parse::<pq::Identity>().ok()?)),
        }
    };
    let identities: Option<Vec<_>> = lines.map(parse).collect();
    let identities = identities.ok_or(
        "is encrypted, and what was given as its key has a line that is not `AGE-SECRET-KEY-...`",
    )?;

    let decryptor = age::Decryptor::new_buffered(content).map_err(|_| DAMAGED)?;
    let mut reader = decryptor
        .decrypt(identities.iter().map(|identity| &**identity))
        .map_err(|cause| match cause {
            age::DecryptError::NoMatchingKeys => "is encrypted to another key",
            _ => DAMAGED,
        })?;
    let mut plain = Vec::new();
    reader.read_to_end(&mut plain).map_err(|_| DAMAGED)?;
    Ok(plain)
}
