use crate::support::*;

#[test]
fn a_usage_error_exits_with_1_and_help_with_0() {
    let stack = Stack::new(DB, "");
    for line in [
        "",
        "plan --no-such-flag",
        "apply p --target a.b",
        "plan --jobs 2",
        "apply p --all",
        "--policy p plan",
        "plan --parallelism 0",
    ] {
        stack.tfbox(line).exits(1);
    }
    stack
        .tfbox("plan --migrate-state --reconfigure")
        .fails("cannot be used with");
    stack
        .tfbox("--json show p --format markdown")
        .fails("cannot be used together");
    for line in ["destroy --replace a.b", "plan --destroy --replace a.b"] {
        stack.tfbox(line).fails("takes no `--replace`");
    }
    stack.tfbox("apply -auto-approve").fails("`--auto-approve`");
    stack.tfbox("--help").succeeds().says("Exit codes");
}

#[test]
fn a_usage_error_does_not_quote_a_variable() {
    let stack = Stack::new(DB, "");
    stack
        .tfbox(&format!("render --var {SECRET}"))
        .fails("NAME=VALUE")
        .never_says(SECRET);
    stack
        .tfbox(&format!("render --var token {SECRET}"))
        .fails("too many")
        .never_says(SECRET);
    stack
        .tfbox(&format!("render -var=token={SECRET}"))
        .fails("`--var`")
        .never_says(SECRET);
}

#[test]
fn a_missing_cli_is_named_with_the_remedy() {
    let stack = Stack::new(DB, "").with_env("PATH", "/nowhere");
    stack
        .tfbox("plan")
        .fails("neither `terraform` nor `tofu` is on PATH\nhelp: install");
    stack
        .configure("cli = \"tofu\"")
        .tfbox("plan")
        .fails("`tofu` is not on PATH");
    let checks = stack.tfbox("doctor --json").exits(1).json();
    assert_eq!(checks["checks"][0]["subject"], "cli");
    assert_eq!(checks["checks"][0]["status"], "failed");
}

#[test]
fn a_missing_directory_is_named() {
    Stack::new(DB, "")
        .tfbox("-C nowhere render")
        .fails("cannot open nowhere");
}

#[test]
fn render_needs_no_cli_fetches_no_secret_and_writes_nothing() {
    let configuration = "[secrets.token]\nfrom = { command = [\"/bin/sh\", \"-c\", \": >fetched\"] }\nto = { var = \"token\" }\n\
                         [backend]\ntype = \"http\"\nconfig = { username = \"me\" }\nsecrets = { password = \"token\" }";
    let stack = Stack::new(&echo("token"), configuration).with_env("PATH", "/nowhere");
    let ran = stack.tfbox("render").succeeds();
    ran.says("token = (sensitive)")
        .says("Backend http:")
        .says("password = (sensitive)")
        .says("username = \"me\"");
    assert_eq!(stack.dir.read_dir().unwrap().count(), 2);
}

#[test]
fn completions_are_a_script_that_the_shell_loads() {
    let stack = Stack::new(DB, "");
    stack.write(
        "completions",
        stack.tfbox("completions bash").succeeds().stdout,
    );
    let complete = ". ./completions; COMP_WORDS=(tfbox apply --auto); COMP_CWORD=2; _tfbox tfbox --auto apply; echo $COMPREPLY";
    assert_eq!(
        Ran::of(stack.command("bash").args(["-c", complete])).stdout,
        "--auto-approve\n"
    );
}
