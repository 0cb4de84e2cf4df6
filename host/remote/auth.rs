//! Answers a registry's challenge, with the credentials that Docker would use.

use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use reqwest::header::HeaderValue;
use reqwest::{Client, StatusCode, Url};
use serde::Deserialize;
use serde_json::Value;

use super::Reference;
use crate::Error;
use crate::http::{self, failed};
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::secret::Secrets;

const MAX_TOKEN_BYTES: u64 = 1 << 20;

/// A helper may ask for a passphrase.
const MAX_HELPER_TIME: Duration = Duration::from_secs(300);

/// Who tfbox is to one registry.
pub(super) struct Login {
    registry: String,
    /// The credential, or the reason why there is none.
    credential: Result<DockerCredential, String>,
    secrets: Secrets,
}

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
}

impl Login {
    /// Looks up the credential, which may run a helper. It joins `secrets`, since a server can echo
    /// it.
    pub async fn find(
        environment: &Environment,
        reference: &Reference,
        secrets: &Secrets,
    ) -> Result<Self> {
        let registry = reference.registry.clone();
        let key = if reference.is_docker_hub() {
            "https://index.docker.io/v1/".to_owned()
        } else {
            registry.clone()
        };
        let environment = environment.clone();
        let finding = tokio::task::spawn_blocking(move || look_up(&environment, &key));
        let credential = match tokio::time::timeout(MAX_HELPER_TIME, finding).await {
            Ok(Ok(credential)) => credential,
            _ => Err("Docker's credential helper did not answer".to_owned()),
        };
        if let Ok(
            DockerCredential::UsernamePassword(_, secret) | DockerCredential::IdentityToken(secret),
        ) = &credential
        {
            secrets.add_text(secret)?;
        }
        Ok(Self {
            registry,
            credential,
            secrets: secrets.clone(),
        })
    }

    /// The error for a registry that refuses this login. `complaint` follows the message.
    pub fn refused(&self, complaint: &str) -> Error {
        let message = match &self.credential {
            Ok(_) => format!(
                "{} refused the credentials, or they do not reach that repository",
                self.registry
            ),
            Err(reason) => format!("{} wants credentials, and {reason}", self.registry),
        };
        failed(message + complaint).with_help(format!("run `docker login {}`", self.registry))
    }

    /// Returns the `Authorization` that answers `challenge`, which came from `origin`.
    pub async fn answer(
        &self,
        client: &Client,
        origin: &Url,
        challenge: &str,
        scope: &str,
    ) -> Result<HeaderValue> {
        let challenges = http_auth::parse_challenges(challenge).unwrap_or_default();
        let offered = |scheme: &str| {
            challenges
                .iter()
                .find(|challenge| challenge.scheme.eq_ignore_ascii_case(scheme))
        };
        if offered("bearer").or(offered("basic")).is_none() {
            return Err(failed(format!(
                "{} asks for credentials in a way that tfbox does not know",
                self.registry
            )));
        }

        let text = match (offered("bearer"), &self.credential) {
            (Some(bearer), _) => {
                let parameter = |name: &str| {
                    bearer
                        .params
                        .iter()
                        .find(|(key, _)| key.eq_ignore_ascii_case(name))
                        .map(|(_, value)| value.to_unescaped())
                        .unwrap_or_default()
                };
                let realm = Url::parse(&parameter("realm"))
                    .ok()
                    .filter(|realm| http::may_follow(origin, realm));
                let realm = realm.ok_or_else(|| {
                    failed(format!("{} names no token server with TLS", self.registry))
                })?;
                // Behind a gateway, the repository may have another name.
                let asked = parameter("scope");
                let is_renamed = !asked.is_empty()
                    && asked.rsplit_once(':').map(|it| it.0)
                        != scope.rsplit_once(':').map(|it| it.0);
                let scope = if is_renamed { &asked } else { scope };
                format!(
                    "Bearer {}",
                    self.token(client, realm, &parameter("service"), scope)
                        .await?
                )
            }
            (None, Ok(DockerCredential::UsernamePassword(user, password))) => {
                let encoded = STANDARD.encode(format!("{user}:{password}"));
                self.secrets.add_text(&encoded)?;
                format!("Basic {encoded}")
            }
            (None, _) => return Err(self.refused("")),
        };

        let mut header =
            HeaderValue::try_from(text).map_err(|_| failed("the registry's token is not text"))?;
        header.set_sensitive(true);
        Ok(header)
    }

    async fn token(
        &self,
        client: &Client,
        realm: Url,
        service: &str,
        scope: &str,
    ) -> Result<String> {
        let wanted = [("service", service), ("scope", scope)];
        let request = match &self.credential {
            Ok(DockerCredential::IdentityToken(token)) => {
                let grant = [
                    ("grant_type", "refresh_token"),
                    ("client_id", "tfbox"),
                    ("refresh_token", token),
                ];
                client.post(realm).form(&[&wanted[..], &grant].concat())
            }
            Ok(DockerCredential::UsernamePassword(user, password)) => client
                .get(realm)
                .query(&wanted)
                .basic_auth(user, Some(password)),
            Err(_) => client.get(realm).query(&wanted),
        };

        let response = http::send(request).await?;
        match response.status() {
            StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return Err(self.refused(""));
            }
            status if !status.is_success() => {
                return Err(failed(format!("the token server answered {status}")));
            }
            _ => {}
        }

        let given =
            serde_json::from_slice::<Token>(&http::body(response, MAX_TOKEN_BYTES).await?).ok();
        let token = given
            .and_then(|given| {
                given
                    .token
                    .into_iter()
                    .chain(given.access_token)
                    .find(|token| !token.is_empty())
            })
            .ok_or_else(|| failed("the token server sent no token"))?;
        self.secrets.add_text(&token)?;
        Ok(token)
    }
}

/// Finds Docker's credential for `registry`. The error completes "... wants credentials, and".
fn look_up(environment: &Environment, registry: &str) -> Result<DockerCredential, String> {
    let dir = environment
        .get("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| environment.in_home(".docker"));
    let text = dir
        .and_then(|dir| disk::read_text(&dir, "config.json").ok())
        .ok_or("Docker's config.json is missing or cannot be read")?;
    let mut config: serde_json::Map<_, _> =
        serde_json::from_str(&text).map_err(|_| "Docker's config.json is not valid")?;

    // To Docker an empty string is no value, and a store replaces what the file itself holds.
    config.retain(|_, value| value != "");
    if config.contains_key("credsStore") {
        config.remove("auths");
    }
    if let Some(auths) = config.get_mut("auths").and_then(Value::as_object_mut) {
        for entry in auths.values_mut().filter_map(Value::as_object_mut) {
            entry.retain(|_, value| value != "");
        }
    }

    match docker_credential::get_credential_from_reader(
        Value::from(config).to_string().as_bytes(),
        registry,
    ) {
        Ok(DockerCredential::UsernamePassword(_, secret)) if secret.is_empty() => {
            Err("Docker has none for it".to_owned())
        }
        Ok(credential) => Ok(credential),
        // What a helper printed may hold the credential.
        Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
            Err(format!("{helper} gave none"))
        }
        Err(CredentialRetrievalError::NoCredentialConfigured) => {
            Err("Docker has none for it".to_owned())
        }
        Err(other) => Err(format!(
            "Docker's cannot be had: {}",
            other.to_string().to_lowercase()
        )),
    }
}
