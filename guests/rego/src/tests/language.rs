//! Rego itself. Each expected result is conftest's.

use tfbox_sdk::testing::Host;
use tfbox_sdk::{Value, json};

use super::{review, review_with, view};

/// Each expression, and its value as `%v` prints it. An undefined one has none.
const EXPRESSIONS: &[(&str, &str)] = &[
    ("0.1 + 0.2", "0.3"),
    ("0.1 + 0.2 > 0.3", "false"),
    ("[1 / 3, 1.50, 6 / 2]", "[0.33333333333333333334, 1.50, 3]"),
    ("9007199254740993 + 1", "9007199254740994"),
    ("1 / 0", ""),
    ("count(json.unmarshal(`null`))", ""),
    ("json.unmarshal(`{`)", ""),
    ("to_number(`ten`)", ""),
    (
        "sprintf(`%-4s|%03d|%.1f|%q`, [`a`, -7, 2.25, `b`])",
        r#"a   |-07|2.2|"b""#,
    ),
    ("sprintf(`%d %s`, [`a`])", "%!d(string=a) %!s(MISSING)"),
    ("{3, `a`, null, [1]}", r#"{null, 3, "a", [1]}"#),
    (
        "json.marshal({`b`: `<`, `a`: {1}})",
        r#"{"a":[1],"b":"\u003c"}"#,
    ),
    (
        "yaml.unmarshal(`[yes, 010, 1e3, 1:30]`)",
        r#"[true, 8, 1000, "1:30"]"#,
    ),
    (r"regex.match(`^\d{,2}$`, `1{,2}`)", "true"),
    ("glob.match(`a.*`, [], `a.b.c`)", "false"),
    ("net.cidr_contains(`10.0.0.0/8`, `10.1.2.3`)", "true"),
    ("semver.compare(`v1.10.0`, `1.10.0-rc.1`)", "1"),
    ("strings.replace_n({`a`: `b`, `b`: `c`}, `ab`)", "bc"),
    (
        "json.remove({`a`: [1, 2], `b`: 3}, [`a/0`, `b/c`])",
        r#"{"a": [2], "b": 3}"#,
    ),
    ("object.subset({`a`: [1, 2, 3]}, {`a`: [2, 3]})", "true"),
    ("time.parse_ns(`2006-01-02`, `2024-02-29T10:20:30Z`)", ""),
    (
        "time.parse_rfc3339_ns(`2024-02-29T10:20:30.5+02:00`)",
        "1709194830500000000",
    ),
    (
        "time.format([time.add_date(0, 0, 1, 28), `Asia/Tokyo`, `RFC822`])",
        "01 Mar 70 09:00 JST",
    ),
    (
        r#"$"{1 + 1} of \{{[`a`]}} {data.none}""#,
        r#"2 of {["a"]} <undefined>"#,
    ),
    ("[x | x > 1; x = [1, 2, 3][_]]", "[2, 3]"),
    (
        "[x | x := [10, 20][_] + abs([1, 2][_])]",
        "[11, 21, 12, 22]",
    ),
    ("[[a, b] | [a, 2] = [1, b]]", "[[1, 2]]"),
    ("[p | walk({`a`: [7]}, [p, 7])]", r#"[["a", 0]]"#),
    ("[1 | not data.none == 1]", "[1]"),
    ("[1 | not is_string(data.none)]", "[]"),
    ("[1 | every x in [] { x }]", "[1]"),
    (
        "[x | x := input.errored with input as {`errored`: 5}]",
        "[5]",
    ),
    ("[x | x := time.now_ns() with time.now_ns as 9]", "[9]"),
];

#[test]
fn expressions_have_the_values_that_conftest_gives() {
    for (expression, expected) in EXPRESSIONS {
        let rule = format!("deny contains sprintf(`%v`, [v]) if {{ v := {expression} }}");
        let found = review(&view(json!({})), &rule).map(|messages| messages.concat());
        assert_eq!(found.as_deref(), Ok(*expected), "{expression}");
    }
}

#[test]
fn each_kind_of_rule_has_the_value_that_conftest_gives() {
    for (rules, expected) in [
        ("default v := 1\nv := 2 if false", "1"),
        ("v := 1 if false else := data.none if true else := 3", "3"),
        (
            "v[k] contains n if some k, n in {`a`: 1}\nv.a contains 2",
            r#"{"a": {1, 2}}"#,
        ),
        ("v[k] := 1 if some k in []", "{}"),
        (
            "f([a, a]) := a\ndefault f(_) := 0\nv := [f([1, 1]), f([1, 2])]",
            "[1, 0]",
        ),
        ("count(_) := `own`\nv := count([])", "own"),
        (
            "# METADATA\n# title: T\nv := rego.metadata.rule().title",
            "T",
        ),
    ] {
        let rules = format!("{rules}\ndeny contains sprintf(`%v`, [v])");
        assert_eq!(
            review(&view(json!({})), &rules).unwrap(),
            [expected],
            "{rules}"
        );
    }
}

#[test]
fn the_old_dialect_has_its_own_names_and_heads() {
    let rules = "every(list, in) { list[_] == in }\n\
                 deny[m] { every([1], 1); m := `a` } { any([true]); m := `b` }\n\
                 deny[`c`] { re_match(`^x`, `xy`) }";
    assert_eq!(review(&view(json!({})), rules).unwrap(), ["a", "b", "c"]);
}

#[test]
fn a_package_can_import_its_parent_and_be_chosen_by_a_variable() {
    let host = Host::new()
        .file("policy/b.rego", "package checks\nword := `no`")
        .file("policy/c.rego", "package checks.one\nimport data.checks\nfound contains checks.word\nbad := x if some x in [1, 2]");
    let rule = "deny contains m if some m in data.checks[_].found";
    assert_eq!(
        review_with(host, json!({}), &view(json!({})), rule).unwrap(),
        ["no"]
    );
}

/// Trying each pair would take 400 million rounds.
#[test]
fn a_join_of_many_resources_looks_its_partners_up() {
    const COUNT: usize = 10_000;
    let resource = |r#type, id| json!({ "type": r#type, "change": { "after": { "id": id } } });
    let buckets = (0..COUNT).map(|id| resource("bucket", id));
    let acls = (1..COUNT).map(|id| resource("acl", id));
    let view =
        json!({ "plan_values": true, "resource_changes": Value::from_iter(buckets.chain(acls)) });
    let rules = "has_acl(b) if { some a in input.resource_changes; a.type == `acl`; a.change.after.id == b.id }\n\
                 deny contains sprintf(`%d`, [b.id]) if { b := input.resource_changes[_].change.after; not has_acl(b) }";
    assert_eq!(review(&view, rules).unwrap(), ["0"]);
}
