//! Inputs that are missing, about to change, or changed since a plan.

use crate::support::http_backend::HttpBackend;
use crate::support::repository::*;
use crate::support::*;

const DEFAULT: &str = "defaults = { id = \"stand-in\" }\n";

fn applied_pair(more: &str) -> Stack {
    let top = Stack::repository(&[("a", LINK, ""), ("b", LINK, &(after("a") + more))]);
    top.tfbox(APPLY_ALL).succeeds();
    top
}

#[test]
fn a_default_never_reaches_a_resource() {
    let top = applied_pair(DEFAULT);
    top.write(
        "a/main.tf",
        LINK.replace("output \"id\"", "output \"renamed\""),
    );
    top.tfbox(APPLY_ALL)
        .fails("has no output `id`")
        .says("`optional`");
    top.tfbox("-C b plan")
        .succeeds()
        .says("stand-in")
        .says("This plan cannot be applied");
    top.tfbox("-C b plan --out p")
        .fails("the plan was not saved");
    top.tfbox("-C b tf --unreviewed -- apply -auto-approve")
        .fails("its values are not real");
    assert!(!top.read("b/terraform.tfstate").contains("stand-in"));

    top.write("b/tfbox.toml", after("a") + DEFAULT + "optional = [\"id\"]");
    top.tfbox("-C b apply --auto-approve")
        .succeeds()
        .says("- input  = ")
        .never_says("stand-in");
}

#[test]
fn a_stack_whose_source_is_gone_can_be_destroyed() {
    let top = applied_pair("");
    top.tfbox("-C a destroy --auto-approve").succeeds();
    top.tfbox("-C b destroy --auto-approve")
        .fails("has no state")
        .says("`--var`");
    top.tfbox("-C b plan --destroy --var from=x --out p")
        .succeeds();
    top.tfbox("-C b apply p").succeeds().says("1 deleted");

    let top = applied_pair(DEFAULT);
    top.remove("a")
        .tfbox("-C b plan")
        .fails("no such directory");
    top.tfbox("-C b destroy --auto-approve")
        .succeeds()
        .says("its default is used");
    assert!(!top.is_live("b"));
}

#[test]
fn a_stack_whose_input_is_about_to_change_is_not_unchanged() {
    let source = |range: &str| {
        format!(
            "resource \"terraform_data\" \"net\" {{ triggers_replace = \"{range}\" }}\n\
                 output \"id\" {{ value = terraform_data.net.id }}\noutput \"fixed\" {{ value = \"x\" }}\n"
        )
    };
    let fixed = after("a").replace("\"id\"", "\"fixed\"");
    let top = Stack::repository(&[
        ("a", &source("one"), ""),
        ("b", LINK, &after("a")),
        ("c", LINK, &after("b")),
        ("d", LINK, &fixed),
    ]);
    top.tfbox(APPLY_ALL).succeeds();
    top.write("a/main.tf", source("two"));

    let planned = top.tfbox("plan --all --json --detailed-exitcode").exits(2);
    assert_eq!(
        planned.statuses(),
        ["a changes", "b changes", "d unchanged", "c changes"]
    );
    let plans = planned
        .events()
        .into_iter()
        .filter(|event| event["type"] == "plan" && event["stack"] == "c");
    assert_eq!(
        Vec::from_iter(plans.map(|event| event["plan"]["pending_inputs"].to_string())),
        [r#"["b"]"#]
    );
    top.tfbox("plan --all --exclude d --format markdown")
        .says("| `b` | has changes | an input is about to change |")
        .never_says("no changes");
}

#[test]
fn a_saved_plan_is_refused_once_any_input_has_changed() {
    let source =
        |value: &str| format!("output \"id\" {{\n  value = \"{value}\"\n  sensitive = true\n}}\n");
    // The step hides the input behind a value of its own, as one that derives a name would.
    let derived = "[[step]]\nname = \"v\"\nuse = \"builtin:vars\"\nconfig = { values = { from = \"derived\" } }";
    for more in ["", derived] {
        let top = Stack::repository(&[
            ("a", &source("first-password"), ""),
            ("b", LINK, &(after("a") + more)),
        ]);
        top.tfbox("-C a apply --auto-approve").succeeds();
        top.tfbox("-C b plan --out p").succeeds();
        top.write("a/main.tf", source("second-password"))
            .tfbox("-C a apply --auto-approve")
            .succeeds();
        top.tfbox("-C b apply p")
            .fails("changes `from`, which the saved plan has fixed")
            .never_says("-password");
        top.write("a/main.tf", source("first-password"))
            .tfbox("-C a apply --auto-approve")
            .succeeds();
        top.tfbox("-C b apply p").succeeds();
    }
}

#[test]
fn a_stacks_own_state_can_be_unlocked_and_read_while_a_source_is_broken() {
    let server = HttpBackend::start();
    let top = applied_pair(&server.table());
    for (file, damage) in [("a/main.tf", "unfinished {"), ("a/tfbox.toml", "nonsense")] {
        top.write(file, damage);
        server.stored().lock = Some(r#"{"ID":"dead-run"}"#.to_owned());
        top.tfbox("-C b unlock dead-run")
            .succeeds()
            .says("going on without it");
        assert_eq!(server.stored().lock, None);
        top.tfbox("-C b output id").succeeds();
        top.tfbox("-C b tf -- state list")
            .succeeds()
            .says("terraform_data.db");
        top.tfbox("-C b tf -- plan").fails("input `a`");
        top.tfbox("-C b plan")
            .fails(file.strip_prefix("a/").unwrap());
    }
}

#[test]
fn a_run_that_skipped_a_stack_does_not_exit_as_applied() {
    let failing = export("json", "out.json", "").replace("path =", "only = [\"missing\"], path =");
    let top = Stack::repository(&[("a", LINK, &failing), ("b", LINK, &after("a"))]);
    assert_eq!(
        top.tfbox(&format!("{APPLY_ALL} --json"))
            .exits(1)
            .statuses(),
        ["a outputs_failed", "b skipped"]
    );
    top.tfbox(&format!("{APPLY_ALL} --include a")).exits(4);
}
