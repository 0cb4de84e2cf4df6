//! The `tfbox` command: arguments and rendering, over the library.

mod all;
mod approval;
mod args;
mod ask;
mod commands;
mod exit;
mod flags;
#[cfg(feature = "install")]
mod install;
mod plans;
mod progress;
mod report;
#[cfg(feature = "providers")]
mod resource;
#[cfg(feature = "flux")]
mod serve;
mod session;
mod step;
mod stop;
mod streams;
mod view;

use std::process::ExitCode;
use std::sync::Arc;

use args::{Args, Command};
use exit::Exit;
use progress::Progress;
use report::{Format, Report};
use tfbox::{Control, ErrorKind};

fn main() -> ExitCode {
    tfbox::helper_main();

    let exit = match Args::from_command_line() {
        Ok(args) => run(args),
        Err(exit) => exit,
    };
    ExitCode::from(exit as u8)
}

fn run(args: Args) -> Exit {
    let report = Arc::new(report_for(&args));
    let observer = report.clone();
    let control =
        Control::new(move |event| observer.event(&event)).for_run(report.stamper.run_id());

    let result = stop::watch(&control, args.command.timeout()).and_then(|()| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let result = runtime.block_on(commands::run(args, &control, &report));
        // A step that was stopped may have left a thread waiting for a slow disk.
        runtime.shutdown_background();
        result
    });

    report.hide(false);
    report.pause();
    match result.and_then(|exit| streams::check().map(|()| exit)) {
        Ok(exit) => exit,
        Err(error) => {
            report.error(&error);
            match error.downcast_ref().map(tfbox::Error::kind) {
                Some(ErrorKind::OutputsAfterApply) => Exit::OutputsFailed,
                Some(ErrorKind::Denied { .. }) => Exit::Denied,
                _ => Exit::Failed,
            }
        }
    }
}

/// Chooses the format and the kind of progress that suit the command.
fn report_for(args: &Args) -> Report {
    let narrates = matches!(
        args.command,
        Command::Plan { .. } | Command::Apply { .. } | Command::Drift { .. } | Command::Destroy(_)
    );
    let format = match args.command {
        _ if !args.json => Format::Text,
        Command::Output { .. }
        | Command::Render(_)
        | Command::Show(_)
        | Command::Review(_)
        | Command::Step(_)
        | Command::Graph { .. }
        | Command::Doctor
        | Command::Completions { .. } => Format::JsonDocument,
        Command::Plan { .. }
        | Command::Apply { .. }
        | Command::Drift { .. }
        | Command::Destroy(_)
        | Command::Unlock { .. }
        | Command::Tf { .. } => Format::JsonLines,
        #[cfg(feature = "install")]
        Command::Install(_) => Format::JsonDocument,
        #[cfg(feature = "providers")]
        Command::Provider(_) | Command::Resource(resource::ResourceCommand::Read { .. }) => {
            Format::JsonDocument
        }
        #[cfg(feature = "providers")]
        Command::Resource(_) => Format::JsonLines,
        #[cfg(feature = "flux")]
        Command::Serve(_) | Command::Precompile { .. } => Format::JsonLines,
    };

    let is_live = !matches!(args.command, Command::Tf { .. });
    Report::new(format, Progress::new(is_live, narrates, args.verbose))
}
