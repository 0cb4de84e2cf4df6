use crate::support::*;

fn reading(path: &str, allow: &str) -> String {
    probe(
        "p",
        &format!(r#"vars = [{{ read = "{path}" }}, {{ log = "got <0>" }}]"#),
        allow,
    )
}

#[test]
fn only_granted_files_are_read() {
    let stack = Stack::new(DB, "");
    stack
        .write("data/a.json", "A")
        .write("data/b.txt", "B")
        .write("../outside.json", "C");
    let read = |path| {
        stack
            .configure(&reading(path, r#"read = ["data/*.json"]"#))
            .tfbox("render")
    };
    read("data/a.json").succeeds().says("got A");
    read("data/gone.json").fails("does not exist");
    read("data/b.txt")
        .fails("step `p` may not read `data/b.txt`")
        .says(r#"`read = ["data/b.txt"]`"#);
    read("data/../../outside.json").fails(r#"`read = ["../outside.json"]`"#);
    stack
        .configure(&reading("../outside.json", r#"read = ["../outside.json"]"#))
        .tfbox("render")
        .says("got C");
    stack
        .configure(&reading("data/a.json", ""))
        .tfbox("render")
        .fails("may not read");
}

#[test]
fn a_link_counts_as_what_it_leads_to() {
    let stack = Stack::new(DB, "");
    stack
        .write("data/a", "A")
        .write("../outside", "B")
        .link("data/near", "a")
        .link("data/far", "../../outside")
        .link("data/up", "../..");
    let read = |path| {
        stack
            .configure(&reading(path, r#"read = ["data/**"]"#))
            .tfbox("render")
    };
    read("data/near").succeeds().says("got A");
    read("data/far").fails("which leads to `../outside`");
    read("data/up/outside").fails("which leads to `../outside`");
}

#[test]
fn only_regular_files_are_read() {
    let stack = Stack::new(DB, &reading("pipe", r#"read = ["*"]"#));
    Ran::of(stack.command("mkfifo").arg("pipe")).succeeds();
    stack.tfbox("render").fails("not a regular file");
}

#[test]
fn no_grant_reaches_a_protected_file() {
    let others = format!(
        "[secrets.a]\nfrom = {{ file = \"key\" }}\n[secrets.b]\nfrom = {{ command = [\"cat\", \"other-key\"] }}\n{}",
        export("json", "out.json", r#"sensitive = ["*"]"#),
    );
    let stack = Stack::new(DB, "");
    let named = [
        "terraform.tfstate",
        "a/B.TFSTATE.backup",
        "tfplan",
        "a/.Terraform/b",
        ".tfbox/b",
        "a/.git/config",
        "key",
        "other-key",
        "out.json",
    ];
    named.iter().for_each(|path| _ = stack.write(path, SECRET));
    stack
        .write(
            "renamed.json",
            format!(r#"{{"lineage": "{SECRET}", "serial": 1}}"#),
        )
        .write(
            "windows.json",
            "\u{feff}{\"format_version\": \"1.2\", \"terraform_version\": \"1.5.7\"}",
        )
        .link("soft", "key");
    std::fs::hard_link(stack.dir.join("key"), stack.dir.join("hard")).unwrap();
    for path in named.into_iter().chain([
        "renamed.json",
        "windows.json",
        "soft",
        "hard",
        "/proc/self/environ",
    ]) {
        stack.configure(&(others.clone() + &reading(path, r#"read = ["/**"]"#)));
        stack
            .tfbox("render")
            .fails(&format!("may not read `{path}`: "))
            .never_says(SECRET);
    }
}

#[test]
fn a_listing_has_only_what_can_be_read() {
    let listing = |allow| {
        probe(
            "p",
            r#"vars = [{ list = "." }, { set = ["v", "<0>"] }]"#,
            allow,
        )
    };
    let stack = Stack::new(
        &echo("v"),
        &listing(r#"read = ["data/**/*.json", "data/*.tfstate"]"#),
    );
    stack
        .write("data/b.json", "")
        .write("data/a/c.json", "")
        .write("data/d.txt", "")
        .write("data/e.tfstate", "")
        .write("data/.git/f.json", "");
    assert_eq!(stack.rendered("v"), "data/a/c.json data/b.json");
    stack
        .configure(&listing(""))
        .tfbox("render")
        .fails("may not list `.`");
}

#[test]
fn a_refusal_is_reported_even_if_the_step_goes_on() {
    let stack = Stack::new(
        DB,
        &probe("p", r#"vars = [{ try = { read = "main.tf" } }]"#, ""),
    );
    stack
        .tfbox("render")
        .succeeds()
        .says("warning: step `p` may not read `main.tf`");
}
