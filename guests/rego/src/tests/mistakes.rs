//! Policies that cannot be judged.

use tfbox_sdk::json;

use super::{assert_fails, review, view};

#[test]
fn a_mistake_is_an_error_at_its_line() {
    for (rules, problem) in [
        ("deny contains m if {\n  m := \n}", "policy/a.rego:3: "),
        ("deny[m] {\n  m := `a`\n}\nx = = 1", "policy/a.rego:5: "),
        (
            "deny contains `a` if {\n  false\n  http.send({})\n}",
            "a.rego:4: `http.send` is neither defined nor",
        ),
        (
            "deny contains `a` if {\n  false\n  typo > 1\n}",
            "a.rego:4: `typo` is not defined",
        ),
        (
            "deny contains `a` if not input.resource_changes[_]",
            "a.rego:2: `_` is not defined",
        ),
        (
            "deny contains lower(`a`, 1, 2)",
            "`lower` is given 3 arguments, and takes 1",
        ),
        (
            "p := 1\np contains 2",
            "a.rego:3: `main.p` is also defined as another kind",
        ),
        (
            "default p := 1\ndefault p := 2",
            "a.rego:3: `main.p` has a default already",
        ),
        (
            "p := x if some x in [1, 2]\ndeny contains `a` if p",
            "a.rego:2: `main.p` has two different values",
        ),
        (
            "p[k] := v if { k := 1; some v in [1, 2] }\ndeny contains `a` if p",
            "two different values for one key",
        ),
        (
            "f(x) := f(x)\ndeny contains f(1)",
            "a.rego:2: this depends on itself",
        ),
        ("deny contains $\"{1\"", "policy/a.rego:2: "),
        (
            "allow := true\nDeny contains `a`",
            "no `deny`, `violation` or `warn` rule",
        ),
        (
            "deny contains `a` if numbers.range(1, 1e10)",
            "a range may have at most",
        ),
        ("deny if true", "`main.deny` must be a set of messages"),
        ("deny[m] if m := `a`", "must be a set of messages"),
        (
            "deny contains {`message`: `a`}",
            "must be a set of messages",
        ),
        ("deny contains ``", "must be a set of messages"),
    ] {
        assert_fails(review(&view(json!({})), rules), problem);
    }
}

#[test]
fn a_policy_that_is_cut_off_anywhere_is_an_error() {
    let rules = "deny[m] { # é\n  m := $\"{[x | x := `é`][0]}\" with input.a as {\"b\": -1.5} }";
    assert_eq!(review(&view(json!({})), rules).unwrap(), ["é"]);
    for (end, _) in rules.char_indices().skip("deny[".len()) {
        assert_fails(review(&view(json!({})), &rules[..end]), "policy/a.rego:");
    }
}

#[test]
fn deep_nesting_is_an_error() {
    for open in ["[", "(", "$\"{"] {
        assert_fails(
            review(&view(json!({})), &format!("p := {}", open.repeat(10_000))),
            "policy/a.rego:2: ",
        );
    }
}
