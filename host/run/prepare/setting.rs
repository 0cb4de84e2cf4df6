//! A value with its origin, as variables and backend settings have it.

use crate::Json;
use crate::sandbox::Offered;
use crate::secret::Secrets;

/// A variable's or a backend setting's value.
#[derive(Clone)]
pub(crate) struct Setting {
    pub value: Json,
    /// What set it, for messages.
    pub origin: String,
    /// Whether it is known to hold a secret, even one too short to search for.
    pub marked: bool,
}

impl Setting {
    pub fn offer<'a>(&'a self, name: &'a str, secrets: &Secrets) -> Offered<'a> {
        Offered {
            name,
            value: &self.value,
            sensitive: self.marked || secrets.are_in(self.value.node()),
        }
    }
}

/// Names and values, lowest first.
pub(crate) type Layer = Vec<(String, Setting)>;
