use tfbox_sdk::{Files, testing};

use super::*;

#[test]
fn a_file_keeps_its_line_endings_and_loses_its_byte_order_mark() {
    testing::Host::new()
        .file("in", "\u{feff}a\r\n{{ .x }}\r\n")
        .file("bad", "a\n é {{ .y }}")
        .install();
    let write = |template| {
        let config = serde_json::from_value(json!({ "files": { "out": template } })).unwrap();
        let done = <Step as Files>::run(config, &Context::default(), &Inputs::new().with("x", 1));
        done.map_err(|error| error.to_string())
    };
    write("in").unwrap();
    assert_eq!(testing::written("out").unwrap(), b"a\r\n1\r\n");
    assert_fails(write("bad"), "bad:2:7: `.y`: cannot print a missing key");
}

#[test]
fn json_keeps_every_digit_and_its_error_quotes_no_text() {
    let run = |template| {
        let data = json!({ "in": { "n": 1000000, "s": "oak", "q": "hunter\"2" } });
        let config =
            json!({ "json": { "v": template }, "data": data, "delimiters": ["${{", "}}"] });
        run(config, &Inputs::new())
    };
    let set = run(r#"{"a":{"b":"{{ ${{ .in.s }} ${{ .in.n }}"},"n":0.12345678901234567890123}"#);
    let expected = r#"{"a":{"b":"{{ oak 1e+06"},"n":0.12345678901234567890123}"#;
    assert_eq!(set.unwrap()["v"].to_string(), expected);
    let message = run(r#""${{ .in.q }}""#).unwrap_err();
    assert!(
        message.starts_with("json.v: the result is not valid JSON"),
        "{message}"
    );
    assert!(!message.contains("hunter"), "{message}");
}

#[test]
fn a_wrong_config_is_refused() {
    let run = |config| run(config, &Inputs::new());
    assert_fails(run(json!({ "file": {} })), "unknown field `file`");
    assert_fails(
        run(json!({ "vars": { "a": "" }, "json": { "a": "1" } })),
        "under both",
    );
    assert_fails(
        run(json!({ "vars": { "a": "" }, "delimiters": ["", "]"] })),
        "may not be empty",
    );
}

#[test]
fn data_hides_the_variables_and_no_template_changes_it_for_another() {
    let vars = json!({ "a": "{{ set . `k` 2 }}", "b": "{{ . }}" });
    let set = run(
        json!({ "vars": vars, "data": { "k": 1 } }),
        &Inputs::new().with("x", 1),
    )
    .unwrap();
    assert_eq!(json!(set), json!({ "a": "map[k:2]", "b": "map[k:1]" }));
}

#[test]
fn by_default_a_missing_value_can_be_tested_but_not_printed() {
    let variables = Inputs::new()
        .with("nul", Value::Null)
        .with("l", json!([null]));
    let tests =
        "{{ if .x.y }}a{{ end }}{{ with .nul }}b{{ end }}{{ .x | default 1 }}{{ toJson .x }}";
    assert_eq!(render(&variables, tests).unwrap(), "1null");
    let printers = [
        "print",
        "println",
        "printf `%v`",
        "quote",
        "squote",
        "cat",
        "toString",
        "html",
        "join ``",
    ];
    let calls = printers.map(|name| format!("{name} .x"));
    for action in calls
        .iter()
        .map(String::as_str)
        .chain([".x", ".nul", ".l", "index . `x`"])
    {
        assert_fails(
            render(&variables, &format!("{{{{ {action} }}}}")),
            "missing = \"print\"",
        );
    }
}

#[test]
fn the_numbers_of_variables_are_never_rounded() {
    let render = |number, template| render(&Inputs::new().with("n", parse(number)), template);
    for (number, printed) in [
        ("1000000", "1000000"),
        ("-9007199254740993", "-9007199254740993"),
        ("1.50e3", "1500"),
        ("0.0", "0"),
    ] {
        let rendered = render(number, "{{ .n }} {{ add .n 0 }} {{ eq .n (int .n) }}").unwrap();
        assert_eq!(rendered, format!("{printed} {printed} true"));
    }
    assert_eq!(
        render("0.10", "{{ .n }} {{ lt .n 0.5 }}").unwrap(),
        "0.1 true"
    );
    assert_fails(
        render("9007199254740993", "{{ float64 .n }}"),
        "would round",
    );
    for number in ["9223372036854775808", "0.12345678901234567890123"] {
        let rendered = render(
            number,
            "{{ .n }} {{ toPrettyJson .n }} {{ toJson .n | fromJson }}",
        );
        assert_eq!(rendered.unwrap(), [number; 3].join(" "));
        for template in ["{{ int .n }}", "{{ gt .n 1.0 }}", "{{ printf `%.1f` .n }}"] {
            assert_fails(render(number, template), "would round");
        }
    }
}

#[test]
fn an_unknown_function_is_named_even_where_it_would_not_run() {
    for name in ["toYaml", "include"] {
        let rendered = render(
            &Inputs::new(),
            &format!("{{{{ if false }}}}\n{{{{ {name} }}}}{{{{ end }}}}"),
        );
        assert_fails(
            rendered,
            &format!("vars.it:2:4: the function `{name}` is not supported"),
        );
    }
}

#[test]
fn what_would_differ_from_run_to_run_is_refused_with_the_way_on() {
    for (names, way_on) in [
        ("env expandenv", "pass the value as a variable"),
        ("getHostByName", "`dns` provider"),
        ("now ago", "`timestamp()`"),
        (
            "randAlpha randAlphaNum randAscii randNumeric",
            "`random` provider",
        ),
        ("randBytes randInt shuffle uuidv4", "`random` provider"),
        ("bcrypt htpasswd", "`random_password`"),
        ("encryptAES", "pass the result as a variable"),
        ("genPrivateKey genCA genCAWithKey", "`tls` provider"),
        (
            "genSelfSignedCert genSelfSignedCertWithKey",
            "`tls` provider",
        ),
        ("genSignedCert genSignedCertWithKey", "`tls` provider"),
    ] {
        for name in names.split(' ') {
            let rendered = render(&Inputs::new(), &format!("{{{{ {name} `a` }}}}"));
            assert_fails(rendered.clone(), &format!("`{name}`: not supported, since"));
            assert_fails(rendered, way_on);
        }
    }
}

#[test]
fn a_call_that_would_fall_back_on_the_current_time_is_refused() {
    for action in [
        "date `2006` `2020-01-01`",
        "date `2006` 1.0",
        "dateInZone `2006` .typo `UTC`",
        "htmlDate nil",
        "durationRound (toDate `2006` `2020`)",
    ] {
        let rendered = render(&Inputs::new(), &format!("{{{{ {action} }}}}"));
        assert_fails(rendered, "the current time");
    }
}

#[test]
fn slice_takes_a_string_as_in_go_without_sprig() {
    assert_eq!(
        render(
            &Inputs::new(),
            "{{ slice `abcd` 1 3 }} {{ slice `abcd` 3 }}"
        )
        .unwrap(),
        "bc d"
    );
}
