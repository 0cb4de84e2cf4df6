//! `builtin:template` in a local stack. Its language is tested in `guests/template`.

use super::configuration::documented_in;
use crate::support::*;

fn manual(language: &str) -> String {
    documented_in(&checkout().join("docs/templates.md"), language).remove(0)
}

fn rendered(template: impl AsRef<[u8]>) -> Ran {
    let stack = Stack::new(
        &["app", "ports", "bucket"].map(echo).concat(),
        &manual("toml"),
    );
    stack
        .write("app.yaml.tmpl", template)
        .tfbox("render --json")
}

#[test]
fn the_example_in_the_docs_is_rendered_with_or_without_a_byte_order_mark() {
    for mark in ["", "\u{feff}"] {
        let shown = rendered(format!("{mark}{}", manual("text")))
            .succeeds()
            .json();
        let expected = "bucket: shop-assets\npassword: \"(sensitive)\"\nports:\n  - 80\n  - 443\n";
        assert_eq!(shown["files"][0]["content"], expected);
    }
}

#[test]
fn what_cannot_be_rendered_is_named_with_its_place() {
    for (template, problem) in [
        ("\n{{ env \"HOME\" }}", "`env`"),
        (
            "\n{{ .db.password | upper }}",
            "`upper`: would need the value of a secret",
        ),
        ("\n{{ .typo }}", ".typo"),
    ] {
        rendered(template).fails(problem).says("app.yaml.tmpl:2:");
    }
    rendered(b"\xff").fails("app.yaml.tmpl is not UTF-8");
}
