//! `tfbox serve`: its flags, and its log.

use std::env;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;
use tfbox::{Control, Policy, flux};

use crate::streams;

#[derive(clap::Args)]
pub struct ServeFlags {
    /// The port to listen on
    #[arg(long, value_name = "PORT", default_value_t = 30000)]
    grpc_port: u16,
    /// The address to listen on [default: every interface]
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<IpAddr>,
    /// The Secret in POD_NAMESPACE that holds the certificates
    #[arg(long, value_name = "NAME", default_value = "terraform-runner.tls")]
    tls_secret_name: String,
    /// The largest request or reply
    #[arg(long, value_name = "MIB", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..2048))]
    grpc_max_message_size: u16,
}

pub async fn run(
    flags: ServeFlags,
    policy: Option<Policy>,
    verbose: bool,
    control: &Control,
) -> Result<()> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let is_on = |name| variable(name).is_some_and(|value| value == "1");
    let namespace = variable("POD_NAMESPACE").and_then(|value| value.into_string().ok());

    let stamper = tfbox::Stamper::new(None);
    let is_silent = is_on("DISABLE_TF_LOGS");
    let log = move |mut entry: Value| {
        // A plan's text is logged only on request, so `DISABLE_TF_LOGS` does not hide it.
        if (is_silent && entry["type"] != "plan") || (entry["level"] == "debug" && !verbose) {
            return;
        }
        // A reconciliation's events have its own id.
        let own_id = entry
            .as_object_mut()
            .and_then(|members| members.remove("run_id"));
        stamper.stamp(entry, |mut line| {
            if let Some(Value::String(id)) = own_id {
                line.run_id = id;
            }
            streams::stderr(&format!("{}\n", serde_json::json!(line)));
        });
    };

    let namespace =
        namespace.context("POD_NAMESPACE is not set; it names the namespace of the TLS Secret")?;
    let policy = match (policy, variable("TFBOX_POLICY")) {
        (Some(policy), _) => Some(policy),
        (None, Some(path)) => Some(Policy::open(path)?),
        (None, None) => None,
    };
    let options = flux::Options {
        address: flags.bind,
        port: flags.grpc_port,
        namespace,
        tls_secret: flags.tls_secret_name,
        max_message_bytes: usize::from(flags.grpc_max_message_size) << 20,
        policy,
        logs_plans: is_on("LOG_HUMAN_READABLE_PLAN"),
        log: Arc::new(log),
    };
    Ok(flux::serve(options, control).await?)
}
