//! The calls that store a plan, fetch it, and delete what a resource leaves.

use bytes::Bytes;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use tonic::Status;

use super::chunks::{self, MAX_PLAN_BYTES, Slot};
use super::cluster::{self, Owner};
use super::instance::{HeldPlan, PLAN_FILE};
use super::runner::{Runner, Session, decode};
use super::source::clamp;
use super::status::{Reply, unknown, within};
use super::version::Version;
use super::wire;
use crate::Error;
use crate::os::disk;

impl Runner {
    pub async fn save_plan(&mut self, request: wire::SavePlan) -> Reply<wire::Text> {
        let wire::SavePlan {
            instance,
            has_no_backend,
            name,
            namespace,
            uuid,
            revision,
        } = request;

        let mut session = self.session(&instance)?;
        let cluster = session.cluster;
        let version = session.instance.version;
        let resource = session.instance.resource.clone();
        let owner = Owner {
            namespace: &namespace,
            name: &name,
            version,
        };
        let slot = |suffix| Slot {
            cluster,
            owner,
            workspace: resource.workspace(),
            suffix,
        };

        let id = plan_id(version, &revision)?;
        let plan = match session.instance.plans.get(PLAN_FILE) {
            _ if has_no_backend => b"dummy plan".to_vec(),
            Some(held) => held.bytes.clone(),
            None => disk::read(&clamp(&session.source.dir, PLAN_FILE)?, MAX_PLAN_BYTES)
                .map_err(|cause| Error::system("read the plan", cause))?,
        };

        let failed = |error: Error| within("error recording plan status", &error.into());
        slot("")
            .save::<Secret>(&uuid, &id, &plan)
            .await
            .map_err(failed)?;

        match &*resource.spec.store_readable_plan {
            "json" => {
                let json = session.plan_json(PLAN_FILE).await?;
                slot(".json")
                    .save::<Secret>(&uuid, &id, &json)
                    .await
                    .map_err(failed)?;
            }
            "human" => {
                let text = session.plan_text(PLAN_FILE).await?;
                slot("")
                    .save::<ConfigMap>(&uuid, &id, text.as_bytes())
                    .await
                    .map_err(failed)?;
            }
            _ => {}
        }
        Ok(wire::Text::ok())
    }

    pub async fn load_plan(&mut self, request: wire::LoadPlan) -> Reply<wire::Text> {
        let wire::LoadPlan {
            instance,
            has_no_backend,
            name,
            namespace,
            pending_plan,
        } = request;
        let Session {
            cluster,
            source,
            instance,
            ..
        } = self.session(&instance)?;
        let version = instance.version;
        let resource = &instance.resource;
        if has_no_backend && version == Version::V0_16 {
            return Ok(wire::Text::ok());
        }

        // Whatever fails from here on, no other plan may be applied in its place.
        let earlier = instance.plans.remove(PLAN_FILE);
        let owner = Owner {
            namespace: &namespace,
            name: &name,
            version,
        };
        let slot = Slot {
            cluster,
            owner,
            workspace: resource.workspace(),
            suffix: "",
        };
        let secrets = match version {
            Version::V0_9 => find_pending_v0_9(&slot, &pending_plan).await?,
            Version::V0_16 => find_pending_v0_16(&slot, &pending_plan, resource.spec.force).await?,
        };

        if !has_no_backend {
            let bytes = slot.join(secrets)?;
            source.write_plan(PLAN_FILE, &bytes)?;
            let held = earlier.filter(|plan| plan.bytes == bytes);
            instance.plans.insert(
                PLAN_FILE.to_owned(),
                held.unwrap_or(HeldPlan::foreign(bytes)),
            );
        }
        Ok(wire::Text::ok())
    }

    /// Deletes the Secrets that hold a resource's plan and outputs.
    pub async fn finalize(&mut self, request: Bytes) -> Reply<wire::Text> {
        let (version, request) = decode_finalize(request)?;
        let cluster = &self.cluster;
        let namespace = &*request.namespace;
        let owner = Owner {
            namespace,
            name: &request.name,
            version,
        };
        let slot = Slot {
            cluster,
            owner,
            workspace: &request.workspace,
            suffix: "",
        };

        // The controller tries again on the code `Internal`, and goes on after any other.
        let retry = |error: Error| match error.kind() {
            crate::ErrorKind::System => Status::internal(error.to_string()),
            _ => error.into(),
        };
        let missing =
            |name: &str| Status::not_found(cluster::not_found::<Secret>(name).to_string());

        let plans = match (slot.find::<Secret>().await, version) {
            (Ok(plans), _) if !plans.is_empty() => plans,
            (Ok(_), Version::V0_9) => return Err(missing(&slot.base_name())),
            (Ok(_), Version::V0_16) => {
                return Err(Status::not_found(
                    "no existing plan secrets found to delete",
                ));
            }
            (Err(error), Version::V0_9) => return Err(retry(error)),
            (Err(error), Version::V0_16) => return Err(error.into()),
        };
        for plan in &plans {
            cluster.delete(namespace, plan).await.map_err(retry)?;
        }

        if request.has_output_secret {
            let outputs = cluster
                .find::<Secret>(namespace, &request.output_secret)
                .await
                .map_err(retry)?;
            let outputs = outputs.ok_or_else(|| missing(&request.output_secret))?;
            if !owner.owns(&outputs) {
                return Err(owner.refuse(&outputs).into());
            }
            cluster.delete(namespace, &outputs).await.map_err(retry)?;
        }
        Ok(wire::Text::ok())
    }
}

/// `FinalizeSecrets` may be a pod's only call, so the request alone must tell the controller's
/// version. A request of 0.9 has other types of field, or no workspace.
fn decode_finalize(request: Bytes) -> Reply<(Version, wire::Finalize)> {
    if let Ok(request) = decode::<wire::Finalize>(request.clone())
        && !request.workspace.is_empty()
    {
        return Ok((Version::V0_16, request));
    }

    let wire::OldFinalize {
        namespace,
        name,
        has_output_secret,
        output_secret,
    } = decode(request)?;
    let request = wire::Finalize {
        namespace,
        name,
        workspace: "default".to_owned(),
        has_output_secret,
        output_secret,
    };
    Ok((Version::V0_9, request))
}

/// Finds the Secrets of the pending plan, for controller 0.9.
async fn find_pending_v0_9(slot: &Slot<'_>, pending: &str) -> Reply<Vec<Secret>> {
    let failed = |error: Error| within("error getting plan secret", &error.into());
    let secrets = slot.find().await.map_err(failed)?;
    match secrets.first().map(chunks::id_of) {
        None => Err(failed(cluster::not_found::<Secret>(&slot.base_name()))),
        Some(saved) if saved != pending => Err(unknown(format!(
            "error pending plan and plan's name in the secret are not matched: {pending} != {saved}"
        ))),
        Some(_) => Ok(secrets),
    }
}

/// Finds the Secrets of the pending plan, for controller 0.16. With `force` the controller names no
/// plan.
async fn find_pending_v0_16(slot: &Slot<'_>, pending: &str, force: bool) -> Reply<Vec<Secret>> {
    let secrets = slot.find().await?;
    match secrets
        .iter()
        .find(|secret| !force && chunks::id_of(secret) != pending)
    {
        _ if secrets.is_empty() => {
            Err(unknown(format!("no plan secrets found for plan {pending}")))
        }
        Some(other) => Err(unknown(format!(
            "pending plan {pending} does not match secret {} ({})",
            other.name_any(),
            chunks::id_of(other)
        ))),
        None => Ok(secrets),
    }
}

/// Names the plan of a revision. The controller works out the same name, and compares.
fn plan_id(version: Version, revision: &str) -> Reply<String> {
    let around = |mark| {
        revision
            .split_once(mark)
            .filter(|(_, rest)| !rest.contains(mark))
    };
    Ok(match (around('@'), around('/')) {
        _ if version == Version::V0_9 => format!("plan-{}", revision.replacen('/', "-", 1)),
        (Some((name, digest)), _) => {
            let hash = digest.split(':').nth(1);
            let hash = hash.ok_or_else(|| {
                unknown(format!(
                    "the revision `{revision}` has no `:` after its `@`"
                ))
            })?;
            format!("plan-{name}-{hash:.10}")
        }
        (None, Some((name, hash))) => format!("plan-{name}-{hash:.10}"),
        (None, None) => format!("plan-{revision:.10}"),
    })
}
