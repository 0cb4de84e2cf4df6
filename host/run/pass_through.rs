//! Runs any other command of the CLI in a prepared stack.

use tracing::instrument;

use super::Journal;
use super::prepare::inputs;
use crate::report::Result;
use crate::terraform::Marks;
use crate::{CliCommand, Error, Event, Run, Stream, config};

impl Run {
    /// Runs the CLI with the stack's variables and backend, and this process's standard input.
    /// What it prints arrives as [`Event::CliOutput`]. A command that [prints data](CliCommand::prints_data)
    /// fails if that would have to be masked. Returns its exit code, 0 or 2.
    ///
    /// A policy allows only a [read-only](CliCommand::read_only) command.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn pass_through(self, command: &CliCommand) -> Result<i32> {
        let passing = async {
            self.admit(command)?;
            if command.prints_data() {
                return self.report_data(command).await.map(|()| 0);
            }
            if command.changes_nothing() {
                return self.pass_marked(command).await;
            }
            self.pass_change(command).await
        };
        self.cli.reporter.clean(passing.await)
    }

    /// As [`pass_through`](Self::pass_through), but returns the very bytes that the CLI prints. It fails
    /// if one of the run's secrets is among them, unless it is to `reveal` those.
    #[instrument(skip_all, parent = &self.span)]
    pub async fn capture(self, command: &CliCommand, reveal: bool) -> Result<Vec<u8>> {
        let capturing = async {
            self.admit(command)?;
            if !command.changes_nothing() {
                return Err(Error::invalid(
                    "only what a read-only command prints can be captured",
                ));
            }
            self.capture_data(command, reveal).await
        };
        self.cli.reporter.clean(capturing.await)
    }

    /// Fails if the policy, a missing input or an unfinished apply forbids `command`.
    fn admit(&self, command: &CliCommand) -> Result<()> {
        if !self.stack.trust.is_full() && !command.changes_nothing() {
            return Err(config::policy_denied("a command that no review sees")
                .with_help("the operator can run it with no policy, if they trust the stack"));
        }
        if command.evaluates() && command.changes_nothing() {
            inputs::require_readable(&self.missing_inputs)?;
        } else if command.evaluates() {
            inputs::require_real(&self.missing_inputs, "the command was not run")?;
        }
        if command.creates() {
            self.cli.work_dir.require_no_rescued_state()?;
            Journal::read(&self.cli.work_dir)?.require_empty(self.workspace())?;
        }
        Ok(())
    }

    /// Runs a command that may write the state, and keeps the state's files private.
    async fn pass_change(&self, command: &CliCommand) -> Result<i32> {
        if command.creates() {
            self.require_none_stored().await?;
        }
        // A local workspace is a directory, which reserving its files would create.
        let reserved = if command.creates() || self.cli.has_workspace().await? {
            Some(
                self.reserve_state_files(!self.cli.reporter.secrets.is_empty())
                    .await,
            )
        } else {
            None
        };
        let ended = self.pass_marked(command).await;
        drop(reserved);
        self.guard_state_files().await;
        self.storing_rescued(ended).await
    }

    /// Runs `command` with secrets marked as sensitive, and journals it if it may create resources.
    async fn pass_marked(&self, command: &CliCommand) -> Result<i32> {
        let marks = if command.evaluates() {
            self.marks_for_command().await?
        } else {
            self.defaults_for(command)
        };
        let _marked = self.overrides.mark(&marks)?;
        if !command.creates() {
            return self.cli.pass_through(command).await;
        }

        let mut journal = Journal::read(&self.cli.work_dir)?;
        journal.begin_unplanned(self.workspace());
        journal.save()?;

        let ended = self.cli.pass_through(command).await;

        let was_cut_short = ended.as_ref().is_err_and(|error| error.leaves_doubt());
        if !was_cut_short {
            journal.end(self.workspace(), false, None);
            journal.save()?;
        }
        ended
    }

    fn defaults_for(&self, command: &CliCommand) -> Marks {
        let mut marks = Marks::default();
        if command.needs_defaults() {
            marks.defaults.clone_from(&self.constants);
        }
        marks
    }

    async fn capture_data(&self, command: &CliCommand, reveal: bool) -> Result<Vec<u8>> {
        let _marked = self.overrides.mark(&self.defaults_for(command))?;
        let data = self.cli.capture_data(command).await?;
        let text = String::from_utf8_lossy(&data);
        if !reveal && self.cli.reporter.secrets.mask(&text) != text {
            return Err(Error::invalid("nothing was printed: the result holds a secret, and would be false if it were masked")
                .with_help("to print it all the same, put `--show-sensitive` before the `--`; it does not go with tfbox's own `--json`"));
        }
        Ok(data)
    }

    async fn report_data(&self, command: &CliCommand) -> Result<()> {
        let text = String::from_utf8(self.capture_data(command, false).await?).ok();
        let Some(text) = text.filter(|text| self.cli.reporter.secrets.clean(text) == *text) else {
            return Err(Error::invalid(
                "nothing was printed: the result has characters that no event may hold",
            )
            .with_help("leave out `--json`"));
        };
        if !text.is_empty() {
            self.cli.reporter.emit_cleaned(Event::CliOutput {
                stream: Stream::Stdout,
                text,
            });
        }
        Ok(())
    }
}
