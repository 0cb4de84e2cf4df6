//! `--changed-since` errs towards selecting, and does not pass over a stack that was deleted.

use crate::support::http_backend::HttpBackend;
use crate::support::repository::*;
use crate::support::*;

const PLAN: &str = "plan --all --changed-since HEAD";

#[test]
fn the_files_that_a_module_reads_count() {
    let reading =
        |expression: &str| format!("variable \"v\" {{}}\nlocals {{ x = {expression} }}\n");
    let top = Stack::repository(&[
        ("computed", &reading("file(var.v)"), ""),
        (
            "file",
            &reading(r#"file("${path.module}/../data/a.json")"#),
            "",
        ),
        ("linked", &reading(r#"file("link.json")"#), ""),
        ("mentioned", &reading(r#""../data/b.json""#), ""),
        ("none", DB, ""),
        ("set", &reading(r#"fileset("../data", "*")"#), ""),
        (
            "source",
            "module \"m\" { source = \"../modules/${var.v}\" }",
            "",
        ),
    ]);
    top.write("data/a.json", "1")
        .write("data/b.json", "1")
        .link("linked/link.json", "../data/b.json")
        .commit();
    assert_eq!(top.selected("--changed-since HEAD"), [""; 0]);
    for (file, selected) in [
        ("README.md", "computed source"),
        ("data/a.json", "computed file set source"),
        ("data/b.json", "computed linked mentioned set source"),
    ] {
        assert_eq!(
            top.write(file, "2")
                .selected("--changed-since HEAD")
                .join(" "),
            selected
        );
        top.commit();
    }
}

#[test]
fn a_variables_file_of_the_commands_own_counts() {
    let top = Stack::repository(&[("a", LINK, "")]);
    top.write("all.tfvars", "from = 1")
        .commit()
        .write("all.tfvars", "from = 2");
    assert_eq!(
        top.tfbox(&format!("{PLAN} --var-file all.tfvars --json"))
            .statuses(),
        ["a changes"]
    );
}

#[test]
fn a_deleted_stack_fails_the_run_until_its_state_is_empty() {
    let server = HttpBackend::start();
    for backend in [
        "[backend]\ntype = \"local\"\nconfig = { path = \"../../old.tfstate\" }".to_owned(),
        server.table(),
    ] {
        let top = Stack::repository(&[
            ("kept", DB, ""),
            ("old", DB, "extends = \"../base/tfbox.toml\""),
        ]);
        top.write("base/tfbox.toml", backend)
            .commit()
            .tfbox(APPLY_ALL)
            .succeeds();
        top.remove("old").remove("base");
        for line in [PLAN, "graph --changed-since HEAD"] {
            top.tfbox(line)
                .fails("the stack old was deleted, and its state is not empty")
                .says("--exclude old");
        }
        top.tfbox(&format!("{PLAN} --exclude old")).succeeds();

        top.git("checkout -- old base");
        top.tfbox("-C old destroy --auto-approve").succeeds();
        top.remove("old").remove("base").tfbox(PLAN).succeeds();
    }
}

#[test]
fn a_stack_that_moves_with_its_state_is_not_deleted() {
    let at = |name: &str| {
        format!("[backend]\ntype = \"local\"\nconfig = {{ path = \"../{name}.tfstate\" }}")
    };
    let top = Stack::repository(&[("old", DB, &at("fixed"))]);
    top.commit().tfbox(APPLY_ALL).succeeds();
    top.git("mv old new");
    assert_eq!(
        top.tfbox(&format!("{PLAN} --json")).succeeds().statuses(),
        ["new unchanged"]
    );
    top.write("new/tfbox.toml", at("{stack}"))
        .tfbox(PLAN)
        .fails("the stack old was deleted");
}

#[test]
fn a_deleted_stack_counts_in_every_workspace() {
    let top = Stack::repository(&[("kept", DB, ""), ("old", DB, "")]);
    top.commit()
        .tfbox(&format!("{APPLY_ALL} --workspace prod"))
        .succeeds();
    top.git("rm old/main.tf old/tfbox.toml");
    top.tfbox(PLAN)
        .fails("the stack old was deleted, and its state is not empty");
}

#[test]
fn the_earlier_tree_is_read_as_it_was_committed() {
    let top = Stack::repository(&[("kept", DB, ""), ("old", "", "")]);
    // `git archive` would leave the stack out, and can be made to run a program.
    top.write(".gitattributes", "old export-ignore\n")
        .write("code", DB);
    top.link("old/linked.tf", "../code")
        .commit()
        .tfbox(APPLY_ALL)
        .succeeds();
    top.tfbox("-C old destroy --auto-approve").succeeds();
    top.remove("old").tfbox(PLAN).succeeds();
}

#[test]
fn a_deleted_stack_tells_a_tenant_nothing_of_files_outside_the_root() {
    let backend = "terraform {\n  backend \"local\" { path = \"../../theirs\" }\n}\n";
    let top = Stack::repository(&[("kept", DB, ""), ("old", backend, "")]).with_policy("");
    top.commit()
        .remove("old")
        .fenced(PLAN)
        .fails("outside the root");
    top.write("../theirs", r#"{"resources":[{}]}"#)
        .fenced(PLAN)
        .fails("outside the root");
}
