//! What tfbox publishes, as other people's readers see it.

use crate::offline::components::describing;
use crate::offline::configuration::{WRONG, documented};
use crate::support::*;
use crate::with_cli::exports::{expected, exported};

fn python(stack: &Stack, code: &str) -> std::process::Command {
    let mut command = stack.command(tool("servers/bin/python3"));
    command.args(["-X", "utf8", "-c", code]);
    command
}

#[test]
fn a_yaml_export_is_exact_for_a_yaml_1_1_reader() {
    let read = "import json, yaml; print(json.dumps(yaml.safe_load(open('out'))))";
    assert_eq!(
        Ran::of(&mut python(&exported("yaml"), read))
            .succeeds()
            .json(),
        expected()
    );
}

#[test]
fn the_schema_agrees_with_tfbox() {
    let validate = "import json, sys, tomllib, jsonschema
schema = json.load(open(sys.argv[1]))
jsonschema.Draft7Validator.check_schema(schema)
for text in sys.argv[2:]:
    print(json.dumps(jsonschema.Draft7Validator(schema).is_valid(tomllib.loads(text))))";
    let mut cases: Vec<_> = documented().into_iter().map(|text| (text, true)).collect();
    cases.push((
        std::fs::read_to_string(checkout().join("examples/hello/tfbox.toml")).unwrap(),
        true,
    ));
    cases.extend(WRONG.iter().map(|(text, _)| (text.to_string(), false)));
    let stack = Stack::new(DB, "");
    let mut command = python(&stack, validate);
    command
        .arg(checkout().join("docs/tfbox.schema.json"))
        .args(cases.iter().map(|(text, _)| text));
    let verdicts = Ran::of(&mut command).succeeds().events();
    assert_eq!(verdicts.len(), cases.len());
    for ((text, is_valid), verdict) in cases.iter().zip(verdicts) {
        assert_eq!(verdict, *is_valid, "{text}");
    }
}

#[test]
fn a_config_is_judged_as_a_full_validator_judges_it() {
    let schemas = serde_json::json!([
        { "type": "integer" }, { "type": ["string", "array"] }, { "type": "number" }, { "type": "object" }, { "type": "boolean" },
        { "enum": [1, "é", [1, 2], { "a": 1.0 }] }, { "const": true }, { "minimum": 1, "exclusiveMaximum": 2.5 },
        { "exclusiveMinimum": 1, "maximum": 2.5 }, { "minLength": 1, "maxLength": 1 }, { "pattern": "^a\\d|c$" },
        { "minItems": 1, "maxItems": 2, "uniqueItems": true }, { "items": { "type": "integer" } },
        { "required": ["a"], "maxProperties": 1 }, { "minProperties": 2 }, { "propertyNames": { "enum": ["a"] } },
        { "properties": { "a": { "type": "integer" } }, "additionalProperties": false }, { "properties": { "b": false } },
        { "properties": { "a": true }, "additionalProperties": { "type": "integer" } },
        { "anyOf": [{ "type": "string" }, { "type": "boolean" }] }, { "oneOf": [{ "type": "integer" }, { "minimum": 2 }] },
        { "allOf": [{ "minimum": 2 }, { "type": "number" }] }, { "not": { "$ref": "#/$defs/nest" } },
    ]);
    let values = serde_json::json!([1, 1.0, 2.5, true, "", "é", "a1b", [], [1, 2], [1, 1], [[[]]], ["x"], {}, { "a": 1 }, { "a": "x", "b": 2 }]);
    let definitions =
        serde_json::json!({ "nest": { "type": "array", "items": { "$ref": "#/$defs/nest" } } });
    let stack = Stack::new(DB, "");
    for (index, value) in values.as_array().unwrap().iter().enumerate() {
        stack.write(
            &format!("tests/{index:02}.toml"),
            format!("kind = \"files\"\nconfig.vars = [{{ \"$json\" = '{value}' }}]\n[expected]"),
        );
    }
    let validate = "import json, sys, jsonschema
schema, values = map(json.loads, sys.argv[1:])
print(json.dumps([jsonschema.Draft202012Validator(schema).is_valid({'vars': [it]}) for it in values]))";
    for inner in schemas.as_array().unwrap() {
        let schema = serde_json::json!({ "$defs": definitions, "properties": { "vars": { "items": inner } } });
        let theirs =
            Ran::of(python(&stack, validate).args([schema.to_string(), values.to_string()]))
                .succeeds()
                .json();
        stack.write(
            "step.wasm",
            describing(&format!(r#"{{"format":1,"config":{schema}}}"#)),
        );
        let cases = stack.tfbox("step test --use step.wasm --json").json()["cases"].take();
        let ours: serde_json::Value = cases
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["status"] == "passed")
            .collect();
        assert_eq!(ours, theirs, "{inner}");
    }
}
