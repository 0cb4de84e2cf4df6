//! Each command, as calls of the library.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::CommandFactory;
use serde_json::json;
use tfbox::repository::{PlanSet, Task};
use tfbox::{
    CheckStatus, CliCommand, Control, Operation, Outputs, Policy, WithoutState, printable,
};

use crate::all::AllMode;
use crate::args::{Args, Command};
use crate::exit::Exit;
use crate::flags::{ApplyFlags, InspectFlags, Layout, RunFlags};
use crate::report::{Closing, Report};
use crate::session::Session;
use crate::view::outputs::as_json;
use crate::{streams, view};

pub async fn run(args: Args, control: &Control, report: &Arc<Report>) -> Result<Exit> {
    ensure!(
        args.policy.is_some() || args.root.is_none(),
        "`--root` is only for `--policy`"
    );
    ensure!(
        args.policy.is_none() || !matches!(args.command, Command::Step(_)),
        "`step` commands are for a step's author, and no policy bounds them; leave out `--policy`"
    );

    let policy = match &args.policy {
        Some(path) => Some(Policy::open(path)?),
        None => None,
    };
    let session = Session {
        dir: &args.dir,
        location_flags: location_flags(&args),
        policy,
        root: args.root.as_ref().unwrap_or(&args.dir),
        control,
        report,
    };
    session.check_flags(&args.command)?;

    if let Some(exit) = session.run_on_all(&args.command).await? {
        return Ok(exit);
    }

    match args.command {
        Command::Graph { format, selection } => session.graph(&selection, format).await?,
        #[cfg(feature = "install")]
        Command::Install(flags) => session.install(flags).await?,
        Command::Plan {
            destroy,
            detailed_exitcode,
            save,
            format,
            flags,
            ..
        } => {
            if session.plan(&flags, destroy, &save, format).await? && detailed_exitcode {
                return Ok(Exit::ChangesFound);
            }
        }
        Command::Apply {
            plan: Some(plan),
            key,
            flags,
        } => session.apply_saved(&plan, &key, &flags).await?,
        Command::Apply {
            plan: None, flags, ..
        } => session.apply(&flags, false).await?,
        Command::Destroy(flags) => session.apply(&flags, true).await?,
        Command::Drift {
            target,
            format,
            flags,
            ..
        } => {
            return session.drift(target, &flags, format).await;
        }
        Command::Show(flags) => session.show(&flags).await?,
        Command::Review(flags) => return session.review(&flags).await,
        Command::Output {
            name,
            show_sensitive,
            flags,
            ..
        } => session.output(name, show_sensitive, &flags).await?,
        Command::Render(flags) => {
            let rendered = session
                .runtime()?
                .render(&session.stack()?.open()?, &flags.options()?, control)
                .await?;
            report.result(&rendered, || view::rendered::describe(&rendered));
        }
        Command::Unlock { id, flags } => {
            session
                .start(Operation::Command, &flags, WithoutState::Proceed)
                .await?
                .unlock(&id)
                .await?;
            report.result(&Closing::Unlocked, || "The state is unlocked.\n".to_owned());
        }
        Command::Tf {
            unreviewed,
            show_sensitive,
            flags,
            args,
            ..
        } => {
            return session
                .tf(&cli_command(args, unreviewed)?, show_sensitive, &flags)
                .await;
        }
        Command::Step(command) => return session.step(command).await,
        #[cfg(feature = "providers")]
        Command::Resource(command) => return session.resource(command).await,
        #[cfg(feature = "providers")]
        Command::Provider(command) => return session.provider(command).await,
        #[cfg(feature = "flux")]
        Command::Serve(flags) => {
            ensure!(
                args.root.is_none(),
                "a runner's root is each source's own; leave out `--root`"
            );
            crate::serve::run(flags, session.policy, args.verbose, control).await?
        }
        #[cfg(feature = "flux")]
        Command::Precompile { into } => tfbox::flux::precompile(&args.dir.join(into))?,
        Command::Doctor => return session.doctor().await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "tfbox", &mut script);
            let script = String::from_utf8(script)?;
            report.result(&json!({ "script": script }), || script.clone());
        }
    }
    Ok(Exit::Done)
}

fn cli_command(args: Vec<String>, unreviewed: bool) -> Result<CliCommand, tfbox::Error> {
    if unreviewed {
        CliCommand::unreviewed(args)
    } else {
        CliCommand::read_only(args)
    }
}

/// Spells out `-C`, `--policy` and `--root` as they were given, each after a space.
fn location_flags(args: &Args) -> String {
    let named = [
        ("-C", Some(&args.dir).filter(|dir| *dir != ".")),
        ("--policy", args.policy.as_ref()),
        ("--root", args.root.as_ref()),
    ];
    let flag = |(flag, path): (_, Option<&PathBuf>)| Some(format!(" {flag} {}", path?.display()));
    named.into_iter().filter_map(flag).collect()
}

impl Session<'_> {
    /// Refuses the combinations of flags that clap lets through.
    fn check_flags(&self, command: &Command) -> Result<()> {
        if let Command::Plan { format, .. }
        | Command::Drift { format, .. }
        | Command::Apply {
            flags: ApplyFlags { format, .. },
            ..
        }
        | Command::Destroy(ApplyFlags { format, .. })
        | Command::Show(InspectFlags { format, .. })
        | Command::Review(InspectFlags { format, .. }) = command
        {
            self.require_one_format(*format)?;
        }

        if let Command::Plan {
            destroy: true,
            flags,
            ..
        }
        | Command::Destroy(ApplyFlags {
            planning: flags, ..
        }) = command
        {
            ensure!(
                flags.replace.is_empty(),
                "a destroy replaces nothing, so it takes no `--replace`"
            );
        }
        Ok(())
    }

    /// Runs a command that has `--all`. For any other it does nothing, and returns `None`.
    async fn run_on_all(&self, command: &Command) -> Result<Option<Exit>> {
        let exit = match command {
            Command::Plan {
                destroy,
                detailed_exitcode,
                format,
                flags,
                many,
                save,
            } if many.all => {
                let recipients = save.options()?.recipients;
                ensure!(
                    recipients.is_empty() || save.out.is_some(),
                    "with `--all`, `--encrypt-to` needs `--out`"
                );
                let mut plans = save
                    .out
                    .as_ref()
                    .map(|dir| PlanSet::new(self.dir.join(dir)));
                if let Some(plans) = &mut plans {
                    plans.recipients = recipients;
                }
                let mode = AllMode {
                    plans,
                    plan: flags.options(*destroy),
                    reports_changes: *detailed_exitcode,
                    ..AllMode::default()
                };
                self.all(Task::Plan, many, &flags.run, *format, mode)
                    .await?
            }
            Command::Apply { plan, key, flags } if flags.many.all => {
                let mut plans = plan.as_ref().map(|dir| PlanSet::new(self.dir.join(dir)));
                if let Some(plans) = &mut plans {
                    plans.age_keys = key.keys(self.dir)?;
                }
                self.apply_all(flags, false, plans).await?
            }
            Command::Destroy(flags) if flags.many.all => self.apply_all(flags, true, None).await?,
            Command::Tf {
                unreviewed,
                flags,
                many,
                args,
                ..
            } if many.all => {
                let mode = AllMode {
                    command: Some(cli_command(args.clone(), *unreviewed)?),
                    reports_changes: true,
                    ..AllMode::default()
                };
                self.all(Task::Command, many, flags, Layout::Text, mode)
                    .await?
            }
            Command::Drift {
                format,
                flags,
                many,
                ..
            } if many.all => {
                let mode = AllMode {
                    reports_changes: true,
                    ..AllMode::default()
                };
                self.all(Task::Drift, many, flags, *format, mode).await?
            }
            Command::Output {
                show_sensitive,
                flags,
                many,
                ..
            } if many.all => {
                let mode = AllMode {
                    show_sensitive: *show_sensitive,
                    ..AllMode::default()
                };
                self.all(Task::Output, many, flags, Layout::Text, mode)
                    .await?
            }
            _ => return Ok(None),
        };
        Ok(Some(exit))
    }

    async fn tf(
        &self,
        command: &CliCommand,
        show_sensitive: bool,
        flags: &RunFlags,
    ) -> Result<Exit> {
        let run = self
            .start(Operation::Command, flags, WithoutState::Proceed)
            .await?;
        if command.prints_data() && !self.report.is_json() {
            let data = run.capture(command, show_sensitive).await?;
            if io::stdout().is_terminal() {
                streams::stdout(&printable(&String::from_utf8_lossy(&data)));
            } else {
                streams::stdout_bytes(&data);
            }
        } else if run.pass_through(command).await? != 0 {
            return Ok(Exit::ChangesFound);
        }
        Ok(Exit::Done)
    }

    async fn doctor(&self) -> Result<Exit> {
        let checks = self.runtime()?.doctor(self.stack()?, self.control).await?;
        self.report.result(&json!({ "checks": checks }), || {
            view::checks::describe(&checks)
        });

        let has_failed = checks
            .iter()
            .any(|check| check.status == CheckStatus::Failed);
        Ok(if has_failed { Exit::Failed } else { Exit::Done })
    }

    async fn output(
        &self,
        name: Option<String>,
        show_sensitive: bool,
        flags: &RunFlags,
    ) -> Result<()> {
        let outputs = self
            .start(Operation::Output, flags, WithoutState::Proceed)
            .await?
            .outputs()
            .await?;
        match name {
            Some(name) => self.print_output(&outputs, &name, show_sensitive)?,
            None => self.report.result(&as_json(&outputs, show_sensitive), || {
                view::outputs::list(&outputs, show_sensitive)
            }),
        }
        Ok(())
    }
    fn print_output(&self, outputs: &Outputs, name: &str, show_sensitive: bool) -> Result<()> {
        let Some(output) = outputs.get(name) else {
            let names: Vec<_> = outputs.keys().map(String::as_str).collect();
            let known = if names.is_empty() {
                "none".to_owned()
            } else {
                names.join(", ")
            };
            bail!("there is no output `{name}`; the stack has {known}");
        };
        // A script must not take a mask for the value.
        ensure!(
            show_sensitive || !output.is_sensitive(),
            "`{name}` is sensitive; add `--show-sensitive` to print it"
        );

        let (value, _) = output.reveal();
        self.report.result(value, || {
            let text = value.to_text();
            format!(
                "{}\n",
                if io::stdout().is_terminal() {
                    printable(&text).into()
                } else {
                    text
                }
            )
        });
        Ok(())
    }
}
