use crate::support::plans::*;
use crate::support::*;

#[test]
fn a_broken_review_denies_every_attempt() {
    let stack = Stack::new(DB, "");
    stack.tfbox("plan --out p").succeeds();
    for (action, cause) in [
        (r#"{ fail = "no luck" }"#, "failed: no luck"),
        (r#"{ panic = "no luck" }"#, "crashed"),
        (r#""exit""#, "exited with status 0"),
        (r#""spin""#, "passed its `time` limit"),
        (r#""allocate""#, "passed its `memory` limit"),
        (r#"{ read = "main.tf" }"#, "may not read"),
        (r#"{ write = ["a", ""] }"#, "may not write files"),
    ] {
        let limit = if cause.contains("`time`") {
            "limits.time = \"200ms\""
        } else {
            "limits.memory = \"16MiB\""
        };
        stack.configure(&(reviewer("judge", &format!("review = [{action}]"), "") + limit));
        for line in ["apply --auto-approve", "apply p"] {
            stack
                .tfbox(line)
                .denies(&format!("deny [judge] step `judge` {cause}"));
        }
    }
    stack
        .configure("[[step]]\nname = \"judge\"\nuse = \"judge.wasm\"")
        .write("judge.wasm", "\0asm\x0d\0\x01\0\x01");
    for line in ["apply --auto-approve", "apply p", "apply p", "review p"] {
        stack.tfbox(line).fails("step `judge` cannot be loaded");
    }
    assert!(stack.resources().is_empty());
}

#[test]
fn swapping_the_file_during_the_review_has_no_effect() {
    let stack = Stack::new(&DB.replace("db", "swapped"), "");
    stack.tfbox("plan --out other").succeeds();
    stack.write("main.tf", DB).tfbox("plan --out p").succeeds();
    let swap = r#"["cp", "other", "p"]"#;
    stack.configure(&reviewer(
        "judge",
        &format!("review = [{{ run = {swap} }}]"),
        &format!("exec_unconfined = [{swap}]"),
    ));
    stack.tfbox("apply p").succeeds();
    stack.tfbox("show p").says("terraform_data.swapped");
    assert_eq!(stack.resources(), ["terraform_data.db"]);
}

#[test]
fn findings_are_redacted_and_cannot_drive_the_terminal() {
    let findings = format!(
        r#"findings = [["note", "saw {SECRET}\u001b[2J\nReview: passed.", "a[\"{SECRET}\"]\nb"], ["deny", "", "{SECRET}"]]"#
    );
    let stack = Stack::new(DB, &format!("{TOKEN}{}", reviewer("judge", &findings, "")));
    stack
        .tfbox("plan")
        .denies("note [judge] a[\"(sensitive)\"]")
        .never_says(SECRET)
        .never_says("\x1b")
        .never_says("\nReview: passed");
    stack.tfbox("plan --json").exits(3).never_says(SECRET);
}

#[test]
fn no_step_can_rewrite_a_policy_or_read_a_saved_plan() {
    let judge = reviewer("judge", "", r#"read = ["policy/**"]"#);
    let stack = Stack::new(DB, &judge);
    stack.tfbox("plan --out artifact").succeeds();
    let meddler = |script| probe("p", script, r#"read = ["**"], write = ["**"]"#) + &judge;
    stack
        .configure(&meddler(r#"files = [{ write = ["policy/a.rego", ""] }]"#))
        .tfbox("plan")
        .fails("a review step may read it");
    stack
        .configure(&meddler(r#"vars = [{ read = "artifact" }]"#))
        .tfbox("plan")
        .fails("a plan holds secrets");
}

#[test]
fn a_saved_plan_needs_the_same_generated_files_but_not_the_same_secret_in_them() {
    let writing = |text: &str| {
        let script = format!(
            r#"files = [{{ secret = "token" }}, {{ write = ["note", "{text} <v> <0>"] }}]"#
        );
        format!(
            "{TOKEN}{}",
            probe("p", &script, r#"write = ["note"], secrets = ["token"]"#)
        )
    };
    let stack = Stack::new(&format!("{DB}variable \"v\" {{}}"), &writing("one"));
    stack.tfbox("plan --var v=planned --out p").succeeds();
    stack
        .configure(&writing("two"))
        .tfbox("apply p")
        .fails("generated note differently");
    stack
        .configure("")
        .tfbox("apply p")
        .fails("generated note differently");
    let stack = stack.with_env("TOKEN", "rotated-since");
    stack.configure(&writing("one")).tfbox("apply p").succeeds();
    assert_eq!(stack.read("note"), "one planned rotated-since");
}

#[test]
fn a_secret_in_generated_code_may_be_rotated_before_an_apply_elsewhere() {
    let script = r##"files = [{ secret = "token" }, { write = ["more.tf", "# <0>"] }]"##;
    let configuration = format!(
        "{TOKEN}{}",
        probe(
            "p",
            script,
            r#"write = ["more.tf"], terraform_code = true, secrets = ["token"]"#
        )
    );
    let (planned, other) = (
        Stack::new(DB, &configuration),
        Stack::new(DB, &configuration).with_env("TOKEN", "rotated-since"),
    );
    planned.tfbox("plan --out p").succeeds();
    other
        .tfbox(&format!("apply {}", planned.dir.join("p").display()))
        .succeeds()
        .says("1 created");
}
