//! Compares with what Go and Sprig gave; see `vectors/record.go`.

use super::*;

const VECTORS: &str = include_str!("../../vectors/vectors.jsonl");

/// The step's config under which the vectors hold.
pub fn config() -> Value {
    let data = parse(include_str!("../../vectors/data.json"));
    json!({ "data": data, "missing": "print" })
}

/// Each template with its result, or with `None` if it must fail.
pub fn all() -> impl Iterator<Item = (String, Option<String>)> {
    VECTORS.lines().map(parse).map(|vector| {
        let source = vector[0].as_str().unwrap();
        let expected = vector[1].as_str().filter(|_| vector[2] != "refused");
        (source.to_owned(), expected.map(str::to_owned))
    })
}

#[test]
fn every_result_is_that_of_go_and_sprig() {
    let config = config();
    let mut differences = String::new();
    for (source, expected) in all() {
        let rendered = render_with(config.clone(), &Inputs::new(), &source);
        if rendered.as_deref().ok() != expected.as_deref() {
            differences += &format!("{source:?} gave {rendered:?}, not {expected:?}\n");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn every_function_has_a_vector_and_is_in_the_manual() {
    let manual = include_str!("../../../../docs/templates.md");
    let has = |text: &str, name| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| word == name)
    };
    for name in go_template::function_names() {
        assert!(has(VECTORS, name), "`{name}` has no vector");
        assert!(
            name.starts_with("must") || has(manual, name),
            "`{name}` is not in the manual"
        );
    }
}
