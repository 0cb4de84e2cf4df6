//! The `secrets` capability.

use super::call::State;
use super::wit::secrets;
use super::wit::types::Failure;
use super::{Refusal, grants};
use crate::secret::Encoding;

impl secrets::Host for State {
    fn get(&mut self, name: String) -> wasmtime::Result<Result<String, Failure>> {
        Ok(self.placeholder_for(name).map_err(|refusal| self.refuse(refusal)))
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

impl State {
    fn placeholder_for(&mut self, name: String) -> Result<String, Refusal> {
        self.check_name(&name)?;
        let value =
            self.scope.secrets.get(&name).filter(|_| self.step.grants.secrets.contains(&name));
        let Some(value) = value else {
            let line = format!("secrets = {}", grants::list(&[&name]));
            return Err(Refusal::unless(format!("use the secret `{name}`"), &line));
        };
        Ok(self.issued.entry(name).or_insert_with(|| self.placeholders.issue(value)).clone())
    }
}
