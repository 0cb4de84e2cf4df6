//! Pinned CLIs, providers and servers from conda-forge, kept in `target/tools`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{is_on_path, stdout, target_dir};

/// One conda prefix.
pub struct Set {
    name: &'static str,
    packages: &'static [&'static str],
    /// Go programs need nothing else.
    with_dependencies: bool,
}

pub const CLIS: Set = Set {
    name: "clis",
    packages: &[
        "terraform=1.15.5",
        "opentofu=1.11.5",
        "terraform-provider-random=3.7.2",
        "terraform-provider-local=2.5.3",
        "terraform-provider-tls=4.1.0",
    ],
    with_dependencies: false,
};

const OTHERS: [Set; 5] = [
    Set {
        name: "legacy",
        packages: &["terraform=0.11.14", "terraform-provider-null=2.1.2"],
        with_dependencies: false,
    },
    Set { name: "peers", packages: &["conftest=0.68.0", "age=1.3.1"], with_dependencies: false },
    Set {
        name: "oldest",
        packages: &["terraform=1.5.7", "opentofu=1.9.1"],
        with_dependencies: false,
    },
    Set {
        name: "kubernetes",
        packages: &["kubernetes-server=1.34.3", "etcd=3.4.16"],
        with_dependencies: false,
    },
    Set {
        name: "servers",
        packages: &["moto=5.1.22", "postgresql=18.6", "jsonschema", "pyyaml"],
        with_dependencies: true,
    },
];

fn dir() -> PathBuf {
    target_dir().join("tools")
}

/// Installs all that the tests use, and returns the directory that holds it.
pub fn install_all() -> Result<PathBuf> {
    link_mirror(&CLIS.install()?)?;
    OTHERS.iter().try_for_each(|set| set.install().map(drop))?;
    Ok(dir())
}

impl Set {
    /// Returns the prefix.
    pub fn install(&self) -> Result<PathBuf> {
        let prefix = dir().join(self.name);
        // A prefix holds its own path, so one that was moved is made again.
        let (stamp, wanted) = (
            prefix.join(".installed"),
            format!("{} {}", prefix.display(), self.packages.join(" ")),
        );
        if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
            return Ok(prefix);
        }
        let installer = ["micromamba", "mamba", "conda"].into_iter().find(|name| is_on_path(name));
        let mut create =
            Command::new(installer.context("none of micromamba, mamba and conda is on PATH")?);
        eprintln!("installing {}", self.packages.join(" "));
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        create
            .args([
                "create",
                "--yes",
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(&prefix);
        stdout(create.args((!self.with_dependencies).then_some("--no-deps")).args(self.packages))?;
        fs::write(stamp, wanted)?;
        Ok(prefix)
    }
}

/// `hashicorp/random` means another host in each CLI, and they follow a link only at the leaf.
fn link_mirror(prefix: &Path) -> Result<()> {
    let (source, mirror) = (prefix.join("plugins/registry.terraform.io"), dir().join("mirror"));
    let mut leaves = vec![source.clone()];
    for _ in ["namespace", "type", "version", "platform"] {
        let entries = leaves.iter().map(fs::read_dir).collect::<Result<Vec<_>, _>>()?;
        leaves = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    }
    for leaf in leaves {
        for host in ["registry.terraform.io", "registry.opentofu.org"] {
            let link = mirror.join(host).join(leaf.strip_prefix(&source)?);
            if fs::read_link(&link).ok().as_ref() != Some(&leaf) {
                fs::create_dir_all(link.parent().unwrap_or(&mirror))?;
                let _ = fs::remove_file(&link);
                symlink(&leaf, link)?;
            }
        }
    }
    Ok(())
}
