//! Which stacks there are, their order, and which of them are selected.

use crate::support::repository::*;
use crate::support::*;

#[test]
fn the_order_is_printed_as_text_and_as_drawings() {
    let top = Stack::repository(&[
        (
            "a\"pp",
            LINK,
            &(after("db") + "[inputs.net]\nstack = \"../net\""),
        ),
        ("db", LINK, &after("net")),
        ("net", LINK, ""),
        (".hidden/copy", LINK, ""),
    ]);
    top.write("modules/plain/main.tf", LINK)
        .write("tfbox.toml", "")
        .link("loop", ".");
    let printed = |format| top.tfbox(&format!("graph --format {format}")).succeeds();
    assert_eq!(
        printed("text").stdout,
        "  1  net\n  2  db    after net\n  3  a\"pp  after db, net\n"
    );
    assert_eq!(
        printed("mermaid").stdout,
        "flowchart LR\n  s0[\"a#34;pp\"]\n  s1[\"db\"]\n  s2[\"net\"]\n  s2 --> s1\n  s1 --> s0\n  s2 --> s0\n"
    );
    printed("dot")
        .says("  s0 [label=\"a\\\"pp\"]\n")
        .says("  s2 -> s0\n}\n");
}

#[test]
fn a_cycle_and_every_broken_stack_are_named_before_anything_runs() {
    let top = Stack::repository(&[
        ("a", LINK, &after("b")),
        ("b", LINK, &after("c")),
        ("c", LINK, &after("b")),
    ]);
    top.tfbox(APPLY_ALL)
        .fails("inputs from each other: b -> c -> b");
    top.write("c/tfbox.toml", after("d"))
        .tfbox("graph")
        .fails("`inputs.d` of c");
    top.write("a/tfbox.toml", "cly = 1")
        .write("b/tfbox.toml", "[");
    top.tfbox(APPLY_ALL)
        .fails("a: tfbox.toml:1:1")
        .says("b: tfbox.toml:1:2");
    Stack::repository(&[])
        .tfbox("graph")
        .fails("there is no stack");
}

#[test]
fn paths_select_and_a_pattern_that_matches_nothing_is_an_error() {
    let top = Stack::repository(&[("dev/a", DB, ""), ("dev/b", DB, ""), ("prod/a", DB, "")]);
    assert_eq!(top.selected("--include dev/"), ["dev/a", "dev/b"]);
    assert_eq!(top.selected("--include */a --exclude ./prod"), ["dev/a"]);
    top.tfbox("destroy --all --auto-approve --exclude porod")
        .fails("`porod` matches no stack");
}

#[test]
fn a_change_selects_the_stacks_that_it_bears_on_and_their_dependants() {
    let top = Stack::repository(&[
        ("app", LINK, &after("net")),
        ("app/inner", DB, "var_files = [\"../../common.yaml\"]"),
        ("net", "module \"m\" { source = \"../modules/outer\" }", ""),
        ("other", DB, "extends = \"../base.toml\""),
    ]);
    top.write(
        "modules/outer/main.tf",
        "module \"m\" { source = \"../inner\" }",
    )
    .write("modules/inner/main.tf", "");
    top.write("modules/inner/gone.tf", "")
        .write("common.yaml", "")
        .write("base.toml", "");
    let git = |line: &str| top.git(line);
    let commit = || ["add --all", "commit -m change"].map(git);
    git("init");
    commit();
    for (file, affected) in [
        ("README.md", &[][..]),
        ("base.toml", &["other"]),
        (".opentofu-version", &["app/inner", "net", "other", "app"]),
        ("common.yaml", &["app/inner"]),
        ("app/inner/new.tf", &["app/inner"]),
        ("app/files/a b.txt", &["app"]),
        ("modules/inner/main.tf", &["net", "app"]),
    ] {
        assert_eq!(
            top.write(file, "\n").selected("--changed-since HEAD"),
            affected,
            "{file}"
        );
        commit();
        assert_eq!(top.selected("--changed-since HEAD~1"), affected, "{file}");
    }
    git("rm modules/inner/gone.tf");
    assert_eq!(
        top.write("other/terraform.tfstate", "")
            .selected("--changed-since HEAD"),
        ["net", "app"]
    );
    top.tfbox("graph --changed-since=--output=a")
        .fails("cannot find where");

    git("config filter.a=b.clean :>ran");
    let top = top.with_policy("allow.read = [\"**\"]");
    top.write(".gitattributes", "* filter=a=b")
        .write("base.toml", top.read("base.toml"))
        .fenced("graph --changed-since HEAD")
        .succeeds();
    assert!(!top.has("ran"));
    top.tfbox("graph --changed-since HEAD").succeeds();
    assert!(top.has("ran"));

    top.git("config core.worktree ../other");
    top.tfbox("graph --changed-since HEAD")
        .fails("`core.worktree`");
    Ran::of(top.command("mkfifo").arg(".git/pipe")).succeeds();
    top.git("config include.path pipe");
    top.tfbox("plan --all --changed-since HEAD --timeout 1s")
        .fails("stopped at its timeout");
}

#[test]
fn stacks_never_share_the_clis_directory() {
    let top = Stack::repository(&[("a", DB, ""), ("b", DB, "")]).with_env("TF_DATA_DIR", "../data");
    top.tfbox(APPLY_ALL).fails("TF_DATA_DIR");
}
