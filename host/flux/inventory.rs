//! `GetInventory`: what the state holds.

use serde::Deserialize;

use super::runner::{Runner, Session};
use super::status::Reply;
use super::wire;
use crate::Json;
use crate::secret::{MASK, Secrets};
use crate::terraform::decode;

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateDocument {
    values: StateValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateValues {
    root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    resources: Vec<StateResource>,
    child_modules: Vec<Module>,
}

#[derive(Deserialize)]
struct StateResource {
    name: String,
    r#type: String,
    values: Option<Identifiers>,
    sensitive_values: Option<Identifiers>,
}

#[derive(Default, Deserialize)]
struct Identifiers {
    arn: Option<Json>,
    id: Option<Json>,
}

impl Runner {
    pub async fn inventory(&mut self, request: wire::Text) -> Reply<wire::Inventories> {
        let Session {
            source, instance, ..
        } = self.session(&request.text)?;
        let state = decode("state", &instance.run()?.show_state().await?)?;
        Ok(wire::Inventories {
            inventories: list(state, &source.reporter.secrets),
        })
    }
}

/// Lists the state's resources. The list goes into the `Terraform` resource's status, so secrets
/// are masked.
fn list(state: StateDocument, secrets: &Secrets) -> Vec<wire::Inventory> {
    let mut pending = vec![state.values.root_module];
    let mut inventories = Vec::new();
    while let Some(Module {
        resources,
        child_modules,
    }) = pending.pop()
    {
        pending.extend(child_modules.into_iter().rev());
        for StateResource {
            name,
            r#type,
            values,
            sensitive_values,
        } in resources
        {
            let values = values.unwrap_or_default();
            let marks = sensitive_values.unwrap_or_default();
            let (value, mark) = if values.arn.is_some() {
                (values.arn, marks.arn)
            } else {
                (values.id, marks.id)
            };

            let identifier = match value {
                Some(_) if mark.is_some_and(|mark| mark.node().is_true()) => MASK.to_owned(),
                Some(value) => secrets.mask(&value.to_text()),
                None => String::new(),
            };
            inventories.push(wire::Inventory {
                name,
                r#type,
                identifier,
            });
        }
    }
    inventories
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_identifier_is_the_arn_or_else_the_id_of_any_type() {
        let board = |values, marks| json!({ "name": "sign", "type": "demo_board", "values": values, "sensitive_values": marks });
        let resources = [
            board(json!({ "id": "farm/sign" }), json!({})),
            board(json!({ "id": "a", "arn": "arn:a" }), json!({})),
            board(json!({ "id": 7, "arn": null }), json!(null)),
            board(json!({ "id": "marked" }), json!({ "id": true })),
        ];
        let state = json!({ "values": { "root_module": { "resources": resources } } }).to_string();
        let listed = list(
            decode("state", state.as_bytes()).unwrap(),
            &Secrets::default(),
        );
        assert_eq!([&listed[0].name, &listed[0].r#type], ["sign", "demo_board"]);
        let identifiers = listed
            .iter()
            .map(|entry| &entry.identifier)
            .collect::<Vec<_>>();
        assert_eq!(identifiers, ["farm/sign", "arn:a", "7", MASK]);
    }
}
