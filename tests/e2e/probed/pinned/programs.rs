//! Real linters and scanners, run confined.

use std::env;
use std::path::Path;

use crate::support::plans::{created, plan, reviewer};
use crate::support::*;

const TIDY: &str = "terraform {\n  required_version = \">= 1.5\"\n}\n";

/// A stack with `dir` first on its `PATH`.
fn finding_programs_in(dir: impl AsRef<Path>, stack: Stack) -> Stack {
    let others = env::split_paths(&stack.env["PATH"]);
    let path = env::join_paths([dir.as_ref().to_owned()].into_iter().chain(others)).unwrap();
    stack.with_env("PATH", path)
}

/// Reviews an empty plan with a step that passes if `command` does.
fn review(stack: &Stack, command: &[&str], read: &[&str]) -> Ran {
    let config = format!(r#"review = [{{ run = {command:?} }}, {{ log = "got <0>" }}]"#);
    let allow = format!("exec = [{command:?}], read = {read:?}");
    stack
        .configure(&(reviewer("gate", &config, &allow) + "limits.time = \"5m\""))
        .write("../plan.json", plan(&[]).to_string())
        .tfbox("review ../plan.json")
}

#[test]
fn tflint_talks_to_its_ruleset_and_reports_a_fault() {
    let stack = finding_programs_in(tool("hooks/bin"), Stack::new(TIDY, ""));
    review(&stack, &["tflint"], &["*.tf"]).succeeds();

    stack.write("unused.tf", "variable \"unused\" {\n  type = string\n}\n");
    review(&stack, &["tflint"], &["*.tf"])
        .denies("variable \"unused\" is declared but not used")
        .says("on unused.tf line 1");

    let rule = "rule \"terraform_unused_declarations\" {\n  enabled = false\n}\n";
    stack.write(".tflint.hcl", rule);
    review(&stack, &["tflint"], &["*.tf"]).denies("declared but not used");
    review(&stack, &["tflint"], &["*.tf", ".tflint.hcl"]).succeeds();
}

#[test]
fn conftest_judges_the_modules_files() {
    let stack = finding_programs_in(tool("peers/bin"), Stack::new(TIDY, ""));
    let policy = "package main\ndeny contains \"no databases\" if input.resource.terraform_data.db";
    stack.write("policy/main.rego", policy);
    let run = || {
        review(
            &stack,
            &["conftest", "test", "main.tf"],
            &["*.tf", "policy/**"],
        )
    };
    run().succeeds().says("1 passed");
    stack.write("main.tf", DB);
    run().denies("no databases");
}

#[test]
fn conftest_judges_its_input() {
    let stack = finding_programs_in(tool("peers/bin"), Stack::new(TIDY, ""));
    let policy = "package main\ndeny contains it.address if some it in input.resource_changes";
    let input = plan(&[created("terraform_data.db", serde_json::json!({}))]).to_string();
    let command = r#"["conftest", "test", "--parser", "json", "-"]"#;
    let config = format!("vars = [{{ pipe = [{input:?}, {command}] }}]");
    let allow = format!(r#"exec = [{command}], read = ["policy/*"]"#);
    stack
        .write("policy/main.rego", policy)
        .configure(&probe("p", &config, &allow))
        .tfbox("render")
        .fails("main - terraform_data.db");
}

#[test]
fn a_format_check_fails_on_a_badly_formatted_file() {
    for cli in ["terraform", "tofu"] {
        let stack = Stack::new(TIDY, "");
        let run = || review(&stack, &[cli, "fmt", "-check"], &["*.tf"]);
        run().succeeds();
        stack.write("untidy.tf", "locals {\na=1\n}\n");
        run().denies("untidy.tf");
    }
}

#[test]
fn a_script_runs_in_its_conda_environment() {
    let stack = finding_programs_in(tool("servers/bin"), Stack::new(TIDY, ""));
    stack.write("schema.json", r#"{ "type": "string" }"#);
    let command = ["jsonschema", "-i", "data.json", "schema.json"];
    review(stack.write("data.json", "\"a\""), &command, &["*.json"]).succeeds();
    review(stack.write("data.json", "1"), &command, &["*.json"]).denies("1 is not of type");
}

#[test]
fn a_script_runs_in_its_virtual_environment() {
    let stack = Stack::new(TIDY, "");
    let venv = stack.dir.join(".venv");
    let mut python = stack.command(tool("servers/bin/python3"));
    Ran::of(python.args(["-m", "venv", "--without-pip", ".venv"])).succeeds();
    let library = venv
        .join("lib")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();

    let module = library.path().join("site-packages/rules.py");
    let script = format!("#!{}/bin/python\nimport rules", venv.display());
    stack
        .write(
            module.to_str().unwrap(),
            "print(len(open('main.tf').readlines()), 'lines')",
        )
        .write(".venv/bin/lint", script)
        .make_executable(".venv/bin/lint");
    review(
        &finding_programs_in(venv.join("bin"), stack),
        &["lint"],
        &["*.tf"],
    )
    .succeeds()
    .says("got 3 lines");
}

#[test]
fn pythons_workers_share_semaphores() {
    let stack = finding_programs_in(tool("servers/bin"), Stack::new(TIDY, ""));
    for method in ["fork", "spawn", "forkserver"] {
        let script = format!(
            "import multiprocessing\n\
             with multiprocessing.get_context('{method}').Pool(2) as pool: print(pool.map(abs, [-1, -2]))"
        );
        review(&stack, &["python3", "-c", &script], &["*.tf"])
            .succeeds()
            .says("got [1, 2]");
    }
}

#[test]
fn threads_are_bounded() {
    let stack = finding_programs_in(tool("servers/bin"), Stack::new(TIDY, ""));
    let script = "import _thread, time\n_thread.stack_size(1 << 16)\n\
        for _ in range(3000): _thread.start_new_thread(time.sleep, (3600,))";
    review(&stack, &["python3", "-c", script], &["*.tf"])
        .denies("passed its `threads` limit of 2048");
}
