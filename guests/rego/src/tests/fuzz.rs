//! Fuzz targets for policies and for the formats that they read.

#[path = "../../../../tests/fuzz/driver.rs"]
mod driver;

use tfbox_sdk::json;
use tfbox_sdk::testing::Host;

use super::{review_with, view};
use crate::{lower, parse};

/// The policy is compiled and not run: outside the sandbox, nothing would end a long loop.
#[test]
fn fuzz_policies() {
    let seeds = [
        "package main\nimport rego.v1\ndefault a := 1\nf(x) := [y | some y in x] if x != {} else := $\"{x}\"\n\
         deny contains m if { every k, v in input.b { not k == v }; m := sprintf(\"%v\", [f({1})]) with input as 2 }",
        "package a.b\ndeny[m] { r := input.c[_]; {\"d\": [m, _]} = r; count({k: 1 | r[k]}) > 1 + 2 }",
    ];
    driver::run_on_text(&seeds, |source| {
        Host::new().file("a.rego", source).install();
        parse::load(&["a.rego".to_owned()]).is_ok_and(|policies| lower::compile(&policies).is_ok())
    });
}

/// The input is a digit that chooses the function, its pattern or document, a NUL and a text.
#[test]
fn fuzz_arguments_of_functions() {
    let calls = [
        "yaml.unmarshal(data.a)",
        "json.marshal(json.unmarshal(data.a))",
        "regex.match(data.a, data.b)",
        "glob.match(data.a, [\".\"], data.b)",
        "sprintf(data.a, [1.5, data.b, [-7]])",
        "time.parse_ns(data.a, data.b)",
        "[semver.is_valid(data.a), net.cidr_is_valid(data.b)]",
    ];
    let seeds = [
        "0a: &b [1_0, 0o7, no, 1e3, !!str 2]\nc: {<<: {d: *b}}\0",
        "1{\"a\":[1e3,\"\\ud83d\\ude00\"]}\0",
        "2(?i)^(\\pL+|[^\\d[:punct:]]{1,3})\\b\\Q.\\E\0ab.",
        "3{a,b}*.**[!c-d]?\0a.b",
        "4%+08.2f %[2]q %v\0a",
        "52006-01-02T15:04:05Z07:00\x002026-02-03T04:05:06+01:00",
        "61.2.3-a+b\x0010.0.0.0/8",
    ];
    let plan = view(json!({}));
    driver::run_on_text(&seeds, |text| {
        let Some((first, b)) = text.split_once('\0') else {
            return false;
        };
        let Some((digit, a)) = first.split_at_checked(1) else {
            return false;
        };
        let Some(call) = digit.parse().ok().and_then(|index: usize| calls.get(index)) else {
            return false;
        };
        let rules =
            format!("deny contains \"x\" if {{ input.resource_changes[0]; [{call}] != 0 }}");
        review_with(
            Host::new(),
            json!({ "data": { "a": a, "b": b } }),
            &plan,
            &rules,
        )
        .is_ok_and(|findings| findings == ["x"])
    });
}
