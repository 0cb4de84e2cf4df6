//! Text with secrets in it. Placeholders are kept beside the characters until rendering has ended,
//! so no function can read, cut or change one.

use tfbox_sdk::Placeholder;
use tfbox_sdk::secrets::Encoding;

use crate::result::Result;

/// The longest result or string, in bytes.
const MAX_BYTES: usize = 64 << 20;

pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(format!(
            "the text would be longer than {} MiB",
            MAX_BYTES >> 20
        ));
    }
    Ok(())
}

#[derive(Default)]
pub struct Text {
    plain: String,
    secrets: Vec<SecretSlot>,
}

/// One secret in a [`Text`].
#[derive(Clone)]
struct SecretSlot {
    /// The offset in `plain` where the secret belongs.
    at: usize,
    placeholder: Placeholder,
    encoding: Option<Encoding>,
    /// Whether the secret is surely a string, and not an empty one.
    is_text: bool,
    /// Whether the secret stands inside a JSON string, which its value could break.
    needs_escape: bool,
}

impl Text {
    pub fn push(&mut self, plain: &str) -> Result<()> {
        check_size(self.size() + plain.len())?;
        self.plain.push_str(plain);
        Ok(())
    }

    /// Makes a text of one secret. `is_text` holds for a declared secret, whereas a sensitive
    /// variable may be anything, `false` too.
    pub fn from_secret(placeholder: Placeholder, is_text: bool) -> Self {
        let secrets = vec![SecretSlot {
            at: 0,
            placeholder,
            encoding: None,
            is_text,
            needs_escape: false,
        }];
        Self {
            plain: String::new(),
            secrets,
        }
    }

    /// Fails unless this is surely a string that is not empty.
    pub fn require_text(&self) -> Result<()> {
        if self.plain.is_empty() && !self.secrets.iter().any(|slot| slot.is_text) {
            return Err("would need the value of a secret".into());
        }
        Ok(())
    }

    pub fn append(&mut self, other: &Self) -> Result<()> {
        check_size(self.size() + other.size())?;
        let moved = |slot: &SecretSlot| SecretSlot {
            at: slot.at + self.plain.len(),
            ..slot.clone()
        };
        self.secrets.extend(other.secrets.iter().map(moved));
        self.push(&other.plain)
    }

    /// Appends `other` as it is if it is valid as the inside of a JSON string, and otherwise with
    /// all of it escaped. No escape may reach across a secret, so the parts are judged one by one.
    pub fn append_in_json_string(&mut self, other: &Self) -> Result<()> {
        let cuts = || other.secrets.iter().map(|slot| slot.at);
        let parts: Vec<_> = [0]
            .into_iter()
            .chain(cuts())
            .zip(cuts().chain([other.plain.len()]))
            .map(|(start, end)| &other.plain[start..end])
            .collect();
        let is_valid = parts
            .iter()
            .all(|part| serde_json::from_str::<String>(&format!("\"{part}\"")).is_ok());

        for (index, part) in parts.into_iter().enumerate() {
            if is_valid {
                self.push(part)?;
            } else {
                let quoted = serde_json::Value::from(part).to_string();
                self.push(&quoted[1..quoted.len() - 1])?;
            }
            if let Some(slot) = other.secrets.get(index) {
                self.secrets.push(SecretSlot {
                    at: self.plain.len(),
                    needs_escape: slot.encoding != Some(Encoding::Base64),
                    ..slot.clone()
                });
            }
        }
        Ok(())
    }

    /// Appends an encoding of `secret`, which the host can make only of one whole secret.
    pub fn append_encoded(&mut self, secret: &Self, encoding: Encoding) -> Result<()> {
        match (&*secret.plain, &*secret.secrets) {
            ("", [slot @ SecretSlot { encoding: None, .. }]) => {
                let at = self.plain.len();
                let encoding = Some(encoding);
                self.secrets.push(SecretSlot {
                    at,
                    encoding,
                    ..slot.clone()
                });
                check_size(self.size())
            }
            _ => {
                Err("cannot encode a secret that is already encoded or joined to other text".into())
            }
        }
    }

    /// The characters, if there is no secret among them.
    pub fn as_plain(&self) -> Option<&str> {
        self.secrets.is_empty().then_some(&self.plain)
    }

    /// Fails for a secret that needs escaping, since the host writes its value as it is.
    pub fn with_placeholders(&self) -> Result<String> {
        if self.secrets.iter().any(|slot| slot.needs_escape) {
            return Err(
                "`escape` cannot reach the value of a secret; put the template under \
                        `json`, or use `toJson` without `escape`"
                    .into(),
            );
        }
        self.splice(|_, slot| slot.encoded())
    }

    /// Parses the text as JSON. A secret that is encoded as JSON becomes a string that is its plain
    /// placeholder, which the host replaces with the whole value.
    pub fn parse_json(&self) -> Result<serde_json::Value> {
        let mut in_string = false;
        let mut is_escaped = false;
        let json = self.splice(|before, slot| {
            for byte in before.bytes() {
                in_string ^= byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
            }
            match (in_string, slot.encoding == Some(Encoding::Json)) {
                _ if is_escaped => Err("a secret follows a backslash".into()),
                (true, false) => slot.encoded(),
                (false, true) => Ok(format!("\"{}\"", slot.placeholder)),
                (true, true) => Err("a secret is quoted twice; remove one pair of quotes".into()),
                (false, false) => Err("a secret stands outside a string; use `toJson`".into()),
            }
        })?;
        // The syntax errors of serde_json give a position, and none of the text.
        serde_json::from_str(&json)
            .map_err(|error| format!("the result is not valid JSON: {error}"))
    }

    /// Returns the text with what `write` gives in place of each secret. `write` also gets the
    /// characters since the secret before.
    fn splice(&self, mut write: impl FnMut(&str, &SecretSlot) -> Result<String>) -> Result<String> {
        let mut whole = String::new();
        let mut done = 0;
        for slot in &self.secrets {
            let before = &self.plain[done..slot.at];
            whole.extend([before, &write(before, slot)?]);
            done = slot.at;
        }
        Ok(whole + &self.plain[done..])
    }

    fn size(&self) -> usize {
        const PLACEHOLDER_BYTES: usize = 64;
        self.plain.len() + self.secrets.len() * PLACEHOLDER_BYTES
    }
}

impl SecretSlot {
    fn encoded(&self) -> Result<String> {
        let Some(encoding) = self.encoding else {
            return Ok(self.placeholder.to_string());
        };
        Ok(self
            .placeholder
            .encode(encoding)
            .map_err(|failure| failure.to_string())?
            .to_string())
    }
}
