//! `init`, and what happens when the state's location has changed.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use super::memfile::MemFile;
use super::running::{Invocation, Running, TextLog};
use super::{BackendConfig, Cli};
use crate::module::Provider;
use crate::os::disk;
use crate::report::Result;
use crate::value::hcl_text;
use crate::{Error, ErrorKind, Json, LogLevel};

/// The CLI's copy of the backend's settings, in its data directory.
pub(crate) const BACKEND_RECORD: &str = "terraform.tfstate";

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

#[derive(Default)]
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
}

impl InitOptions<'_> {
    fn args(&self) -> Vec<String> {
        let change: &[&str] = match self.change {
            BackendChange::Refuse => &["-input=false"],
            BackendChange::Reconfigure => &["-input=false", "-reconfigure"],
            BackendChange::ForceCopy => &["-input=false", "-migrate-state", "-force-copy"],
            BackendChange::MigrateState => &["-input=true", "-migrate-state"],
        };
        let flags = ["init", "-no-color"]
            .iter()
            .chain(change)
            .chain(self.upgrade.then_some(&"-upgrade"));
        let flags = flags
            .chain(self.has_modules.then_some(&"-get=false"))
            .map(|&flag| flag.to_owned());
        flags
            .chain(
                self.plugin_dir
                    .map(|dir| format!("-plugin-dir={}", dir.display())),
            )
            .collect()
    }
}

impl Cli {
    pub async fn init(&self, options: &InitOptions<'_>) -> Result<()> {
        self.try_init(options).await?.1
    }

    /// For a `plugin_dir` that holds the `offered` providers. Returns any others that the CLI needs,
    /// in which case it has not initialised the directory.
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
        let missing: BTreeSet<_> = named.filter(|it| !offered.contains(it)).collect();
        if missing.is_empty() || *error.kind() != ErrorKind::Cli {
            running.show_complaints();
            return Err(error);
        }
        Ok(missing)
    }

    /// Its output is plain text: Terraform has `init -json` only from 1.9.
    async fn try_init(&self, options: &InitOptions<'_>) -> Result<(Running<'_>, Result<()>)> {
        let mut invocation = Invocation::new(options.args());
        invocation.is_trial = options.plugin_dir.is_some();
        invocation.args.extend(self.lock_timeout_flag());
        self.add_variables(&mut invocation).await?;
        if let Some(settings) = &options.settings {
            let text = hcl_text::assignments(settings.iter().copied());
            invocation.file("-backend-config=", &MemFile::holding(&text)?);
        }
        // Other backends create a workspace on first use, but `init` refuses one that is not there yet.
        invocation.in_workspace = matches!(options.backend, Some("cloud" | "remote"));
        match options.change {
            BackendChange::MigrateState => invocation.stdin = Stdio::piped(),
            // With no backend left to configure, `-reconfigure` does not forget the old one.
            BackendChange::Reconfigure if options.backend.is_none() => {
                disk::remove(&self.work_dir.data_dir.join(BACKEND_RECORD))?;
            }
            BackendChange::Reconfigure | BackendChange::Refuse | BackendChange::ForceCopy => {}
        }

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
}

/// The backend that `init` recorded in the data directory `dir`.
pub(crate) fn initialised_backend(dir: &Path) -> Result<BackendConfig> {
    if !dir.join(BACKEND_RECORD).exists() {
        return Ok(BackendConfig::default_local());
    }
    let record = Json::parse(&disk::read_text(dir, BACKEND_RECORD)?)?;
    let Some(backend) = record
        .node()
        .member("backend")
        .filter(|backend| backend.is_object())
    else {
        return Ok(BackendConfig::default_local());
    };
    let settings = backend
        .member("config")
        .into_iter()
        .flat_map(|config| config.members());
    Ok(BackendConfig {
        r#type: backend
            .member("type")
            .map_or("local".into(), |name| name.to_text())
            .into_owned(),
        settings: settings
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.into_owned(), value.to_json()))
            .collect(),
    })
}

pub(crate) fn backend_changed() -> Error {
    Error::new(ErrorKind::BackendChanged, "the backend has changed since this directory was last initialised")
        .with_help("copy the state to the new place with `--migrate-state`, or leave it behind with `--reconfigure`")
}

/// Answers the CLI's questions during `-migrate-state`. Any but a plain copy gets no answer, which
/// makes the CLI give up before it has changed anything.
#[derive(Default)]
struct Migration {
    question: String,
    /// What the CLI asked in vain.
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

fn explain(change: BackendChange, migration: &Migration, running: &Running<'_>) -> Option<Error> {
    let has_local_state = [
        "Can't ask approval for state migration",
        "Error asking for state migration action",
    ]
    .iter()
    .any(|it| running.complained_of(it));
    let (message, help) = if migration
        .declined
        .as_ref()
        .is_some_and(|question| question.contains("workspaces"))
    {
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
