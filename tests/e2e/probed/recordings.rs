use crate::support::*;

const RECORD: &str = "render --record rec";
const RECORDING: &str = "rec/p.vars.toml";

fn recording(module: &str, actions: &str, allow: &str) -> Stack {
    Stack::new(module, &probe("p", &format!("vars = [{actions}]"), allow))
}

#[test]
fn a_recording_replays_with_no_files_or_programs() {
    let actions = r#"{ list = "data" }, { read = "data/a" }, { read = "data/bin" }, { try = { read = "data/none" } },
        { try = { read = "main.tf" } }, { pipe = ["in", ["./tool"]] }, { pipe = ["in", ["./tool"]] }, "chance", { log = "<7>" },
        { set = ["v", "<0>|<1>|<2>|<3>|<4>|<5>|<6>|<7>"] }"#;
    let stack = recording(
        &echo("v"),
        actions,
        r#"read = ["data/*"], exec_unconfined = [["./tool"]]"#,
    );
    stack
        .write("data/a", "'''\r\n\"\"\"\x1b\0")
        .write("data/bin", b"\xff\xfe");
    stack
        .write("tool", "#!/bin/sh\necho >>ran; /bin/cat - ran")
        .make_executable("tool");
    let value =
        stack.tfbox(&format!("{RECORD} --json")).succeeds().json()["variables"]["v"]["value"]
            .take();
    assert_eq!(stack.mode(RECORDING), 0o600);

    std::fs::remove_dir_all(stack.dir.join("data")).unwrap();
    std::fs::remove_file(stack.dir.join("ran")).unwrap();
    assert_eq!(
        stack
            .tfbox(&format!("step run {RECORDING} --json"))
            .succeeds()
            .json()["variables"]["v"],
        value
    );
    stack.tfbox("step test rec").succeeds().says("3 passed");
    assert!(!stack.has("ran"));
}

#[test]
fn a_replay_that_asks_for_something_new_fails_and_is_not_blessed() {
    let stack = recording(
        DB,
        r#"{ run = ["touch", "a"] }"#,
        r#"exec_unconfined = [["touch", "*"]]"#,
    );
    stack.tfbox(RECORD).succeeds();
    let changed = stack.read(RECORDING).replacen("\"a\"", "\"b\"", 1);
    stack
        .write(RECORDING, &changed)
        .tfbox("step test rec --update")
        .fails("asked to run `touch b`, which no `[[call]]` answers");
    assert!(!stack.has("b") && !stack.has("rec/b") && stack.read(RECORDING) == changed);
}

#[test]
fn a_failure_is_recorded_too() {
    let stack = recording(
        DB,
        r#"{ read = "a" }, { panic = "<0>" }"#,
        r#"read = ["a"]"#,
    );
    stack.write("a", "cause").tfbox(RECORD).fails("cause");
    stack
        .write("a", "")
        .tfbox(&format!("step run {RECORDING}"))
        .fails("panicked at")
        .says(": cause");
    stack.tfbox("step test rec").succeeds();
}

#[test]
fn a_variables_file_is_recorded_less_its_secret() {
    let step = "[[step]]\nname = \"p\"\nuse = \"builtin:vars\"\nconfig.files = [\"a.yaml\"]\nallow.read = [\"a.yaml\"]";
    let stack = Stack::new(&(echo_sensitive("v") + &echo("w")), step);
    stack
        .write("a.yaml", format!("v: {SECRET} # note\nw: 1"))
        .tfbox(RECORD)
        .succeeds();
    assert!(
        stack
            .read(RECORDING)
            .contains("v: (sensitive) # note\nw: 1")
    );
    stack.tfbox("step test rec").succeeds();
}

#[test]
fn a_value_that_lands_in_a_sensitive_variable_leaves_the_recording() {
    let stack = recording(
        &echo_sensitive("v"),
        r#"{ read = "a" }, { log = "<0>" }, { set = ["v", "<0>"] }"#,
        r#"read = ["a"]"#,
    );
    stack.write("a", SECRET).tfbox(RECORD).succeeds();
    assert_eq!(stack.files_holding(SECRET), ["stack/a"]);
    stack.tfbox("step test rec").succeeds();
}

#[test]
fn a_call_from_which_a_secret_could_be_worked_out_is_not_recorded() {
    let reversed: String = SECRET.chars().rev().collect();
    for (content, actions) in [
        (
            reversed.as_bytes(),
            r#"{ read = "a" }, { reverse = "<0>" }, { set = ["v", "<1>"] }"#,
        ),
        (b"", r#""chance", { set = ["v", "<0>"] }"#),
        (b"x7", r#"{ read = "a" }, { set = ["v", "<0>"] }"#),
        (
            b"\xffhunter2",
            r#"{ read = "a" }, { set = ["v", "hunter2"] }"#,
        ),
        (
            b"v: hunter2-and-more",
            r#"{ read = "a" }, { set = ["v", "hunter2"] }"#,
        ),
        (b"# \xe9\nv = \"other\"", r#"{ read = "a" }"#),
        (
            b"hunter2",
            r#"{ read = "a" }, { reverse = "<0>" }, { try = { read = "<1>" } }, { try = { read = ")evitisnes(" } }, { set = ["v", "<0>"] }"#,
        ),
        (
            b"V: overridden",
            r#"{ read = "a" }, { set = ["v", "hunter2"] }"#,
        ),
        (b"{\"v\" : 739}", r#"{ read = "a" }"#),
        (
            SECRET.as_bytes(),
            r#"{ read = "a" }, { fail = "before it is known" }"#,
        ),
    ] {
        let stack = recording(&echo_sensitive("v"), "", "");
        stack
            .write("a", content)
            .tfbox(RECORD)
            .succeeds()
            .says("Recorded");
        stack.configure(&probe(
            "p",
            &format!("vars = [{actions}]"),
            r#"read = ["a"]"#,
        ));
        stack
            .tfbox(RECORD)
            .says("the `vars` call of step `p` is not recorded");
        assert!(!stack.has(RECORDING), "{actions}");
    }
}

#[test]
fn a_step_cannot_fill_the_hosts_memory_through_its_recording() {
    let stack = recording(
        DB,
        &r#"{ run = ["head", "-c", "12000000", "/dev/zero"] },"#.repeat(3),
        r#"exec_unconfined = [["head", "**"]]"#,
    );
    stack.tfbox(RECORD).succeeds().says("exceed 32 MiB");
    assert!(!stack.has(RECORDING));
}

#[test]
fn recordings_are_out_of_every_steps_reach_and_replace_nothing_else() {
    let stack = recording(
        DB,
        r#"{ try = { read = "rec/notes" } }"#,
        r#"read = ["**"]"#,
    );
    stack.write("rec/notes", "").write(RECORDING, "# Mine.");
    stack
        .tfbox(RECORD)
        .succeeds()
        .says("recordings hold what other steps were given")
        .says("is no recording");
    assert_eq!(stack.read(RECORDING), "# Mine.");
    stack
        .tfbox("render --record .")
        .fails("a directory of their own");
}

#[test]
fn a_command_that_cannot_know_every_secret_records_nothing() {
    let (review, plan) = (plans::reviewer("r", "", ""), plans::plan(&[]).to_string());
    for (module, configuration, line, reason) in [
        (
            DB.to_owned(),
            format!("{TOKEN}{}", probe("p", "", "")),
            "render",
            "does not fetch the stack's secrets",
        ),
        (
            DB.to_owned(),
            probe("p", "", "terraform_code = true"),
            "render",
            "writes Terraform code",
        ),
        (
            DB.to_owned(),
            format!("{TOKEN}{review}"),
            "review plan.json",
            "does not fetch the stack's secrets",
        ),
        (
            echo_sensitive("v"),
            review.clone(),
            "review plan.json",
            "may hold the value of `v`",
        ),
    ] {
        let stack = Stack::new(&module, &configuration);
        stack
            .write("plan.json", &plan)
            .tfbox(&format!("{line} --record rec"))
            .succeeds()
            .says(reason);
        assert_eq!(stack.dir.join("rec").read_dir().unwrap().count(), 0);
    }
    Stack::new(DB, &review)
        .write("plan.json", plan)
        .tfbox("review plan.json --record rec")
        .says("Recorded");
}

#[test]
fn a_failure_that_would_not_replay_is_not_recorded() {
    let stack = Stack::new(
        DB,
        &(probe("p", r#"vars = [{ read = "a" }]"#, r#"read = ["a"]"#)
            + "limits = { output = \"10B\" }"),
    );
    stack
        .write("a", "more than ten bytes")
        .tfbox(RECORD)
        .fails("its failure does not replay");
    assert!(!stack.has(RECORDING));
}
