//! What tfbox asks of git. No call runs a program that a repository names.

mod changes;
mod exclude;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

pub use changes::Changes;
pub(crate) use exclude::{Exclusion, exclude};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::Error;
use crate::os::Environment;
use crate::report::Result;

/// The time allowed for a question about one file. A repository can make git wait for ever.
const ANSWER_TIME: Duration = Duration::from_secs(30);

/// The top of the working tree that `path` is in.
pub(crate) fn top(path: &Path) -> Option<&Path> {
    path.ancestors().find(|dir| dir.join(".git").exists())
}

/// What a working tree has checked out.
pub(crate) struct Head {
    pub commit: String,
    /// `None` if `HEAD` is detached.
    pub branch: Option<String>,
}

/// Returns `None` outside a working tree, and before its first commit.
pub(crate) async fn head(environment: &Environment, dir: &Path) -> Option<Head> {
    let arguments = ["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"].map(OsStr::new);
    let output = Git::offline(environment, top(dir)?).ask(&arguments).await?;
    let printed = String::from_utf8(output.stdout)
        .ok()
        .filter(|_| output.status.success())?;
    let (commit, reference) = printed.trim_end().split_once('\n')?;
    Some(Head {
        commit: commit.to_owned(),
        branch: reference.strip_prefix("refs/heads/").map(str::to_owned),
    })
}

/// The commits that have no parent. Returns `None` outside a working tree, and in a shallow clone.
pub(crate) async fn first_commits(environment: &Environment, dir: &Path) -> Option<Vec<String>> {
    let git = Git::offline(environment, top(dir)?);
    let is_shallow = git
        .ask(&["rev-parse", "--is-shallow-repository"].map(OsStr::new))
        .await?;
    let listed = git
        .ask(&["rev-list", "--max-parents=0", "HEAD", "--"].map(OsStr::new))
        .await?;
    let commits = String::from_utf8(listed.stdout)
        .ok()
        .filter(|_| is_shallow.stdout == b"false\n")?;
    Some(commits.lines().map(str::to_owned).collect())
}

/// Whether the last commit has the file at `path` with just this `content`.
pub(crate) async fn is_committed(environment: &Environment, path: &Path, content: &[u8]) -> bool {
    let Some((top, below)) = top(path).and_then(|top| Some((top, path.strip_prefix(top).ok()?)))
    else {
        return false;
    };
    let mut name = OsString::from("HEAD:");
    name.push(below);
    let git = Git::offline(environment, top);

    let size = git.ask(&["cat-file".as_ref(), "-s".as_ref(), &name]).await;
    if size.is_none_or(|size| size.stdout != format!("{}\n", content.len()).as_bytes()) {
        return false;
    }
    let blob = git
        .ask(&["cat-file".as_ref(), "blob".as_ref(), &name])
        .await;
    blob.is_some_and(|blob| blob.stdout == content)
}

struct Git {
    dir: PathBuf,
    environment: Environment,
    /// The variables that are set over `environment`.
    overrides: Vec<(String, OsString)>,
}

impl Git {
    fn new(environment: &Environment, dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
            environment: environment.clone(),
            overrides: Vec::new(),
        }
    }

    /// A git that fetches nothing, since a repository can name a program for that.
    fn offline(environment: &Environment, dir: &Path) -> Self {
        Self {
            overrides: vec![("GIT_ALLOW_PROTOCOL".to_owned(), OsString::new())],
            ..Self::new(environment, dir)
        }
    }

    /// Turns off the filters that the repository's configuration names.
    async fn disable_filters(&mut self) -> Result<()> {
        let names = self.run(&["config", "--list", "--name-only", "-z"]).await?;
        let filters: Vec<_> = names
            .split(|&byte| byte == 0)
            .filter(|name| name.starts_with(b"filter."))
            .collect();

        let mut set = |name: String, value: &[u8]| {
            self.overrides.push((name, OsStr::from_bytes(value).into()))
        };
        set(
            "GIT_CONFIG_COUNT".to_owned(),
            filters.len().to_string().as_bytes(),
        );
        for (index, name) in filters.into_iter().enumerate() {
            set(format!("GIT_CONFIG_KEY_{index}"), name);
            set(format!("GIT_CONFIG_VALUE_{index}"), b"");
        }
        Ok(())
    }

    /// Runs git, and returns what it printed. Dropping the future kills it.
    async fn run(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.run_on(args, b"").await
    }

    /// As [`run`](Self::run), with `input` on git's standard input.
    async fn run_on(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let running = async {
            let mut command = self.command();
            command
                .args(args)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            let mut child = command.spawn()?;
            let mut stdin = child.stdin.take().expect("it is piped");
            let feeding = async move { stdin.write_all(input).await };
            tokio::join!(feeding, child.wait_with_output()).1
        };

        let output = running
            .await
            .map_err(|cause| Error::invalid(format!("`--changed-since` needs git: {cause}")))?;
        if !output.status.success() {
            let complaint = crate::printable(&String::from_utf8_lossy(&output.stderr));
            return Err(Error::invalid(format!(
                "git {} failed: {}",
                args[0],
                complaint.trim()
            )));
        }
        Ok(output.stdout)
    }

    /// Runs git for a short answer, whatever its status. `None` if git is missing, or does not
    /// answer in time.
    async fn ask(&self, args: &[&OsStr]) -> Option<Output> {
        tokio::time::timeout(ANSWER_TIME, self.command().args(args).output())
            .await
            .ok()?
            .ok()
    }

    /// No hook is run, and no repository is taken from among the checked-out files.
    fn command(&self) -> Command {
        let program = self.environment.find_program("git", Path::new("/"));
        let program = program.unwrap_or("/usr/bin/git".into());
        let mut command = Command::from(self.environment.command(program));
        for setting in [
            "core.fsmonitor=false",
            "core.hooksPath=/dev/null",
            "safe.bareRepository=explicit",
            "diff.submodule=short",
        ] {
            command.args(["-c", setting]);
        }
        command
            .arg("--no-optional-locks")
            .envs(self.overrides.iter().cloned());
        command
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }
}

/// A path that git has printed on a line.
fn printed_path(line: &[u8]) -> PathBuf {
    OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(line)).into()
}
