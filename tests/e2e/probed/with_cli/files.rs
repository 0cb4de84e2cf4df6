use crate::support::*;

const READS_NOTE: &str = "output \"note\" { value = file(\"out/note\") }";

#[test]
fn a_file_is_there_for_the_plan_and_goes_when_no_step_writes_it() {
    let step = probe(
        "p",
        r#"files = [{ write = ["out/note", "${<v>}"] }, { write = ["out/kept", ""] }]"#,
        r#"write = ["out/*"]"#,
    );
    let stack = Stack::new(&format!("variable \"v\" {{}}\n{READS_NOTE}"), &step);
    stack
        .tfbox("apply --auto-approve --var v=last")
        .succeeds()
        .says("Wrote out/note");
    assert_eq!(stack.output("note"), r#""${last}""#);
    stack
        .tfbox("plan --var v=last")
        .succeeds()
        .never_says("Wrote");

    stack
        .write("main.tf", DB)
        .write("out/kept", "edited")
        .configure("");
    stack
        .tfbox("plan")
        .succeeds()
        .says("Removed out/note")
        .says("no step writes out/kept any more");
    assert!(!stack.has("out/note"));
    assert_eq!(stack.read("out/kept"), "edited");
}

#[test]
fn a_failed_step_leaves_no_file_and_changes_none() {
    for ending in [
        r#"{ fail = "no" }"#,
        r#"{ panic = "no" }"#,
        r#"{ write = ["new/a/b", ""] }"#,
    ] {
        let script = format!(
            r#"files = [{{ write = ["old", "changed"] }}, {{ write = ["new/a", ""] }}, {ending}]"#
        );
        let stack = Stack::new(DB, &probe("p", &script, r#"write = ["old", "new/**"]"#));
        stack.write("old", "as it was").tfbox("plan").exits(1);
        assert_eq!(stack.files_holding("changed"), ["stack/tfbox.toml"]);
        assert!(!stack.has("new"));
    }
}

#[test]
fn generated_code_takes_part_in_the_same_run_and_can_be_mended() {
    let writing = |code: &str| {
        probe(
            "p",
            &format!(r#"files = [{{ write = ["more.tf", {code:?}] }}]"#),
            r#"write = ["more.tf"], terraform_code = true"#,
        )
    };
    let stack = Stack::new(DB, &writing("variable {{{"));
    stack.tfbox("plan").fails("more.tf:1:");
    stack
        .configure(&writing(&echo("v")))
        .tfbox("apply --auto-approve --var v=[1]")
        .succeeds();
    assert_eq!(stack.output("v"), "[1]");
}

#[test]
fn a_secret_is_filled_in_with_each_encoding_and_never_shown_to_the_step() {
    let encodings = ["json", "base64", "url", "shell", "dotenv"]
        .map(|it| format!(r#"{{ encode = ["<0>", "{it}"] }}"#))
        .join(", ");
    let script = format!(
        r#"files = [{{ secret = "token" }}, {encodings}, {{ reverse = "<0>" }}, {{ log = "<0> <6>" }}, {{ write = ["out", "<0>|<1>|<2>|<3>|<4>|<5>"] }}]"#
    );
    let step = probe("p", &script, r#"secrets = ["token"], write = ["out"]"#);
    let stack = Stack::new(DB, &format!("{TOKEN}{step}")).with_env("TOKEN", "it's $a/\"b\"");
    stack
        .write("out", "")
        .tfbox("plan")
        .succeeds()
        .says("p | (sensitive) ")
        .says("_terces_xobft");
    assert_eq!(
        stack.read("out"),
        r#"it's $a/"b"|"it's $a/\"b\""|aXQncyAkYS8iYiI=|it%27s%20%24a%2F%22b%22|'it'\''s $a/"b"'|"it's \$a/\"b\"""#
    );
    assert_eq!(stack.mode("out"), 0o600);

    // The step that held the secret is gone, and its file has not been removed yet.
    stack.configure(&probe(
        "p",
        r#"vars = [{ read = "out" }]"#,
        r#"read = ["out"]"#,
    ));
    stack.tfbox("plan").fails("may not read `out`: ");
}

#[test]
fn a_placeholder_in_a_variable_reaches_the_module() {
    let step = probe(
        "p",
        r#"vars = [{ secret = "token" }, { set = ["url", "https://<0>@host"] }]"#,
        r#"secrets = ["token"]"#,
    );
    let stack = Stack::new(&echo_sensitive("url"), &format!("{TOKEN}{step}"));
    stack.apply().succeeds().never_says(SECRET);
    assert_eq!(stack.output("url"), format!("\"https://{SECRET}@host\""));
}

#[test]
fn a_steps_text_is_never_evaluated() {
    let text = r#"${file("main.tf")} %{ if true }x%{ endif } \" \n } "#;
    let script = format!(
        r#"vars = [{{ set = ["v", {{ {text:?} = {text:?} }}] }}, {{ set = ["v = 1\nw", 1] }}]"#
    );
    let stack = Stack::new(&echo("v"), &probe("p", &script, ""));
    stack.apply().succeeds().says("does not declare");
    assert_eq!(
        stack.output("v"),
        serde_json::json!({ text: text }).to_string()
    );
}

#[test]
fn the_first_format_of_the_ledger_is_still_read() {
    let stack = Stack::new(
        DB,
        &probe(
            "p",
            r#"vars = [{ try = { read = "out/app.json" } }]"#,
            r#"read = ["out/*"]"#,
        ),
    );
    stack.write(
        ".tfbox/written.json",
        include_str!("../../../formats/written-1.json"),
    );
    stack.write("notes.txt", "").write("out/app.json", "");
    stack
        .tfbox("plan")
        .succeeds()
        .says("Removed notes.txt")
        .says("may not read `out/app.json`");
    stack.apply().succeeds().says("Removed out/app.json");

    stack
        .write(".tfbox/written.json", r#"{"version": 2}"#)
        .tfbox("plan")
        .fails("upgrade tfbox");
    stack
        .write(".tfbox/written.json", "{")
        .tfbox("plan")
        .fails("is damaged");
}
