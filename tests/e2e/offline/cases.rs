//! `step run` and `step test`.

use serde_json::json;

use crate::support::plans::{created, plan, with};
use crate::support::*;

const TEST: &str = "step test --use step.wasm";

/// With no CLI or other program on its `PATH`.
fn holding(case: &str) -> Stack {
    let stack = Stack::new("", "").with_env("PATH", "/nowhere");
    stack
        .write("step.wasm", frozen_step())
        .write("tests/a.toml", case);
    stack
}

fn script(kind: &str, actions: &str, rest: &str) -> String {
    format!("kind = \"{kind}\"\nconfig = {{ {kind} = [{actions}] }}\n{rest}\n")
}

fn run(case: &str) -> Ran {
    holding(case).tfbox("step run tests/a.toml --use step.wasm --json")
}

#[test]
fn a_case_passes_only_with_exactly_its_result() {
    let case = |expected: &str| {
        holding(&script(
            "vars",
            r#"{ set = ["a", { y = 1.10, x = "<b>" }] }"#,
            &format!("input.variables.b = \"in\"\n{expected}"),
        ))
    };
    case("[expected.variables]\na = { y = 1.10, x = \"in\" }")
        .tfbox(TEST)
        .succeeds()
        .says("1 passed, 0 failed");
    let ran = case("[expected.variables]\na = { x = \"out\", y = 1.10 }").tfbox(TEST);
    ran.fails("FAILED  tests/a.toml")
        .says("    [expected.variables.a]\n  - x = \"out\"\n  + x = \"in\"\n    y = 1.10\n");
    for wrong in [
        "",
        "[expected]",
        "[expected]\nerror = \"x\"",
        "[expected.variables]\na = { x = \"in\", y = 1.10 }\nb = 1",
    ] {
        case(wrong).tfbox(TEST).fails("0 passed, 1 failed");
    }
    case("[expected.variable]")
        .tfbox(TEST)
        .fails("tests/a.toml:4:11: unknown key `expected.variable`");
}

#[test]
fn no_cases_is_a_failure() {
    let stack = holding("");
    stack
        .tfbox(&format!("{TEST} tests/b.toml"))
        .fails("cannot read tests/b.toml");
    std::fs::remove_file(stack.dir.join("tests/a.toml")).unwrap();
    stack.tfbox(TEST).fails("there are no cases in tests");
    std::fs::remove_dir(stack.dir.join("tests")).unwrap();
    stack
        .tfbox(&format!("{TEST} --update"))
        .fails("there are no cases in tests");
}

#[test]
fn an_update_changes_only_the_result_of_a_file_saved_on_windows() {
    let kept = format!(
        "\u{feff}# Why.\n{}",
        script("vars", r#"{ set = ["a", "x\ny"] }"#, "\n[input] # More.")
    );
    let stack = holding(
        &format!(
            "{kept}\n# Above.\n[expected.variables.a]\nb = 1 # Within.\n[expected]\nerror = \"#\"\n"
        )
        .replace('\n', "\r\n"),
    );
    stack
        .tfbox(&format!("{TEST} --update"))
        .succeeds()
        .says("1 updated");
    let updated =
        format!("{kept}\n# Above.\n# Within.\n[expected.variables]\na = \"\"\"\nx\ny\"\"\"\n");
    assert_eq!(stack.read("tests/a.toml"), updated.replace('\n', "\r\n"));
    stack.tfbox(TEST).succeeds();

    let not_last = script(
        "vars",
        "",
        "[expected]\nerror = \"x\"\n[input]\nstack = \"kept\"",
    );
    stack
        .write("tests/a.toml", &not_last)
        .tfbox(&format!("{TEST} --update"))
        .fails("is not its last table");
    assert_eq!(stack.read("tests/a.toml"), not_last);
}

#[test]
fn a_case_has_only_its_grants_and_writes_nothing() {
    let actions = r#"{ read = "data/a" }, { write = ["out", "<0>!"] }"#;
    let with_grants = |allow: &str| {
        let stack = holding(&script("files", actions, &format!("allow = {{ {allow} }}")));
        let ran = stack
            .write("tests/data/a", "hello")
            .tfbox("step run tests/a.toml --use step.wasm");
        assert!(!stack.has("tests/out") && !stack.has("out"));
        ran
    };
    with_grants("")
        .fails("may not read `data/a`")
        .says("add `read = [\"data/a\"]`");
    with_grants("read = [\"data/*\"]").fails("may not write `out`");
    assert_eq!(
        with_grants("read = [\"data/*\"], write = [\"out\"]")
            .succeeds()
            .stdout,
        "[expected.files]\nout = \"hello!\"\n"
    );
    run(&script("vars", "\"spin\"", "limits = { time = \"50ms\" }")).fails("`time` limit");
}

#[test]
fn a_program_is_really_run_only_in_a_case_with_no_answers() {
    let echo = |word: &str, rest: &str| {
        run(&script(
            "vars",
            &format!(r#"{{ run = ["/bin/echo", "{word}"] }}, {{ set = ["v", "<0>"] }}"#),
            rest,
        ))
    };
    let allow = "allow.exec_unconfined = [[\"/bin/echo\", \"*\"]]\n";
    let call = "[[call]]\nrun = [\"/bin/echo\", \"a\"]\nstdout = \"answered\"";
    assert_eq!(
        echo("a", allow).succeeds().json(),
        json!({ "variables": { "v": "a\n" } })
    );
    assert_eq!(
        echo("a", &format!("{allow}{call}")).succeeds().json()["variables"]["v"],
        "answered"
    );
    echo("b", &format!("{allow}{call}")).fails("which no `[[call]]` answers");
    echo("a", call).fails("may not run `/bin/echo a`");
}

#[test]
fn a_secret_shows_as_its_label() {
    let actions =
        r#"{ secret = "key" }, { encode = ["<a>", "url"] }, { set = ["v", "<0> <1> <b>"] }"#;
    let ran = run(&script(
        "outputs",
        actions,
        "allow = { secrets = [\"key\"], sensitive = [\"a\"] }\ninput.sensitive = [\"a\", \"b\"]",
    ));
    assert_eq!(
        ran.succeeds().json()["outputs"]["v"],
        "<secret key> <secret a as url> null"
    );
}

#[test]
fn a_plan_is_masked_as_in_a_run() {
    let marked = with(
        created("aws_db.a", json!({ "password": SECRET })),
        "change.after_sensitive.password",
        json!(true),
    );
    let stack = holding(
        "allow.plan_values = true\nconfig.deny = [{ require = \"password.length\" }]\ninput.plan = \"plan.json\"",
    );
    let ran = stack
        .write("tests/plan.json", plan(&[marked]).to_string())
        .tfbox("step run tests/a.toml --use builtin:guard");
    ran.succeeds()
        .says("address = \"aws_db.a\"")
        .says("sensitive")
        .never_says(SECRET);
}

#[test]
fn null_time_and_chance_are_the_cases_to_set() {
    let case = |input: &str| {
        run(&script(
            "vars",
            r#""chance", { set = ["v", "<0> <a>"] }"#,
            &format!("[input]\nvariables.a.\"$json\" = \"[null]\"\n{input}"),
        ))
    };
    let value = |input| {
        case(input).succeeds().json()["variables"]["v"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_eq!(value(""), value(""));
    assert_ne!(value(""), value("seed = \"other\""));
    let dated = value("time = 2001-09-09T01:46:40Z");
    assert!(
        dated.starts_with("1000000000000000 ") && dated.ends_with(" [null]"),
        "{dated}"
    );
}

#[test]
fn the_log_counts_only_where_it_is_expected() {
    let case = |expected| holding(&script("vars", r#"{ log = "hi" }"#, expected)).tfbox(TEST);
    case("[expected]").succeeds();
    case("expected.log = [\"info: hi\"]").succeeds();
    case("expected.log = []").fails("+ log = [\"info: hi\"]");
}

#[test]
fn a_case_that_does_not_fit_its_step_is_an_error() {
    run("").fails("the step has several kinds");
    run("kind = \"vars\"\ninput.outputs = {}").fails("a `vars` step is not given `input.outputs`");
    run("kind = \"vars\"\nconfig.var = []").fails("unknown key `config.var`");
    run("format = 2\nlater = true")
        .fails("`format` must be 1")
        .says("upgrade tfbox");
    holding("kind = \"vars\"")
        .tfbox("step test --use builtin:guard --update")
        .fails("this one exports `review`");
    holding("")
        .tfbox("step test tests")
        .fails("name a component with `--use`");
    holding("")
        .tfbox("step test")
        .fails("there is no step.toml");
    holding("")
        .write("a/step.toml", "")
        .tfbox("step test a")
        .fails("tfbox -C DIR step test");
}

#[test]
fn the_frozen_step_replays_the_frozen_recordings() {
    for (sample, result) in [("recordings-1", "5 passed"), ("requests-1", "2 passed")] {
        let dir = checkout().join("tests/formats").join(sample);
        holding("")
            .tfbox(&format!("step test {}", dir.display()))
            .succeeds()
            .says(result)
            .never_says("has changed");
    }
}

#[test]
fn the_documented_case_is_read() {
    let page = include_str!("../../../docs/testing-steps.md");
    let case = page
        .split("```toml tests/example.toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    holding(case)
        .tfbox(TEST)
        .fails("- url = \"postgres://app:<secret password as url>@db\"");
}
