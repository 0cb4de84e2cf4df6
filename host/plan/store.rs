//! Saved plans that the embedder keeps.

use std::io;

use super::{PlanFile, saved, unfit};
use crate::Error;
use crate::report::Result;

/// Keeps plans between [`ReviewedRun::save_to`](crate::ReviewedRun::save_to) and [`PlanFile::load`].
///
/// A plan holds every secret of its run, and is not signed: keep it where no tenant can read or
/// write. Removing plans is up to the store.
pub trait PlanStore: Sync {
    /// `id` is 16 hexadecimal digits.
    fn put(&self, id: &str, plan: Vec<u8>) -> impl Future<Output = io::Result<()>> + Send;

    /// Returns `None` if there is no such plan. `id` has the same form, whatever `load` was given.
    fn get(&self, id: &str) -> impl Future<Output = io::Result<Option<Vec<u8>>>> + Send;
}

impl PlanFile {
    /// Reads the plan `id` from `store`, and checks that it is that plan. `age_keys` is as for
    /// [`open`](Self::open).
    pub async fn load(store: &impl PlanStore, id: &str, age_keys: Option<&str>) -> Result<Self> {
        if !saved::is_id(id) {
            return Err(unfit(&format!("{id:.64}"), "is not the id of a plan"));
        }
        let bytes = store.get(&id.to_ascii_lowercase()).await;
        let bytes = bytes.map_err(|cause| Error::system(&format!("get the plan {id}"), cause))?;
        let bytes = bytes.ok_or_else(|| unfit(id, "is not in the store"))?;
        Self::from_bytes(id, bytes, age_keys)?.with_id(id)
    }
}
