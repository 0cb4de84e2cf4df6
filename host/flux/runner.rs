//! What a runner remembers between calls, and which function answers each.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use serde_json::json;
use tokio::sync::{Mutex, watch};
use tonic::Status;

use super::cluster::Cluster;
use super::instance::Instance;
use super::options::{Log, Options};
use super::source::Source;
use super::status::{Reply, redact, unknown};
use super::version::Version;
use crate::{Control, Policy, Runtime};

pub(super) struct Runner {
    pub runtime: Runtime,
    pub cluster: Cluster,
    /// The operator's policy, or else the one that bounds only steps.
    pub policy: Policy,
    /// Reports to the log, and stops the current call.
    pub control: Control,
    /// The id of the present instance, for its events.
    run_id: watch::Sender<Option<String>>,
    /// This is stopped by SIGTERM.
    pub shutdown: Control,
    pub log: Log,
    pub logs_plans: bool,
    /// This is held while the end of the pod could lose state.
    pub unsaved: Arc<Mutex<()>>,
    pub checkout: Option<Checkout>,
}

/// One reconciliation's files, and the instance that works on them.
pub(super) struct Checkout {
    /// The instance comes first, so that its run is dropped before the files go.
    pub instance: Option<Instance>,
    pub source: Source,
}

/// What a call on an instance works with.
pub(super) struct Session<'a> {
    pub runtime: &'a Runtime,
    pub cluster: &'a Cluster,
    pub policy: &'a Policy,
    pub log: &'a Log,
    pub logs_plans: bool,
    pub unsaved: &'a Mutex<()>,
    pub source: &'a mut Source,
    pub instance: &'a mut Instance,
}

impl Runner {
    pub fn new(runtime: Runtime, cluster: Cluster, options: &Options, shutdown: &Control) -> Self {
        let (log, run_id) = (options.log.clone(), watch::Sender::new(None));
        let current = run_id.subscribe();
        let observer = move |event| {
            let mut line = json!(event);
            line["run_id"] = json!(*current.borrow());
            log(line);
        };
        Self {
            runtime,
            policy: options
                .policy
                .clone()
                .unwrap_or_else(Policy::for_steps_alone)
                .in_cluster(cluster.api.clone()),
            control: Control::new(observer),
            run_id,
            shutdown: shutdown.clone(),
            log: options.log.clone(),
            logs_plans: options.logs_plans,
            unsaved: Arc::default(),
            checkout: None,
            cluster,
        }
    }

    /// Answers one call. A failure's text has its secrets masked.
    pub async fn call(&mut self, rpc: &str, request: Bytes) -> Reply<Vec<u8>> {
        let instance = self
            .checkout
            .as_ref()
            .and_then(|checkout| checkout.instance.as_ref());
        self.run_id
            .send_replace(instance.map(|instance| instance.id.clone()));
        if !matches!(rpc, "ShowPlanFile" | "SaveTFPlan") {
            self.conclude_unsaved_plan().await;
        }
        let reply = self.dispatch(rpc, request).await;
        let secrets = self
            .checkout
            .as_ref()
            .map(|checkout| checkout.source.reporter.secrets.clone());
        reply.map_err(|status| redact(&status, &secrets.unwrap_or_default()))
    }

    async fn dispatch(&mut self, rpc: &str, request: Bytes) -> Reply<Vec<u8>> {
        macro_rules! answer {
            ($method:ident) => {
                Box::pin(async { self.$method(decode(request)?).await })
                    .await?
                    .encode_to_vec()
            };
        }
        Ok(match rpc {
            "UploadAndExtract" => answer!(upload_and_extract),
            "CleanupDir" => answer!(clean_up),
            "WriteBackendConfig" => answer!(write_backend_config),
            "ProcessCliConfig" => answer!(process_cli_config),
            "LookPath" => answer!(look_path),
            "NewTerraform" => answer!(new_terraform),
            "SetEnv" => answer!(set_env),
            "CreateFileMappings" => answer!(create_file_mappings),
            "GenerateVarsForTF" => answer!(generate_vars),
            "GenerateTemplate" => answer!(generate_template),
            "Init" => answer!(init),
            "SelectWorkspace" => answer!(select_workspace),
            "Plan" => answer!(plan),
            "ShowPlanFileRaw" => answer!(show_plan_text),
            "ShowPlanFile" => answer!(show_plan_json),
            "SaveTFPlan" => answer!(save_plan),
            "LoadTFPlan" => answer!(load_plan),
            "Apply" => answer!(apply),
            "Destroy" => answer!(destroy),
            "ForceUnlock" => answer!(force_unlock),
            "GetInventory" => answer!(inventory),
            "Output" => answer!(outputs),
            "WriteOutputs" => answer!(write_outputs),
            "GetOutputs" => answer!(stored_outputs),
            "CreateWorkspaceBlob" => answer!(create_blob),
            "FinalizeSecrets" => self.finalize(request).await?.encode_to_vec(),
            "StartBreakTheGlassSession" => self.break_glass()?.encode_to_vec(),
            "HasBreakTheGlassSessionDone" => self.is_break_glass_done()?.encode_to_vec(),
            _ => {
                return Err(Status::unimplemented(format!(
                    "method {rpc} not implemented"
                )));
            }
        })
    }

    /// Returns the session for a request that names the instance.
    pub fn session(&mut self, id: &str) -> Reply<Session<'_>> {
        match self
            .checkout
            .as_ref()
            .and_then(|checkout| checkout.instance.as_ref())
        {
            Some(current) if current.id == id => self.current(),
            Some(current) if current.version != Version::V0_9 => Err(unknown(format!(
                "terraform session mismatch: requested instance id '{id}' does not match the current instance '{}'",
                current.id
            ))),
            None if id != Instance::OLD_ID => Err(unknown(format!(
                "terraform session error: instance id is empty, expected '{id}'"
            ))),
            Some(_) | None => Err(unknown("no TF instance found")),
        }
    }

    /// Returns the session for a request that names the working directory.
    pub fn session_in(&mut self, dir: &str) -> Reply<Session<'_>> {
        self.checkout_in(dir)?;
        self.current()
    }

    pub fn current(&mut self) -> Reply<Session<'_>> {
        let Self {
            runtime,
            cluster,
            policy,
            log,
            logs_plans,
            unsaved,
            checkout,
            ..
        } = self;
        match checkout {
            Some(Checkout {
                instance: Some(instance),
                source,
            }) => Ok(Session {
                runtime,
                cluster,
                policy,
                log,
                logs_plans: *logs_plans,
                unsaved,
                source,
                instance,
            }),
            _ => Err(unknown("no TF instance found")),
        }
    }

    pub fn checkout_in(&mut self, dir: &str) -> Reply<&mut Checkout> {
        let checkout = self
            .checkout
            .as_mut()
            .filter(|checkout| checkout.source.dir == *dir);
        checkout.ok_or_else(|| {
            unknown(format!(
                "`{dir}` is not the directory that UploadAndExtract gave"
            ))
        })
    }
}

pub(super) fn decode<M: Message + Default>(request: Bytes) -> Reply<M> {
    M::decode(request).map_err(|cause| Status::internal(cause.to_string()))
}
