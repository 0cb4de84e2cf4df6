//! HCP Terraform may keep the state, and gets no run that a review could not bind.

use crate::support::clis::{ALL, Cli};
use crate::support::cloud::Cloud;
use crate::support::plans::guard;
use crate::support::*;

const CLOUD: &str = "terraform {\ncloud {\nhostname = \"cloud.test\"\norganization = \"farm\"\nworkspaces { name = \"orchard\" }\n}\n}\n";
const REMOTE: &str = "[backend]\ntype = \"remote\"\n\
                      config = { hostname = \"cloud.test\", organization = \"farm\", workspaces = { name = \"orchard\" } }\n";

fn stack(cli: Cli, cloud: &Cloud, module: &str, configuration: &str) -> Stack {
    let stack = cli.stack(&format!("{module}{DB}"), configuration);
    stack.write("../cli.tfrc", cloud.host_block());
    stack.with_env("TF_TOKEN_cloud_test", SECRET)
}

fn review() -> String {
    guard("deny = [{ actions = [\"delete\"] }]", "")
}

#[test]
fn with_local_execution_both_backends_plan_review_and_apply() {
    for cli in ALL {
        for (module, backend) in [(CLOUD, ""), ("", REMOTE)] {
            let cloud = Cloud::start("local", true);
            let stack = stack(cli, &cloud, module, &format!("{backend}{}", review()));
            stack.apply().succeeds();
            stack.tfbox("destroy --auto-approve").exits(3);
            assert!(cloud.state().contains("terraform_data"));
        }
    }
}

#[test]
fn a_remote_run_that_could_not_be_reviewed_is_never_created() {
    for cli in ALL {
        let mut cases = vec![
            ("", REMOTE.to_owned(), false, "cannot save"),
            (CLOUD, review(), false, ""),
        ];
        if cli.is_newest() {
            cases[1].3 = "could still be confirmed there";
        }
        // OpenTofu leaves this refusal to the service.
        if cli.is_newest() && cli.name == "terraform" {
            cases.push((CLOUD, String::new(), true, "tied to version control"));
        }
        for (module, configuration, has_version_control, reason) in cases {
            let cloud = Cloud::start("remote", has_version_control);
            let stack = stack(cli, &cloud, module, &configuration)
                .with_env("TF_CLI_ARGS_plan", "-parallelism=10");
            stack
                .apply()
                .fails("the workspace has remote execution")
                .says(reason)
                .says("execution mode to Local");
            assert!(!cloud.was_asked_to_run());
        }
    }
}

#[test]
fn a_speculative_plan_is_left_to_the_service() {
    let cloud = Cloud::start("remote", false);
    stack(ALL[0], &cloud, CLOUD, &review()).tfbox("tf -- plan");
    assert!(cloud.was_asked_to_run());
}
