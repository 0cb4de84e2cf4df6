//! The directories where tfbox keeps a stack's files. They depend on the host's settings, so a
//! [`Stack`] does not hold them.

use std::path::PathBuf;

use super::stack::Stack;
use crate::os::records::RESOURCES;
use crate::os::{HostSettings, PRIVATE_DIR, RecordDirs, disk};
use crate::report::Result;

/// None of these directories need exist yet.
#[derive(Debug, Clone)]
pub(crate) struct StackDirs {
    /// The directory for the ledger and saved plans.
    pub private: PathBuf,
    pub records: RecordDirs,
    /// The directory for the state of single resources. No tenant's program can reach it.
    pub resources: PathBuf,
}

impl Stack {
    /// Chooses the stack's directories on this host. It refuses a policy that lets the CLI into what
    /// all runs share, so whatever runs any part of a stack calls this first.
    pub(crate) fn dirs(&self, host: &HostSettings) -> Result<StackDirs> {
        let policy = self.trust.policy();
        if let Some(policy) = policy {
            let unpacked = self.unpacked.as_ref();
            policy.check_shared_dirs(host, unpacked.and_then(|scratch| scratch.path().parent()))?;
            policy.check_host_programs(host)?;
        }

        // What must outlast an archive, or be out of a tenant's reach, is kept apart from the source.
        let dir = &self.dir;
        let apart = || host.dir_for_stack(self.state_dir.as_ref().unwrap_or(dir));
        let (private, lasting) = match (&self.own_dirs, &self.unpacked, policy) {
            (Some(chosen), ..) => chosen.clone(),
            (_, None, None) => (dir.join(PRIVATE_DIR), dir.join(PRIVATE_DIR)),
            (_, None, Some(_)) => (apart()?, apart()?),
            (_, Some(scratch), _) => {
                let name = disk::digest(dir.as_os_str().as_encoded_bytes());
                (scratch.path().join("private").join(name), apart()?)
            }
        };

        let trusted_state_dir = self.state_dir.as_ref().filter(|_| policy.is_none());
        let resources = trusted_state_dir.unwrap_or(&lasting).join(RESOURCES);
        let records = if self.is_copy() {
            RecordDirs::only(host, lasting)
        } else {
            RecordDirs::in_place(host, dir, apart().ok(), policy.is_some())
        };
        Ok(StackDirs {
            private,
            records,
            resources,
        })
    }
}
