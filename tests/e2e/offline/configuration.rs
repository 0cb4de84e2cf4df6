use crate::support::*;

/// Each is wrong in a way that the schema can tell too, with what tfbox says of it.
pub const WRONG: &[(&str, &str)] = &[
    (
        "var_file = []",
        "tfbox.toml:1:1: unknown key `var_file`\nhelp: did you mean `var_files`?",
    ),
    (
        "cli = \"Tofu\"",
        "tfbox.toml:1:7: `cli` has an unknown value\nhelp: did you mean `tofu`?",
    ),
    (
        "var_files = \"a.json\"",
        "1:13: `var_files` must be a list, not a string",
    ),
    (
        "[backend]\ntype = \"s3\"\nbucket = \"b\"",
        "settings go in `config = { ... }`",
    ),
    ("[backend]\nconfig = {}", "`backend` needs `type`"),
    ("[step]\nname = \"a\"", "write `[[step]]`"),
    ("[[step]]\nname = \"a\"", "`step[0]` needs `use`"),
    (
        "[[step]]\nname = \"a b\"\nuse = \"a.wasm\"",
        "may have only letters",
    ),
    (
        "[[step]]\nname = \"a\"\nuse = \"a.wasm\"\nallow = { reed = [] }",
        "4:11: unknown key `step[0].allow.reed`",
    ),
    (
        "[[step]]\nname = \"a\"\nuse = \"a.wasm\"\nallow = { exec = [\"date\"] }",
        "each a list itself",
    ),
    (
        "[[step]]\nname = \"a\"\nuse = \"a.wasm\"\nlimits = { time = 10 }",
        "such as \"10s\"",
    ),
    (
        "[[step]]\nname = \"a\"\nuse = \"a.wasm\"\nlimits = { files = -1 }",
        "not negative",
    ),
    (
        "[[step]]\nname = \"a\"\nuse = \"https://localhost/a\"\nsha256 = \"abc\"",
        "64 hexadecimal digits",
    ),
    ("extends = [1]", "`extends[0]` must be a string"),
    ("[inputs.a]\nstak = \"../a\"", "did you mean `stack`?"),
    (
        "[inputs.a]\nstack = \"../a\"\nbackend = \"s3\"",
        "cannot stand beside `stack`",
    ),
    (
        "[secrets.a]\nfrom = { env = \"A\", file = \"a\" }",
        "exactly one source",
    ),
    ("[secrets.a]\nfrom = { env = \"$A\" }", "just the name"),
    (
        "[secrets.a]\nfrom = { command = \"sops -d a\" }",
        "each argument apart",
    ),
];

#[test]
fn a_mistake_is_named_with_its_place_and_fix() {
    let needing_context = [
        (
            "[[step]]\nname = \"a\"\nuse = \"builtin:exprot\"",
            "did you mean `export`?",
        ),
        (
            "[[step]]\nname = \"a\"\nuse = \"a.wasm\"\nallow = { secrets = [\"b\"] }",
            "not a declared secret",
        ),
        (
            "[[step]]\nname = \"a\"\nuse = \"a\"\n[[step]]\nname = \"a\"\nuse = \"b\"",
            "as an earlier step is",
        ),
        (
            "[inputs.a]\nvars = { a = \"a\" }",
            "needs `stack` or `backend`",
        ),
        (
            "[inputs.a]\nstack = \"../a\"\nvars = { a = \"ip\" }\noptional = [\"a\"]",
            "is not an output that `vars` takes",
        ),
        ("[vars]\na = 1\na = 2", "tfbox.toml:3:1"),
    ];
    for (configuration, message) in WRONG.iter().chain(&needing_context) {
        Stack::new(DB, configuration).tfbox("render").fails(message);
    }
}

#[test]
fn an_error_never_quotes_a_value() {
    for configuration in [
        format!("[vars]\npassword = {SECRET}"),
        format!("[vars]\npassword = \"{SECRET}"),
        format!("[secrets.a]\nfrom = \"{SECRET}\""),
    ] {
        Stack::new(DB, &configuration)
            .tfbox("render")
            .fails("tfbox.toml:2:")
            .never_says("5521");
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let stack = Stack::new(
        &echo("note"),
        "\u{feff}\r\n[vars]\r\nnote = \"\"\"\r\na\r\nb\"\"\"\r\n",
    );
    assert_eq!(stack.rendered("note"), "a\nb");
}

#[test]
fn a_file_named_in_another_case_is_not_silently_skipped() {
    let stack = Stack::new(DB, "");
    std::fs::rename(stack.dir.join("tfbox.toml"), stack.dir.join("TFBox.toml")).unwrap();
    stack.tfbox("render").fails("rename it to tfbox.toml");
}

#[test]
fn a_built_in_step_names_the_mistake_in_its_config() {
    let step = "[[step]]\nname = \"mine\"\nuse = \"builtin:vars\"\nconfig = { file = [] }";
    Stack::new(DB, step)
        .tfbox("render")
        .fails("step `mine`")
        .says("`files`");
}

/// The blocks of code on one page.
pub fn documented_in(page: &std::path::Path, language: &str) -> Vec<String> {
    let (text, opener) = (
        std::fs::read_to_string(page).unwrap(),
        format!("```{language}\n"),
    );
    let blocks = text.split(&opener).skip(1);
    blocks
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

/// Every `tfbox.toml` in the README and the docs.
pub fn documented() -> Vec<String> {
    let pages = checkout()
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let of_policies = ["policy.md", "network.md", "embedding.md"];
    let pages = pages.filter(|page| !of_policies.iter().any(|name| page.ends_with(name)));
    let pages = pages.chain([checkout().join("README.md")]);
    pages
        .flat_map(|page| documented_in(&page, "toml"))
        .collect()
}

#[test]
fn the_first_program_in_the_docs_is_the_example() {
    let program = std::fs::read_to_string(checkout().join("examples/first/main.rs")).unwrap();
    assert_eq!(
        documented_in(&checkout().join("docs/embedding.md"), "rust"),
        [program]
    );
}

#[test]
fn every_example_in_the_docs_is_accepted() {
    let examples = documented();
    assert!(examples.len() > 3);
    for example in examples {
        let top = Stack::repository(&[("prod/app", DB, &example)]);
        top.write("base.toml", "").write("prod/base.toml", "");
        let opened = tfbox::Stack::open_trusted(top.dir.join("prod/app"));
        assert!(opened.is_ok(), "{opened:?} in:\n{example}");
    }
}

#[test]
fn a_module_file_whose_name_is_not_text_is_not_silently_skipped() {
    use std::os::unix::ffi::OsStrExt;
    let stack = Stack::new(DB, "");
    std::fs::write(
        stack.dir.join(std::ffi::OsStr::from_bytes(b"caf\xe9.tf")),
        "",
    )
    .unwrap();
    stack.tfbox("render").fails("is not UTF-8");
}

#[test]
fn every_key_of_every_release_is_still_read() {
    let root = checkout().join("tests/formats/configuration-1");
    let policy = tfbox::Policy::open(root.join("policy.toml")).unwrap();
    tfbox::Stack::from_dir(root)
        .path("app")
        .policy(&policy)
        .open()
        .unwrap();
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    use pulldown_cmark::{Event, Parser, Tag};
    let pages = checkout()
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let anchor = |line: &str| {
        let title = line
            .strip_prefix('#')?
            .trim_start_matches('#')
            .trim()
            .to_lowercase();
        Some(
            title
                .replace(' ', "-")
                .replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), ""),
        )
    };
    for page in pages
        .chain([checkout().join("README.md")])
        .filter(|it| it.extension().unwrap() == "md")
    {
        for event in Parser::new(&std::fs::read_to_string(&page).unwrap()) {
            let Event::Start(Tag::Link { dest_url: link, .. }) = event else {
                continue;
            };
            let (file, wanted) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_anchor = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .filter_map(anchor)
                    .any(|it| it == wanted)
            };
            assert!(
                file.contains("://") || (target.exists() && (wanted.is_empty() || has_anchor())),
                "{link} in {page:?}"
            );
        }
    }
}
