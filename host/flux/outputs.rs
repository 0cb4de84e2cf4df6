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

/// One member of what `output -json` prints.
#[derive(Deserialize)]
struct PrintedOutput<'a> {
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
        let printed: BTreeMap<String, PrintedOutput<'_>> = decode("outputs", &json)?;

        let raw = |json: &RawValue| json.get().as_bytes().to_vec();
        let as_printed = |original: &PrintedOutput<'_>| wire::Output {
            sensitive: original.sensitive,
            r#type: raw(original.r#type),
            value: raw(original.value),
        };
        let Some(reshaped) = run.reshaped_outputs().await? else {
            return Ok(wire::Outputs {
                outputs: printed
                    .iter()
                    .map(|(name, original)| (name.clone(), as_printed(original)))
                    .collect(),
            });
        };

        let outputs = reshaped.into_iter().map(|(name, output)| {
            let (value, r#type) = output.reveal();
            let sensitive = output.is_sensitive();
            let same = printed.get(&name).filter(|original| {
                Json::parse(original.value.get()).is_ok_and(|parsed| parsed == *value)
            });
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
            .map_or(Version::V0_16, |session| session.instance.version);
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
                    return Ok(wire::Flagged::new("ok", false));
                }
                Version::V0_16 => metadata = existing.metadata,
            }
        }

        self.cluster
            .put(&namespace, &Secret::with_data(metadata, data))
            .await?;
        Ok(wire::Flagged::new("ok", true))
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
            .map(|(key, bytes)| (key, String::from_utf8_lossy(&bytes).into_owned()));
        Ok(wire::StoredOutputs {
            outputs: texts.collect(),
        })
    }
}

/// Lays out a value or a type as `output -json` does, two levels down.
fn indented(value: &Json) -> Vec<u8> {
    let mut text = String::new();
    let mut depth = 2;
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
