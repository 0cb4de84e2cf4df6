//! What one run asks of the outside only once, however many of its stacks need it.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use crate::report::Result;

/// Answers by their question. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Memo(Arc<Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>>);

impl Memo {
    /// Returns the answer to `question`, for which only the first caller awaits `ask`. An error is
    /// not kept, so put one that should be inside `T`.
    pub async fn once<T: Clone + Send + Sync + 'static>(
        &self,
        question: &str,
        ask: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let key = format!("{} {question}", std::any::type_name::<T>());
        let cell = (self.0.lock().unwrap_or_else(PoisonError::into_inner))
            .entry(key)
            .or_insert_with(|| Arc::new(OnceCell::<T>::new()))
            .clone();
        let cell = cell
            .downcast::<OnceCell<T>>()
            .expect("the key has the type");
        cell.get_or_try_init(|| ask).await.cloned()
    }
}
