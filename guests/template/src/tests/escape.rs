use tfbox_sdk::{Input, Placeholder, testing};

use super::*;

/// The value of `template` under `json`, where `.x` is `x` and `.s` is a secret.
fn value_of(template: &str, x: Value) -> Result<Value> {
    testing::Host::new().secret("s").install();
    let config = json!({
        "json": { "it": template },
        "data": { "x": x },
        "secrets": [{ "at": ["s"], "name": "s" }],
        "escape": "json-string",
    });
    Ok(run(config, &Inputs::new())?["it"].clone())
}

#[test]
fn text_that_is_valid_inside_a_json_string_is_kept() {
    for (text, read) in [
        ("", ""),
        ("é <a> \u{7f}", "é <a> \u{7f}"),
        (r"a\nb", "a\nb"),
        (r#"\"\\\/\u00e9\ud83d\ude00"#, "\"\\/é😀"),
    ] {
        assert_eq!(value_of(r#""{{ .x }}""#, text.into()), Ok(read.into()));
    }
}

#[test]
fn other_text_is_escaped_as_a_whole() {
    for text in [
        r#"", "admin": "yes"#,
        "\"",
        "\" ",
        "a\nb",
        "\0",
        r"a\",
        r"C:\new\dir",
        "\\n and \n",
        r"\u12",
        r"\ud83d",
    ] {
        let value = value_of(r#"{"a": "{{ .x }}"}"#, text.into());
        assert_eq!(value, Ok(json!({ "a": text })));
    }
}

#[test]
fn only_what_an_action_prints_is_escaped() {
    let template = r#"{{ define "t" }}{{ . }}{{ end }}{{ $x := .x -}}
        ["{{ len $x }} {{ eq $x `a"b` }}", "{{ toJson $x }}", "{{ list $x }}", "{{ template "t" $x }}"]"#;
    let expected = json!(["3 true", r#""a\"b""#, "[a\"b]", "a\"b"]);
    assert_eq!(value_of(template, "a\"b".into()), Ok(expected));
}

#[test]
fn nothing_is_escaped_by_default() {
    let render = |config| render_with(config, &Inputs::new(), "{{ `\"` }}");
    assert_eq!(render(json!({})).unwrap(), "\"");
    assert_eq!(render(json!({ "escape": "none" })).unwrap(), "\"");
    assert_eq!(render(json!({ "escape": "json-string" })).unwrap(), "\\\"");
    assert_fails(render(json!({ "escape": "html" })), "unknown variant");
}

#[test]
fn the_text_around_a_secret_is_escaped() {
    for (x, read) in [("\\", "\\<secret s>\\"), (r"\n", "\n<secret s>\n")] {
        let value = value_of(r#""{{ print .x .s .x }}""#, x.into());
        assert_eq!(value, Ok(read.into()));
    }
}

#[test]
fn a_secret_that_the_host_would_write_unescaped_is_refused() {
    let secret = Input::Secret(Placeholder::from_text("<secret s>"));
    let variables = Inputs::new().with_input("s", secret);
    let render = |template| render_with(json!({ "escape": "json-string" }), &variables, template);
    assert_fails(render("{{ .s }}"), "put the template under `json`");
    assert_fails(render("{{ toJson .s }}"), "put the template under `json`");
    assert_eq!(render("{{ b64enc .s }}").unwrap(), "<secret s as base64>");
}
