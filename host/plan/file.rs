//! Reads any file that is given as a plan, and tells its format from its content.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::saved::{self, Saved};
use super::{RawPlan, encryption, legacy};
use crate::config::StackDirs;
use crate::os::{HostSettings, disk};
use crate::report::Result;
use crate::{Error, ErrorKind, Stack};

const MAX_BYTES: u64 = 1 << 30;
pub(crate) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// A plan that has been read whole, so that nothing that happens to its file can change it: one
/// that tfbox saved, the CLI's own in binary or JSON, or one of Terraform 0.10 or 0.11.
pub struct PlanFile {
    pub(crate) name: String,
    pub(crate) content: Content,
    /// Whether the file came from a place where a tenant can write.
    pub(crate) is_tenants: bool,
}

pub(crate) enum Content {
    /// A plan that tfbox saved.
    Saved(Box<Saved>, Arc<RawPlan>),
    /// A plan in JSON, or a legacy plan.
    Described(Arc<RawPlan>),
    /// A plan that only the CLI can read.
    Binary(Bytes),
}

/// Where plans that were saved without a path are kept.
pub(crate) fn saved_plans_dir(dirs: &StackDirs) -> PathBuf {
    dirs.private.join("plans")
}

impl PlanFile {
    /// `name` is a path from the stack's directory, or the id of a plan saved there. `age_keys` is
    /// the text of an age identity file, for an encrypted plan.
    ///
    /// An id is looked up with the default settings; [`Runtime::open_plan`](crate::Runtime::open_plan)
    /// uses a runtime's.
    pub fn open(stack: &Stack, name: &str, age_keys: Option<&str>) -> Result<Self> {
        Self::open_on(&HostSettings::of_process(), stack, name, age_keys)
    }

    pub(crate) fn open_on(
        host: &HostSettings,
        stack: &Stack,
        name: &str,
        age_keys: Option<&str>,
    ) -> Result<Self> {
        // A tenant's file cannot stand in for an id.
        let is_id =
            saved::is_id(name) && (!stack.trust.is_full() || !stack.dir.join(name).exists());
        if !is_id {
            stack.check_given(name)?;
            let is_tenants = stack
                .trust
                .policy()
                .is_some_and(|policy| policy.is_tenants(name.as_ref()));
            return Ok(Self {
                is_tenants,
                ..Self::read(name, &stack.dir.join(name), age_keys)?
            });
        }

        let path = saved_plans_dir(&stack.dirs(host)?).join(name.to_ascii_lowercase());
        if !path.exists() {
            return Err(unfit(name, "is not a plan saved here")
                .with_help("tfbox keeps the last 10 that were not applied; plan again"));
        }
        Self::read(name, &path, age_keys)?.with_id(name)
    }

    pub(crate) fn with_id(self, id: &str) -> Result<Self> {
        match &self.content {
            Content::Saved(saved, _) if saved.id.eq_ignore_ascii_case(id) => Ok(self),
            _ => Err(unfit(id, "has been replaced by another plan")),
        }
    }

    pub(crate) fn read(name: &str, path: &Path, age_keys: Option<&str>) -> Result<Self> {
        let bytes = disk::read(path, MAX_BYTES)
            .map_err(|cause| unfit(name, &format!("cannot be read: {cause}")))?;
        Self::from_bytes(name, bytes, age_keys)
    }

    /// `name` is only for messages. Under a policy, apply only bytes that no tenant could have made.
    pub fn from_bytes(name: &str, bytes: Vec<u8>, age_keys: Option<&str>) -> Result<Self> {
        let plain = if bytes.starts_with(encryption::MAGIC) {
            encryption::decrypt(&bytes, age_keys)
        } else {
            Ok(bytes)
        };
        let content = plain
            .and_then(Content::detect)
            .map_err(|problem| unfit(name, &problem))?;
        Ok(Self {
            name: name.to_owned(),
            content,
            is_tenants: false,
        })
    }
}

impl Content {
    fn detect(bytes: Vec<u8>) -> Result<Self, String> {
        let bytes = Bytes::from(bytes);
        let text = bytes
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&bytes)
            .trim_ascii_start();
        let begins_with_key = |key: &str| {
            text[..text.len().min(4096)]
                .windows(key.len())
                .any(|window| window == key.as_bytes())
        };

        match text {
            _ if bytes.starts_with(saved::MAGIC) => {
                let (saved, json) = saved::decode(&bytes)?;
                let mut raw = RawPlan::parse(bytes.slice_ref(json))?;
                raw.added_marks = saved.header.added_marks.clone();
                Ok(Self::Saved(saved.into(), raw.into()))
            }
            _ if bytes.starts_with(legacy::MAGIC) => Ok(Self::Described(
                legacy::Plan::decode(&bytes)?.to_raw().into(),
            )),
            // A zip ends with its directory, and then 22 bytes that find it.
            _ if bytes.starts_with(ZIP_MAGIC)
                && bytes.windows(4).rev().nth(18) != Some(b"PK\x05\x06") =>
            {
                Err("is truncated".into())
            }
            _ if bytes.starts_with(ZIP_MAGIC) => Ok(Self::Binary(bytes.clone())),
            _ if text.starts_with(b"{\"@level\"") => {
                Err("is the log of `plan -json`; give what `show -json` prints".into())
            }
            // A plan under OpenTofu's own encryption is JSON, but only the CLI can read it.
            [b'{', ..]
                if begins_with_key("\"encrypted_data\"")
                    && !begins_with_key("\"format_version\"") =>
            {
                Ok(Self::Binary(bytes.clone()))
            }
            [b'{', ..] => Ok(Self::Described(
                RawPlan::parse(bytes.slice_ref(text))?.into(),
            )),
            [] => Err("is empty".into()),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err("is UTF-16; save it as UTF-8".into()),
            _ => Err("is not a plan of tfbox, Terraform or OpenTofu".into()),
        }
    }
}

/// The error for a plan file that cannot be used. `problem` completes "NAME ...".
pub(crate) fn unfit(name: &str, problem: &str) -> Error {
    Error::new(
        ErrorKind::PlanFile,
        crate::printable(&format!("{name} {problem}")),
    )
}
