//! `output`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Cli;
use super::running::Invocation;
use crate::error::Result;
use crate::{Error, ErrorKind, Json};

/// The root module's outputs, with every secret in the clear.
pub(crate) type StateOutputs = BTreeMap<String, StateOutput>;

#[derive(Deserialize)]
pub(crate) struct StateOutput {
    pub sensitive: bool,
    pub r#type: Json,
    pub value: Json,
}

impl Cli {
    pub async fn output(&self) -> Result<StateOutputs> {
        let mut invocation = Invocation::new(["output", "-json", "-no-color"]);
        self.add_variables(&mut invocation).await?;
        decode("outputs", &self.capture(invocation).await?)
    }
}

/// Reads JSON that the CLI printed. The error tells only where: serde's could quote a secret.
pub(crate) fn decode<'a, T: Deserialize<'a>>(what: &str, json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|cause| {
        let place = format!("line {}, column {}", cause.line(), cause.column());
        let problem = "is not the expected JSON, or is nested more than 100 levels deep";
        Error::new(
            ErrorKind::Cli,
            format!("cannot read the {what}: what the CLI printed at {place} {problem}"),
        )
    })
}
