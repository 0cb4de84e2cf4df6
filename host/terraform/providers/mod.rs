//! Providers for a run under a policy. Its `init` sees one directory, which holds just those that
//! were allowed.

mod cache;

use std::path::Path;

use cache::Wanted;

use super::cli::Cli;
use super::relay::Offered;
use crate::module::{LOCK_FILE, LockFile, Locked, Provider, Requirements};
use crate::os::disk;
use crate::report::Result;
use crate::{Error, Flavor};

impl Cli {
    /// Fills the cache with what it lacks, links each provider into `dir` as `-plugin-dir` expects,
    /// and lets the CLI run it. Returns where each package is.
    pub async fn offer(
        &mut self,
        required: &Requirements,
        upgrade: bool,
        dir: &Path,
    ) -> Result<Offered> {
        let mut offered = Offered::new();
        if required.is_empty() {
            return Ok(offered);
        }

        let lock_file = LockFile::read(&self.work_dir.module_dir, self.program.flavor)?;
        let mut packages = Vec::new();
        for (provider, constraints) in required {
            let constraints = constraints
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ");
            let wanted = match self
                .locked(&lock_file, provider)
                .await?
                .filter(|_| !upgrade)
            {
                Some(locked) => Wanted::Locked(&locked.version),
                None => Wanted::Newest {
                    constraints,
                    upgrade,
                },
            };
            let package = self.cached(provider, &wanted).await?;

            let parent = dir.join(provider.as_str()).join(&package.version);
            let link = parent.join(package.dir.file_name().unwrap_or_default());
            disk::create_private_dir(&parent)
                .and_then(|()| {
                    if link.is_symlink() {
                        Ok(())
                    } else {
                        std::os::unix::fs::symlink(&package.dir, &link)
                    }
                })
                .map_err(|cause| Error::file("create", &link, cause))?;
            if let Some(allowance) = &mut self.allowance {
                allowance.add_provider(&package.dir);
            }
            self.leases.extend(package.lease);
            offered.insert(provider.clone(), package.dir);
            packages.push((provider, package.hashes));
        }

        let verified: Vec<_> = packages
            .iter()
            .map(|(provider, hashes)| (*provider, &hashes[..]))
            .collect();
        if let Some(text) = lock_file.with_hashes(&verified) {
            let path = self.work_dir.module_dir.join(LOCK_FILE);
            disk::replace_entry(&path, text.as_bytes())
                .map_err(|cause| Error::file("write", &path, cause))?;
        }
        Ok(offered)
    }

    /// The entry whose version the CLI will take. From 1.10, OpenTofu falls back on the one that Terraform
    /// has written for a provider of HashiCorp's.
    async fn locked<'a>(
        &self,
        lock_file: &'a LockFile,
        provider: &Provider,
    ) -> Result<Option<&'a Locked>> {
        let own = lock_file.providers.get(provider);
        let [tofus, terraforms] = [Flavor::Tofu, Flavor::Terraform]
            .map(|flavor| Provider::implied(provider.r#type(), flavor));
        let carried = terraforms
            .filter(|_| self.program.flavor == Flavor::Tofu && tofus.as_ref() == Some(provider))
            .and_then(|terraforms| lock_file.providers.get(&terraforms));
        if own.is_none() && carried.is_some() && self.is_at_least((1, 10)).await? {
            return Ok(carried);
        }
        Ok(own)
    }
}
