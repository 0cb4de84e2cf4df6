//! Fuzz targets for the template engine.

#[path = "../../../../tests/fuzz/driver.rs"]
mod driver;

use tfbox_sdk::{Inputs, json};

use super::{render, render_with, vectors};

/// The template is parsed and not run: outside the sandbox, nothing would end a long loop.
#[test]
fn fuzz_templates() {
    let seeds = [
        r#"a {{- range $i, $b := list 1 0x1p2 'c' | rest }}{{ .d.e }}{{ break }}{{ else }}{{/* f */}}{{ end -}}"#,
        r#"{{ with $a := (printf "%d\n\u00e9" 1_0) }}{{ template "b" $ }}{{ else with `c` }}{{ nil }}{{ end }}"#,
    ];
    driver::run_on_text(&seeds, |source| {
        let rendered = render(
            &Inputs::default(),
            &format!("{{{{ fail \"parsed\" }}}}{source}"),
        );
        rendered.is_err_and(|error| error.contains("parsed"))
    });
}

/// Runs any template that cannot loop or call itself. The seeds are the vectors of that kind.
#[test]
fn fuzz_evaluation() {
    let can_loop = |source: &str| {
        ["range", "template", "block"]
            .iter()
            .any(|it| source.contains(it))
    };
    let seeds: Vec<_> = vectors::all()
        .filter(|(source, expected)| expected.is_some() && !can_loop(source))
        .map(|(source, _)| source)
        .collect();
    let config = vectors::config();
    driver::run_on_text(&seeds, |source| {
        !can_loop(source) && render_with(config.clone(), &Inputs::default(), source).is_ok()
    });
}

/// The input is a digit that chooses the function, its pattern or layout, a new line and a text.
#[test]
fn fuzz_arguments_of_functions() {
    let calls = [
        "regexReplaceAll .a .b `$1`",
        "printf .a 1.5 .b -7 (list .b)",
        "mustToDate .a .b | date .a",
        "semverCompare .a .b",
        "list (urlParse .a | urlJoin) (mustDateModify .b (toDate `2006` `2020`))",
        "list (mustFromJson .a) (addf .b 1) (int64 .b)",
    ];
    let seeds = [
        "0(?i)^(\\pL+|[^\\d[:punct:]]{1,3})\\b\\Q.\\E\nab.",
        "1%+08.2f %[2]q %#x %v\na",
        "2Mon Jan _2 15:04:05.000 -0700 2006\nTue Feb  3 04:05:06.789 +0100 2026",
        "3>=1.2.x, <2 || ~3.1-a\n1.2.3-b+c",
        "4https://a:b@c:1/d%20e?f=g#h\n-1h2.5m",
        "5{\"a\":[1e3]}\n10",
    ];
    driver::run_on_text(&seeds, |text| {
        let Some((first, b)) = text.split_once('\n') else {
            return false;
        };
        let Some((digit, a)) = first.split_at_checked(1) else {
            return false;
        };
        let Some(call) = digit.parse().ok().and_then(|index: usize| calls.get(index)) else {
            return false;
        };
        let config = json!({ "data": { "a": a, "b": b } });
        render_with(config, &Inputs::default(), &format!("{{{{ {call} }}}}")).is_ok()
    });
}
