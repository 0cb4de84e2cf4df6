//! Each command, as calls of the library.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::CommandFactory;
use serde_json::json;
use tfbox::repository::Task;
use tfbox::{CheckStatus, CliCommand, Control, Outputs, Policy, Runtime, WithoutState, printable};

use crate::all::AllMode;
use crate::args::{Args, Command};
use crate::exit::Exit;
use crate::flags::{ApplyFlags, InspectFlags, Layout};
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
    let policy = args.policy.as_ref().map(Policy::open).transpose()?;
    let root = args.root.as_ref().unwrap_or(&args.dir);
    let named = [
        ("-C", Some(&args.dir).filter(|dir| *dir != ".")),
        ("--policy", args.policy.as_ref()),
        ("--root", args.root.as_ref()),
    ];
    let flag = |(flag, path): (_, Option<&PathBuf>)| Some(format!(" {flag} {}", path?.display()));
    let place = named.into_iter().filter_map(flag).collect();
    let session = Session {
        dir: &args.dir,
        place,
        policy,
        root,
        control,
        report,
    };
    if let Command::Plan { format, .. }
    | Command::Drift { format, .. }
    | Command::Apply {
        flags: ApplyFlags { format, .. },
        ..
    }
    | Command::Destroy(ApplyFlags { format, .. })
    | Command::Show(InspectFlags { format, .. })
    | Command::Review(InspectFlags { format, .. }) = args.command
    {
        session.require_one_format(format)?;
    }
    if let Command::Plan {
        destroy: true,
        flags,
        ..
    }
    | Command::Destroy(ApplyFlags {
        planning: flags, ..
    }) = &args.command
    {
        ensure!(
            flags.replace.is_empty(),
            "a destroy replaces nothing, so it takes no `--replace`"
        );
    }
    match args.command {
        Command::Plan {
            destroy,
            detailed_exitcode,
            format,
            flags,
            many,
            ..
        } if many.all => {
            let manner = AllMode {
                plan: flags.options(destroy),
                reports_changes: detailed_exitcode,
                ..AllMode::default()
            };
            return session
                .all(Task::Plan, &many, &flags.run, format, manner)
                .await;
        }
        Command::Apply { flags, .. } if flags.many.all => {
            return session.apply_all(&flags, false).await;
        }
        Command::Destroy(flags) if flags.many.all => return session.apply_all(&flags, true).await,
        Command::Drift {
            format,
            flags,
            many,
            ..
        } if many.all => {
            return session
                .all(
                    Task::Drift,
                    &many,
                    &flags,
                    format,
                    AllMode {
                        reports_changes: true,
                        ..AllMode::default()
                    },
                )
                .await;
        }
        Command::Output {
            show_sensitive,
            flags,
            many,
            ..
        } if many.all => {
            return session
                .all(
                    Task::Output,
                    &many,
                    &flags,
                    Layout::Text,
                    AllMode {
                        show_sensitive,
                        ..AllMode::default()
                    },
                )
                .await;
        }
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
        } => {
            let outputs = session
                .start(&flags, WithoutState::Proceed)
                .await?
                .outputs()
                .await?;
            match name {
                Some(name) => session.print_output(&outputs, &name, show_sensitive)?,
                None => report.result(&as_json(&outputs, show_sensitive), || {
                    view::outputs::list(&outputs, show_sensitive)
                }),
            }
        }
        Command::Render(flags) => {
            let rendered = Runtime::new()?
                .render(&session.stack()?.open()?, &flags.options()?, control)
                .await?;
            report.result(&rendered, || view::rendered::describe(&rendered));
        }
        Command::Unlock { id, flags } => {
            session
                .start(&flags, WithoutState::Proceed)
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
        } => {
            let command = if unreviewed {
                CliCommand::unreviewed(args)
            } else {
                CliCommand::read_only(args)
            }?;
            let run = session.start(&flags, WithoutState::Proceed).await?;
            if command.prints_data() && !report.is_json() {
                let data = run.capture(&command, show_sensitive).await?;
                if io::stdout().is_terminal() {
                    streams::stdout(&printable(&String::from_utf8_lossy(&data)));
                } else {
                    streams::stdout_bytes(&data);
                }
            } else if run.pass_through(&command).await? != 0 {
                return Ok(Exit::ChangesFound);
            }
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
        Command::Doctor => {
            let checks = Runtime::new()?.doctor(session.stack()?, control).await?;
            report.result(&json!({ "checks": checks }), || {
                view::checks::describe(&checks)
            });
            if checks
                .iter()
                .any(|check| check.status == CheckStatus::Failed)
            {
                return Ok(Exit::Failed);
            }
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "tfbox", &mut script);
            let script = String::from_utf8(script)?;
            report.result(&json!({ "script": script }), || script.clone());
        }
    }
    Ok(Exit::Done)
}

impl Session<'_> {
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
