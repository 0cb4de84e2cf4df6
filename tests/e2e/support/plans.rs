//! Plans in the CLI's JSON, for tests that need no CLI.

use serde_json::{Value, json};

use super::{Ran, Stack, checkout, guest_step};

/// `address` has no module.
pub fn change(address: &str, actions: &[&str], before: Value, after: Value) -> Value {
    let (r#type, name) = address.trim_start_matches("data.").split_once('.').unwrap();
    json!({
        "address": address,
        "mode": if address.starts_with("data.") { "data" } else { "managed" },
        "type": r#type,
        "name": name.split('[').next(),
        "provider_name": format!("registry.terraform.io/hashicorp/{}", r#type.split('_').next().unwrap()),
        "change": { "actions": actions, "before": before, "after": after, "after_unknown": {}, "before_sensitive": {}, "after_sensitive": {} },
    })
}

pub fn created(address: &str, after: Value) -> Value {
    change(address, &["create"], Value::Null, after)
}

/// Sets a member, given by a path with dots.
pub fn with(mut value: Value, path: &str, member: Value) -> Value {
    *path
        .split('.')
        .fold(&mut value, |parent, key| &mut parent[key]) = member;
    value
}

pub fn plan(changes: &[Value]) -> Value {
    json!({ "format_version": "1.2", "terraform_version": "1.15.5", "planned_values": {}, "resource_changes": changes })
}

/// A stack with no CLI on its `PATH`, and `plan` in `plan.json`.
pub fn holding(plan: &Value, configuration: &str) -> Stack {
    let stack = Stack::new("", configuration).with_env("PATH", "/nowhere");
    stack.write("plan.json", plan.to_string());
    stack
}

/// As [`holding`], with one of the plans in `tests/fixtures/aws-plans`.
pub fn holding_aws_plan(name: &str, configuration: &str) -> Stack {
    let file = checkout().join(format!("tests/fixtures/aws-plans/{name}.json"));
    let plan = std::fs::read_to_string(file).unwrap().parse().unwrap();
    holding(&plan, configuration)
}

/// Both arguments are the insides of inline tables.
pub fn guard(config: &str, allow: &str) -> String {
    format!(
        "[[step]]\nname = \"rules\"\nuse = \"builtin:guard\"\nconfig = {{ {config} }}\nallow = {{ {allow} }}\n"
    )
}

pub fn reviewer(name: &str, config: &str, allow: &str) -> String {
    guest_step("reviewer", name, config, allow)
}

impl Ran {
    /// One field of each finding that `review --json` printed.
    #[track_caller]
    pub fn findings(&self, field: &str) -> Vec<String> {
        let findings = self.json()["findings"].take();
        findings
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it[field].as_str().unwrap_or_default().to_owned())
            .collect()
    }

    /// The plan that the [`reviewer`] of this name was given, if its config has `dump = true`.
    #[track_caller]
    pub fn dumped_by(&self, step: &str) -> String {
        let prefix = format!("{step} | ");
        let mut lines = self.stderr.lines();
        let digits = lines.find_map(|line| line.strip_prefix(&prefix)).unwrap();
        let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
        String::from_utf8((0..digits.len()).step_by(2).map(byte).collect()).unwrap()
    }

    #[track_caller]
    pub fn denies(self, reason: &str) -> Self {
        self.exits(3).says(reason)
    }
}
