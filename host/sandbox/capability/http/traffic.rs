//! What the requests of one call of a step have in common.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use reqwest::Client;

use crate::sandbox::limits::{Exceeded, Limits};
use crate::secret::Secrets;

pub(in crate::sandbox) struct Traffic {
    pub budget: ByteBudget,
    /// The secrets that were sent, which no reply may hold.
    pub(super) sent: Secrets,
    /// The last client, with its origin and whether that may be at a private address.
    pub(super) client: Option<((String, bool), Client)>,
    requests: u64,
    max_requests: u64,
}

/// Counts the bytes of all requests and replies against the `output` limit. Clones share the count.
#[derive(Clone)]
pub(in crate::sandbox) struct ByteBudget {
    limit: u64,
    spent: Arc<AtomicU64>,
}

impl Traffic {
    pub fn new(limits: Limits) -> Self {
        Self {
            budget: ByteBudget {
                limit: limits.output,
                spent: Arc::default(),
            },
            sent: Secrets::default(),
            client: None,
            requests: 0,
            max_requests: limits.requests,
        }
    }

    pub(super) fn count_request(&mut self) -> Result<(), Exceeded> {
        self.requests += 1;
        if self.requests > self.max_requests {
            return Err(Exceeded::Requests(self.max_requests));
        }
        Ok(())
    }
}

impl ByteBudget {
    pub(super) fn spend(&self, bytes: usize) -> Result<(), Exceeded> {
        let bytes = bytes as u64;
        if self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes > self.limit {
            return Err(Exceeded::Output(self.limit));
        }
        Ok(())
    }
}
