//! Components from OCI registries and https servers: fetched by digest, verified and kept.

mod artifact;
mod auth;
mod reference;
mod registry;
mod store;

use std::fmt;

pub(crate) use artifact::push;
pub(crate) use reference::{Reference, parse_digest};
use registry::Registry;
use reqwest::Url;

use crate::Event;
use crate::control::Reporter;
use crate::http::{self, failed};
use crate::os::{HostSettings, disk};
use crate::report::Result;
use crate::sandbox::MAX_COMPONENT_BYTES;

#[derive(Debug, Clone)]
pub(crate) enum Remote {
    Oci(Reference),
    Https { url: Url, sha256: Option<String> },
}

impl Remote {
    /// The error completes "the address ...", and never quotes it.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        if scheme.eq_ignore_ascii_case("oci") {
            return Reference::parse(rest).map(Self::Oci);
        }
        match Url::parse(text).ok().filter(|url| url.scheme() == "https") {
            None => Err("must be a path, `builtin:NAME`, or an `oci://` or `https://` address"),
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                Err("may not hold a user or a password")
            }
            Some(url) => Ok(Self::Https { url, sha256: None }),
        }
    }

    pub fn is_pinned(&self) -> bool {
        matches!(
            self,
            Self::Oci(Reference {
                digest: Some(_),
                ..
            }) | Self::Https {
                sha256: Some(_),
                ..
            }
        )
    }

    /// The line of a `[[step]]` that holds the digest.
    pub fn pin(&self) -> String {
        match self {
            Self::Oci(Reference { digest: None, .. }) => format!("use = \"{self}@sha256:DIGEST\""),
            Self::Oci(_) => format!("use = \"{self}\""),
            Self::Https { sha256, .. } => {
                format!("sha256 = \"{}\"", sha256.as_deref().unwrap_or("DIGEST"))
            }
        }
    }

    /// Returns the address with a digest. If it has none, the server is asked what it leads to now.
    pub async fn pinned(&self, host: &HostSettings, reporter: &Reporter) -> Result<Self> {
        Ok(match self {
            _ if self.is_pinned() => self.clone(),
            Self::Oci(reference) => {
                let manifest = Registry::new(&host.environment, reference, reporter)?
                    .manifest()
                    .await?;
                artifact::component_in(&manifest)?;
                Self::Oci(Reference {
                    digest: Some(store::put(host, &manifest, reporter)),
                    ..reference.clone()
                })
            }
            Self::Https { url, .. } => {
                let component = http::download(&host.environment, url, MAX_COMPONENT_BYTES).await?;
                if !component.starts_with(b"\0asm") {
                    return Err(
                        failed("what the server sends is not WebAssembly").with_help(
                            "give the address of the file itself, which must need no sign-in",
                        ),
                    );
                }
                Self::Https {
                    url: url.clone(),
                    sha256: Some(store::put(host, &component, reporter)),
                }
            }
        })
    }

    /// Returns the component. What is in the cache needs no network. `step` is only for messages.
    pub async fn fetch(
        &self,
        host: &HostSettings,
        step: &str,
        reporter: &Reporter,
    ) -> Result<Vec<u8>> {
        let announce = |server: &str| {
            reporter.emit(Event::StepDownloading {
                step: step.to_owned(),
                host: server.to_owned(),
            })
        };
        match self {
            Self::Https {
                url,
                sha256: Some(wanted),
            } => {
                let download = async {
                    announce(url.authority());
                    http::download(&host.environment, url, MAX_COMPONENT_BYTES).await
                };
                verified(host, wanted, download, reporter).await
            }
            Self::Oci(
                reference @ Reference {
                    digest: Some(wanted),
                    ..
                },
            ) => {
                // Both downloads share one login, and what is in the cache needs none.
                let mut opened = None;
                let manifest = async {
                    opened
                        .insert(Registry::new(&host.environment, reference, reporter)?)
                        .manifest()
                        .await
                };
                let layer =
                    artifact::component_in(&verified(host, wanted, manifest, reporter).await?)?;
                let download = async {
                    announce(&reference.registry);
                    let mut registry = match opened {
                        Some(registry) => registry,
                        None => Registry::new(&host.environment, reference, reporter)?,
                    };
                    registry.blob(&layer, MAX_COMPONENT_BYTES).await
                };
                verified(host, &layer, download, reporter).await
            }
            Self::Oci(_) | Self::Https { .. } => {
                let help = match self.pinned(host, reporter).await {
                    Ok(pinned) => format!("to pin what it holds now, write `{}`", pinned.pin()),
                    Err(cause) => format!(
                        "write `{}`; the digest could not be looked up: {cause}",
                        self.pin()
                    ),
                };
                Err(
                    failed("it is not pinned, so its code could change at any time")
                        .with_help(help),
                )
            }
        }
    }
}

/// Leaves out a URL's query, which may be a credential.
impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Oci(reference) => write!(f, "oci://{reference}"),
            Self::Https { url, .. } => write!(f, "https://{}{}", url.authority(), url.path()),
        }
    }
}

/// Returns the content with the digest `wanted`: from the cache, or else from `download`, which is
/// checked and then kept.
async fn verified(
    host: &HostSettings,
    wanted: &str,
    download: impl Future<Output = Result<Vec<u8>>>,
    reporter: &Reporter,
) -> Result<Vec<u8>> {
    if let Some(kept) = store::get(host, wanted) {
        return Ok(kept);
    }

    let content = download.await?;
    let sent = disk::digest(&content);
    if sent != wanted {
        return Err(failed(format!(
            "the server sent sha256:{sent}, and sha256:{wanted} is pinned"
        ))
        .with_help("ask its publisher why it changed; pin the new digest only if you trust it"));
    }

    store::put(host, &content, reporter);
    Ok(content)
}
