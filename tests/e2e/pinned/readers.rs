//! What tfbox publishes, as other people's readers see it.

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
    assert_eq!(Ran::of(&mut python(&exported("yaml"), read)).succeeds().json(), expected());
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
    command.arg(checkout().join("docs/tfbox.schema.json")).args(cases.iter().map(|(text, _)| text));
    let verdicts = Ran::of(&mut command).succeeds().events();
    assert_eq!(verdicts.len(), cases.len());
    for ((text, is_valid), verdict) in cases.iter().zip(verdicts) {
        assert_eq!(verdict, *is_valid, "{text}");
    }
}
