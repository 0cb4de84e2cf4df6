use serde_json::json;

use crate::support::*;

pub const AWKWARD: &str = "name: it's \"x\"\n\ncost=$5 # a\\b $(touch ran) ${HOME}\n";

/// Exports `NOTE`, `PLAIN`, `LIST` and the secret `token` to a file called `out`.
pub fn exported(format: &str) -> Stack {
    let module = [
        echo("NOTE"),
        echo("PLAIN"),
        echo("LIST"),
        echo_sensitive("token"),
        echo_sensitive("withheld"),
    ]
    .concat();
    let stack = Stack::new(
        &module,
        &format!(
            "var_files = [\"v.json\"]\n{TOKEN_TO_VAR}{}",
            export(format, "out", "sensitive = [\"token\"]")
        ),
    );
    let stack = stack.with_env("TOKEN", format!("{AWKWARD}{SECRET}"));
    let values = json!({ "NOTE": AWKWARD, "PLAIN": "$HOME # é", "LIST": [1, { "no": "on" }], "withheld": "unlisted" });
    stack
        .write("v.json", values.to_string())
        .apply()
        .succeeds()
        .never_says(SECRET);
    assert_eq!(stack.mode("out"), 0o600);
    stack
}

pub fn expected() -> serde_json::Value {
    json!({ "LIST": [1, { "no": "on" }], "NOTE": AWKWARD, "PLAIN": "$HOME # é", "token": format!("{AWKWARD}{SECRET}") })
}

fn expected_texts() -> Vec<(String, String)> {
    let text = |value: &serde_json::Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    expected()
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name.clone(), text(value)))
        .collect()
}

#[test]
fn json_holds_exact_values_and_leaves_out_what_is_withheld() {
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&exported("json").read("out")).unwrap(),
        expected()
    );
}

#[test]
fn dotenv_gives_its_reader_exact_values_and_no_extra_key() {
    let stack = exported("dotenv");
    let read: Vec<_> = dotenvy::from_path_iter(stack.dir.join("out"))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert_eq!(read, expected_texts());
}

#[test]
fn a_shell_expands_nothing() {
    let stack = exported("shell");
    for (name, text) in expected_texts() {
        assert_eq!(
            Ran::of(
                stack
                    .command("sh")
                    .args(["-c", &format!(". ./out; printf %s \"${name}\"")])
            )
            .stdout,
            text
        );
    }
    assert!(!stack.has("ran"));
}

#[test]
fn a_built_in_step_needs_its_grant() {
    let step = export("json", "out.json", "");
    let stack = Stack::new(
        "output \"o\" { value = 1 }",
        step.split("allow").next().unwrap(),
    );
    stack.apply().exits(4).says(r#"`write = ["out.json"]`"#);
    assert!(!stack.has("out.json"));
}

#[test]
fn an_export_outlasts_a_plan_but_not_a_destroy() {
    let stack = Stack::new(
        &format!("{DB}output \"o\" {{ value = 1 }}"),
        &export("json", "out.json", ""),
    );
    stack.apply().succeeds();
    stack.tfbox("plan --destroy").succeeds();
    assert!(stack.has("out.json"));
    stack
        .tfbox("destroy --auto-approve")
        .succeeds()
        .says("Removed out.json");
    stack.tfbox("output").succeeds().says("the state is empty");
    assert!(!stack.has("out.json"));
}
