//! `plan --all --out DIR` and `apply --all DIR`.

use crate::support::repository::*;
use crate::support::web::WebServer;
use crate::support::*;

const NET: &str = "variable \"range\" { default = 1 }\nresource \"terraform_data\" \"db\" { triggers_replace = var.range }\noutput \"id\" { value = terraform_data.db.id }\n";
const PLAN: &str = "plan --all --out ../plans";
const APPLY: &str = "apply --all ../plans --json";

/// `app` takes the id of `net`, `www` follows `app`, and `dns` stands alone.
fn applied(app: &str) -> Stack {
    let top = Stack::repository(&[
        ("net", NET, ""),
        ("app", app, &after("net")),
        ("www", LINK, &after("app")),
        ("dns", DB, ""),
    ]);
    top.tfbox(APPLY_ALL).succeeds();
    top
}

#[test]
fn a_stack_whose_input_has_changed_waits_if_it_would_do_more() {
    let (top, chat) = (applied(LINK), WebServer::scripted());
    top.write("net/tfbox.toml", "vars.range = 2")
        .write("dns/more.tf", DB.replace("db", "more"));
    top.write("app/tfbox.toml", after("net") + &chat.webhook(""));
    top.tfbox(PLAN).succeeds();
    let before = top.read("app/terraform.tfstate");

    let ran = top
        .tfbox(APPLY)
        .exits(2)
        .says("it would also change terraform_data.db");
    assert_eq!(
        ran.statuses(),
        ["dns applied", "net applied", "app waiting", "www skipped"]
    );
    let shown = ran
        .events()
        .into_iter()
        .find(|event| event["type"] == "plan" && event["stack"] == "app");
    assert_eq!(shown.unwrap()["plan"]["changes"][0]["action"], "update");
    assert_eq!(top.read("app/terraform.tfstate"), before);
    assert_eq!(
        chat.take_notices(),
        ["app plan planned", "app apply planned"]
    );

    // What was applied is not applied twice.
    assert_eq!(
        top.tfbox(APPLY).exits(2).statuses(),
        [
            "dns unchanged",
            "net unchanged",
            "app waiting",
            "www skipped"
        ]
    );
    top.tfbox(PLAN).succeeds();
    assert_eq!(top.tfbox(APPLY).succeeds().statuses()[2], "app applied");
}

#[test]
fn a_new_plan_goes_ahead_within_the_approved_one_and_is_reviewed() {
    let app = "variable \"from\" {}\nvariable \"size\" { default = 1 }\nresource \"terraform_data\" \"db\" { input = var.size }\noutput \"id\" { value = 1 }";
    let top = applied(app);
    top.write("net/tfbox.toml", "vars.range = 2")
        .tfbox(&format!("{PLAN} --var size=7"))
        .succeeds();

    let guard = crate::support::plans::guard("deny = [{ actions = [\"update\"] }]", "");
    top.write("app/tfbox.toml", after("net") + &guard)
        .tfbox(APPLY)
        .exits(3);
    top.write("app/tfbox.toml", after("net"));
    assert_eq!(top.tfbox(APPLY).succeeds().statuses()[2], "app applied");
    top.tfbox("-C app plan --var size=7 --detailed-exitcode")
        .succeeds();
}

#[test]
fn a_plan_on_stand_ins_is_never_applied() {
    let top = Stack::repository(&[
        ("net", NET, ""),
        ("app", LINK, &(after("net") + "defaults.id = \"stand-in\"")),
    ]);
    top.tfbox(PLAN).succeeds();
    top.tfbox("-C app apply ../../plans/app/stack.plan")
        .exits(1);
    top.tfbox(&format!("{APPLY} --include app")).exits(1);
    let ran = top
        .tfbox(APPLY)
        .exits(2)
        .says("give another value to terraform_data.db");
    assert_eq!(ran.statuses(), ["net applied", "app waiting"]);
    assert!(!top.is_live("app"));
}

#[test]
fn a_stack_that_reads_remote_state_is_planned_again_after_it() {
    let app = "data \"terraform_remote_state\" \"net\" {\n backend = \"local\"\n config = { path = \"../net/terraform.tfstate\" }\n}\n\
               resource \"terraform_data\" \"db\" { input = data.terraform_remote_state.net.outputs.id }\n";
    let top = Stack::repository(&[
        ("net", NET, ""),
        ("app", app, "inputs.net.stack = \"../net\""),
    ]);
    top.tfbox(APPLY_ALL).succeeds();
    top.write("net/tfbox.toml", "vars.range = 2")
        .tfbox(PLAN)
        .succeeds();
    assert_eq!(
        top.tfbox(APPLY).exits(2).statuses(),
        ["net applied", "app waiting"]
    );
}

#[test]
fn plans_are_applied_in_another_checkout_and_for_the_stacks_that_were_planned() {
    let top = super::sources::with_modules(super::sources::GIT);
    top.write("live/dns/main.tf", DB)
        .write("live/dns/tfbox.toml", "")
        .write("live/other/main.tf", DB)
        .write("live/other/tfbox.toml", "");
    let top = super::sources::tagged(top);
    top.tfbox(&format!("{PLAN} --exclude live/other"))
        .succeeds();
    top.git("clone . ../clone");
    top.remove("../cache/sources");
    let ran = top
        .tfbox("-C ../clone apply --all ../plans --json")
        .succeeds();
    assert_eq!(ran.statuses(), ["live/app applied", "live/dns applied"]);
    assert!(top.is_live("../clone/live/app") && !top.is_live("live/app"));
}

#[test]
fn a_directory_that_is_incomplete_or_foreign_applies_nothing() {
    let members = [("a", DB, ""), ("z", DB, "")];
    let top = Stack::repository(&members);
    top.commit();
    let refuses = |place: &Stack, cause: &str| {
        place
            .tfbox(&format!(
                "apply --all {}",
                top.dir.join("../plans").display()
            ))
            .fails(cause);
        assert!(!place.is_live("a"), "{cause}");
    };

    refuses(&top, "has no plans.json");
    top.tfbox(PLAN).succeeds();
    refuses(
        &Stack::repository(&members[..1]),
        "there is no such stack here",
    );
    refuses(
        &Stack::repository(&[members[0], ("z", NET, "")]),
        "made from other code",
    );
    let other = Stack::repository(&members);
    refuses(other.write("readme", "").commit(), "another repository");

    std::fs::copy(
        top.dir.join("../plans/a/stack.plan"),
        top.dir.join("../plans/z/stack.plan"),
    )
    .unwrap();
    refuses(&top, "has been replaced by another plan");
    refuses(top.remove("../plans/z/stack.plan"), "cannot be read");
    top.write("z/main.tf", "wrong").tfbox(PLAN).exits(1);
    refuses(&top, "has no plans.json");
}

#[test]
fn a_destroy_goes_in_reverse_and_a_policy_keeps_the_plans_from_its_tenant() {
    let top = Stack::repository(&[("net", NET, ""), ("app", LINK, &after("net"))]).with_policy("");
    top.fenced(APPLY_ALL).succeeds();
    top.fenced("plan --all --out plans")
        .refuses("where the stack could replace it");
    top.fenced(&format!("{PLAN} --destroy")).succeeds();
    assert_eq!(
        top.fenced(APPLY).succeeds().statuses(),
        ["app applied", "net applied"]
    );
    assert!(!top.is_live("net"));
}

#[test]
fn a_new_plan_is_not_made_from_code_or_variables_that_nobody_approved() {
    let child = "resource \"terraform_data\" \"db\" {\n  input = 1\n}\n";
    let running = child.replace(
        "= 1",
        "= 1\n  provisioner \"local-exec\" { command = \"touch ran\" }",
    );
    let app = "variable \"from\" {}\nvariable \"size\" { default = 1 }\nmodule \"c\" { source = \"../child\" }\n";
    let edits = [
        ("child/main.tf", running),
        ("app/tfbox.toml", format!("vars.size = 2\n{}", after("net"))),
    ];
    for (path, content) in edits {
        for is_stale in [false, true] {
            let top = Stack::repository(&[("net", NET, ""), ("app", app, &after("net"))]);
            top.write("child/main.tf", DB.replace("db", "old"))
                .tfbox(APPLY_ALL)
                .succeeds();
            top.write("child/main.tf", child).write(
                "net/tfbox.toml",
                if is_stale { "" } else { "vars.range = 2" },
            );
            top.tfbox(PLAN).succeeds();
            if is_stale {
                top.tfbox("-C app tf --unreviewed -- taint module.c.terraform_data.old")
                    .succeeds();
            }
            top.write(path, &content)
                .tfbox(APPLY)
                .exits(2)
                .says("not those that were approved");
            assert!(!top.has("app/ran"));
        }
    }
}

#[test]
fn a_new_plan_has_the_flags_that_only_a_reference_uses() {
    let app = "variable \"from\" {}\nvariable \"target\" {}\nresource \"terraform_data\" \"db\" { input = var.target }\noutput \"id\" { value = var.target }";
    let configuration = format!("vars.target = \"t-{{var.stage}}\"\n{}", after("net"));
    let top = Stack::repository(&[("net", NET, ""), ("app", app, &configuration)]);
    top.tfbox("-C net apply --auto-approve").succeeds();
    for (range, stage) in [(2, "prod"), (2, "test")] {
        top.write("net/tfbox.toml", format!("vars.range = {range}"));
        top.tfbox(&format!("{PLAN} --var stage={stage}")).succeeds();
        top.tfbox(APPLY).succeeds();
        assert!(
            top.read("app/terraform.tfstate")
                .contains(&format!("t-{stage}"))
        );
    }
}
