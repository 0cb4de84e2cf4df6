//! `CreateWorkspaceBlob`: the working directory as an encrypted archive, which never touches the disk.

use std::io;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::Secret;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sha2::{Digest, Sha256};

use super::runner::Runner;
use super::status::{Reply, unknown};
use super::wire;
use crate::Error;
use crate::os::disk;

const KEY_SECRET: &str = "tf-runner.cache-encryption";

/// The limit on the size of all files together. The reply must fit in one message anyway.
const MAX_BYTES: u64 = 512 << 20;

impl Runner {
    pub async fn create_blob(&mut self, request: wire::CreateBlob) -> Reply<wire::Blob> {
        self.session(&request.instance)?;
        let dir = self.checkout_in(&request.working_dir)?.source.dir.clone();

        let secret = self
            .cluster
            .read::<Secret>(&request.namespace, KEY_SECRET)
            .await?;
        let key = secret
            .get("token")
            .and_then(|token| UnboundKey::new(&AES_256_GCM, token.get(..32)?).ok());
        let key = key.ok_or_else(|| {
            unknown(format!(
                "the `token` of the Secret `{KEY_SECRET}` must have 32 bytes or more"
            ))
        })?;

        let seal = move || {
            let mut sealed = pack(&dir)?;
            let mut nonce = [0; NONCE_LEN];
            getrandom::fill(&mut nonce).map_err(io::Error::other)?;
            LessSafeKey::new(key)
                .seal_in_place_append_tag(
                    Nonce::assume_unique_for_key(nonce),
                    Aad::empty(),
                    &mut sealed,
                )
                .map_err(|_| io::Error::other("it cannot be encrypted"))?;
            io::Result::Ok([&nonce[..], &sealed].concat())
        };

        let blob = disk::off_executor(seal)
            .await?
            .map_err(|cause| Error::system("pack the directory", cause))?;

        Ok(wire::Blob {
            sha256: Sha256::digest(&blob).to_vec(),
            blob,
        })
    }
}

/// Archives the directory `top`. Links are not followed, since one may lead out of the run.
fn pack(top: &Path) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    archive.follow_symlinks(false);

    let mut pending = vec![PathBuf::new()];
    let mut bytes = 0;
    while let Some(dir) = pending.pop() {
        for entry in top.join(&dir).read_dir()? {
            let entry = entry?;
            let name = dir.join(entry.file_name());
            let metadata = entry.metadata()?;
            bytes += metadata.len();
            if bytes > MAX_BYTES {
                return Err(io::Error::other("it holds more than 512 MiB"));
            } else if metadata.is_dir() {
                pending.push(name);
            } else if metadata.is_file() || metadata.is_symlink() {
                archive.append_path_with_name(entry.path(), name)?;
            }
        }
    }

    archive.into_inner()?.finish()
}
