//! The `secrets` capability.

use super::call::CallState;
use super::wit::secrets;
use super::wit::types::Failure;
use super::{Answer, Refusal, Request, grants};
use crate::secret::Encoding;

impl secrets::Host for CallState {
    fn get(&mut self, name: String) -> wasmtime::Result<Result<String, Failure>> {
        let placeholder = self
            .placeholder_for(&name)
            .map_err(|refusal| self.refuse(refusal));
        self.audit_reply("secrets", &name, &placeholder)?;
        self.note(
            Request::Secret(name),
            &placeholder.clone().map(|_| Answer::default()),
        );
        Ok(placeholder)
    }

    fn encode(
        &mut self,
        placeholder: String,
        encoding: secrets::Encoding,
    ) -> wasmtime::Result<Result<String, Failure>> {
        let encoding = match encoding {
            secrets::Encoding::Json => Encoding::Json,
            secrets::Encoding::Base64 => Encoding::Base64,
            secrets::Encoding::Url => Encoding::Url,
            secrets::Encoding::Shell => Encoding::Shell,
            secrets::Encoding::Dotenv => Encoding::Dotenv,
        };
        let encoded = self.placeholders.encode(&placeholder, encoding);
        Ok(encoded.ok_or_else(|| {
            Failure::Failed("only a plain placeholder from this call can be encoded".to_owned())
        }))
    }
}

impl CallState {
    fn placeholder_for(&mut self, name: &str) -> Result<String, Refusal> {
        self.check_name(name)?;
        let is_granted = self
            .step
            .grants
            .secrets
            .iter()
            .any(|granted| granted == name);
        let Some(value) = self.scope.secrets.get(name).filter(|_| is_granted) else {
            let line = format!("secrets = {}", grants::list(&[name]));
            return Err(Refusal::unless(format!("use the secret `{name}`"), &line));
        };
        Ok(self
            .issued
            .entry(name.to_owned())
            .or_insert_with(|| self.placeholders.issue(name, value))
            .clone())
    }
}
