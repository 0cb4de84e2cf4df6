//! Installs a CLI on request.

use std::path::PathBuf;

use serde::Serialize;

use crate::control::Reporter;
use crate::program::{Publisher, VersionDemands};
use crate::report::Result;
use crate::run::CliSelector;
use crate::{Control, Flavor, Runtime, Stack};

/// Which CLI to install, and from where.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct InstallOptions {
    /// By default the one that the stack says, or else OpenTofu.
    pub cli: Option<Flavor>,
    /// As in a version file. By default the newest that suits the stack.
    pub version: Option<String>,
    /// In place of the publisher's servers, and of `TFBOX_TOFU_MIRROR` or `TFBOX_TERRAFORM_MIRROR`.
    pub mirror: Option<String>,
    /// An armoured OpenPGP key, in place of the publisher's, and of `TFBOX_TOFU_KEY` or `TFBOX_TERRAFORM_KEY`.
    pub key: Option<PathBuf>,
}

/// A CLI in the user's cache, where runs find it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Installed {
    /// Which CLI it is.
    pub cli: Flavor,
    /// Its version, such as `1.11.5`.
    pub version: String,
    /// The program.
    pub path: PathBuf,
    /// `false` if it was there already.
    pub downloaded: bool,
}

impl Runtime {
    /// Verifies the release's signature and then its checksum. This is the caller's own request, so
    /// neither a policy nor `TFBOX_OFFLINE` holds it back.
    pub async fn install(
        &self,
        stack: &Stack,
        options: &InstallOptions,
        control: &Control,
    ) -> Result<Installed> {
        let reporter = Reporter::new(control);
        let installing = async {
            // A stack that this host would not run gets no CLI either.
            stack.dirs(&self.host)?;

            let selector = CliSelector::for_stack(&self.host, stack).await?;
            let cli = options.cli.unwrap_or_else(|| selector.flavor_to_install());
            let wanted = match options.version.as_deref().map(str::trim) {
                None => selector.wanted(cli).await?,
                Some(text) => {
                    let needs_module = ["latest-allowed", "min-required"].contains(&text);
                    let mut wanted = if needs_module {
                        selector.wanted(cli).await?.without_choice()
                    } else {
                        VersionDemands::any(cli)
                    };
                    wanted.choose(text, "the request")?;
                    wanted
                }
            };

            let publisher = Publisher::new(
                &self.host,
                cli,
                options.mirror.as_deref(),
                options.key.as_deref(),
            )?;
            let (program, release, downloaded) =
                publisher.install(&wanted, true, &reporter).await?;
            Ok(Installed {
                cli,
                version: release.to_string(),
                path: program.path,
                downloaded,
            })
        };
        reporter.clean(installing.await)
    }
}
