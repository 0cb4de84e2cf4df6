//! Keeps the files in which the CLI stores secrets from other users, and out of git.
//!
//! The CLI creates them readable by all, but writes into a file that is there. So tfbox makes them
//! first. A umask would do it too, and would also change the files that providers write.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::os::disk;
use crate::report::Result;
use crate::step::{keep_out_of_git, secret_files};
use crate::terraform::{self, BACKEND_RECORD, BackendConfig, Cli};
use crate::{Run, Stack, git};

/// Empty files that wait for the CLI. Dropping this removes those that it did not fill.
pub(super) struct ReservedFiles(Vec<PathBuf>);

impl Drop for ReservedFiles {
    fn drop(&mut self) {
        for path in &self.0 {
            if path
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.len() == 0)
            {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Creates the backend's record as a private file. Call it before an `init` with a backend, whose
/// settings the CLI will copy there, even if it then fails. `wanted` is `None` if they are not
/// known.
pub(super) async fn reserve_backend_record(
    stack: &Stack,
    cli: &Cli,
    wanted: Option<&BackendConfig>,
) {
    const NO_BACKEND_YET: &[u8] = br#"{"version": 3}"#;

    let work_dir = &cli.work_dir;
    let path = work_dir.data_dir.join(BACKEND_RECORD);
    let created = fs::create_dir_all(&work_dir.data_dir).and_then(|()| create_private(&path));
    if created.is_ok_and(|mut file| file.write_all(NO_BACKEND_YET).is_err()) {
        // The CLI cannot read an empty record.
        let _ = fs::remove_file(&path);
    }

    let is_secret = |backend: &BackendConfig| {
        backend.has_credentials()
            || backend
                .settings
                .values()
                .any(|value| cli.reporter.secrets.are_in(value.node()))
    };
    if wanted.is_none_or(is_secret) {
        secret_files::exclude(
            &cli.work_dir.host,
            stack,
            &disk::resolve(&path),
            &cli.reporter,
        )
        .await;
    }
}

impl Run {
    pub(super) async fn keep_out_of_git(&self, path: &Path) -> Result<()> {
        keep_out_of_git(&self.runtime.host, &self.stack, path, &self.cli.reporter).await
    }

    /// Creates the local state and its backup as private files. Call it before a command that may
    /// write them, and go on to do so if tfbox is killed.
    pub(super) async fn reserve_state_files(&self, gets_secret: bool) -> ReservedFiles {
        let Some(state) = self.local_state() else {
            return ReservedFiles(Vec::new());
        };
        if let Some(dir) = state.parent() {
            let _ = fs::create_dir_all(dir);
        }

        let paths = [state.with_added_extension("backup"), state];
        if gets_secret {
            for path in &paths {
                secret_files::exclude(&self.runtime.host, &self.stack, path, &self.cli.reporter)
                    .await;
            }
        }
        ReservedFiles(
            paths
                .into_iter()
                .filter(|path| create_private(path).is_ok())
                .collect(),
        )
    }

    /// Makes existing state files private, whoever made them, and keeps those with secrets out of
    /// git. A state that git tracks stays tracked: it may be encrypted, and its commits may be all
    /// that keeps it.
    pub(super) async fn guard_state_files(&self) {
        let Self { stack, cli, .. } = self;
        let record = disk::resolve(&cli.work_dir.data_dir.join(BACKEND_RECORD));
        if cli.work_dir.scratch.is_none() {
            make_private(&record);
            let backend = git::top(&record)
                .and_then(|_| terraform::initialised_backend(&cli.work_dir.data_dir).ok());
            if backend
                .is_some_and(|backend| backend.has_credentials() || self.holds_secret(&record))
            {
                secret_files::exclude(&cli.work_dir.host, stack, &record, &cli.reporter).await;
            }
        }

        let Some(state) = self.local_state() else {
            return;
        };
        for path in with_backups(&state) {
            if make_private(&path) && git::top(&path).is_some() && self.holds_secret(&path) {
                secret_files::exclude(&cli.work_dir.host, stack, &path, &cli.reporter).await;
            }
        }
    }

    /// The resolved path of the local state. Under a policy, it is `None` unless it lies where the
    /// CLI could write anyway.
    fn local_state(&self) -> Option<PathBuf> {
        let path = disk::follow(&self.cli.work_dir.local_state(self.workspace()).ok()??).ok()?;
        let is_in_reach = self
            .stack
            .trust
            .policy()
            .is_none_or(|policy| policy.is_tenants(&path));
        is_in_reach.then_some(path)
    }

    /// Whether a state has one of the run's secrets, or marks anything as sensitive.
    fn holds_secret(&self, path: &Path) -> bool {
        let Ok(text) = disk::read_lossy(Path::new("/"), &path.to_string_lossy()) else {
            return path.exists();
        };
        [
            r#""get_attr""#,
            r#""sensitive": true"#,
            r#""sensitive":true"#,
        ]
        .iter()
        .any(|mark| text.contains(mark))
            || self.cli.reporter.secrets.are_in_bytes(text.as_bytes())
    }
}

/// The CLI's backups are called `STATE.backup` or `STATE.TIME.backup`.
fn with_backups(state: &Path) -> Vec<PathBuf> {
    let start = format!(
        "{}.",
        state.file_name().unwrap_or_default().to_string_lossy()
    );
    let is_backup = |name: &str| {
        let time = name
            .strip_prefix(&start)
            .and_then(|rest| rest.strip_suffix("backup"));
        time.is_some_and(|time| {
            time.bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.')
        })
    };

    let mut paths = vec![state.to_owned()];
    if let Some(dir) = state.parent()
        && let Ok(entries) = dir.read_dir()
    {
        let backups = entries
            .flatten()
            .filter(|entry| is_backup(&entry.file_name().to_string_lossy()));
        paths.extend(backups.map(|entry| entry.path()));
    }
    paths
}

fn create_private(path: &Path) -> std::io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

/// Returns whether there is such a file. No link is followed, and another user's file stays as it is.
fn make_private(path: &Path) -> bool {
    let opened = File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path);
    let Ok(file) = opened else {
        return false;
    };
    let Ok(metadata) = file.metadata() else {
        return false;
    };

    if metadata.is_file() && metadata.mode() & 0o077 != 0 {
        let _ = file.set_permissions(Permissions::from_mode(metadata.mode() & 0o700));
    }
    metadata.is_file()
}
