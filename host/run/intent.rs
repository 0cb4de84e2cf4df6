//! What the plain CLI would obey, and a run would not. Each is refused before anything changes.

use crate::os::HostSettings;
use crate::report::Result;
use crate::terraform::{self, ExtraFlag};
use crate::{Error, Flavor, PlanOptions, RunOptions, Stack};

/// Refuses settings that a policy would withhold: under one, the CLI gets only the environment that
/// is listed, and a new data directory.
pub(super) fn check_withheld(
    host: &HostSettings,
    stack: &Stack,
    options: &RunOptions,
    flavor: Flavor,
) -> Result<()> {
    if stack.trust.is_full() || options.relaxed.ignore_withheld_environment {
        return Ok(());
    }

    for command in ["init", "plan", "apply", "destroy"] {
        for flag in ExtraFlag::all_for(&host.environment, command) {
            require_inherited(stack, &flag.origin)?;
        }
    }
    if flavor == Flavor::Tofu && host.environment.non_empty("TF_ENCRYPTION").is_some() {
        require_inherited(stack, "TF_ENCRYPTION")?;
    }

    let selection = terraform::data_dir(&host.environment, &stack.dir).join("environment");
    let is_readable = stack.check_given(&selection).is_ok();
    if options.named_workspace(host).is_none()
        && is_readable
        && terraform::selected_workspace(&host.environment, &stack.dir) != "default"
    {
        return Err(Error::invalid(
            "the directory has a workspace selected, which counts for nothing under a policy",
        )
        .with_help("name the one that you mean with `--workspace`"));
    }
    Ok(())
}

/// Fails if `TF_VAR_name` is set but withheld from the CLI. Nothing else sets the variable `name`.
pub(super) fn check_unset_variable(host: &HostSettings, stack: &Stack, name: &str) -> Result<()> {
    let variable = format!("TF_VAR_{name}");
    let is_sent = stack
        .secrets
        .iter()
        .any(|secret| secret.cli_variable() == Some(&variable));
    if is_sent || host.environment.get(&variable).is_none() {
        return Ok(());
    }

    if stack.secret_variables().any(|source| source == variable) {
        return Err(Error::invalid(format!("{variable} is the source of a secret, so the CLI does not get it, and `{name}` is not set"))
            .with_help(format!("give that secret `to = {{ var = \"{name}\" }}`")));
    }
    require_inherited(stack, &variable)
}

fn require_inherited(stack: &Stack, name: &str) -> Result<()> {
    if stack
        .secrets
        .iter()
        .any(|secret| secret.cli_variable() == Some(name))
    {
        return Ok(());
    }
    stack
        .require_passed_on(name)
        .map_err(|error| error.at("it is set, and the plain CLI would obey it"))
}

/// The CLI obeys `TF_CLI_ARGS_plan`, but with some flags the run would not be the one that it seems.
pub(super) fn check_plan_flags(
    host: &HostSettings,
    stack: &Stack,
    options: &PlanOptions,
) -> Result<()> {
    for flag in ExtraFlag::all_for(&host.environment, "plan")
        .iter()
        .filter(|flag| stack.passes_on(&flag.origin))
    {
        let help = match &*flag.name {
            "destroy" if !options.destroy && flag.value.as_deref() != Some("false") => {
                "use `tfbox destroy`, or `tfbox plan --destroy`"
            }
            "state" | "state-out" | "backup" => "give the `local` backend a `path`",
            _ => continue,
        };
        return Err(Error::invalid(format!(
            "{} has `-{}`, which tfbox does not take from there",
            flag.origin, flag.name
        ))
        .with_help(help));
    }
    Ok(())
}

/// Refuses extra flags that a plan made in this run did not get. The plain `apply` and `destroy`
/// take their own extra flags into their plans, while tfbox's plan takes only those for `plan`.
pub(super) fn check_apply_flags(host: &HostSettings, destroy: bool) -> Result<()> {
    let planned = ExtraFlag::all_for(&host.environment, "plan");
    let wanted = ExtraFlag::all_for(&host.environment, if destroy { "destroy" } else { "apply" });
    let Some(flag) = wanted
        .iter()
        .find(|flag| !planned.iter().any(|other| other.does_the_same_as(flag)))
    else {
        return Ok(());
    };

    let what = if flag.name.is_empty() {
        "an argument".to_owned()
    } else {
        format!("`-{}`", flag.name)
    };
    let own_flag_hint = match &*flag.name {
        name @ ("target" | "replace" | "var" | "var-file") => {
            format!("give tfbox `--{name}` instead, or ")
        }
        _ => String::new(),
    };
    Err(Error::invalid(format!(
        "nothing was applied: {} has {what}, which the plan did not get",
        flag.origin
    ))
    .with_help(format!("{own_flag_hint}put the same into TF_CLI_ARGS_plan")))
}
