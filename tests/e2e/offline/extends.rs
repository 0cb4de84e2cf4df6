//! `extends` and `{stack}`.

use serde_json::json;

use crate::support::*;

#[test]
fn files_merge_and_render_names_the_one_that_set_each_value() {
    let module = ["region", "size", "tags", "name"].map(echo).concat();
    let own = "extends = \"../env.toml\"\n[vars]\ntags = { b = 2 }\n[backend]\nconfig = { username = \"app\" }";
    let top = Stack::repository(&[("prod/app", &module, own)]);
    top.write("common.yaml", "region: north\nsize: 1");
    top.write(
        "prod/env.toml",
        "\u{feff}extends = \"../base.toml\"\r\n\r\n[vars]\r\nsize = 3\r\n",
    );
    top.write(
        "base.toml",
        "var_files = [\"common.yaml\"]\n[vars]\ntags = { a = 1 }\nname = \"{stack} ${stack} {{stack}}\"\n\
         [backend]\ntype = \"http\"\nconfig = { address = \"http://localhost/{stack}\", username = \"all\" }",
    );
    let rendered = top.tfbox("-C prod/app render --json").succeeds().json();
    for (place, value, set_by) in [
        ("/variables/region", json!("north"), "../../common.yaml"),
        ("/variables/size", json!(3), "[vars] in ../env.toml"),
        ("/variables/tags", json!({ "b": 2 }), "[vars]"),
        (
            "/variables/name",
            json!("prod/app ${stack} {{stack}}"),
            "[vars] in ../../base.toml",
        ),
        (
            "/backend/settings/address",
            json!("http://localhost/prod/app"),
            "[backend] in ../../base.toml",
        ),
        ("/backend/settings/username", json!("app"), "[backend]"),
    ] {
        assert_eq!(
            rendered.pointer(place).unwrap(),
            &json!({ "value": value, "sensitive": false, "set_by": set_by })
        );
    }
}

#[test]
fn a_backend_of_another_type_takes_no_earlier_setting() {
    let stack = Stack::new(
        DB,
        "extends = \"../base.toml\"\n[backend]\ntype = \"local\"",
    );
    stack.write(
        "../base.toml",
        "[backend]\ntype = \"s3\"\nconfig = { bucket = \"b\" }",
    );
    assert_eq!(
        stack.tfbox("render --json").succeeds().json()["backend"],
        json!({ "type": "local", "settings": {} })
    );
}

#[test]
fn a_stack_that_extends_nothing_is_named_by_its_directory() {
    assert_eq!(
        Stack::new(&echo("name"), "vars.name = \"{stack}\"").rendered("name"),
        "stack"
    );
}

#[test]
fn a_mistake_is_named_with_its_file() {
    let step = "[[step]]\nname = \"a\"\nuse = \"builtin:vars\"\n";
    let stack = Stack::new(DB, &format!("extends = \"../base.toml\"\n{step}"));
    stack.tfbox("render").fails("`extends` in tfbox.toml");
    stack
        .write("../other/base.toml", "extends = \"../base.toml\"")
        .write("../other/end.toml", "vars.a = \"{stack}\"");
    for (base, message) in [
        (
            "\nvar_file = []",
            "../base.toml:2:1: unknown key `var_file`",
        ),
        (step, "as an earlier step is"),
        (
            "extends = \"other/base.toml\"",
            "../base.toml -> ../other/base.toml -> ../base.toml",
        ),
        (
            "extends = \"stack/tfbox.toml\"",
            "tfbox.toml -> ../base.toml -> tfbox.toml",
        ),
        (
            "extends = \"other/end.toml\"",
            "`{stack}` has no value here",
        ),
    ] {
        stack
            .write("../base.toml", base)
            .tfbox("render")
            .fails(message);
    }
}

#[test]
fn under_a_policy_every_file_is_a_request_inside_the_root() {
    let top = Stack::repository(&[("app", DB, "extends = \"../base.toml\"")]).with_policy("");
    top.write("base.toml", TOKEN)
        .write("../outside.toml", format!("{SECRET} ="));
    top.fenced("-C app render").refuses("outside the root");
    top.fenced("--root . -C app render").refuses("TOKEN");
    top.write("base.toml", "extends = \"link.toml\"")
        .link("link.toml", "../outside.toml");
    top.fenced("--root . -C app render")
        .refuses("outside the root")
        .never_says(SECRET);
    top.write("base.toml", "inputs.a.stack = \"..\"")
        .fenced("--root . graph")
        .refuses("outside the root");
    top.set_policy("[backends.s3]\nkey = \"{stack}/*\"")
        .fenced("-C app render")
        .fails("chooses its own name");
}

#[test]
fn no_step_writes_an_extended_file() {
    let step = "[[step]]\nname = \"t\"\nuse = \"builtin:template\"\n\
                config = { files = { \"base.toml\" = \"a.tpl\" } }\nallow = { read = [\"a.tpl\"], write = [\"*\"] }";
    let stack = Stack::new(DB, &format!("extends = \"base.toml\"\n{step}"));
    stack
        .write("base.toml", "")
        .write("a.tpl", "")
        .tfbox("render")
        .fails("configuration names");
}

#[test]
fn no_two_stacks_get_one_name() {
    let extending = "extends = \"../base.toml\"";
    let top = Stack::repository(&[
        ("dev/app", &echo("name"), extending),
        ("stack", DB, extending),
    ]);
    top.write("base.toml", "vars.name = \"{stack}\"")
        .link("dev/base.toml", "../base.toml");
    top.tfbox("-C dev/app render")
        .succeeds()
        .says("\"dev/app\"");
    top.tfbox("-C stack render").succeeds();
    top.write("prod/app/main.tf", echo("name"))
        .link("prod/app/tfbox.toml", "../../base.toml");
    top.tfbox("-C prod/app render")
        .succeeds()
        .says("\"prod/app\"");
    top.write("main.tf", DB)
        .configure("extends = \"base.toml\"");
    for line in ["render", "-C stack render"] {
        top.tfbox(line).fails("have the same name");
    }
}

#[test]
fn a_path_that_is_not_text_is_not_taken_for_another() {
    let stack = Stack::new(DB, "extends = \"link/base.toml\"");
    let dir = stack
        .dir
        .join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff"));
    std::fs::create_dir(&dir)
        .and_then(|()| std::os::unix::fs::symlink(&dir, stack.dir.join("link")))
        .unwrap();
    stack
        .write("link/base.toml", "")
        .tfbox("render")
        .fails("not UTF-8");
    stack
        .write("link/main.tf", DB)
        .write("link/tfbox.toml", "vars.name = \"{stack}\"");
    stack.tfbox("-C link render").fails("not UTF-8");
}

#[test]
fn a_small_file_cannot_stand_for_a_huge_configuration() {
    Stack::new(DB, &format!("vars.a = \"{}\"", "{stack}".repeat(1001)))
        .tfbox("render")
        .fails("at most 1000 times");
    let names = Vec::from_iter((0..70).map(|it| it.to_string()));
    let top = Stack::repository(&Vec::from_iter(
        names
            .iter()
            .map(|it| (&**it, DB, "extends = \"../base.toml\"")),
    ))
    .with_policy("");
    top.write("base.toml", "#".repeat(1_000_000))
        .fenced("graph")
        .refuses("64 MiB");
}
