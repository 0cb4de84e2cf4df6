//! The CLI's `apply`. It stands here and not with the other subcommands, so that it can ask for what
//! only a review hands out. The one other way to an apply is the user's own `tf --unreviewed`.

use std::path::Path;

use super::ending::Ending;
use crate::report::Result;
use crate::run::Draft;
use crate::run::review::Approved;
#[cfg(feature = "flux")]
use crate::run::review::NothingToReview;
use crate::terraform::{Cli, ERRORED, Invocation, SharedFlags, command_line};
use crate::{Error, ErrorKind, PlanOptions};

/// Applies the plan. An error says that the CLI was not started, or was too old to begin.
/// If tfbox is killed meanwhile, the watchdog adds what it sees to the `journal`.
pub(super) async fn apply(
    cli: &Cli,
    approved: &Approved,
    journal: Option<&Path>,
) -> Result<Ending> {
    let Draft {
        sealed,
        raw,
        secrecy,
        ..
    } = approved.draft();
    let variables = cli.variable_flags_for_saved_plan().await?;
    let args = arguments(
        cli.shared_flags,
        &variables.flags,
        &cli.path_of(&sealed.file),
    );
    let mut invocation = Invocation::new(args, variables).holding(&sealed.file);
    invocation.has_known_types = true;
    invocation.configures_twice = false;
    let is_provisioned = |action: &String| action == "create" || action == "delete";
    let planned = raw.planned_actions();
    let provisions = planned
        .iter()
        .any(|(_, actions)| actions.iter().any(is_provisioned));
    // A saved plan carries its own code, and its JSON leaves out the provisioners of `removed` blocks.
    invocation.may_run_commands =
        Some(provisions && (raw.runs_commands() || cli.relay.runs_commands));
    invocation.journal = journal.map(Path::to_owned);
    let work_dir = &cli.work_dir;
    for temporary in work_dir
        .unpacked
        .iter()
        .chain(work_dir.scratch.iter().filter(|_| work_dir.is_apart()))
    {
        temporary.spare_for(&work_dir.module_dir.join(ERRORED));
    }

    // Resources whose marks alone change get no progress events.
    let mut running = cli.start(invocation)?;
    let gathered = cli.follow(&mut running, &raw.remarked, *secrecy).await?;

    let printed_state = gathered.state.as_deref().map(|state| state.get());
    let rescue = cli.rescue_state(printed_state);
    let is_saved = rescue.is_ok()
        && running.has_ended_in_order()
        && !running.complained_of("Failed to save state");

    let mut unconfirmed = gathered.creations.unanswered;
    if running.complained_of("Plugin did not respond") {
        unconfirmed.extend(gathered.creations.failed);
    }
    if !is_saved {
        unconfirmed.extend(gathered.creations.completed);
    }

    let finished = unless_rescued(running.finish(&[0]).await, rescue);
    let stale = |message, cause| {
        Error::new(ErrorKind::PlanFile, message)
            .with_help("plan again")
            .explaining(cause)
    };
    let outputs = match finished {
        // A sensitive output has no value here, and so does not parse.
        Ok(_) => Ok(gathered
            .outputs
            .and_then(|outputs| serde_json::from_str(outputs.get()).ok())),
        Err(error) if running.complained_of("Saved plan is stale") => Err(stale(
            "the plan is stale: the state has changed since it was made",
            error,
        )
        .outdated()),
        Err(error) if running.complained_of("Saved plan does not match the given state") => {
            Err(stale("the plan was made for another state", error))
        }
        Err(error) => Err(error),
    };
    let progress = || raw.progress(&cli.reporter.secrets, &gathered.operations.all);
    let outputs = outputs.map_err(|error| match error.kind() {
        ErrorKind::PlanFile | ErrorKind::StateLocked { .. } => error,
        _ => error.with_progress(progress()),
    });
    Ok(Ending {
        outputs,
        diagnostics: gathered.diagnostics,
        is_saved,
        unconfirmed,
    })
}

/// Lets a service that runs the CLI plan and apply in one call.
#[cfg(feature = "flux")]
pub(in crate::run) async fn apply_remotely(
    cli: &Cli,
    _: NothingToReview,
    options: &PlanOptions,
) -> Result<()> {
    cli.work_dir.require_no_rescued_state()?;
    // The CLI would go on past an error in a variables file, and apply.
    if !cli.variables.beneath.is_empty() {
        cli.plan_remotely(options).await?;
    }

    let applied = cli
        .run_remotely(["apply", "-auto-approve"], options, &[0])
        .await;
    unless_rescued(applied, cli.rescue_state(None)).map(drop)
}

/// That state had to be rescued outweighs how the CLI ended, whose errors only tell why.
fn unless_rescued(finished: Result<i32>, rescue: Result<()>) -> Result<i32> {
    match (rescue, finished) {
        (Ok(()), finished) => finished,
        (Err(error), Err(cause)) => Err(error.explaining(cause)),
        (Err(error), Ok(_)) => Err(error),
    }
}

fn arguments(shared: SharedFlags, variables: &[String], plan: &str) -> Vec<String> {
    let flags = [shared.to_args(), variables.to_vec()];
    command_line(
        &["apply", "-json", "-input=false"],
        &flags.concat(),
        &[plan],
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_apply_always_ends_in_its_plan() {
        assert_eq!(
            arguments(SharedFlags::default(), &[], "PLAN").join(" "),
            "apply -json -input=false PLAN"
        );

        let shared = SharedFlags {
            parallelism: 2.try_into().ok(),
            ..SharedFlags::default()
        };
        let args = arguments(shared, &["-var-file=VARS".to_owned()], "PLAN");
        assert_eq!(args[3..], ["-parallelism=2", "-var-file=VARS", "PLAN"]);
    }
}
