//! The `tfbox` command: arguments and rendering, over the library.

mod all;
mod approval;
mod args;
mod ask;
mod commands;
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
mod step;
mod stop;
mod streams;
mod view;

use std::process::ExitCode;
use std::sync::Arc;

use args::Args;
use report::Report;
use tfbox::{Control, ErrorKind};

#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    ChangesFound = 2,
    Denied = 3,
    OutputsFailed = 4,
}

fn main() -> ExitCode {
    let exit = match Args::from_command_line() {
        Ok(args) => run(args),
        Err(exit) => exit,
    };
    ExitCode::from(exit as u8)
}

fn run(args: Args) -> Exit {
    let report = Arc::new(Report::new(&args));
    let observer = report.clone();
    let control = Control::new(move |event| observer.event(&event));
    let result = stop::watch(&control, args.command.timeout()).and_then(|()| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let result = runtime.block_on(commands::run(args, &control, &report));
        // A step that was stopped may have left a thread waiting for a slow disk.
        runtime.shutdown_background();
        result
    });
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
