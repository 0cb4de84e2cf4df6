//! `REGISTRY/REPOSITORY[:TAG][@sha256:DIGEST]`.

use std::fmt;

use reqwest::Url;

#[derive(Debug, Clone)]
pub(crate) struct Reference {
    /// A host, and perhaps a port.
    pub registry: String,
    pub repository: String,
    pub tag: Option<String>,
    /// The manifest's digest, in hexadecimal. With one, the tag is only a comment.
    pub digest: Option<String>,
}

impl Reference {
    /// The error completes "the address ...".
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (registry, rest) = text
            .split_once('/')
            .ok_or("must name a registry and a repository, as in oci://ghcr.io/team/step")?;
        let is_host = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
        if !registry.chars().all(is_host) || Url::parse(&format!("https://{registry}")).is_err() {
            return Err(
                "must begin with a registry's host and port alone; credentials come from `docker login`",
            );
        }

        let (rest, digest) = rest
            .split_once('@')
            .map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let digest = digest.map(|digest| {
            parse_digest(digest).ok_or("must end in `@sha256:` and 64 hexadecimal digits")
        });
        let (repository, tag) = rest
            .split_once(':')
            .map_or((rest, None), |(name, tag)| (name, Some(tag)));

        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && !name.contains("..")
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if !repository.split('/').all(is_name)
            || repository.contains(|c: char| c.is_ascii_uppercase())
        {
            return Err(
                "must have a repository of lower-case letters, digits, `.`, `_`, `-` and `/`",
            );
        }
        if tag.is_some_and(|tag| !is_name(tag) || tag.len() > 128) {
            return Err("must have a tag of at most 128 letters, digits, `.`, `_` and `-`");
        }

        Ok(Self {
            registry: registry.to_ascii_lowercase(),
            repository: repository.to_owned(),
            tag: tag.map(str::to_owned),
            digest: digest.transpose()?,
        })
    }

    /// Docker Hub has three names: the one that people write, its API's, and that of its credentials.
    pub(super) fn is_docker_hub(&self) -> bool {
        matches!(
            &*self.registry,
            "docker.io" | "index.docker.io" | "registry-1.docker.io"
        )
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        if let Some(tag) = &self.tag {
            write!(f, ":{tag}")?;
        }
        if let Some(digest) = &self.digest {
            write!(f, "@sha256:{digest}")?;
        }
        Ok(())
    }
}

/// Reads 64 hexadecimal digits, which may follow `sha256:`.
pub(crate) fn parse_digest(text: &str) -> Option<String> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.strip_prefix("sha256:").unwrap_or(&text);
    (digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| digits.to_owned())
}
