//! The files and the table that make up `data`.

use tfbox_sdk::json;
use tfbox_sdk::testing::Host;

use super::{Reviewed, assert_fails, review_with, view};

fn print(file: &str, text: &str, expression: &str) -> Reviewed {
    let config = json!({ "data_files": [file], "data": { "team": { "name": "a" } } });
    let rule = format!("deny contains sprintf(`%v`, [{expression}])");
    review_with(
        Host::new().file(file, text),
        config,
        &view(json!({})),
        &rule,
    )
}

#[test]
fn yaml_is_read_as_go_reads_it() {
    let text = "freeze: yes\nbase: &b {mode: 0644}\nown: {<<: *b, on: 1.0}\nports: {22: ssh}";
    assert_eq!(
        print("d.yaml", text, "[data.freeze, data.own, data.ports[22]]").unwrap(),
        [r#"[true, {"mode": 420, "true": 1}, "ssh"]"#]
    );
}

#[test]
fn a_file_saved_on_windows_is_merged_with_the_table() {
    for (file, text) in [
        ("d.yml", "\u{feff}team:\r\n  size: 2\r\n"),
        ("d.json", "\u{feff}{\"team\":\r\n{\"size\": 2}}"),
    ] {
        assert_eq!(
            print(file, text, "data.team").unwrap(),
            [r#"{"name": "a", "size": 2}"#]
        );
    }
}

#[test]
fn a_bad_file_is_named() {
    for (file, text, problem) in [
        ("d.json", "{", "d.json: EOF"),
        ("d.yaml", "a: [", "d.yaml: "),
        ("d.yaml", "- a", "d.yaml: a data file must hold an object"),
        (
            "d.yaml",
            "team: {name: b}",
            "d.yaml: this gives another value",
        ),
        ("d.yaml", &"- ".repeat(5000), "d.yaml: "),
    ] {
        assert_fails(print(file, text, "1"), problem);
    }
    assert_fails(
        print("d.yaml", "", "data.conftest.file.name"),
        "no `data.conftest`",
    );
}
