//! One tenant's directory, `DATA/NAME`. The operator puts in `token`, and a file for each secret
//! under `secrets/`. The service adds `plans/` and `state/`.

use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tfbox::{PlanStore, SecretStore};
use tokio::fs;
use tokio::io::AsyncWriteExt;

#[derive(Clone)]
pub struct Tenant {
    pub name: String,
    dir: PathBuf,
}

impl Tenant {
    pub async fn with_token(data: &Path, token: &str) -> io::Result<Option<Self>> {
        let mut tenants = fs::read_dir(data).await?;
        while let Some(entry) = tenants.next_entry().await? {
            let known = fs::read_to_string(entry.path().join("token"))
                .await
                .unwrap_or_default();
            // How long it takes to compare digests says nothing of the token.
            if !token.is_empty() && Sha256::digest(known.trim()) == Sha256::digest(token) {
                let name = entry.file_name().to_string_lossy().into_owned();
                return Ok(Some(Self {
                    name,
                    dir: entry.path(),
                }));
            }
        }
        Ok(None)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.dir.join("state")
    }

    /// Writes one of the files that belong to the plan `id`.
    pub async fn keep(&self, id: &str, kind: &str, content: &[u8]) -> io::Result<()> {
        let dir = self.dir.join("plans").join(id);
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&dir)
            .await?;
        let mut file = fs::File::create(dir.join(kind)).await?;
        file.write_all(content).await?;
        file.sync_all().await
    }

    pub async fn kept(&self, id: &str, kind: &str) -> io::Result<Option<Vec<u8>>> {
        if is_plain(id) {
            read(self.dir.join("plans").join(id).join(kind)).await
        } else {
            Ok(None)
        }
    }

    /// For a plan that [`kept`](Self::kept) has found.
    pub async fn forget(&self, id: &str) -> io::Result<()> {
        fs::remove_dir_all(self.dir.join("plans").join(id)).await
    }
}

impl SecretStore for Tenant {
    async fn get(&self, key: &str) -> io::Result<Option<String>> {
        let found = if is_plain(key) {
            read(self.dir.join("secrets").join(key)).await?
        } else {
            None
        };
        let text = found
            .map(String::from_utf8)
            .transpose()
            .map_err(io::Error::other)?;
        Ok(text.map(|it| it.trim_end().to_owned()))
    }
}

impl PlanStore for Tenant {
    async fn put(&self, id: &str, plan: Vec<u8>) -> io::Result<()> {
        self.keep(id, "plan", &plan).await
    }

    async fn get(&self, id: &str) -> io::Result<Option<Vec<u8>>> {
        self.kept(id, "plan").await
    }
}

/// The tenant chooses names, and none may lead to another directory.
fn is_plain(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
}

async fn read(path: PathBuf) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path).await {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
