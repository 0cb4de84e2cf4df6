//! Secrets that the embedder supplies.

use std::pin::Pin;
use std::sync::Arc;
use std::{fmt, io};

/// Gives one stack the secrets that it declares with `from = { store = "KEY" }`.
///
/// ```
/// struct Vault;
///
/// impl tfbox::SecretStore for Vault {
///     async fn get(&self, key: &str) -> std::io::Result<Option<String>> {
///         Ok((key == "db").then(|| "correct-horse".to_owned()))
///     }
/// }
/// ```
pub trait SecretStore: Send + Sync + 'static {
    /// Returns `None` if there is no such secret. It is asked once in each run, and the future is
    /// dropped if the run stops. The stack chooses `key`, and is shown an error's text.
    fn get(&self, key: &str) -> impl Future<Output = io::Result<Option<String>>> + Send;
}

type SecretFuture<'a> = Pin<Box<dyn Future<Output = io::Result<Option<String>>> + Send + 'a>>;

/// [`SecretStore`] in a form that can stand behind `dyn`.
trait DynSecretStore: Send + Sync {
    fn get<'a>(&'a self, key: &'a str) -> SecretFuture<'a>;
}

impl<T: SecretStore> DynSecretStore for T {
    fn get<'a>(&'a self, key: &'a str) -> SecretFuture<'a> {
        Box::pin(SecretStore::get(self, key))
    }
}

#[derive(Clone)]
pub(crate) struct SharedStore(Arc<dyn DynSecretStore>);

impl SharedStore {
    pub fn new(store: impl SecretStore) -> Self {
        Self(Arc::new(store))
    }

    pub(super) fn get<'a>(&'a self, key: &'a str) -> SecretFuture<'a> {
        self.0.get(key)
    }
}

impl fmt::Debug for SharedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretStore")
    }
}
