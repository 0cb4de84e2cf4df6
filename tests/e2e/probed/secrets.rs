use crate::support::*;

fn render(module: &str, script: &str, allow: &str) -> Ran {
    Stack::new(module, &format!("{TOKEN}{}", probe("p", script, allow))).tfbox("render")
}

const GRANT: &str = r#"secrets = ["token"]"#;

#[test]
fn only_a_granted_secret_gets_a_placeholder() {
    let script = r#"vars = [{ secret = "token" }, { set = ["v", "<0>"] }]"#;
    render(&echo_sensitive("v"), script, GRANT)
        .succeeds()
        .says("v = (sensitive)");
    render(&echo_sensitive("v"), script, "")
        .fails("may not use the secret `token`")
        .says(GRANT);
}

#[test]
fn a_placeholder_lands_only_in_a_variable_that_is_declared_secret() {
    let script =
        r#"vars = [{ secret = "token" }, { set = ["v", { url = ["https://<0>@host"] }] }]"#;
    render("variable \"v\" { ephemeral = true }", script, GRANT).succeeds();
    render(&echo("v"), script, GRANT)
        .fails("put a secret into the variable `v`")
        .says("`sensitive = true`");
    render(DB, script, GRANT).fails("put a secret into the variable `v`");
}

#[test]
fn a_placeholder_goes_nowhere_that_would_show_it() {
    let allow = format!(r#"{GRANT}, write = ["*"], exec_unconfined = [["cat", "**"]]"#);
    for (kind, actions, message) in [
        (
            "vars",
            r#"{ run = ["cat", "<0>"] }"#,
            "give a secret to a program",
        ),
        (
            "vars",
            r#"{ pipe = ["<0>", ["cat"]] }"#,
            "give a secret to a program",
        ),
        (
            "vars",
            r#"{ set = ["<0>", 1] }"#,
            "put a secret into a name",
        ),
        (
            "files",
            r#"{ write = ["<0>", ""] }"#,
            "put a secret into a name",
        ),
        (
            "vars",
            r#"{ upper = "<0>" }, { set = ["v", "<1>"] }"#,
            "altered a placeholder",
        ),
        (
            "vars",
            r#"{ encode = ["<0>", "url"] }, { encode = ["<1>", "base64"] }"#,
            "only a plain placeholder",
        ),
    ] {
        render(
            &echo_sensitive("v"),
            &format!(r#"{kind} = [{{ secret = "token" }}, {actions}]"#),
            &allow,
        )
        .fails(message);
    }
}

#[test]
fn a_sensitive_variable_is_withheld_or_a_placeholder() {
    let seen = |allow| {
        // Reversed, so that redaction cannot hide what the step was really given.
        let step = probe(
            "p",
            r#"vars = [{ reverse = "<token>" }, { log = "<0>" }]"#,
            allow,
        );
        Stack::new(&echo_sensitive("token"), &step)
            .with_env("TF_VAR_token", SECRET)
            .tfbox("render")
            .succeeds()
            .never_says("1255")
    };
    seen("").says("p | llun");
    seen(r#"sensitive = ["other"]"#).says("p | llun");
    seen(r#"sensitive = ["tok*"]"#).says("_terces_xobft");
}

#[test]
fn a_value_that_lands_in_a_sensitive_variable_leaves_the_log_and_later_steps() {
    let first = probe(
        "first",
        r#"vars = [{ read = "note" }, { log = "read <0>" }, { set = ["token", "<0>"] }, { set = ["copy", "a <0>"] }]"#,
        r#"read = ["note"]"#,
    );
    let second = probe("second", r#"vars = [{ log = "<copy> <token>" }]"#, "");
    let stack = Stack::new(
        &(echo_sensitive("token") + &echo("copy")),
        &(first + &second),
    );
    let ran = stack.write("note", SECRET).tfbox("render").succeeds();
    ran.says("first | read (sensitive)")
        .says("second | null null")
        .never_says(SECRET);
}

#[test]
fn a_preview_masks_secrets_in_files() {
    let step = probe(
        "p",
        r#"files = [{ write = ["a", "pin=<pin>"] }]"#,
        r#"write = ["a"], sensitive = ["pin"]"#,
    );
    let ran = Stack::new(&echo_sensitive("pin"), &step)
        .tfbox("render --var pin=917")
        .succeeds();
    ran.says("File a (step `p`, private):\n  | pin=(sensitive)")
        .never_says("917");
}

#[test]
fn a_secret_cannot_name_the_local_state_file() {
    let script =
        r#"backend = [{ secret = "token" }, { type = "local" }, { set = ["path", "states/<0>"] }]"#;
    let allow = format!(r#"{GRANT}, backend = {{ type = "local", keys = ["path"] }}"#);
    render(DB, script, &allow).fails("a secret would become the name of a file");
}
