//! The environment that a step's program starts with. None of it is secret, since the program could
//! print it back to the step.

use std::env;
use std::ffi::OsString;

use super::variables::VariableGrant;
use crate::sandbox::{Refusal, Scope};

/// The variables that lead a confined program to its own directories.
const OWN: [&str; 3] = ["HOME", "PATH", "TMPDIR"];

/// What the grants give a confined program. It has its [`OWN`] variables in place of the host's.
pub(super) fn for_confined(
    grants: &[VariableGrant],
    scope: &Scope,
) -> Result<Vec<(String, OsString)>, Refusal> {
    let (own, others): (Vec<_>, Vec<_>) = grants.iter().partition(|it| OWN.contains(&&*it.name));
    if let Some(grant) = own.iter().find(|grant| grant.value.is_some()) {
        let what = format!("set `{}` for a confined program", grant.name);
        return Err(Refusal::always(what, "it gets its own"));
    }
    values(others, scope)
}

/// What the grants give an unconfined program, over the user's `HOME` and `PATH`. Under a policy it
/// gets those only by a grant, since they lead it to the operator's settings.
pub(super) fn for_unconfined(
    grants: &[VariableGrant],
    scope: &Scope,
) -> Result<Vec<(String, OsString)>, Refusal> {
    let environment = &scope.host.environment;
    let is_given = |name| {
        scope.protected_paths.tenant_root.is_none() || grants.iter().any(|it| it.name == name)
    };
    let usual = [
        ("HOME", environment.home().map(OsString::from)),
        ("PATH", env::join_paths(environment.search_path()).ok()),
    ];
    let usual = usual
        .into_iter()
        .filter(|(name, _)| is_given(*name))
        .filter_map(|(name, value)| Some((name.to_owned(), value?)));

    // A relative entry of the host's `PATH` would let the stack's files stand in for a helper.
    let others = grants
        .iter()
        .filter(|it| it.name != "PATH" || it.value.is_some());
    Ok(usual.chain(values(others, scope)?).collect())
}

fn values<'a>(
    grants: impl IntoIterator<Item = &'a VariableGrant>,
    scope: &Scope,
) -> Result<Vec<(String, OsString)>, Refusal> {
    let mut variables = Vec::new();
    for grant in grants {
        variables.extend(plain_value(grant, scope)?.map(|it| (grant.name.clone(), it)));
    }
    Ok(variables)
}

/// The value, unless it is the host's and the host has none.
fn plain_value(grant: &VariableGrant, scope: &Scope) -> Result<Option<OsString>, Refusal> {
    let refuse = |reason| {
        Err(Refusal::always(
            format!("give `{}` to a program", grant.name),
            reason,
        ))
    };
    let value = match &grant.value {
        Some(value) => value.as_ref(),
        None if scope.protected_paths.secret_variables.contains(&grant.name) => {
            return refuse("a secret comes from it");
        }
        None if grant.name.starts_with("TF_VAR_") => {
            return refuse("the module's variables may be sensitive");
        }
        None => match scope.host.environment.get(&grant.name) {
            Some(value) if crate::secret::has_url_with_login(&value.to_string_lossy()) => {
                return refuse("it holds a URL with credentials");
            }
            Some(value) => value,
            None => return Ok(None),
        },
    };

    if scope.known_secrets.are_in_bytes(value.as_encoded_bytes()) {
        return refuse("it holds a secret");
    }
    Ok(Some(value.to_owned()))
}
