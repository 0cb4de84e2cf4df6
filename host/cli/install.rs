//! `install`.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;
use tfbox::{Flavor, InstallOptions};

use crate::session::Session;
use crate::streams;

#[derive(clap::Args)]
pub struct InstallFlags {
    /// Such as 1.11.5, '~> 1.10' or latest [default: the newest that suits the stack]
    #[arg(id = "release", value_name = "VERSION")]
    version: Option<String>,
    /// Which one [default: the stack's, or else tofu]
    #[arg(long, value_parser = ["terraform", "tofu"], ignore_case = true)]
    cli: Option<String>,
    /// Download from here instead of from the publisher
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// Trust this armoured OpenPGP key instead of the publisher's; not relative to -C
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    key: Option<PathBuf>,
}

impl Session<'_> {
    pub async fn install(
        &self,
        InstallFlags {
            version,
            cli,
            mirror,
            key,
        }: InstallFlags,
    ) -> Result<()> {
        let mut options = InstallOptions::default();
        options.cli = cli.map(|name| {
            if name.eq_ignore_ascii_case("tofu") {
                Flavor::Tofu
            } else {
                Flavor::Terraform
            }
        });
        options.version = version;
        options.mirror = mirror;
        options.key = key;

        let installed = self
            .runtime()?
            .install(&self.stack()?.open()?, &options, self.control)
            .await?;

        if !installed.downloaded {
            self.report.pause();
            streams::stderr(&format!(
                "{} {} is installed already\n",
                installed.cli.name(),
                installed.version
            ));
        }
        self.report
            .result(&installed, || format!("{}\n", installed.path.display()));
        Ok(())
    }
}
