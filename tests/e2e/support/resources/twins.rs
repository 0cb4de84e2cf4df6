//! One resource, managed by Terraform and by tfbox side by side. Each call fails unless they agree.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Listed, resource};
use crate::support::Stack;

pub struct Twins {
    /// Terraform's, and tfbox's.
    pub stacks: [Stack; 2],
    /// The provider's, for each.
    pub configs: [Value; 2],
    /// Of changes.
    pub ignored: Vec<&'static str>,
    provider: &'static str,
    r#type: &'static str,
    /// Attributes that no two objects share. They are compared by whether they are set and have changed.
    random: Vec<&'static str>,
    last: [Value; 2],
}

impl Twins {
    pub fn new(provider: &'static str, r#type: &'static str, random: &'static str) -> Self {
        println!("with {type} of {provider}");
        let stacks = [Stack::new("", ""), Stack::listing("", &[])];
        let (configs, random) = ([json!({}), json!({})], random.split_whitespace().collect());
        Self {
            stacks,
            configs,
            ignored: Vec::new(),
            provider,
            r#type,
            random,
            last: Default::default(),
        }
    }

    #[track_caller]
    pub fn apply(&mut self, attributes: Value, action: &str) -> &mut Self {
        self.converge(Some(attributes), None, action)
    }

    #[track_caller]
    pub fn import(&mut self, id: &str, attributes: Value, action: &str) -> &mut Self {
        self.converge(Some(attributes), Some(id), action)
    }

    #[track_caller]
    pub fn delete(&mut self, action: &str) -> &mut Self {
        self.converge(None, None, action)
    }

    /// Changes both worlds behind their backs.
    pub fn meddle(&mut self, change: impl Fn(&Stack)) -> &mut Self {
        self.stacks.iter().for_each(change);
        self
    }

    #[track_caller]
    fn converge(
        &mut self,
        attributes: Option<Value>,
        import_id: Option<&str>,
        action: &str,
    ) -> &mut Self {
        let (theirs, ours) = (
            self.with_terraform(attributes.as_ref(), import_id),
            self.with_tfbox(attributes, import_id),
        );
        assert_eq!(
            outline(&ours.0),
            outline(&theirs.0),
            "tfbox's plan, and Terraform's"
        );
        assert_eq!(
            ours.0["changes"][0]["action"].as_str().unwrap_or("none"),
            action
        );
        let mut objects = [theirs.1, ours.1];
        for (object, last) in objects.iter_mut().zip(&mut self.last) {
            let (now, before) = (object["attributes"].clone(), std::mem::take(last));
            for name in self.random.iter().filter(|it| !now[**it].is_null()) {
                object["attributes"][name] = json!({ "has_changed": now[name] != before[name] });
            }
            *last = now;
        }
        assert_eq!(objects[1], objects[0], "tfbox's object, and Terraform's");
        self
    }

    /// Returns the plan, as tfbox's reader of Terraform's plans shows it, and the stored object.
    #[track_caller]
    fn with_terraform(
        &self,
        attributes: Option<&Value>,
        import_id: Option<&str>,
    ) -> (Value, Value) {
        let (stack, (source, version)) = (&self.stacks[0], self.provider.rsplit_once('/').unwrap());
        let mut module = json!({});
        if let Some(name) = source.strip_prefix("hashicorp/") {
            module["terraform"]["required_providers"][name] =
                json!({ "source": source, "version": version });
            module["provider"][name] = self.configs[0].clone();
        }
        if let Some(attributes) = attributes {
            module["resource"][self.r#type]["it"] = attributes.clone();
            module["resource"][self.r#type]["it"]["lifecycle"] =
                json!({ "ignore_changes": self.ignored });
        }
        module["import"] = import_id
            .iter()
            .map(|id| json!({ "id": id, "to": format!("{}.it", self.r#type) }))
            .collect();
        stack.write("main.tf.json", module.to_string());
        if !stack.has("plan") {
            stack.plain("init").succeeds();
        }
        stack.plain("plan -out plan").succeeds();
        stack
            .write(
                "plan.json",
                stack.plain("show -json plan").succeeds().stdout,
            )
            .plain("apply plan")
            .succeeds();
        let state: Value = serde_json::from_str(&stack.read("terraform.tfstate")).unwrap();
        (
            stack.tfbox("show plan.json --json").succeeds().json(),
            kept(&state["resources"][0]["instances"][0]),
        )
    }

    #[track_caller]
    fn with_tfbox(&self, attributes: Option<Value>, import_id: Option<&str>) -> (Value, Value) {
        let listed = attributes.map(|it| {
            resource(self.provider, &format!("{}.it", self.r#type), it)
                .with("providerMeta", self.configs[1].clone())
                .with("kusionstack.io/import-id", json!(import_id))
                .with("tfbox/ignore-changes", json!(self.ignored))
        });
        let stack = self.stacks[1].list(listed.as_slice());
        let plan = stack
            .tfbox(&format!("{} --json", super::APPLY))
            .succeeds()
            .event("plan")["plan"]
            .take();
        (
            plan,
            kept(&stack.records().pop().unwrap_or_default()["object"]),
        )
    }
}

fn kept(object: &Value) -> Value {
    let private = object["private"].as_str().unwrap_or_default();
    json!({ "attributes": object["attributes"], "schema_version": object["schema_version"], "private": private })
}

/// All of a plan but its values.
fn outline(plan: &Value) -> Value {
    let all = |key: &str| plan[key].as_array().unwrap().iter();
    let attribute = |it: &Value| {
        format!(
            "{}: {} -> {}, {}",
            it["path"], it["before"]["kind"], it["after"]["kind"], it["forces_replacement"]
        )
    };
    let change = |it: &Value| {
        let attributes: BTreeSet<_> = it["attributes"]
            .as_array()
            .unwrap()
            .iter()
            .map(attribute)
            .collect();
        json!([
            it["address"],
            it["actions"],
            it["importing"],
            it["action_reason"],
            attributes
        ])
    };
    json!({ "changes": Vec::from_iter(all("changes").map(change)), "drift": Vec::from_iter(all("drift").map(change)) })
}
