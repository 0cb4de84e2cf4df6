//! Mutual TLS, from the Secret that the controller issues for each namespace.

use std::error::Error as _;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tonic::transport::{self, Certificate, ServerTlsConfig};
use webpki::EndEntityCert;

use super::cluster::Data;
use crate::Error;
use crate::report::Result;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

pub(super) struct Identity {
    pub config: ServerTlsConfig,
    /// The name in the runner's certificate, which a client's must be for too. One authority signs
    /// the certificates of all namespaces, and one cannot be pinned, since controller 0.9 issues it
    /// anew.
    pub name: String,
}

impl Identity {
    /// `secret` has the authority's private key too, which goes no further than this.
    pub fn from_secret(mut secret: Data) -> Result<Self> {
        let problem = |what: String| Error::invalid(format!("the TLS Secret {what}"));
        let mut take = |key| {
            secret
                .remove(key)
                .ok_or_else(|| problem(format!("has no {key}")))
        };
        let authority = take("ca.crt")?;
        let certificate = take("tls.crt")?;
        let key = take("tls.key")?;

        let names = CertificateDer::from_pem_slice(&certificate).map(|der| names(&der));
        let names = names.unwrap_or_default();
        let name = names
            .iter()
            .find(|name| name.contains(".pod."))
            .or(names.first())
            .cloned();
        let name =
            name.ok_or_else(|| problem("has no certificate for a name in tls.crt".into()))?;

        let config = ServerTlsConfig::new()
            .identity(transport::Identity::from_pem(certificate, key))
            .client_ca_root(Certificate::from_pem(authority))
            .timeout(HANDSHAKE_TIME);
        Ok(Self { config, name })
    }
}

pub(super) fn names(certificate: &CertificateDer<'_>) -> Vec<String> {
    match EndEntityCert::try_from(certificate) {
        Ok(parsed) => parsed.valid_dns_names().map(str::to_owned).collect(),
        Err(_) => Vec::new(),
    }
}

pub(super) fn unfit(error: transport::Error) -> Error {
    let cause = error
        .source()
        .map_or_else(|| error.to_string(), ToString::to_string);
    Error::invalid(format!("the TLS Secret cannot be used: {cause}"))
}
