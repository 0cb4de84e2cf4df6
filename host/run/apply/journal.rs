//! `journal.jsonl`: what an apply is about to create, and what earlier ones may have created that no
//! state has. A provider that is interrupted gives up its request, which the service may still
//! carry out; and a CLI that is killed, or out of disk, saves nothing.
//!
//! The first line is written before the apply, and again after it. If tfbox is killed in between, the
//! CLI's watchdog adds more.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::ending::Ending;
use crate::os::{JOURNAL, RecordDirs, disk};
use crate::plan::RawPlan;
use crate::report::{Result, suggest};
use crate::terraform::WorkDir;
use crate::{Error, ErrorKind};

const VERSION: u32 = 1;
const REMEDY: &str = "import or delete each that exists, then delete that file";

/// This resource type makes nothing, and is what a stop is most likely to meet.
const SLEEP_TYPE: &str = "time_sleep";

/// The type of what an apply with no known plan creates.
const ANY: &str = "*";

pub(crate) struct Journal {
    path: PathBuf,
    /// The path, for people.
    name: String,
    /// A journal left by runs of the other kind (with a policy or without), or in another place.
    other: Option<PathBuf>,
    head: Head,
}

/// The journal's first line.
#[derive(Default, Serialize, Deserialize)]
struct Head {
    version: u32,
    /// What the apply that wrote this was about to create.
    applying: Vec<Creation>,
    may_exist: Vec<Creation>,
    /// The workspaces that had resources when their state was last written, and perhaps cut short.
    occupied: BTreeSet<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Creation {
    workspace: String,
    address: String,
    r#type: String,
}

/// A line that the watchdog has added.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WatchdogNote {
    ended: bool,
    hook: Option<Hook>,
}

#[derive(Deserialize)]
struct Hook {
    resource: FailedResource,
}

#[derive(Deserialize)]
struct FailedResource {
    addr: String,
}

impl Journal {
    pub fn read(work_dir: &WorkDir) -> Result<Self> {
        Self::from_records(&work_dir.dir, &work_dir.records)
    }

    /// Reads the journal of the stack in `dir`.
    pub fn from_records(dir: &Path, records: &RecordDirs) -> Result<Self> {
        let path = Self::path_in(records);
        let head = match disk::read(&path, disk::MAX_TEXT_BYTES) {
            Ok(bytes) => Head::parse(&path, &bytes)?,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Head {
                version: VERSION,
                ..Head::default()
            },
            Err(cause) => return Err(Error::file("read", &path, cause)),
        };

        let mut others = records.elsewhere().map(|other| other.join(JOURNAL));
        let other = others.find(|other| other.symlink_metadata().is_ok());
        Ok(Self {
            name: disk::relative(dir, &path),
            path,
            other,
            head,
        })
    }

    pub fn path_in(records: &RecordDirs) -> PathBuf {
        records.own.join(JOURNAL)
    }

    /// Drops what the state of `plan` accounts for, and returns an error that tells of the rest.
    pub fn doubt(&mut self, workspace: &str, plan: &RawPlan) -> Option<Error> {
        if !self.head.may_exist.is_empty() {
            let known = plan.accounted_for();
            self.head.may_exist.retain(|creation| {
                creation.workspace != workspace || !known.contains(&creation.address)
            });
        }

        if self.head.occupied.contains(workspace) {
            if plan.began_empty() {
                let message = format!(
                    "the state is empty, and had resources before an apply that was cut short, as {} says",
                    self.name
                );
                return Some(self.error(message).with_help(
                    "restore the state, which may have a `.backup`; then delete that file",
                ));
            }
            self.head.occupied.remove(workspace);
        }
        self.require_empty(workspace).err()
    }

    /// Fails if anything may exist in `workspace`.
    pub fn require_empty(&self, workspace: &str) -> Result<()> {
        if let Some(record) = self.other.clone() {
            let message = format!(
                "an apply was cut short, and {} lists what it may have made",
                record.display()
            );
            return Err(Error::new(ErrorKind::MayExist { record }, message).with_help(REMEDY));
        }

        let addresses: Vec<_> = self
            .may_exist(workspace)
            .map(|creation| &*creation.address)
            .collect();
        if addresses.is_empty() {
            return Ok(());
        }
        let message = format!(
            "an apply was cut short, so {} may exist outside the state, as {} says",
            suggest::some_of(&addresses),
            self.name
        );
        Err(self.error(message).with_help(REMEDY))
    }

    /// Notes what `plan` creates. Fails if that could be something that exists: under any address,
    /// since the resource may have been renamed.
    pub fn begin(&mut self, workspace: &str, plan: &RawPlan) -> Result<()> {
        let creations: Vec<_> = plan
            .creations()
            .filter(|(_, r#type)| *r#type != SLEEP_TYPE)
            .collect();
        if let Some(doubt) = self.doubt(workspace, plan) {
            let types: HashSet<_> = self
                .may_exist(workspace)
                .map(|creation| &*creation.r#type)
                .collect();
            let is_unbounded = self.other.is_some()
                || types.contains(ANY)
                || self.head.occupied.contains(workspace);
            if creations
                .iter()
                .any(|(_, r#type)| is_unbounded || types.contains(r#type))
            {
                return Err(doubt.at("nothing was applied"));
            }
        }

        let creation = |(address, r#type): (&str, &str)| Creation {
            workspace: workspace.to_owned(),
            address: address.to_owned(),
            r#type: r#type.to_owned(),
        };
        self.head.applying = creations.into_iter().map(creation).collect();
        if plan.keeps_a_resource() && !plan.planned_actions().is_empty() {
            self.head.occupied.insert(workspace.to_owned());
        }
        Ok(())
    }

    /// Notes that anything may be created, for an apply whose plan tfbox has not seen.
    pub fn begin_unplanned(&mut self, workspace: &str) {
        let address = "anything that `tf -- apply` created".to_owned();
        self.head.applying = vec![Creation {
            workspace: workspace.to_owned(),
            address,
            r#type: ANY.to_owned(),
        }];
    }

    /// Keeps only the creations that the apply left unconfirmed. `was_occupied` says that the plan
    /// kept a resource. `ending` is `None` if the CLI began nothing.
    pub fn end(&mut self, workspace: &str, was_occupied: bool, ending: Option<&Ending>) {
        let is_unconfirmed = |creation: &Creation| {
            ending.is_some_and(|ending| ending.unconfirmed.contains(&creation.address))
        };
        self.head
            .may_exist
            .extend(self.head.applying.drain(..).filter(is_unconfirmed));
        if was_occupied && ending.is_none_or(|ending| ending.is_saved) {
            self.head.occupied.remove(workspace);
        }
    }

    /// The file's content, or `None` if there is nothing to keep.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        let Head {
            applying,
            may_exist,
            occupied,
            ..
        } = &self.head;
        let is_empty = applying.is_empty() && may_exist.is_empty() && occupied.is_empty();
        (!is_empty).then(|| {
            (serde_json::to_string(&self.head).expect("every key is a string") + "\n").into_bytes()
        })
    }

    /// Writes the journal, or removes an empty one. The change is on the disk when this returns.
    pub fn save(&self) -> Result<()> {
        match self.to_bytes() {
            Some(bytes) => disk::save_private(&self.path, &bytes),
            None => Self::discard(&self.path),
        }
    }

    pub fn discard(path: &Path) -> Result<()> {
        disk::remove(path)?;
        // Most stacks under a policy keep nothing else there.
        if let Some(dir) = path.parent() {
            let _ = std::fs::remove_dir(dir);
        }
        Ok(())
    }

    pub fn path_while_applying(&self) -> Option<&Path> {
        (!self.head.applying.is_empty()).then_some(&self.path)
    }

    fn may_exist(&self, workspace: &str) -> impl Iterator<Item = &Creation> {
        self.head
            .may_exist
            .iter()
            .filter(move |creation| creation.workspace == workspace)
    }

    fn error(&self, message: String) -> Error {
        Error::new(
            ErrorKind::MayExist {
                record: self.path.clone(),
            },
            message,
        )
    }
}

impl Head {
    /// Whatever was being applied may exist, unless the watchdog vouches for all but some.
    fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let mut lines = bytes
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.is_empty());
        let mut head: Self =
            disk::parse_versioned(path, lines.next().unwrap_or_default(), VERSION, REMEDY)?;

        let notes: Option<Vec<WatchdogNote>> = lines
            .map(|line| serde_json::from_slice(line).ok())
            .collect();
        let whole = notes.filter(|notes| notes.last().is_some_and(|note| note.ended));
        let failed: Option<HashSet<_>> = whole.map(|notes| {
            notes
                .into_iter()
                .filter_map(|note| Some(note.hook?.resource.addr))
                .collect()
        });

        let begun = head.applying.drain(..);
        head.may_exist.extend(begun.filter(|creation| {
            failed
                .as_ref()
                .is_none_or(|failed| failed.contains(&creation.address))
        }));
        Ok(head)
    }
}
