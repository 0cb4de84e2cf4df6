//! Where each CLI's releases are, and whose key signs them.

use std::collections::BTreeMap;

use std::path::{Path, PathBuf};

use reqwest::Url;
use serde::Deserialize;

use crate::http::{self, signature};
use crate::os::{HostSettings, disk};
use crate::program::platform::platform;
use crate::program::release::Release;
use crate::report::Result;
use crate::{Error, ErrorKind, Flavor};

/// Each publisher's armoured key, with its pinned fingerprint.
const HASHICORP: (&str, &str) = (
    include_str!("hashicorp.asc"),
    "C874011F0AB405110D02105534365D9472D7468F",
);
const OPENTOFU: (&str, &str) = (
    include_str!("opentofu.asc"),
    "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80",
);

const MAX_INDEX_BYTES: u64 = 64 << 20;

pub(crate) struct Publisher {
    pub(super) host: HostSettings,
    pub(super) flavor: Flavor,
    index: Url,
    /// Each release has a directory here.
    pub(super) base: Url,
    /// The armoured public key that signs the checksums.
    pub(super) key: String,
}

/// The addresses of one release's files.
pub(super) struct ReleaseFiles {
    pub name: String,
    pub archive: Url,
    pub sums: Url,
    /// The addresses where the signature of the checksums may be. Any of them will do.
    pub signatures: Vec<Url>,
}

impl Publisher {
    /// What the caller does not give comes from the host's environment, which no stack sets.
    pub fn new(
        host: &HostSettings,
        flavor: Flavor,
        mirror: Option<&str>,
        key_file: Option<&Path>,
    ) -> Result<Self> {
        let variable = |what: &str| {
            let name = format!("TFBOX_{}_{what}", flavor.name().to_uppercase());
            Some(host.environment.non_empty(&name)?.to_str()?.to_owned())
        };
        let (index, base, (key, fingerprint)) = match flavor {
            Flavor::Terraform => (
                "https://releases.hashicorp.com/terraform/index.json",
                "https://releases.hashicorp.com/terraform/",
                HASHICORP,
            ),
            Flavor::Tofu => (
                "https://get.opentofu.org/tofu/api.json",
                "https://github.com/opentofu/opentofu/releases/download/",
                OPENTOFU,
            ),
        };

        let (index, base) = match mirror.map(str::to_owned).or_else(|| variable("MIRROR")) {
            Some(mirror) => {
                let base = format!("{}/", mirror.trim().trim_end_matches('/'));
                (
                    format!("{base}{}", index.rsplit('/').next().unwrap_or_default()),
                    base,
                )
            }
            None => (index.to_owned(), base.to_owned()),
        };
        let address = |text: &str| {
            Url::parse(text)
                .ok()
                .filter(|url| http::may_follow(url, url))
                .ok_or_else(|| Error::invalid("the mirror's address is not an https one"))
        };

        let key = match key_file
            .map(Path::to_owned)
            .or_else(|| variable("KEY").map(PathBuf::from))
        {
            Some(file) => read_key(&file)?,
            None if signature::fingerprint(key).as_deref() == Some(fingerprint) => key.to_owned(),
            None => {
                return Err(failed(
                    "the publisher's key in this tfbox is not the pinned one",
                ));
            }
        };

        Ok(Self {
            host: host.clone(),
            flavor,
            index: address(&index)?,
            base: address(&base)?,
            key,
        })
    }

    /// The releases that the index lists for this platform.
    pub(super) async fn releases(&self) -> Result<Vec<Release>> {
        #[derive(Deserialize)]
        struct Index<T> {
            versions: T,
        }
        #[derive(Deserialize)]
        struct TerraformRelease {
            #[serde(default)]
            builds: Vec<Build>,
        }
        #[derive(Deserialize)]
        struct Build {
            filename: String,
        }
        #[derive(Deserialize)]
        struct TofuRelease {
            id: String,
            files: Vec<String>,
        }

        let text = http::download(&self.host.environment, &self.index, MAX_INDEX_BYTES).await?;
        let listed: serde_json::Result<Vec<(String, Vec<String>)>> = match self.flavor {
            Flavor::Terraform => serde_json::from_slice(&text).map(
                |index: Index<BTreeMap<String, TerraformRelease>>| {
                    let releases = index.versions.into_iter();
                    releases
                        .map(|(id, release)| {
                            let files = release.builds.into_iter().map(|build| build.filename);
                            (id, files.collect())
                        })
                        .collect()
                },
            ),
            Flavor::Tofu => serde_json::from_slice(&text).map(|index: Index<Vec<TofuRelease>>| {
                let releases = index.versions.into_iter();
                releases
                    .map(|release| (release.id, release.files))
                    .collect()
            }),
        };
        let listed =
            listed.map_err(|_| failed(format!("{} is no index of releases", self.index.path())))?;

        let usable = |(id, files): (String, Vec<String>)| {
            Release::parse(&id).filter(|release| files.contains(&self.archive_name(release)))
        };
        Ok(listed.into_iter().filter_map(usable).collect())
    }

    pub(super) fn files(&self, release: &Release) -> ReleaseFiles {
        let (dir, endings): (_, &[_]) = match self.flavor {
            Flavor::Terraform => (release.to_string(), &[".72D7468F.sig", ".sig"]),
            // OpenTofu's `.sig` file is a cosign signature, not an OpenPGP one.
            Flavor::Tofu => (format!("v{release}"), &[".gpgsig"]),
        };
        let at = |name: &str| {
            self.base
                .join(&format!("{dir}/{name}"))
                .expect("a release's text is plain")
        };
        let name = self.archive_name(release);
        let sums = format!("{}_{release}_SHA256SUMS", self.flavor.name());
        ReleaseFiles {
            archive: at(&name),
            sums: at(&sums),
            signatures: endings
                .iter()
                .map(|ending| at(&format!("{sums}{ending}")))
                .collect(),
            name,
        }
    }

    fn archive_name(&self, release: &Release) -> String {
        let ending = if self.flavor == Flavor::Tofu {
            "tar.gz"
        } else {
            "zip"
        };
        format!("{}_{release}_{}.{ending}", self.flavor.name(), platform())
    }
}

/// Reads an armoured public key that stands in for the publisher's.
fn read_key(file: &Path) -> Result<String> {
    let key = disk::read_text(Path::new(""), &file.to_string_lossy())?;
    if signature::fingerprint(&key).is_none() {
        return Err(
            Error::invalid(format!("{} is no OpenPGP public key", file.display()))
                .with_help("export it with `gpg --armor --export`"),
        );
    }
    Ok(key)
}

pub(super) fn failed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Cli, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_are_the_pinned_ones_and_verify_a_real_release() {
        for (key, pinned) in [HASHICORP, OPENTOFU] {
            assert_eq!(signature::fingerprint(key).unwrap(), pinned);
        }
        let read = |name| {
            std::fs::read(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("tests/fixtures/hashicorp-release")
                    .join(name),
            )
            .unwrap()
        };
        let sums = read("SHA256SUMS");
        let signed = read("SHA256SUMS.sig");
        assert!(signature::is_signed_by(HASHICORP.0, &signed, &sums));
        assert!(
            !signature::is_signed_by(HASHICORP.0, &signed, &sums[1..])
                && !signature::is_signed_by(OPENTOFU.0, &signed, &sums)
        );
    }
}
