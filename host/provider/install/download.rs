//! Gets a provider's zip, with the hashes that its source vouches for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::platform;
use crate::http::{self, signature};
use crate::os::disk;
use crate::provider::{Source, failed};
use crate::report::Result;
use crate::terraform::cli_config::{CliConfig, Method};
use crate::{Error, Flavor};

const MAX_ZIP_BYTES: u64 = 1 << 30;
const MAX_DOCUMENT_BYTES: u64 = 4 << 20;

/// A zip, and hashes of which it must have one. There are none only for a file of the user's own.
type Fetched = (Vec<u8>, Vec<String>);

pub(super) fn file_name(source: &Source) -> String {
    let r#type = source.address.r#type();
    format!(
        "terraform-provider-{type}_{}_{}.zip",
        source.version,
        platform()
    )
}

/// Gets the zip by `method`; `None` if the provider is not there. For a directory, `file` is the
/// zip in it.
pub(super) async fn fetch(
    config: &CliConfig,
    method: &Method,
    source: &Source,
    file: Option<PathBuf>,
) -> Result<Option<Fetched>> {
    match method {
        Method::Directory(_) => {
            let Some(file) = file else {
                return Ok(None);
            };
            let zip = disk::read(&file, MAX_ZIP_BYTES)
                .map_err(|cause| Error::file("read", &file, cause))?;
            Ok(Some((zip, Vec::new())))
        }
        Method::Mirror(url) => from_mirror(config, url, source).await,
        Method::Registry => from_registry(config, source).await,
    }
}

async fn from_mirror(config: &CliConfig, base: &str, source: &Source) -> Result<Option<Fetched>> {
    #[derive(Deserialize)]
    struct Release {
        archives: BTreeMap<String, Archive>,
    }
    #[derive(Deserialize)]
    struct Archive {
        url: String,
        #[serde(default)]
        hashes: Vec<String>,
    }

    let url = secure(&format!(
        "{}/{}/{}.json",
        base.trim_end_matches('/'),
        source.address,
        source.version
    ))?;
    let release = document::<Release>(config, &url, config.token_for(http::host(&url))).await?;
    let Some(archive) = release.and_then(|mut release| release.archives.remove(&platform())) else {
        return Ok(None);
    };
    if archive.hashes.is_empty() {
        return Err(failed("it lists no hash for the package"));
    }

    let zip = http::download(
        &config.environment,
        &beside(&url, &archive.url)?,
        MAX_ZIP_BYTES,
    )
    .await?;
    Ok(Some((zip, archive.hashes)))
}

async fn from_registry(config: &CliConfig, source: &Source) -> Result<Option<Fetched>> {
    #[derive(Deserialize)]
    struct Release {
        filename: String,
        download_url: String,
        shasums_url: String,
        shasums_signature_url: String,
        signing_keys: Keys,
    }
    #[derive(Deserialize)]
    struct Keys {
        gpg_public_keys: Option<Vec<Key>>,
    }
    #[derive(Deserialize)]
    struct Key {
        ascii_armor: String,
    }

    let (host, name) = source.address.as_str().split_once('/').unwrap_or_default();
    let token = config.token_for(host);
    let base = registry_base(config, host, token.clone()).await?;
    let path = format!(
        "{}/{name}/{}/download/{}",
        base.path().trim_end_matches('/'),
        source.version,
        platform().replace('_', "/")
    );
    let url = beside(&base, &path)?;
    let Some(release) = document::<Release>(config, &url, token).await? else {
        return Ok(None);
    };

    let sums = http::download(
        &config.environment,
        &beside(&url, &release.shasums_url)?,
        MAX_DOCUMENT_BYTES,
    )
    .await?;
    let keys = release.signing_keys.gpg_public_keys.unwrap_or_default();
    if !keys.is_empty() {
        let address = beside(&url, &release.shasums_signature_url)?;
        let signed = http::download(&config.environment, &address, MAX_DOCUMENT_BYTES).await?;
        let is_signer = |key: &Key| signature::is_signed_by(&key.ascii_armor, &signed, &sums);
        if !keys.iter().any(is_signer) {
            return Err(failed(
                "its checksums are not signed by any of the publisher's keys",
            ));
        }
    } else if needs_key(config, host) {
        return Err(failed(format!("{host} lists no key for its publisher")));
    }
    let sum = signature::listed_sum(&sums, &release.filename)
        .ok_or_else(|| failed("its checksums do not list the package"))?;

    let zip = http::download(
        &config.environment,
        &beside(&url, &release.download_url)?,
        MAX_ZIP_BYTES,
    )
    .await?;
    Ok(Some((zip, vec![format!("zh:{sum}")])))
}

/// OpenTofu's own registry has no key for many publishers, and OpenTofu then relies on TLS alone.
fn needs_key(config: &CliConfig, host: &str) -> bool {
    host != Flavor::Tofu.registry()
        || config.environment.text("OPENTOFU_ENFORCE_GPG_VALIDATION") == Some("true")
}

/// The address of the host's `providers.v1` service, from the CLI's configuration or by discovery.
async fn registry_base(config: &CliConfig, host: &str, token: Option<String>) -> Result<Url> {
    #[derive(Deserialize)]
    struct Services {
        #[serde(rename = "providers.v1")]
        providers: String,
    }

    if let Some(base) = config.services.get(host) {
        return secure(base);
    }

    let url = secure(&format!("https://{host}/.well-known/terraform.json"))?;
    let services: Option<Services> = document(config, &url, token).await?;
    let services = services.ok_or_else(|| failed(format!("{host} is no registry")))?;
    beside(&url, &services.providers)
}

/// Gets a JSON document; `None` if the server answers 404.
async fn document<T: DeserializeOwned>(
    config: &CliConfig,
    url: &Url,
    token: Option<String>,
) -> Result<Option<T>> {
    let mut request = http::client(&config.environment, url)?.get(url.clone());
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }

    let response = http::send(request).await?;
    match response.status() {
        StatusCode::NOT_FOUND => Ok(None),
        StatusCode::OK => serde_json::from_slice(&http::body(response, MAX_DOCUMENT_BYTES).await?)
            .map_err(|_| {
                failed(format!(
                    "{} is not the document that was expected",
                    url.path()
                ))
            }),
        other => Err(failed(format!("{} answered {other}", http::host(url)))),
    }
}

/// Parses an address that must use TLS, unless it is a loopback one.
fn secure(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| http::may_follow(url, url));
    url.ok_or_else(|| failed("its address is not an https one"))
}

/// Resolves an address that the document at `base` names, if it is safe to follow.
fn beside(base: &Url, reference: &str) -> Result<Url> {
    let url = base
        .join(reference)
        .ok()
        .filter(|url| http::may_follow(base, url));
    url.ok_or_else(|| failed("it names an address that is not an https one"))
}
