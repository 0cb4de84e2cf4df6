//! Keeps a program from passing a stack for want of seeing it. A linter takes a file that is missing
//! for one that has no faults.

use super::view::View;
use crate::StepKind;
use crate::sandbox::Refusal;
use crate::sandbox::capability::process::child::Invocation;
use crate::sandbox::state::CallState;

/// How many withheld files get a warning of their own.
const MAX_EXPLAINED: usize = 5;

/// Refuses a review's program that would miss a file, and tells the user of all that is withheld.
pub(super) fn check(
    state: &mut CallState,
    invocation: &Invocation,
    view: &View,
) -> Result<(), Refusal> {
    let name = invocation.name;
    if state.kind == StepKind::Review
        && let Some(missed) = view.withheld.iter().find(|file| file.is_missed)
    {
        let Refusal { message, help } = missed.refusal.clone();
        let narrow = || "rename the file, or narrow `read` so that it does not match".to_owned();
        return Err(Refusal {
            message: format!("{message}; and `{name}` may not review only the rest"),
            help: Some(help.unwrap_or_else(narrow)),
        });
    }

    let (explained, rest) = view
        .withheld
        .split_at(view.withheld.len().min(MAX_EXPLAINED));
    for file in explained {
        state.refuse(file.refusal.clone());
    }
    if !rest.is_empty() {
        state.refuse(Refusal {
            message: format!("may not read {} more of the granted files", rest.len()),
            help: None,
        });
    }

    if reviews_nothing(state, invocation, view) && !state.step.grants.read.is_empty() {
        return Err(Refusal {
            message: format!("may not run `{name}` on nothing: its `read` grants match no file"),
            help: Some("correct `read` in the step's `allow`".to_owned()),
        });
    }
    Ok(())
}

/// Warns of a review's program that has succeeded without being shown anything.
pub(super) fn doubt_success(state: &mut CallState, invocation: &Invocation, view: &View) {
    if reviews_nothing(state, invocation, view) {
        let name = invocation.name;
        state.refuse(Refusal {
            message: format!("ran `{name}` with no file and no input, so that judged nothing"),
            help: Some(
                "to show it the module, add `read = [\"*.tf\"]` to the step's `allow`".to_owned(),
            ),
        });
    }
}

fn reviews_nothing(state: &CallState, invocation: &Invocation, view: &View) -> bool {
    state.kind == StepKind::Review && view.is_empty() && invocation.input.is_empty()
}
