//! A destroy leaves no live stack without its inputs.

use crate::support::repository::*;
use crate::support::*;

const DESTROY: &str = "destroy --auto-approve";

fn applied(dependant: &str) -> Stack {
    let top = Stack::repository(&[("net", LINK, ""), ("app", LINK, dependant)]);
    top.commit().tfbox("-C net apply --auto-approve").succeeds();
    top.tfbox("-C app apply --auto-approve").succeeds();
    top
}

#[test]
fn no_route_destroys_a_stack_that_a_live_one_needs() {
    let top = applied(&after("net"));
    top.tfbox("-C net plan --destroy --out p").succeeds();
    for (line, name) in [
        (format!("-C net {DESTROY}"), "../app"),
        (format!("-C net {DESTROY} --all"), "../app"),
        (
            format!("-C net {DESTROY} --target terraform_data.db"),
            "../app",
        ),
        (format!("{DESTROY} --all --exclude app"), "app"),
        ("-C net apply p".to_owned(), "../app"),
    ] {
        top.tfbox(&line)
            .fails(&format!("the stack {name} has inputs from it"))
            .says(&format!("--despite {name}"));
    }
    let top = top.with_policy("");
    top.fenced(&format!("--root . -C net {DESTROY}"))
        .fails("the stack ../app has inputs from it");
    assert!(top.is_live("net"));

    top.tfbox(&format!("-C net {DESTROY} --despite ../app"))
        .succeeds();
    assert!(top.is_live("app") && !top.is_live("net"));
}

#[test]
fn a_dependant_that_is_destroyed_holds_nothing_up() {
    let top = applied(&after("net"));
    top.tfbox("-C net apply --auto-approve --workspace trial")
        .succeeds();
    top.tfbox(&format!("-C net {DESTROY} --workspace trial"))
        .succeeds();
    top.tfbox(&format!("-C app {DESTROY}")).succeeds();
    top.tfbox(&format!("-C net {DESTROY}")).succeeds();
    assert!(!top.is_live("net"));
}

#[test]
fn an_input_from_the_stacks_backend_counts_and_so_does_a_stack_that_cannot_be_read() {
    let top = applied(
        "[inputs.net]\nbackend = \"local\"\nconfig = { path = \"../net/terraform.tfstate\" }\nvars = { from = \"id\" }",
    );
    top.tfbox(&format!("-C net {DESTROY} --json"))
        .exits(1)
        .says(r#""kind":"needed""#);
    top.write("app/tfbox.toml", after("net") + "nonsense")
        .tfbox(&format!("-C net {DESTROY}"))
        .fails("cannot be opened");
    top.write("app/tfbox.toml", after("net"))
        .write("app/main.tf", "unfinished {");
    top.tfbox(&format!("-C net {DESTROY}"))
        .fails("its state cannot be read");

    top.write("app/tfbox.toml", "nonsense")
        .tfbox(&format!("-C net {DESTROY}"))
        .succeeds();
}

#[test]
fn a_dependant_that_names_the_workspace_counts_in_any_of_its_own() {
    let top = Stack::repository(&[
        ("net", LINK, ""),
        ("app", LINK, &(after("net") + "workspace = \"default\"")),
    ]);
    top.commit().tfbox("-C net apply --auto-approve").succeeds();
    top.tfbox("-C app apply --auto-approve --workspace trial")
        .succeeds();
    top.tfbox(&format!("-C net {DESTROY}"))
        .fails("the stack ../app has inputs from it");
}

#[test]
fn stacks_below_a_hidden_directory_find_each_other() {
    let top = Stack::repository(&[
        (".infra/net", LINK, ""),
        (".infra/app", LINK, &after("net")),
    ]);
    top.commit()
        .tfbox(&format!("-C .infra {APPLY_ALL}"))
        .succeeds();
    top.tfbox(&format!("-C .infra/net {DESTROY}"))
        .fails("the stack ../app has inputs from it");
}

#[test]
fn outside_git_the_stacks_that_extend_one_file_are_neighbours() {
    let shared = "extends = \"../base.toml\"\n";
    let dependant = format!("{shared}{}", after("net"));
    let top = Stack::repository(&[("net", LINK, shared), ("app", LINK, &dependant)]);
    top.write("base.toml", "").tfbox(APPLY_ALL).succeeds();
    top.tfbox(&format!("-C net {DESTROY}"))
        .fails("the stack ../app has inputs from it");
}
