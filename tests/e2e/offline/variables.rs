use serde_json::json;

use crate::support::*;

fn reading(file: &str, content: impl AsRef<[u8]>) -> Stack {
    let stack = Stack::new(&echo("v"), &format!("var_files = [\"{file}\"]"));
    stack.write(file, content);
    stack
}

#[test]
fn every_format_reads_the_same_with_a_byte_order_mark_and_crlf() {
    for (file, text) in [
        ("a.tfvars", "\nv = \"Zürich\"\n"),
        ("a.tfvars.json", "{\n\"v\": \"Zürich\"\n}\n"),
        ("A.YAML", "\nv: Zürich\n"),
        ("a.toml", "\nv = \"Zürich\"\n"),
        (".env", "\nv=Zürich\n"),
    ] {
        assert_eq!(reading(file, text).rendered("v"), "Zürich", "{file}");
        assert_eq!(
            reading(file, format!("\u{feff}{}", text.replace('\n', "\r\n"))).rendered("v"),
            "Zürich",
            "{file}"
        );
    }
}

#[test]
fn every_format_keeps_every_digit() {
    let list = "[9007199254740993, -123456789012345678901234567890, 0.1234567890123456789012345]";
    for (file, text) in [
        ("a.tfvars", format!("v = {list}")),
        ("a.json", format!("{{\"v\": {list}}}")),
        ("a.yaml", format!("é: &list {list}\nv: *list")),
        ("a.toml", format!("v = {list}")),
    ] {
        reading(file, text)
            .tfbox("render")
            .succeeds()
            .says(&list.replace(' ', ""));
    }
}

#[test]
fn a_number_may_have_a_dot_and_no_fraction() {
    assert_eq!(
        reading("a.tfvars", "v = [1.e3, 0.E0]").rendered("v"),
        json!([1e3, 0.0])
    );
}

#[test]
fn yaml_keeps_what_only_looks_like_a_boolean_or_a_number() {
    assert_eq!(
        reading("a.yaml", "v: [no, on, 007, 2024_01, 0b11, 0x10, true, '1']").rendered("v"),
        json!(["no", "on", "007", "2024_01", "0b11", 16, true, "1"])
    );
}

#[test]
fn yaml_may_merge_one_anchor_often_and_not_multiply_it() {
    let users: String = (0..2000).map(|n| format!("  u{n}: {{<<: *d}}\n")).collect();
    let text = format!("v:\n  base: &d {{role: viewer}}\n{users}");
    let read = reading("a.yaml", text).rendered("v");
    assert_eq!(read["u1999"], json!({ "role": "viewer" }));

    let level = |n| format!("  - &a{} [{}]\n", n + 1, format!("*a{n}, ").repeat(9));
    let text = format!("v:\n  - &a0 x\n{}", String::from_iter((0..12).map(level)));
    reading("a.yaml", text)
        .tfbox("render")
        .fails("too many values");
}

#[test]
fn a_value_may_be_nested_to_the_stated_limit_and_no_further() {
    for (file, before, after, limit) in [
        ("a.json", "{\"v\": ", "}", 100),
        ("terraform.tfvars.json", "{\"v\": ", "}", 100),
        ("a.yaml", "v: ", "", 100),
        ("a.tfvars", "v = ", "", 100),
        ("a.toml", "v = ", "", 80),
    ] {
        let nested = |lists| format!("{before}{}1{}{after}", "[".repeat(lists), "]".repeat(lists));
        reading(file, nested(limit)).tfbox("render").succeeds();
        reading(file, nested(limit + 1))
            .tfbox("render")
            .fails("nested");
    }
}

#[test]
fn yaml_decodes_no_binary_value() {
    for text in ["v: !!binary aGk=", "v: !<tag:yaml.org,2002:binary> /w=="] {
        reading("a.yaml", text)
            .tfbox("render")
            .fails("a.yaml:1:")
            .says("remove `!!binary`");
    }
    assert_eq!(
        reading("a.yaml", "v: [!!str 1, '!!binary']").rendered("v"),
        json!(["1", "!!binary"])
    );
}

#[test]
fn a_broken_file_is_named_with_the_place_and_never_quoted() {
    for (file, text) in [
        ("a.tfvars", format!("a = 1\nv = {SECRET}")),
        ("a.tfvars", format!("a = 1\nv = \"${{x}}{SECRET}\"")),
        ("a.json", format!("{{\n\"v\": {SECRET}}}")),
        ("a.json", format!("{{\"v\": 1,\n\"v\": \"{SECRET}\"}}")),
        ("a.yaml", format!("a: 1\nv: *{SECRET}")),
        ("a.yaml", format!("v: 1\nv: {SECRET}")),
        ("a.toml", format!("a = 1\nv = {SECRET}")),
        ("a.env", format!("a=1\nv='{SECRET}")),
    ] {
        reading(file, text)
            .tfbox("render")
            .fails(&format!("{file}:2:"))
            .never_says("5521");
    }
    for text in ["v = 1\rw = 2\r", "# note\rv = 1\r"] {
        reading("a.tfvars", text)
            .tfbox("render")
            .fails("lines end with CR alone");
    }
    reading("a.json", b"\xff\xfe{\0}\0")
        .tfbox("render")
        .fails("save the file as UTF-8");
    Stack::new(DB, "var_files = [\"gone.json\"]")
        .tfbox("render")
        .fails("`gone.json` does not exist");
}

#[test]
fn deep_nesting_is_refused_in_every_file() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for (file, text) in [
        ("a.tfvars", format!("v = {deep}")),
        ("a.json", format!("{{\"v\": {deep}}}")),
        ("a.yaml", format!("v: {deep}")),
        ("a.toml", format!("v = {deep}")),
        ("terraform.tfvars", format!("v = {deep}")),
        ("more.tf", format!("locals {{ v = {deep} }}")),
        ("tfbox.toml", format!("[vars]\nv = {deep}")),
    ] {
        reading(file, text).tfbox("render").fails(file);
    }
    Stack::new(&echo("v"), "")
        .with_env("TF_VAR_v", &deep[50_000..150_000])
        .tfbox("render")
        .succeeds();
}

#[test]
fn each_layer_replaces_those_below_it() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let from = |first: usize, value: &str| -> String {
        names[first..]
            .iter()
            .map(|name| format!("{name} = \"{value}\"\n"))
            .collect()
    };
    let secrets: String = ["f", "g", "h"]
        .map(|name| {
            format!("[secrets.{name}]\nfrom = {{ env = \"TOKEN\" }}\nto = {{ var = \"{name}\" }}\n")
        })
        .concat();
    let configuration = format!(
        "var_files = [\"file.tfvars\"]\n{secrets}[[step]]\nname = \"s\"\nuse = \"builtin:vars\"\n[step.config.values]\n{}[vars]\n{}",
        from(4, "step"),
        from(3, "inline"),
    );
    let stack = Stack::new(&names.map(echo).concat(), &configuration)
        .with_env("TF_VAR_a", "env")
        .with_env("TF_VAR_b", "env");
    stack
        .write("terraform.tfvars", from(1, "own"))
        .write("file.tfvars", from(2, "file"))
        .write("flag.tfvars", from(6, "flag"));
    let rendered = stack
        .tfbox("render --json --var h=last --var-file flag.tfvars")
        .succeeds()
        .json();
    assert_eq!(
        names.map(|name| rendered["variables"][name]["set_by"].as_str().unwrap()),
        [
            "TF_VAR_a",
            "terraform.tfvars",
            "file.tfvars",
            "[vars]",
            "step `s`",
            "secret `f`",
            "flag.tfvars",
            "--var"
        ],
    );
}

#[test]
fn maps_are_merged_only_when_asked() {
    let step = |merge| {
        format!(
            "[vars]\nv = {{ a = {{ x = 1 }}, list = [1] }}\n[[step]]\nname = \"s\"\nuse = \"builtin:vars\"\n\
             config = {{ values = {{ v = {{ a = {{ y = 2 }}, list = [2] }} }}, merge = \"{merge}\" }}"
        )
    };
    assert_eq!(
        Stack::new(&echo("v"), &step("deep")).rendered("v"),
        json!({"a": {"x": 1, "y": 2}, "list": [2]})
    );
    assert_eq!(
        Stack::new(&echo("v"), &step("replace")).rendered("v"),
        json!({"a": {"y": 2}, "list": [2]})
    );
}

#[test]
fn a_variable_can_come_from_a_granted_command() {
    let step = |command: &str, allow: &str| {
        let configuration = format!(
            "[[step]]\nname = \"s\"\nuse = \"builtin:vars\"\nconfig.commands.v = {command}\nallow = {{ {allow} }}"
        );
        Stack::new(&echo("v"), &configuration)
    };
    let granted = "exec_unconfined = [[\"echo\", \"*\"], [\"false\"]]";
    assert_eq!(step("[\"echo\", \"[1]\"]", granted).rendered("v"), "[1]");
    assert_eq!(
        step("{ json = [\"echo\", \"[1]\"] }", granted).rendered("v"),
        json!([1])
    );
    step("[\"false\"]", granted)
        .tfbox("render")
        .fails("`false` exited with 1");
    step("[\"echo\", \"a\"]", "")
        .tfbox("render")
        .fails("`exec = [[\"echo\", \"a\"]]`");
}

#[test]
fn a_flag_is_read_by_the_declared_type() {
    let stack = Stack::new(
        "variable \"text\" {}\nvariable \"list\" { type = list(number) }",
        "",
    );
    stack
        .tfbox("render --var text=[1] --var list=[1]")
        .succeeds()
        .says("list = [1]")
        .says("text = \"[1]\"");
    stack
        .tfbox("render --var list=oops")
        .fails("--var gives `list` text");
}

#[test]
fn an_undeclared_variable_gets_a_warning_with_a_suggestion() {
    let ran = Stack::new(&echo("region"), "[vars]\nregoin = 1")
        .tfbox("render")
        .succeeds();
    ran.says("[vars] sets `regoin`, which the module does not declare")
        .says("did you mean `region`?");
}

#[test]
fn a_sensitive_variable_and_any_that_holds_it_are_withheld() {
    let stack = Stack::new(
        &(echo_sensitive("token") + &echo("url")),
        &format!("[vars]\nurl = \"https://me:{SECRET}@host\""),
    );
    stack.write("a.auto.tfvars", format!("token = \"{SECRET}\""));
    stack
        .tfbox("render")
        .succeeds()
        .says("url   = (sensitive)")
        .never_says(SECRET);
}

#[test]
fn text_after_a_numbers_underscore_is_a_mistake_with_a_place() {
    Stack::new(&echo("v"), "vars.v = [1_05$inf]")
        .tfbox("render")
        .fails("tfbox.toml:1:11: this is not a number");
    let stack = Stack::new(&echo("v"), "var_files = [\"a.toml\"]");
    stack
        .write("a.toml", "v = 1_0%")
        .tfbox("render")
        .fails("a.toml:1:5: this is not a number");
}
