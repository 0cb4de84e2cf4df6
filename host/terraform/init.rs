//! `init`, and what happens when the state's location has changed.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Stdio;

use super::Cli;
use super::data_dir::BACKEND_RECORD;
use super::invocation::{Invocation, SharedFlags, command_line};
use super::location::is_remote_backend;
use super::memfile::MemFile;
use super::running::{Running, TextLog};
use crate::module::{LOCK_FILE, Provider};
use crate::os::disk;
use crate::report::Result;
use crate::value::hcl_text;
use crate::{Error, ErrorKind, Json, LogLevel};

/// The settings that are blocks, each with the type of its backend.
const BLOCKS: [(&str, &str); 4] = [
    ("remote", "workspaces"),
    ("kubernetes", "exec"),
    ("cos", "assume_role"),
    ("oss", "assume_role"),
];

/// What to do when the backend is not the one that the directory last used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackendChange {
    /// Fail with [`ErrorKind::BackendChanged`].
    #[default]
    Refuse,
    /// Copy the state to the new backend, unless that could overwrite another.
    MigrateState,
    /// Copy the state of every workspace to the new backend, over whatever that holds.
    ForceCopy,
    /// Use the new backend as it is, and leave the old state where it was.
    Reconfigure,
}

#[derive(Clone, Default)]
pub(crate) struct InitOptions<'a> {
    /// The backend's type, if the stack has one.
    pub backend: Option<&'a str>,
    /// `None` leaves the CLI with the settings that it remembers.
    pub settings: Option<Vec<(&'a str, &'a Json)>>,
    pub change: BackendChange,
    pub upgrade: bool,
    /// The only place to take providers from.
    pub plugin_dir: Option<&'a Path>,
    /// Whether `get` has fetched the modules, so that no others may be.
    pub has_modules: bool,
    /// The providers that are installed and verified already, which the CLI is to leave as they are.
    pub attached: Vec<Provider>,
}

impl InitOptions<'_> {
    /// Whether providers may be [`attached`](Self::attached). An upgrade chooses them anew, and a
    /// migration must not be run twice.
    pub fn may_attach(&self) -> bool {
        !self.upgrade
            && matches!(
                self.change,
                BackendChange::Refuse | BackendChange::Reconfigure
            )
    }
}

impl Cli {
    pub async fn init(&self, options: &InitOptions<'_>) -> Result<()> {
        self.try_init(options).await?.1
    }

    /// Runs `init` with a `plugin_dir` that holds the `offered` providers. Returns any others that the
    /// CLI needs, in which case it has not initialised the directory.
    pub async fn init_unless_missing(
        &self,
        options: &InitOptions<'_>,
        offered: &BTreeSet<Provider>,
    ) -> Result<BTreeSet<Provider>> {
        let (running, Err(error)) = self.try_init(options).await? else {
            return Ok(BTreeSet::new());
        };

        let complaints = running.complaints();
        let ends = complaints.match_indices(" was not found in any of the search locations");
        let named = ends.filter_map(|(end, _)| complaints[..end].rsplit(' ').next());
        let named = named.filter_map(|name| Provider::parse(name, self.program.flavor));
        let missing: BTreeSet<_> = named
            .filter(|provider| !offered.contains(provider))
            .collect();

        if missing.is_empty() || *error.kind() != ErrorKind::Cli {
            running.show_complaints();
            return Err(error);
        }
        Ok(missing)
    }

    /// Runs `init`, and returns the ended call with its outcome.
    async fn try_init(&self, options: &InitOptions<'_>) -> Result<(Running<'_>, Result<()>)> {
        if options.attached.is_empty() {
            return self.init_once(options).await;
        }
        let path = self.work_dir.module_dir.join(LOCK_FILE);
        let written = || {
            path.metadata()
                .ok()
                .map(|file| (file.ino(), file.mtime(), file.mtime_nsec()))
        };
        let earlier = disk::read(&path, disk::MAX_TEXT_BYTES)
            .map_err(|cause| Error::file("read", &path, cause))?;
        let was_written = written();
        let (running, ended) = self.init_once(options).await?;
        if ended.is_err() || written() == was_written {
            return Ok((running, ended));
        }

        // When OpenTofu writes the lock file, it brings each provider's entry up to date, unless that is attached.
        disk::replace_entry(&path, &earlier).map_err(|cause| Error::file("write", &path, cause))?;
        let plain = InitOptions {
            attached: Vec::new(),
            ..options.clone()
        };
        self.init_once(&plain).await
    }

    /// The output is plain text, since Terraform has `init -json` only from 1.9.
    async fn init_once(&self, options: &InitOptions<'_>) -> Result<(Running<'_>, Result<()>)> {
        let invocation = self.prepare_init(options).await?;
        let mut running = self.start(invocation)?;

        let mut log = TextLog::new(self, LogLevel::Debug);
        let mut migration = Migration::default();
        while let Some(bytes) = running.stdout().await {
            log.push(self, &bytes);
            migration.answer(&bytes, &mut running);
        }
        log.finish(self);

        let ended = match running.finish(&[0]).await {
            Err(error) if *error.kind() == ErrorKind::Cli => {
                Err(match explain(options.change, &migration, &running) {
                    Some(better) => better.explaining(error),
                    None => error,
                })
            }
            finished => finished.map(drop),
        };
        Ok((running, ended))
    }

    /// Builds the call of `init`, and removes the record of a backend that is to be forgotten.
    async fn prepare_init(&self, options: &InitOptions<'_>) -> Result<Invocation> {
        let variables = self.variable_flags(&["init"]).await?;
        let settings = match &options.settings {
            Some(settings) => Some(MemFile::holding(
                &self.work_dir.host,
                settings_text(options.backend.unwrap_or_default(), settings),
            )?),
            None => None,
        };
        let settings_path = settings.as_ref().map(|file| self.path_of(file));
        let args = arguments(
            options,
            self.shared_flags,
            &variables.flags,
            settings_path.as_deref(),
        );

        let mut invocation = Invocation::new(args, variables);
        invocation.files.extend(settings);
        invocation.attached.clone_from(&options.attached);
        invocation.is_trial = options.plugin_dir.is_some();
        // Other backends create a workspace on first use, but `init` refuses one that is not there yet.
        invocation.in_workspace = options.backend.is_some_and(is_remote_backend);
        match options.change {
            BackendChange::MigrateState => invocation.stdin = Stdio::piped(),
            // With no backend left to configure, `-reconfigure` does not forget the old one.
            BackendChange::Reconfigure if options.backend.is_none() => {
                disk::remove(&self.work_dir.data_dir.join(BACKEND_RECORD))?;
            }
            BackendChange::Reconfigure | BackendChange::Refuse | BackendChange::ForceCopy => {}
        }
        Ok(invocation)
    }
}

/// The text of the file with the settings of a backend of that type.
fn settings_text(r#type: &str, settings: &[(&str, &Json)]) -> String {
    let mut text = String::new();
    for &(key, value) in settings {
        // A block may be given as a list of one, as the CLI records it.
        let body = match value.node().items()[..] {
            [only] => only,
            _ => value.node(),
        };
        let members = body.members();
        let are_names = members
            .iter()
            .all(|(name, _)| hcl_text::is_identifier(name));

        if BLOCKS.contains(&(r#type, key)) && body.is_object() && are_names {
            let members: Vec<_> = members
                .iter()
                .map(|(name, it)| (name, it.to_json()))
                .collect();
            let body = hcl_text::assignments(members.iter().map(|(name, it)| (&***name, it)));
            text += &format!("{key} {{\n{body}}}\n");
        } else {
            text += &hcl_text::assignments([(key, value)]);
        }
    }
    text
}

/// `settings` is the path of the file with the backend's settings.
fn arguments(
    options: &InitOptions<'_>,
    shared: SharedFlags,
    variables: &[String],
    settings: Option<&str>,
) -> Vec<String> {
    let mut words = vec!["init", "-no-color"];
    words.extend_from_slice(match options.change {
        BackendChange::Refuse => &["-input=false"],
        BackendChange::Reconfigure => &["-input=false", "-reconfigure"],
        BackendChange::ForceCopy => &["-input=false", "-migrate-state", "-force-copy"],
        BackendChange::MigrateState => &["-input=true", "-migrate-state"],
    });
    if options.upgrade {
        words.push("-upgrade");
    }
    if options.has_modules {
        words.push("-get=false");
    }

    let mut flags = Vec::new();
    if let Some(dir) = options.plugin_dir {
        flags.push(format!("-plugin-dir={}", dir.display()));
    }
    flags.extend(shared.lock_timeout_arg());
    flags.extend_from_slice(variables);
    if let Some(path) = settings {
        flags.push(format!("-backend-config={path}"));
    }
    command_line(&words, &flags, &[])
}

pub(crate) fn backend_changed() -> Error {
    Error::new(ErrorKind::BackendChanged, "the backend has changed since this directory was last initialised")
        .with_help("copy the state to the new place with `--migrate-state`, or leave it behind with `--reconfigure`")
}

/// Answers the CLI's questions during `-migrate-state`. Only the question about a plain copy gets an
/// answer. Any other gets none, which makes the CLI give up before it has changed anything.
#[derive(Default)]
struct Migration {
    /// What the CLI has printed since its last question.
    question: String,
    /// The question that got no answer.
    declined: Option<String>,
}

impl Migration {
    fn answer(&mut self, printed: &[u8], running: &mut Running<'_>) {
        let Some(stdin) = running.stdin() else { return };
        self.question.push_str(&String::from_utf8_lossy(printed));
        if !self.question.trim_end().ends_with("Enter a value:") {
            return;
        }

        let question = std::mem::take(&mut self.question)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        if !question.contains("No existing state was found in the newly")
            || stdin.write_all(b"yes\n").is_err()
        {
            self.declined = Some(question);
            *running.stdin() = None;
        }
    }
}

/// A better error for an `init` that failed over a change of backend; `None` for any other failure.
fn explain(change: BackendChange, migration: &Migration, running: &Running<'_>) -> Option<Error> {
    let has_local_state = [
        "Can't ask approval for state migration",
        "Error asking for state migration action",
    ]
    .iter()
    .any(|phrase| running.complained_of(phrase));
    let was_asked_of_workspaces = migration
        .declined
        .as_ref()
        .is_some_and(|question| question.contains("workspaces"));

    let (message, help) = if was_asked_of_workspaces {
        (
            "the state was not migrated: with several workspaces, the CLI may overwrite or leave behind some of them",
            "check that the new backend has workspaces and holds none that you need, then add `--force-copy`",
        )
    } else if migration.declined.is_some() {
        (
            "the state was not migrated: the new backend already holds one, or needs a choice that only you can make",
            "use the state that is there with `--reconfigure`, or overwrite it by adding `--force-copy`",
        )
    } else if has_local_state && change == BackendChange::Reconfigure {
        (
            "the stack has a backend, and this directory still holds local state",
            "copy it to the backend with `--migrate-state`, or move `terraform.tfstate` away",
        )
    } else if has_local_state || running.complained_of("Backend configuration changed") {
        return Some(backend_changed());
    } else {
        return None;
    };
    Some(Error::new(ErrorKind::BackendChanged, message).with_help(help))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_migration_may_ask_questions() {
        for (change, expected) in [
            (BackendChange::Refuse, "init -no-color -input=false"),
            (
                BackendChange::Reconfigure,
                "init -no-color -input=false -reconfigure",
            ),
            (
                BackendChange::ForceCopy,
                "init -no-color -input=false -migrate-state -force-copy",
            ),
            (
                BackendChange::MigrateState,
                "init -no-color -input=true -migrate-state",
            ),
        ] {
            let options = InitOptions {
                change,
                ..InitOptions::default()
            };
            assert_eq!(
                arguments(&options, SharedFlags::default(), &[], None).join(" "),
                expected
            );
        }
    }

    #[test]
    fn settings_are_named_by_their_file_alone() {
        let password = Json::string("hunter2");
        let options = InitOptions {
            settings: Some(vec![("password", &password)]),
            upgrade: true,
            plugin_dir: Some(Path::new("/offered")),
            has_modules: true,
            ..InitOptions::default()
        };
        let shared = SharedFlags {
            lock_timeout: Some(Duration::from_secs(1)),
            parallelism: 2.try_into().ok(),
            ..SharedFlags::default()
        };

        let args = arguments(
            &options,
            shared,
            &["-var-file=VARS".to_owned()],
            Some("SETTINGS"),
        );
        assert_eq!(
            args[3..],
            [
                "-upgrade",
                "-get=false",
                "-plugin-dir=/offered",
                "-lock-timeout=1000ms",
                "-var-file=VARS",
                "-backend-config=SETTINGS"
            ]
        );
    }
}
