//! Which servers' certificates are accepted: those that the CLIs would accept.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, and aws-lc is far slower to build"
)]
pub(super) fn client_config() -> Result<ClientConfig, Error> {
    // The provider is named, since an embedder's other crates may bring a second one.
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier {
        platform: Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?),
        is_root: |certificate| {
            rustls_native_certs::load_native_certs()
                .certs
                .contains(certificate)
        },
    };
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// The platform's verifier, which also lets a server present a certificate that is itself a trusted
/// root. `openssl req -x509` marks its certificates as authorities, and webpki refuses those for a server.
#[derive(Debug)]
struct Verifier {
    platform: Arc<dyn ServerCertVerifier>,
    is_root: fn(&CertificateDer<'_>) -> bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self
            .platform
            .verify_server_cert(certificate, intermediates, name, ocsp_response, now)
        {
            // webpki has checked the certificate's dates by then.
            Err(Error::InvalidCertificate(CertificateError::Other(cause)))
                if cause.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                if !(self.is_root)(certificate) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.platform
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.platform
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.platform.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rustls::RootCertStore;
    use rustls::client::WebPkiServerVerifier;
    use rustls::pki_types::pem::PemObject;

    use super::*;

    /// It is for `mirror.test`, and valid in 2027 alone.
    const SELF_SIGNED: &str = "\
-----BEGIN CERTIFICATE-----
MIIBmDCCAT+gAwIBAgIUfikBepJdT7xcMSn89iNw4iba/CYwCgYIKoZIzj0EAwIw
FjEUMBIGA1UEAwwLbWlycm9yLnRlc3QwHhcNMjcwMTAxMDU1OTE2WhcNMjcxMjMx
MDU1OTE2WjAWMRQwEgYDVQQDDAttaXJyb3IudGVzdDBZMBMGByqGSM49AgEGCCqG
SM49AwEHA0IABP4wFMwq+kdtLk789dOG1A3VfDUk8nxMJPaVBC55vzahJcyd3Ced
tNK0Wd9zD/++4bx/CFmeBT7B+LKf49NoaHijazBpMB0GA1UdDgQWBBSL9UeP24rm
nyHYT4gDMS/RPQRcJDAfBgNVHSMEGDAWgBSL9UeP24rmnyHYT4gDMS/RPQRcJDAP
BgNVHRMBAf8EBTADAQH/MBYGA1UdEQQPMA2CC21pcnJvci50ZXN0MAoGCCqGSM49
BAMCA0cAMEQCICHhwDKKfBT8Q9GlvdQbXf5kdqQtkGM+RW2g6wNrsPFiAiAEpADe
aKhYzHIosU9awXkfc3EKwRLQa1Sc0gTILK1Yuw==
-----END CERTIFICATE-----
";

    #[test]
    #[expect(deprecated, reason = "the client uses ring too")]
    fn a_self_signed_certificate_must_be_trusted_current_and_for_that_name() {
        let certificate = CertificateDer::from_pem_slice(SELF_SIGNED.as_bytes()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone()).unwrap();
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let platform = WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
            .build()
            .unwrap();

        let accepts = |is_root: fn(&CertificateDer<'_>) -> bool, name: &str, year: u64| {
            let verifier = Verifier {
                platform: platform.clone(),
                is_root,
            };
            let midyear = Duration::from_secs(((year - 1970) * 365 + 180) * 24 * 60 * 60);
            let (name, now) = (
                name.try_into().unwrap(),
                UnixTime::since_unix_epoch(midyear),
            );
            verifier
                .verify_server_cert(&certificate, &[], &name, &[], now)
                .is_ok()
        };
        assert!(accepts(|_| true, "mirror.test", 2027));
        assert!(!accepts(|_| false, "mirror.test", 2027));
        assert!(!accepts(|_| true, "other.test", 2027));
        assert!(!accepts(|_| true, "mirror.test", 2026));
        assert!(!accepts(|_| true, "mirror.test", 2028));
    }
}
