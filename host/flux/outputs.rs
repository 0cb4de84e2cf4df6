//! The calls that read the outputs, and keep them in a Secret.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cluster::{Object, Owner};
use super::runner::Runner;
use super::status::{Reply, within};
use super::version::Version;
use super::wire;
use crate::terraform::decode;
use crate::{Error, Json};

#[derive(Deserialize)]
struct Printed<'a> {
    #[serde(default)]
    sensitive: bool,
    #[serde(borrow)]
    r#type: &'a RawValue,
    value: &'a RawValue,
}

impl Runner {
    /// The controller stores these bytes, so they keep the CLI's indentation: any other would
    /// rewrite its users' Secrets.
    pub async fn outputs(&mut self, request: wire::Text) -> Reply<wire::Outputs> {
        let run = self.session(&request.text)?.instance.run()?;
        let json = run.output_json().await?;
        let printed: BTreeMap<String, Printed<'_>> = decode("outputs", &json)?;
        let raw = |it: &RawValue| it.get().as_bytes().to_vec();
        let as_printed = |it: &Printed<'_>| wire::Output {
            sensitive: it.sensitive,
            r#type: raw(it.r#type),
            value: raw(it.value),
        };
        let Some(reshaped) = run.reshaped_outputs().await? else {
            return Ok(wire::Outputs {
                outputs: printed
                    .iter()
                    .map(|(name, it)| (name.clone(), as_printed(it)))
                    .collect(),
            });
        };
        let outputs = reshaped.into_iter().map(|(name, output)| {
            let ((value, r#type), sensitive) = (output.reveal(), output.is_sensitive());
            let same = printed
                .get(&name)
                .filter(|it| Json::parse(it.value.get()).is_ok_and(|it| it == *value));
            let changed = || wire::Output {
                sensitive,
                r#type: indented(r#type),
                value: indented(value),
            };
            (
                name,
                wire::Output {
                    sensitive,
                    ..same.map_or_else(changed, as_printed)
                },
            )
        });
        Ok(wire::Outputs {
            outputs: outputs.collect(),
        })
    }

    pub async fn write_outputs(&mut self, request: wire::WriteOutputs) -> Reply<wire::Flagged> {
        let wire::WriteOutputs {
            namespace,
            name,
            secret_name,
            uuid,
            data,
            labels,
            annotations,
        } = request;
        let version = self
            .current()
            .map_or(Version::V0_16, |it| it.instance.version);
        let owner = Owner {
            namespace: &namespace,
            name: &name,
            version,
        };
        let mut reference = owner.reference(&uuid);
        match version {
            Version::V0_9 => reference.block_owner_deletion = Some(true),
            Version::V0_16 => reference.controller = Some(true),
        }
        let mut metadata = ObjectMeta {
            name: Some(secret_name.clone()),
            labels: Some(labels),
            annotations: Some(annotations),
            owner_references: Some(vec![reference]),
            ..ObjectMeta::default()
        };
        if let Some(mut existing) = self
            .cluster
            .find::<Secret>(&namespace, &secret_name)
            .await?
        {
            match version {
                _ if !owner.owns(&existing) => return Err(owner.refuse(&existing).into()),
                Version::V0_9 => metadata.resource_version = existing.metadata.resource_version,
                Version::V0_16 if existing.take_data() == data => {
                    return Ok(wire::Flagged::of("ok", false));
                }
                Version::V0_16 => metadata = existing.metadata,
            }
        }
        self.cluster
            .put(&namespace, &Secret::holding(metadata, data))
            .await?;
        Ok(wire::Flagged::of("ok", true))
    }

    pub async fn stored_outputs(
        &mut self,
        request: wire::GetOutputs,
    ) -> Reply<wire::StoredOutputs> {
        let failed = |error: Error| {
            within(
                "error getting terraform output for health checks",
                &error.into(),
            )
        };
        let data = self
            .cluster
            .read::<Secret>(&request.namespace, &request.secret_name)
            .await
            .map_err(failed)?;
        let texts = data
            .into_iter()
            .map(|(key, it)| (key, String::from_utf8_lossy(&it).into_owned()));
        Ok(wire::StoredOutputs {
            outputs: texts.collect(),
        })
    }
}

/// As `output -json` lays out a value or a type, two levels down.
fn indented(value: &Json) -> Vec<u8> {
    let (mut text, mut depth) = (String::new(), 2);
    let mut tokens = value.node().tokens().peekable();
    while let Some(token) = tokens.next() {
        text.push_str(token);
        match (
            token,
            tokens.peek().is_some_and(|next| matches!(*next, "]" | "}")),
        ) {
            ("[" | "{", true) => continue,
            ("[" | "{", false) => depth += 1,
            (_, true) => depth -= 1,
            (",", _) => {}
            (":", _) => {
                text.push(' ');
                continue;
            }
            _ => continue,
        }
        text.extend(["\n", &"  ".repeat(depth)]);
    }
    text.into_bytes()
}
