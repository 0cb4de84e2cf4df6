//! The calls that read the outputs, and keep them in a Secret.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cluster::{Data, Object, Owner};
use super::runner::{Runner, Session};
use super::status::{Reply, within};
use super::version::Version;
use super::{stored, wire};
use crate::report::Result;
use crate::secret::Secrets;
use crate::terraform::decode;
use crate::{Error, Json, Run};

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
    pub async fn outputs(&mut self, request: wire::Text) -> Reply<wire::Outputs> {
        let Session { instance, .. } = self.session(&request.text)?;
        let outputs = read(instance.run_mut()?).await?;
        instance.sensitive_outputs = outputs
            .iter()
            .map(|(name, output)| (name.clone(), output.sensitive))
            .collect();
        Ok(wire::Outputs { outputs })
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
        let (version, plain_keys) = match self.current() {
            Ok(session) => (session.instance.version, session.plain_keys(&data).await?),
            Err(_) => (Version::V0_16, Vec::new()),
        };
        let vouched = stored::vouch_for(&plain_keys, &data);
        let owner = Owner {
            namespace: &namespace,
            name: &name,
            version,
            adopts: !self.policy.binds_module(),
        };

        let mut reference = owner.reference(&uuid);
        match version {
            Version::V0_9 => reference.block_owner_deletion = Some(true),
            Version::V0_13 | Version::V0_16 => reference.controller = Some(true),
        }
        let metadata = ObjectMeta {
            name: Some(secret_name.clone()),
            labels: Some(labels),
            annotations: Some(annotations),
            owner_references: Some(vec![reference]),
            ..ObjectMeta::default()
        };

        let mut secret = Secret::with_data(metadata, data);

        // An existing Secret keeps its type, and all else that someone has given it.
        let existing = self
            .cluster
            .find::<Secret>(&namespace, &secret_name)
            .await?;
        if let Some(existing) = &existing {
            if !owner.may_write(existing) {
                return Err(owner.refuse(existing).into());
            }
            let mut kept = existing.clone();
            if version == Version::V0_9 {
                kept.metadata.owner_references = secret.metadata.owner_references;
            }
            secret = Secret {
                data: secret.data,
                ..kept
            };
        }
        stored::set_plain_keys(&mut secret.metadata, vouched);

        if existing.as_ref() != Some(&secret) {
            self.cluster.put(&namespace, &secret).await?;
        }
        let is_changed = existing.is_none_or(|existing| existing.data != secret.data);
        Ok(wire::Flagged::new("ok", is_changed))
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

impl Session<'_> {
    /// The keys in `data` whose outputs are not sensitive, and hold no secret.
    async fn plain_keys<'a>(&self, data: &'a Data) -> Result<Vec<&'a str>> {
        let is_open = |key: &str| {
            let output = self.instance.resource.output_for(key);
            self.instance.sensitive_outputs.get(output) == Some(&false)
        };
        let (mut plain, others): (Vec<_>, Vec<_>) =
            stored::values(data).partition(|(key, _)| is_open(key));
        if plain.is_empty() {
            return Ok(Vec::new());
        }

        self.instance.run()?.learn_secrets_in_outputs().await?;
        let sensitive = Secrets::default();
        let as_json = |bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes);
            Json::parse(&text).unwrap_or_else(|_| Json::string(&text))
        };
        for (_, bytes) in others {
            sensitive.add(as_json(bytes).node())?;
        }
        plain.retain(|(_, bytes)| {
            let value = as_json(bytes);
            !sensitive.are_in(value.node()) && !self.source.reporter.secrets.are_in(value.node())
        });
        Ok(plain.into_iter().map(|(key, _)| key).collect())
    }
}

/// The controller stores these bytes, so they keep the CLI's indentation: any other would
/// rewrite its users' Secrets.
async fn read(run: &mut Run) -> Result<BTreeMap<String, wire::Output>> {
    let json = run.output_json().await?;
    let printed: BTreeMap<String, PrintedOutput<'_>> = decode("outputs", &json)?;

    let raw = |json: &RawValue| json.get().as_bytes().to_vec();
    let as_printed = |original: &PrintedOutput<'_>| wire::Output {
        sensitive: original.sensitive,
        r#type: raw(original.r#type),
        value: raw(original.value),
    };
    let Some(reshaped) = run.reshaped_outputs().await? else {
        return Ok(printed
            .iter()
            .map(|(name, original)| (name.clone(), as_printed(original)))
            .collect());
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
    Ok(outputs.collect())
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
