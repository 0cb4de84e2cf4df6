//! The environment variables that `allow.env` gives to a step's programs.

use crate::secret::is_credential_name;

/// One entry of `allow.env`: `NAME` passes on the host's variable, and `NAME=VALUE` sets one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct VariableGrant {
    pub name: String,
    pub value: Option<String>,
}

impl VariableGrant {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, value) = match text.split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None => (text, None),
        };
        let is_name =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || text.contains('\0') {
            return Err("write a variable's name, or `NAME=VALUE`".to_owned());
        }
        if is_credential_name(name) {
            return Err(format!(
                "`{name}` is named like a credential, and a program could print it back to the step"
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            value,
        })
    }

    pub fn written(&self) -> String {
        match &self.value {
            Some(value) => format!("{}={value}", self.name),
            None => self.name.clone(),
        }
    }

    /// Whether a policy that lists this allows `asked`. A bare name also allows any value.
    pub fn covers(&self, asked: &Self) -> bool {
        self.name == asked.name && (self.value.is_none() || self.value == asked.value)
    }
}
