use serde_json::json;

use crate::support::*;

const MODULE: &str = r#"
output "zones" { value = tolist(["a", "b"]) }
output "login" {
  value     = { "tok-5521-fake" = 1 }
  sensitive = true
}
"#;

#[test]
fn outputs_are_what_the_last_step_leaves_and_state_is_unchanged() {
    let first = probe(
        "first",
        r#"outputs = [{ remove = "zones" }, { set = ["more", { a = [1, true, "x"] }] }]"#,
        "",
    );
    let second = probe(
        "second",
        r#"outputs = [{ set = ["copy", "<login>"] }, { log = "<zones> <more>" }]"#,
        r#"sensitive = ["login"]"#,
    );
    let stack = Stack::new(MODULE, &(first + &second));
    stack
        .apply()
        .succeeds()
        .says(r#"second | <zones> {"a":[1,true,"x"]}"#)
        .never_says(SECRET);
    let hidden = json!({ "sensitive": true, "type": "dynamic", "value": null });
    let more = json!({ "sensitive": false, "type": ["object", { "a": ["tuple", ["number", "bool", "string"]] }], "value": { "a": [1, true, "x"] } });
    assert_eq!(
        stack.tfbox("output --json").succeeds().json(),
        json!({ "copy": hidden, "login": hidden, "more": more })
    );
    assert_eq!(
        stack.tfbox("output copy --json --show-sensitive").json(),
        json!({ SECRET: 1 })
    );
    assert_eq!(stack.output("zones"), r#"["a","b"]"#);
}

#[test]
fn a_step_sees_types_but_nothing_of_a_sensitive_output() {
    let stack = Stack::new(
        MODULE,
        &probe(
            "p",
            r#"outputs = [{ write = ["seen", "<in>"] }]"#,
            r#"write = ["seen"]"#,
        ),
    );
    stack.apply().succeeds();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&stack.read("seen")).unwrap(),
        json!({
            "login": { "sensitive": true, "type": "dynamic", "value": null },
            "zones": { "sensitive": false, "type": ["list", "string"], "value": ["a", "b"] },
        })
    );
}

#[test]
fn a_failure_after_the_apply_exits_with_4_and_can_be_retried() {
    let stack = Stack::new(
        DB,
        &probe(
            "p",
            r#"outputs = [{ write = ["a", ""] }, { fail = "no luck" }]"#,
            r#"write = ["a"]"#,
        ),
    );
    stack
        .apply()
        .exits(4)
        .says("the plan was applied, but step `p` failed: no luck");
    assert_eq!(stack.resources(), ["terraform_data.db"]);
    assert!(!stack.has("a"));
    stack
        .configure(&probe(
            "p",
            r#"outputs = [{ write = ["a", ""] }]"#,
            r#"write = ["a"]"#,
        ))
        .tfbox("output")
        .succeeds();
    assert!(stack.has("a"));
}
