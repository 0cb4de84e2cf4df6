use crate::support::*;

fn render(script: &str, allow: &str, limits: &str) -> Ran {
    Stack::new(
        &echo("v"),
        &format!("{}limits = {{ {limits} }}", probe("p", script, allow)),
    )
    .tfbox("render")
}

#[test]
fn time_ends_a_loop_a_sleep_and_a_program() {
    for script in [
        r#"vars = ["spin"]"#,
        r#"vars = ["sleep"]"#,
        r#"vars = [{ run = ["sleep", "3600"] }]"#,
    ] {
        let ran = render(
            script,
            r#"exec_unconfined = [["sleep", "*"]]"#,
            r#"time = "200ms""#,
        );
        ran.fails("step `p` passed its `time` limit of 200ms")
            .says("raise `time`");
    }
}

#[test]
fn the_runs_timeout_ends_a_step() {
    let stack = Stack::new(
        DB,
        &format!(
            "{}limits.time = \"1h\"",
            probe("p", r#"vars = ["spin"]"#, "")
        ),
    );
    stack
        .tfbox("render --timeout 1s")
        .fails("the run was stopped at its timeout of 1s");
}

#[test]
fn memory_is_limited_by_default_and_can_be_changed() {
    render(r#"vars = ["allocate"]"#, "", "").fails("passed its `memory` limit of 512.0 MiB");
    render(r#"vars = ["allocate"]"#, "", r#"memory = "8MiB""#)
        .fails("passed its `memory` limit of 8.0 MiB");
}

#[test]
fn output_limits_a_result_a_read_and_a_program() {
    let allow = r#"read = ["main.tf"], exec_unconfined = [["yes"]]"#;
    for script in [
        r#"{ repeat = ["x", 99] }, { set = ["v", "<0>"] }"#,
        r#"{ read = "main.tf" }"#,
        r#"{ run = ["yes"] }"#,
    ] {
        render(&format!("vars = [{script}]"), allow, r#"output = "20B""#)
            .fails("passed its `output` limit");
    }
    render(r#"vars = [{ set = ["v", "x"] }]"#, "", r#"output = "20B""#).succeeds();
}

#[test]
fn files_are_limited_in_number_and_size() {
    let (script, allow) = (
        r#"files = [{ write = ["a", "12"] }, { write = ["b", "34"] }]"#,
        r#"write = ["*"]"#,
    );
    render(script, allow, r#"files = 2, file_bytes = "4B""#).succeeds();
    render(script, allow, "files = 1").fails("passed its `files` limit of 1");
    render(script, allow, r#"file_bytes = "3B""#).fails("passed its `file_bytes` limit");
}

#[test]
fn a_log_is_capped_and_has_no_escapes() {
    let script = r#"vars = [{ print = "\u001b]0;title\u0007\u001b[31mred\r\nerror: fake\n" }, { repeat = ["more\n", 100000] }, { print = "<1>" }]"#;
    let ran = render(script, "", r#"log = "1KiB""#)
        .succeeds()
        .says("p | red\np | error: fake\n")
        .says("dropped at the `log` limit");
    assert!(ran.never_says("\x1b").never_says("title").stderr.len() < 4000);
}

#[test]
fn every_way_to_break_gives_one_error_that_names_the_step() {
    for (action, message) in [
        (r#"{ fail = "no luck" }"#, "error: step `p` failed: no luck"),
        (r#"{ panic = "no luck" }"#, "error: step `p` crashed"),
        (r#""exit""#, "error: step `p` exited with status 0"),
        (r#""recurse""#, "error: step `p` crashed"),
    ] {
        let ran = render(&format!("vars = [{action}]"), "", "").fails(message);
        assert_eq!(ran.stderr.matches("error: ").count(), 1, "{}", ran.stderr);
    }
}

#[test]
fn repetitive_secrets_are_learnt_like_any_others() {
    let short: String = (4..400)
        .map(|length| format!("\"{}\", ", "a".repeat(length)))
        .collect();
    let script = format!(
        r#"vars = [{{ repeat = ["a", 100000] }}, {{ set = ["v", [{short} "<0>"]] }}, {{ log = "[<0>]" }}]"#
    );
    Stack::new(&echo_sensitive("v"), &probe("p", &script, ""))
        .tfbox("render")
        .succeeds()
        .says("[(sensitive)]");
}

#[test]
fn a_value_that_would_stall_the_host_or_the_cli_is_refused() {
    Stack::new(&echo("v"), "var_files = [\"v.json\"]")
        .write("v.json", r#"{"v": [1e100000000]}"#)
        .tfbox("render")
        .fails("three in its exponent");
    let script =
        r#"backend = [{ repeat = ["a/", 40000] }, { type = "local" }, { set = ["path", "<0>"] }]"#;
    render(
        script,
        r#"backend = { type = "local", keys = ["path"] }"#,
        "",
    )
    .fails("the limit for one setting");
    render("", &format!("read = [\"{}\"]", "?".repeat(400_000)), "")
        .fails("longer than 4096 bytes");
}
