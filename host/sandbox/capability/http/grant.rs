//! Where requests may go, and where secrets may go in them.

use std::collections::BTreeMap;

use http::Method;
use reqwest::Url;

use super::service::{self, Services};
use crate::Json;
use crate::http::UrlPattern;
use crate::value::json;

/// One entry of `allow.http`.
#[derive(Debug, Clone)]
pub(crate) struct HttpGrant {
    pub url: UrlPattern,
    /// With none, any method is allowed.
    pub methods: Vec<Method>,
    /// Whether the sensitive values that the step has placeholders for may go into a request's body.
    pub sensitive: bool,
    /// Whether, under a policy, a name may lead to an address that is not public.
    pub private: bool,
}

/// A secret's `to.http`, with the parts of a request that it may go into besides the headers.
#[derive(Debug, Clone, Default)]
pub(crate) struct HttpDestination {
    pub origins: Vec<UrlPattern>,
    pub url: bool,
    pub body: bool,
}

/// A declared secret, as requests know it.
#[derive(Clone)]
pub(crate) struct SendableSecret {
    pub to: HttpDestination,
    /// Whether the user has sent it to a variable, from where the module may put it into an output.
    pub is_for_module: bool,
    /// Its real value, even in a preview, once that has been fetched.
    pub value: Option<Json>,
}

/// What a call's placeholders stand for.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum SecretValues {
    Real,
    /// Texts that a preview has made up.
    StandIns,
    /// Nothing, as in a case.
    #[default]
    Absent,
}

/// What the requests of a run's steps have in common.
#[derive(Clone, Default)]
pub(crate) struct Network {
    /// Whether only a `private` grant reaches an address that is not public, as under a policy.
    pub is_bounded: bool,
    /// The stack's declared secrets, by name.
    pub secrets: BTreeMap<String, SendableSecret>,
    pub values: SecretValues,
    pub services: Services,
    /// Whose stack it is, for a service.
    pub tenant: Option<String>,
}

impl HttpGrant {
    pub(super) fn allows(&self, method: &Method, url: &Url) -> bool {
        self.url.matches(url)
            && (self.methods.is_empty() || self.methods.contains(method))
            && (service::name_in(url).is_none() || self.names_services())
    }

    /// Whether a policy that has this entry allows a step to have `asked`.
    pub fn covers(&self, asked: &Self) -> bool {
        let covers_methods = self.methods.is_empty()
            || (!asked.methods.is_empty()
                && asked
                    .methods
                    .iter()
                    .all(|method| self.methods.contains(method)));
        self.url.covers(&asked.url)
            && covers_methods
            && (self.sensitive || !asked.sensitive)
            && (self.may_be_private() || !asked.may_be_private())
            && (self.names_services() || !asked.names_services())
    }

    /// Whether it reaches addresses that are not public. One that it spells out needs no `private`.
    pub fn may_be_private(&self) -> bool {
        self.private || self.url.spells_out_private_address()
    }

    /// The entry as it is written in TOML.
    pub fn written(&self) -> String {
        let url = json::quote(&self.url.to_string());
        let mut keys = Vec::new();
        if !self.methods.is_empty() {
            let methods: Vec<_> = self.methods.iter().map(Method::as_str).collect();
            keys.push(format!("methods = {methods:?}"));
        }
        keys.extend(self.sensitive.then(|| "sensitive = true".to_owned()));
        keys.extend(self.private.then(|| "private = true".to_owned()));
        if keys.is_empty() {
            url
        } else {
            format!("{{ url = {url}, {} }}", keys.join(", "))
        }
    }

    /// A wider wildcard, which is meant for the internet, does not reach the embedder's services.
    fn names_services(&self) -> bool {
        self.url.host_ending().ends_with(service::DOMAIN)
    }
}
