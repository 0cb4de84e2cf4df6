//! When the CLI is left to run its providers by itself: the plain route.

use crate::os::{CachePart, Environment, HostSettings};
use crate::program::Program;
use crate::terraform::cli_config;
use crate::terraform::launch::REATTACH;
use crate::terraform::location::is_remote_backend;

/// The variable that turns the relay off.
const SWITCH: &str = "TFBOX_RELAY";

/// With one of these, people want the providers' own logs, which only the CLI collects.
const LOGS: [&str; 2] = ["TF_LOG", "TF_LOG_PROVIDER"];

/// Parts of the names of variables by which providers change their schemas, as `ARM_FIVEPOINTZERO_BETA` does.
const SCHEMA_SWITCHES: [&str; 4] = ["TF_X_", "OTF_VAR_", "ZERO_BETA", "ZERO_RESOURCES"];

/// Says why a run must take the plain route, if it must. `environment` is the CLI's, and `backend` the
/// type of the run's backend.
pub(crate) fn hindrance(
    host: &HostSettings,
    environment: &Environment,
    backend: Option<&str>,
) -> Option<String> {
    let switch = host.environment.text(SWITCH).unwrap_or_default();
    if ["0", "false", "off", "no"].contains(&&*switch.trim().to_lowercase()) {
        return Some(format!("{SWITCH} turns the relay off"));
    }
    if host.helper.is_none() {
        return Some("the runtime has no helper".to_owned());
    }
    if let Err(reason) = host.open_cache(CachePart::Providers) {
        return Some(format!("there is no cache: {reason}"));
    }
    if let Some(name) = backend.filter(|name| is_remote_backend(name)) {
        return Some(format!("the `{name}` backend may run the CLI elsewhere"));
    }

    let is_steering = |name: &str| {
        name == REATTACH
            || LOGS.contains(&name)
            || SCHEMA_SWITCHES.iter().any(|part| name.contains(part))
    };
    let set = environment
        .iter()
        .filter(|(_, value)| !value.is_empty() && !value.eq_ignore_ascii_case("off"));
    let mut names = set.map(|(name, _)| name.to_string_lossy());
    if let Some(name) = names.find(|name| is_steering(name)) {
        return Some(format!("{name} is set"));
    }
    cli_config::mentions(environment, "dev_overrides")
        .then(|| "the CLI's configuration has `dev_overrides`".to_owned())
}

/// Says why a run with `program` must take the plain route, if it must. Providers must get what a
/// wrapper sets for the CLI, which only Linux's `/proc` shows.
pub(crate) fn wrapper_hindrance(program: &Program, is_confined: bool) -> Option<String> {
    let own_entry = std::fs::read_link("/proc/self").ok();
    let can_look =
        cfg!(linux) && !is_confined && own_entry == Some(std::process::id().to_string().into());
    (!program.is_itself() && !can_look)
        .then(|| format!("{} may be a wrapper", program.path.display()))
}

/// Whether the relay serves this command line. The others manage packages or need none, or like `test`
/// configure a provider again and again: the CLI never tells an attached one that it has done with it.
pub(super) fn is_relayed(args: &[String]) -> bool {
    let words: Vec<_> = args.iter().take(2).map(String::as_str).collect();
    matches!(
        words[..],
        [
            "plan"
                | "show"
                | "apply"
                | "destroy"
                | "refresh"
                | "import"
                | "validate"
                | "console"
                | "graph"
                | "output"
                | "state"
                | "workspace"
                | "force-unlock"
                | "taint"
                | "untaint",
            ..
        ] | ["providers", "schema"]
    )
}
