//! Compares with what Go and Sprig gave; see `vectors/record.go`.

use super::*;

pub const VECTORS: &str = include_str!("../../vectors/vectors.jsonl");
pub const DATA: &str = include_str!("../../vectors/data.json");

#[test]
fn every_result_is_that_of_go_and_sprig() {
    let data = parse(DATA);
    let config = json!({ "data": data, "missing": "print" });
    let mut differences = String::new();
    for vector in VECTORS.lines().map(parse) {
        let expected = vector[1].as_str().filter(|_| vector[2] != "refused");
        let rendered = render_with(config.clone(), &Inputs::new(), vector[0].as_str().unwrap());
        if rendered.as_deref().ok() != expected {
            differences += &format!("{vector} gave {rendered:?}\n");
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
