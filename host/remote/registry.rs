//! The OCI distribution protocol, for one repository.
//!
//! It is spoken here, and not by an OCI library, so that each redirect is followed by hand: reqwest
//! restores `Authorization` after a second hop, which would hand the token to another host.

use std::collections::HashMap;

use bytes::Bytes;
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE,
};
use reqwest::{Client, Method, Response, StatusCode, Url};
use serde_json::Value;

use super::Reference;
use super::auth::Login;
use crate::control::Reporter;
use crate::http::{self, failed};
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::secret::Secrets;

pub(super) const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const BLOB_TYPE: &str = "application/octet-stream";

/// The size of manifest that registries themselves must accept.
const MAX_MANIFEST_BYTES: u64 = 4 << 20;

/// A gateway may ask who is calling, and then the registry behind it.
const MAX_CHALLENGES: usize = 3;

/// An index is asked for too, so that one can be named in an error instead of being "not found".
const ACCEPTED: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
                        application/vnd.docker.distribution.manifest.v2+json";

pub(super) struct Registry<'a> {
    environment: &'a Environment,
    reference: &'a Reference,
    secrets: Secrets,
    client: Client,
    /// Ends in `/v2/REPOSITORY/`.
    base: Url,
    scope: String,
    /// Whether `base` is known to have the right scheme.
    has_answered: bool,
    /// What has answered each server's challenge.
    authorizations: HashMap<String, HeaderValue>,
}

impl<'a> Registry<'a> {
    pub fn new(
        environment: &'a Environment,
        reference: &'a Reference,
        reporter: &Reporter,
    ) -> Result<Self> {
        let (host, repository) = match &reference.repository {
            name if !reference.is_docker_hub() => (&*reference.registry, name.clone()),
            name if name.contains('/') => ("registry-1.docker.io", name.clone()),
            name => ("registry-1.docker.io", format!("library/{name}")),
        };
        let base = Url::parse(&format!("https://{host}/v2/{repository}/"))
            .map_err(|cause| failed(cause.to_string()))?;
        Ok(Self {
            environment,
            reference,
            secrets: reporter.secrets.clone(),
            client: http::client(environment, &base)?,
            base,
            scope: format!("repository:{repository}:pull"),
            has_answered: false,
            authorizations: HashMap::new(),
        })
    }

    pub async fn manifest(&mut self) -> Result<Vec<u8>> {
        let name = match (&self.reference.digest, &self.reference.tag) {
            (Some(digest), _) => format!("sha256:{digest}"),
            (None, tag) => tag.clone().unwrap_or("latest".to_owned()),
        };
        let response = self
            .ask(Method::GET, &format!("manifests/{name}"), None)
            .await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Err(failed(format!("the registry has no manifest {name} there")).with_help(
                "check the address; the digest is the manifest's, which `tfbox step push` prints",
            ));
        }
        http::body(self.accepted(response).await?, MAX_MANIFEST_BYTES).await
    }

    pub async fn blob(&mut self, digest: &str, limit: u64) -> Result<Vec<u8>> {
        let response = self
            .ask(Method::GET, &format!("blobs/sha256:{digest}"), None)
            .await?;
        http::body(self.accepted(response).await?, limit).await
    }

    /// Uploads `blobs`, and then the manifest that names them.
    pub async fn push(mut self, blobs: [Bytes; 2], manifest: Bytes, tag: &str) -> Result<()> {
        self.scope += ",push";
        for blob in blobs {
            self.upload(blob).await?;
        }
        let stored = self
            .ask(
                Method::PUT,
                &format!("manifests/{tag}"),
                Some((MANIFEST_TYPE, manifest)),
            )
            .await?;
        self.accepted(stored).await.map(drop)
    }

    /// Uploads `blob`, unless the registry has it already.
    async fn upload(&mut self, blob: Bytes) -> Result<()> {
        let digest = format!("sha256:{}", disk::digest(&blob));
        let present = self
            .ask(Method::HEAD, &format!("blobs/{digest}"), None)
            .await?
            .status()
            .is_success();
        if present {
            return Ok(());
        }

        let empty = Some((BLOB_TYPE, Bytes::new()));
        let begun = self.ask(Method::POST, "blobs/uploads/", empty).await?;
        let begun = self.accepted(begun).await?;
        let mut location = http::location(&begun)
            .filter(|url| http::may_follow(&self.base, url))
            .ok_or_else(|| failed("the registry names no place with TLS to upload to"))?;
        location.query_pairs_mut().append_pair("digest", &digest);

        let stored = self
            .ask(Method::PUT, location.as_str(), Some((BLOB_TYPE, blob)))
            .await?;
        self.accepted(stored).await.map(drop)
    }

    /// Sends a request, and once more with credentials if the registry asks for them, or a server that
    /// it redirects to. Each gets only those that Docker has for it, which are looked up only then.
    async fn ask(
        &mut self,
        method: Method,
        path: &str,
        body: Option<(&str, Bytes)>,
    ) -> Result<Response> {
        let mut response = match self.send(&method, path, &body).await {
            Err(error) if !self.has_answered && http::is_loopback(&self.base) => {
                // As for Docker, a registry on this machine need not have TLS.
                let _ = self.base.set_scheme("http");
                match self.send(&method, path, &body).await {
                    // The registry has TLS after all, so the first error is the one to report.
                    Ok(plain) if plain.status() == StatusCode::BAD_REQUEST => return Err(error),
                    sent => sent?,
                }
            }
            sent => sent?,
        };
        self.has_answered = true;

        let mut answered = Vec::new();
        // A registry must not be able to spend the user's login elsewhere on anything else.
        let own = self.base.origin();
        let is_as_asked =
            |url: &Url| url.origin() == own || (method.is_safe() && url.path().ends_with(path));
        while response.status() == StatusCode::UNAUTHORIZED
            && is_as_asked(response.url())
            && answered.len() < MAX_CHALLENGES
        {
            let url = response.url().clone();
            let login = self.answer(&response).await?;
            answered.push(url.origin());

            response = self.send(&method, url.as_str(), &body).await?;
            let is_refused = matches!(
                response.status(),
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
            );
            if is_refused && answered.contains(&response.url().origin()) {
                return Err(login.refused(&complaint(response).await));
            }
        }
        Ok(response)
    }

    /// Keeps the answer to the challenge in `response`, for the server that has made it.
    async fn answer(&mut self, response: &Response) -> Result<Login> {
        let url = response.url();
        let server = if url.origin() == self.base.origin() {
            self.reference.clone()
        } else {
            Reference {
                registry: http::host(url).to_owned(),
                ..self.reference.clone()
            }
        };
        let challenges = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let challenges: Vec<_> = challenges.filter_map(|value| value.to_str().ok()).collect();

        let login = Login::find(self.environment, &server, &self.secrets).await?;
        let authorization = login
            .answer(&self.client, url, &challenges.join(", "), &self.scope)
            .await?;
        self.authorizations
            .insert(url.origin().ascii_serialization(), authorization);
        Ok(login)
    }

    async fn send(
        &self,
        method: &Method,
        path: &str,
        body: &Option<(&str, Bytes)>,
    ) -> Result<Response> {
        let url = self
            .base
            .join(path)
            .map_err(|cause| failed(cause.to_string()))?;
        let authorization = self.authorizations.get(&url.origin().ascii_serialization());

        let mut request = self
            .client
            .request(method.clone(), url)
            .header(ACCEPT, ACCEPTED);
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some((media_type, content)) = body {
            request = request
                .header(CONTENT_TYPE, *media_type)
                .header(CONTENT_LENGTH, content.len())
                .body(content.clone());
        }
        http::send(request).await
    }

    /// Returns a successful response, and turns any other into an error.
    async fn accepted(&self, response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(failed(format!(
            "{} answered {status}{}",
            self.reference.registry,
            complaint(response).await
        )))
    }
}

/// The registry's own reason, after a colon, if it gives one.
async fn complaint(response: Response) -> String {
    let body = http::body(response, 64 << 10).await.unwrap_or_default();
    let document: Value = serde_json::from_slice(&body).unwrap_or_default();
    document["errors"][0]["message"]
        .as_str()
        .map(|message| format!(": {message}"))
        .unwrap_or_default()
}
