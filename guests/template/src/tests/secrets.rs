use tfbox_sdk::{Input, Placeholder, testing};

use super::*;

fn variables() -> Inputs {
    Inputs::new()
        .with("a", "x")
        .with_input("s", Input::Secret(Placeholder::from_text("<secret s>")))
}

fn act(variables: &Inputs, action: &str) -> Result<String> {
    render(variables, &format!("{{{{ {action} }}}}"))
}

/// As with [`variables`], except that `s` is a declared secret.
fn act_on_declared(action: &str) -> Result<String> {
    testing::Host::new().secret("s").install();
    let config = json!({ "data": { "a": "x" }, "secrets": [{ "at": ["s"], "name": "s" }] });
    render_with(config, &Inputs::new(), &format!("{{{{ {action} }}}}"))
}

#[test]
fn a_secret_can_be_printed_moved_and_encoded() {
    for (action, expected) in [
        (".s", "<secret s>"),
        (".", "map[a:x s:<secret s>]"),
        ("print 1 .s 2", "1<secret s>2"),
        (
            "printf `%s:%v@%3d` .s (cat .a .s) 1",
            "<secret s>:x <secret s>@  1",
        ),
        ("list .a .s | join `,`", "x,<secret s>"),
        (
            "get (dict `k` .s) `k` | default 1 | coalesce `` | toString | b64enc",
            "<secret s as base64>",
        ),
        ("ternary .s 1 true | quote .a", "\"x\" <secret s as json>"),
        (
            "toJson (dict `k` (list .s))",
            "{\"k\":[<secret s as json>]}",
        ),
        (
            "if .s }}{{ empty .s }} {{ len . }} {{ index . `a` }}{{ end",
            "false 2 x",
        ),
    ] {
        assert_eq!(act_on_declared(action).as_deref(), Ok(expected), "{action}");
    }
}

#[test]
fn a_sensitive_variable_is_not_taken_for_a_text() {
    for action in [
        "if .s }}{{ end",
        "default 1 .s",
        "not .s",
        "or .s 1",
        "quote .s",
    ] {
        assert_fails(
            act(&variables(), action),
            "would need the value of a secret",
        );
    }
    let rendered = act(&variables(), ".s }} {{ toJson .s }} {{ empty (print .a .s)");
    assert_eq!(rendered.unwrap(), "<secret s> <secret s as json> false");
}

#[test]
fn what_needs_its_value_is_refused_by_name() {
    for (action, name) in [
        ("printf `%5s` .s", "printf"),
        ("printf `%.1v` (list .s)", "printf"),
        ("printf `%q` .s", "printf"),
        ("printf `%T` .s", "printf"),
        ("printf .s", "printf"),
        ("len (print .s .a)", "len"),
        ("index .s 0", "index"),
        ("index . .s", "index"),
        ("slice .s 1", "slice"),
        ("dict .s 1", "dict"),
        ("dict (list .s) 1", "dict"),
        ("set . .s 1", "set"),
        ("hasKey . .s", "hasKey"),
        ("join `,` .s", "join"),
        ("quote (list .s)", "quote"),
        ("toPrettyJson .", "toPrettyJson"),
        ("kindIs `string` .s", "kindIs"),
        ("ternary 1 2 .s", "ternary"),
        ("merge (dict `s` dict) .", "merge"),
        ("toJson . | upper", "upper"),
        ("range .s }}{{ end", "range"),
        (".s.field", ".s.field"),
    ] {
        assert_fails(
            act(&variables(), action),
            &format!("`{name}`: would need the value of a secret"),
        );
    }
    for name in ["b64enc", "quote", "toJson"] {
        for inner in ["print .s .a", "print .s .s", "b64enc .s"] {
            assert_fails(
                act_on_declared(&format!("{inner} | {name}")),
                &format!("`{name}`: cannot encode"),
            );
        }
    }
}

#[test]
fn only_the_listed_functions_are_called_with_a_secret() {
    const LISTED: &str = "and or not len index print printf println toString toStrings join cat \
        squote quote default coalesce empty all any ternary typeOf typeIs typeIsLike kindOf kindIs deepCopy \
        toJson toRawJson toPrettyJson b64enc list tuple first last rest initial append push \
        prepend reverse concat compact chunk slice dict get hasKey set unset keys values pluck pick \
        omit dig merge mergeOverwrite";
    for name in go_template::function_names() {
        let plain = name.trim_start_matches("must");
        // `hello` takes no argument.
        if name == "hello"
            || LISTED
                .split(' ')
                .any(|listed| listed.eq_ignore_ascii_case(plain))
        {
            continue;
        }
        for argument in [" .s", " (list (dict `k` .s))"] {
            let calls = (1..=5)
                .map(|count| act(&variables(), &(name.to_owned() + &argument.repeat(count))));
            let mut calls = calls.filter(|result| {
                !result
                    .as_ref()
                    .is_err_and(|message| message.contains("wrong number"))
            });
            assert_fails(
                calls.next().unwrap(),
                &format!("`{name}`: would need the value of a secret"),
            );
        }
    }
}

#[test]
fn a_withheld_variable_is_an_error_only_when_used() {
    let variables = Inputs::new()
        .with("a", "x")
        .with_input("w", Input::Withheld);
    assert_eq!(
        act(&variables, ".a }} {{ keys . }} {{ omit . `w`").unwrap(),
        "x [a w] map[a:x]"
    );
    for action in [
        ".w",
        ".",
        "if .w }}{{ end",
        ".w.x",
        "default 1 .w",
        "not (index . `w`)",
        "toJson .",
        "values . | compact | len",
        "range . }}{{ if . }}{{ end }}{{ end",
    ] {
        assert_fails(
            act(&variables, action),
            "`w` is sensitive; add `sensitive = [\"w\"]`",
        );
    }
}

#[test]
fn declared_secrets_are_put_into_the_data() {
    testing::Host::new().secret("s").install();
    let render = |at: Value, name| {
        let config =
            json!({ "data": { "l": [1, { "k": 2 }] }, "secrets": [{ "at": at, "name": name }] });
        render_with(config, &Inputs::new(), "{{ . }}")
    };
    assert_eq!(
        render(json!(["l", 1, "k"]), "s").unwrap(),
        "map[l:[1 map[k:<secret s>]]]"
    );
    assert_eq!(
        render(json!(["m", "k"]), "s").unwrap(),
        "map[l:[1 map[k:2]] m:map[k:<secret s>]]"
    );
    for at in [
        json!([]),
        json!(["l", 2]),
        json!(["l", "k"]),
        json!(["l", 0, "k"]),
    ] {
        assert_fails(render(at, "s"), "the data has no place");
    }
    assert_fails(
        render(json!(["l"]), "other"),
        "may not use the secret `other`",
    );
}

#[test]
fn json_takes_a_secret_inside_a_string_or_as_a_whole_value() {
    let run = |template| run(json!({ "json": { "v": template } }), &variables());
    let set = run(r#"["\"{{ .s }}\\", {{ toJson . }}, "{{ b64enc .s }}"]"#).unwrap();
    let expected =
        json!(["\"<secret s>\\", { "a": "x", "s": "<secret s>" }, "<secret s as base64>"]);
    assert_eq!(set["v"], expected);
    assert_fails(run("{{ .s }}"), "outside a string");
    assert_fails(run(r#""{{ toJson .s }}""#), "quoted twice");
    assert_fails(run(r#""\{{ .s }}""#), "follows a backslash");
}

#[test]
fn neither_a_method_nor_a_flag_of_printf_reads_a_secret() {
    for action in [
        "(toDate `` ``).Format .s",
        ".s | (semver `1`).SetMetadata",
        "printf `%#v` .s",
        "printf `%+q` .s",
        "printf `%*d` .s 1",
        "printf `%.*s` 1 .s",
    ] {
        assert_fails(act_on_declared(action), "would need the value of a secret");
    }
}
