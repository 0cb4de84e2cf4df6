//! Where the embedder keeps state that a backend would not take.

use std::pin::Pin;
use std::sync::Arc;
use std::{fmt, io};

/// Keeps rescued state somewhere that outlasts the worker. While it holds any for a stack, no apply of
/// that stack runs, on any worker. The operator pushes the state and takes it out of the store.
///
/// `stack` is the stack's path from the top of its source, and is empty for the top itself.
///
/// ```
/// use std::sync::Mutex;
///
/// struct Bucket(Mutex<Vec<(String, String, Vec<u8>)>>);
///
/// impl tfbox::RescueStore for Bucket {
///     async fn keep(&self, stack: &str, name: &str, state: &[u8]) -> std::io::Result<()> {
///         self.0.lock().unwrap().push((stack.into(), name.into(), state.into()));
///         Ok(())
///     }
///
///     async fn waiting(&self, stack: &str) -> std::io::Result<Vec<String>> {
///         let kept = self.0.lock().unwrap();
///         Ok(kept.iter().filter(|it| it.0 == stack).map(|it| it.1.clone()).collect())
///     }
/// }
/// ```
pub trait RescueStore: Send + Sync + 'static {
    /// Stores `state`, which holds secrets, for good. tfbox then deletes its own file. After an error that
    /// file stays, and the next run on this worker offers it again, under the same `name`. No stop ends this call.
    fn keep(
        &self,
        stack: &str,
        name: &str,
        state: &[u8],
    ) -> impl Future<Output = io::Result<()>> + Send;

    /// The names of the states that it holds for `stack`. It is asked before each apply, which an error refuses.
    fn waiting(&self, stack: &str) -> impl Future<Output = io::Result<Vec<String>>> + Send;
}

type Boxed<'a, T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>;

/// [`RescueStore`] in a form that can stand behind `dyn`.
pub(crate) trait DynRescueStore: Send + Sync {
    fn keep<'a>(&'a self, stack: &'a str, name: &'a str, state: &'a [u8]) -> Boxed<'a, ()>;
    fn waiting<'a>(&'a self, stack: &'a str) -> Boxed<'a, Vec<String>>;
}

pub(crate) type SharedRescueStore = Arc<dyn DynRescueStore>;

impl<T: RescueStore> DynRescueStore for T {
    fn keep<'a>(&'a self, stack: &'a str, name: &'a str, state: &'a [u8]) -> Boxed<'a, ()> {
        Box::pin(RescueStore::keep(self, stack, name, state))
    }

    fn waiting<'a>(&'a self, stack: &'a str) -> Boxed<'a, Vec<String>> {
        Box::pin(RescueStore::waiting(self, stack))
    }
}

impl fmt::Debug for dyn DynRescueStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RescueStore")
    }
}
