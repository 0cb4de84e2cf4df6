//! The embedder's own services, which steps reach as they would a server.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::{fmt, io};

use http::{Request, Response};
use reqwest::Url;

use crate::sandbox::RunContext;

/// What follows a service's name in its host. No name server is ever asked about it.
pub(super) const DOMAIN: &str = ".tfbox.internal";

/// Answers the requests that steps send to `https://NAME.tfbox.internal`, once it is
/// [registered](crate::RuntimeBuilder::service) under that name. The types are those of the `http` crate.
///
/// ```
/// use http::{Request, Response};
///
/// struct Quotas;
///
/// impl tfbox::Service for Quotas {
///     async fn handle(
///         &self,
///         _: Request<Vec<u8>>,
///         caller: &tfbox::ServiceCaller,
///     ) -> std::io::Result<Response<Vec<u8>>> {
///         let quota = if caller.tenant.as_deref() == Some("shop") { "20" } else { "5" };
///         Ok(Response::new(quota.into()))
///     }
/// }
/// ```
pub trait Service: Send + Sync + 'static {
    /// The request is the step's own, so treat it as a stranger's. The step is shown an error's
    /// text. The future is dropped if the run stops, or the step's time is up.
    fn handle(
        &self,
        request: Request<Vec<u8>>,
        caller: &ServiceCaller,
    ) -> impl Future<Output = io::Result<Response<Vec<u8>>>> + Send;
}

/// Who has sent a request to a [`Service`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ServiceCaller {
    /// What [`StackBuilder::tenant`](crate::StackBuilder::tenant) was given. No stack can choose it.
    pub tenant: Option<String>,
    /// The step's name, which its stack has chosen.
    pub step: String,
    /// The SHA-256 of the step's component.
    pub sha256: String,
    /// The stack's name, which the stack has chosen.
    pub stack: String,
    /// The run's workspace.
    pub workspace: String,
    /// What the run is for, and where it comes from.
    pub context: RunContext,
}

type ReplyFuture<'a> = Pin<Box<dyn Future<Output = io::Result<Response<Vec<u8>>>> + Send + 'a>>;

/// [`Service`] in a form that can stand behind `dyn`.
pub(super) trait DynService: Send + Sync {
    fn handle<'a>(
        &'a self,
        request: Request<Vec<u8>>,
        caller: &'a ServiceCaller,
    ) -> ReplyFuture<'a>;
}

impl<T: Service> DynService for T {
    fn handle<'a>(
        &'a self,
        request: Request<Vec<u8>>,
        caller: &'a ServiceCaller,
    ) -> ReplyFuture<'a> {
        Box::pin(Service::handle(self, request, caller))
    }
}

/// A runtime's services, by name.
#[derive(Clone, Default)]
pub(crate) struct Services(BTreeMap<String, Arc<dyn DynService>>);

impl Services {
    pub fn insert(&mut self, name: String, service: impl Service) {
        self.0.insert(name, Arc::new(service));
    }

    /// A name that no URL could have as its first label, if there is one.
    pub fn unusable_name(&self) -> Option<&str> {
        let is_label = |name: &str| {
            (1..64).contains(&name.len())
                && name
                    .chars()
                    .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        };
        self.0
            .keys()
            .map(String::as_str)
            .find(|name| !is_label(name))
    }

    pub(super) fn get(&self, name: &str) -> Option<&dyn DynService> {
        self.0.get(name).map(|service| &**service)
    }
}

impl fmt::Debug for Services {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// The name of the service that `url` is for, if it is for one.
pub(super) fn name_in(url: &Url) -> Option<&str> {
    url.domain()?.trim_end_matches('.').strip_suffix(DOMAIN)
}
