//! The file of a saved plan: a line with its format, a line of JSON, the CLI's plan, that plan as
//! JSON, and the SHA-256 of all that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::AddedMarks;
use crate::config::Pin;
use crate::os::disk;
use crate::secret::Secrets;
use crate::{Diagnostic, Error, Json};

pub(crate) const MAGIC: &[u8] = b"tfbox-plan ";
const ID_BYTES: usize = 8;

/// What a plan was made under. An apply refuses it under anything else.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The name of the stack's directory.
    pub stack: String,
    /// The stack's path in its git repository, if it is in one.
    pub stack_path: Option<String>,
    /// A digest of the stack's absolute path.
    pub place: String,
    pub workspace: String,
    /// The CLI's name and version.
    pub cli: String,
    pub backend: String,
    /// Digests: of each backend setting, the lock file, each generated file, and the root module.
    pub backend_settings: BTreeMap<String, String>,
    pub lock_file: Option<String>,
    pub files: BTreeMap<String, String>,
    pub module: String,
    /// A digest of all the code and the literal variables, which a new plan in this one's place must share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The package that a remote source came in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Pin>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedVariable {
    pub value: Json,
    pub secret: bool,
    /// Whether `--var` or `--var-file` set it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_flag: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub origin: Origin,
    pub destroy: bool,
    pub targeted: bool,
    /// The variables that tfbox gave the CLI, less the ephemeral ones.
    pub variables: BTreeMap<String, SavedVariable>,
    /// A digest of what each input gave each variable. Format 1 has none, and is still written for
    /// a stack with no inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<BTreeMap<String, String>>,
    /// Those of the run's secrets that the plan holds anyway, so that it can be masked anywhere.
    pub secrets: Vec<String>,
    /// The CLI's warnings while it made the plan, masked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Diagnostic>,
    #[serde(default, skip_serializing_if = "AddedMarks::is_empty")]
    pub added_marks: AddedMarks,
    /// Whether its providers had to be asked for their schemas, and so must be for its apply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_for_schemas: bool,
    pub binary_bytes: usize,
    pub json_bytes: usize,
}

impl Header {
    /// Adds the plan's secrets to `secrets`.
    pub fn add_secrets_to(&self, secrets: &Secrets) -> Result<(), Error> {
        for text in &self.secrets {
            secrets.add_text(text)?;
        }
        for variable in self.variables.values().filter(|variable| variable.secret) {
            secrets.add(variable.value.node())?;
        }
        Ok(())
    }
}

pub(crate) struct Saved {
    pub header: Header,
    pub binary: Vec<u8>,
    pub id: String,
}

/// Returns the file's content and its id.
pub(crate) fn encode(header: &Header, binary: &[u8], json: &[u8]) -> (Vec<u8>, String) {
    let version = if header.inputs.is_some() {
        b"2\n"
    } else {
        b"1\n"
    };
    let header = serde_json::to_vec(header).expect("every key is a string");
    let mut content = [MAGIC, version, &header, b"\n", binary, json].concat();
    let digest = Sha256::digest(&content);
    content.extend(digest);
    (content, disk::hex(&digest[..ID_BYTES]))
}

/// Reads a saved plan's file, and also returns the plan as JSON. The error completes "FILE ...".
pub(super) fn decode(content: &[u8]) -> Result<(Saved, &[u8]), String> {
    const TRUNCATED: &str = "is truncated";
    const ALTERED: &str = "has been altered since it was saved";

    let mut rest = content.strip_prefix(MAGIC).ok_or(ALTERED)?;
    let mut line = || rest.split_off(..=rest.iter().position(|&byte| byte == b'\n')?);
    match line().ok_or(TRUNCATED)? {
        b"1\n" | b"2\n" => {}
        b"1\r\n" | b"2\r\n" => {
            return Err(format!(
                "{ALTERED}: its line endings were converted, so pass it on as a binary file"
            ));
        }
        other => {
            return Err(format!(
                "has the format version {:.20}, which needs a newer tfbox",
                other.trim_ascii().escape_ascii().to_string()
            ));
        }
    }

    let header: Header = serde_json::from_slice(line().ok_or(TRUNCATED)?).map_err(|_| ALTERED)?;
    let binary = rest.split_off(..header.binary_bytes).ok_or(TRUNCATED)?;
    let json = rest.split_off(..header.json_bytes).ok_or(TRUNCATED)?;

    let digest = Sha256::digest(&content[..content.len() - rest.len()]);
    if rest != &digest[..] {
        let problem = if rest.len() < digest.len() {
            TRUNCATED
        } else {
            ALTERED
        };
        return Err(problem.to_owned());
    }

    Ok((
        Saved {
            header,
            binary: binary.to_vec(),
            id: disk::hex(&digest[..ID_BYTES]),
        },
        json,
    ))
}

pub(crate) fn is_id(text: &str) -> bool {
    text.len() == 2 * ID_BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
