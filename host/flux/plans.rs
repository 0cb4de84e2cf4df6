//! The calls that store a plan, fetch it, and delete what a resource leaves.

use bytes::Bytes;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use tonic::Status;

use super::chunks::{self, MAX_PLAN_BYTES, PlanCopy, Slot};
use super::cluster::{self, Owner};
use super::instance::{HeldPlan, PLAN_FILE};
use super::readable::Verdict;
use super::runner::{Runner, Session, decode};
use super::source::clamp;
use super::status::{self, Reply, unknown, within};
use super::version::Version;
use super::{rescue, wire};
use crate::Error;
use crate::os::disk;
use crate::report::Result;

impl Runner {
    pub async fn save_plan(&mut self, request: wire::SavePlan) -> Reply<wire::Text> {
        let mut session = self.session(&request.instance)?;
        let version = session.instance.version;
        let id = version.plan_id(&request.revision)?;

        let mut vetted = session.vet(&id, request.has_no_backend).await;
        if let Ok(run) = session.instance.run() {
            vetted = run.conclude_with(vetted).await;
        }
        vetted.map_err(|error| status::command_failure("SaveTFPlan", version, error))?;

        let held = session.instance.plans.get(PLAN_FILE);
        let binary = match held {
            _ if request.has_no_backend => chunks::DUMMY.to_vec(),
            Some(held) => held.bytes.clone(),
            None => disk::read(&clamp(&session.source.dir, PLAN_FILE)?, MAX_PLAN_BYTES)
                .map_err(|cause| Error::system("read the plan", cause))?,
        };
        let slot = session.slot_of(&request.namespace, &request.name);
        let storing = async {
            // What people read comes first, so that no plan is stored under an id without it.
            if let Some(held) = held
                && let Some(draft) = &held.draft
            {
                let verdict = Verdict {
                    review: &held.review,
                    refusal: None,
                };
                session
                    .store_readable(&slot, &request.uuid, &id, draft, verdict)
                    .await?;
            }
            if request.has_no_backend {
                let slot = slot.of(PlanCopy::ForApproval);
                match held.filter(|_| session.instance.resource.needs_approval()) {
                    Some(held) => slot.save::<Secret>(&request.uuid, &id, &held.bytes).await?,
                    None => slot.clear::<Secret>().await?,
                }
            }
            slot.save::<Secret>(&request.uuid, &id, &binary).await
        };
        let failed = |error: Error| within("error recording plan status", &error.into());
        storing.await.map_err(failed)?;
        Ok(wire::Text::ok())
    }

    pub async fn load_plan(&mut self, request: wire::LoadPlan) -> Reply<wire::Text> {
        let mut session = self.session(&request.instance)?;
        let version = session.instance.version;
        let pending = &request.pending_plan;

        // Whatever fails from here on, no other plan may be applied in its place.
        let mut earlier = None;
        if request.has_no_backend {
            session.instance.pending_id = Some(pending.clone());
        } else {
            earlier = session.instance.plans.remove(PLAN_FILE);
        }

        let slot = session.slot_of(&request.namespace, &request.name);
        let secrets = match version {
            Version::V0_9 => find_pending_v0_9(&slot, pending).await?,
            _ if request.has_no_backend => Vec::new(),
            _ => find_pending(&slot, pending, session.instance.resource.spec.force).await?,
        };

        if !request.has_no_backend {
            let bytes = slot.join(secrets)?;
            session.source.write_plan(PLAN_FILE, &bytes)?;
            let held = earlier.filter(|plan| plan.bytes == bytes);
            session.instance.plans.insert(
                PLAN_FILE.to_owned(),
                held.unwrap_or(HeldPlan::foreign(bytes)),
            );
        } else if session.instance.resource.spec.destroy && version != Version::V0_9 {
            let prepared = session.prepare_destroy().await;
            prepared.map_err(|error| status::command_failure("LoadTFPlan", version, error))?;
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
            adopts: !self.policy.binds_module(),
        };
        let slot = Slot {
            cluster,
            owner,
            workspace: &request.workspace,
            copy: PlanCopy::Binary,
        };

        // The controller tries again on the code `Internal`, and goes on after any other.
        let retry = |error: Error| match error.kind() {
            crate::ErrorKind::System => Status::internal(error.to_string()),
            _ => error.into(),
        };
        let missing =
            |name: &str| Status::not_found(cluster::not_found::<Secret>(name).to_string());

        let unlisted = |error: Error| match version {
            Version::V0_9 => retry(error),
            Version::V0_13 | Version::V0_16 => error.into(),
        };

        let rescued = rescue::waiting(cluster, namespace, &request.name).await;
        // A role that may list no Secrets has rescued none, and must not hold up the deletion for ever.
        let unsure = |error: Error| {
            if error.to_string().contains("is forbidden") {
                unlisted(error)
            } else {
                retry(error)
            }
        };
        if let Some(error) = rescued.map_err(unsure)? {
            return Err(Status::internal(Status::from(error).message()));
        }

        let plans = slot.find::<Secret>().await.map_err(unlisted)?;
        if plans.is_empty() {
            return Err(match version {
                Version::V0_9 => missing(&slot.base_name()),
                _ => Status::not_found("no existing plan secrets found to delete"),
            });
        }
        let for_approval = slot.of(PlanCopy::ForApproval);
        for_approval.clear::<Secret>().await.map_err(retry)?;
        for plan in &plans {
            cluster.delete(namespace, plan).await.map_err(retry)?;
        }

        if request.has_output_secret {
            let outputs = cluster
                .find::<Secret>(namespace, &request.output_secret)
                .await
                .map_err(retry)?;
            let outputs = outputs.ok_or_else(|| missing(&request.output_secret))?;
            if !owner.may_write(&outputs) {
                return Err(owner.refuse(&outputs).into());
            }
            cluster.delete(namespace, &outputs).await.map_err(retry)?;
        }
        Ok(wire::Text::ok())
    }
}

impl Session<'_> {
    /// Fails if the plan that is about to be stored as `id` must not be offered or applied.
    async fn vet(&mut self, id: &str, has_no_file: bool) -> Result<()> {
        if let Some(options) = self.instance.undeclared_plan.take() {
            self.review_declared(&options).await?;
        }
        if self.instance.plans.contains_key(PLAN_FILE) {
            let draft = self.instance.draft(PLAN_FILE).await?;
            self.require_approved(id, &draft, has_no_file).await?;
        }
        Ok(())
    }

    /// Where a copy of this resource's plan is kept.
    pub fn slot(&self, copy: PlanCopy) -> Slot<'_> {
        self.slot_of(&self.source.namespace, &self.source.name)
            .of(copy)
    }

    fn slot_of<'a>(&'a self, namespace: &'a str, name: &'a str) -> Slot<'a> {
        Slot {
            cluster: self.cluster,
            owner: Owner {
                namespace,
                name,
                version: self.instance.version,
                adopts: !self.policy.binds_module(),
            },
            workspace: self.instance.resource.workspace(),
            copy: PlanCopy::Binary,
        }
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

/// Finds the Secrets of the pending plan, for later controllers. With `force` they name no plan.
async fn find_pending(slot: &Slot<'_>, pending: &str, force: bool) -> Reply<Vec<Secret>> {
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
