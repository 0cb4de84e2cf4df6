//! Finds out where a run comes from, for its steps' context.

use crate::os::Environment;
use crate::{RunContext, Stack, git};

/// Where CI systems put each fact, in the order in which to look: GitHub and Gitea Actions, GitLab,
/// Buildkite, CircleCI and Bitbucket Pipelines.
const COMMIT_VARIABLES: [&str; 5] = [
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "BUILDKITE_COMMIT",
    "CIRCLE_SHA1",
    "BITBUCKET_COMMIT",
];
const BRANCH_VARIABLES: [&str; 6] = [
    "GITHUB_HEAD_REF",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
    "CI_COMMIT_BRANCH",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "BITBUCKET_BRANCH",
];
const ACTOR_VARIABLES: [&str; 5] = [
    "GITHUB_TRIGGERING_ACTOR",
    "GITHUB_ACTOR",
    "GITLAB_USER_LOGIN",
    "BUILDKITE_BUILD_CREATOR",
    "CIRCLE_USERNAME",
];

/// Fills in what `given` lacks. Under a policy, nothing comes from the stack's own files, which a
/// tenant has written, nor from the name of the account that serves all tenants.
pub(crate) async fn complete(
    environment: &Environment,
    stack: &Stack,
    given: &RunContext,
) -> RunContext {
    let first = |names: &[&str]| {
        let mut values = names.iter().filter_map(|name| environment.text(name));
        values.find(|value| !value.is_empty()).map(str::to_owned)
    };
    let mut context = given.clone();
    context.commit = context.commit.or_else(|| first(&["TFBOX_COMMIT"]));
    context.branch = context.branch.or_else(|| first(&["TFBOX_BRANCH"]));
    context.actor = context.actor.or_else(|| first(&["TFBOX_ACTOR"]));

    let is_trusted = stack.trust.is_full();
    let has_listed_steps = stack.steps.iter().any(|step| step.implied_by.is_none());
    if is_trusted
        && has_listed_steps
        && !stack.is_copy()
        && let Some(head) = git::head(environment, &stack.dir).await
    {
        context.commit.get_or_insert(head.commit);
        context.branch = context.branch.or(head.branch);
    }

    // GitHub names a tag in the same variable as a branch.
    let pushed = || {
        Some(
            first(&["GITHUB_REF"])?
                .strip_prefix("refs/heads/")?
                .to_owned(),
        )
    };
    context.commit = context.commit.or_else(|| first(&COMMIT_VARIABLES));
    context.branch = context
        .branch
        .or_else(|| first(&BRANCH_VARIABLES))
        .or_else(pushed);
    context.actor = context
        .actor
        .or_else(|| first(&ACTOR_VARIABLES))
        .or_else(|| first(&["USER", "LOGNAME"]).filter(|_| is_trusted));
    context
}
