//! Pinned CLIs, providers, toolchains and servers, kept in `target/tools`.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::paths::{root, target_dir};
use crate::process::{cargo, is_on_path, stdout};

/// Conda packages that are installed into one prefix.
pub struct PackageSet {
    name: &'static str,
    packages: &'static [&'static str],
    /// Whether to install the packages' dependencies. Go programs need none.
    with_dependencies: bool,
}

pub const CLIS: PackageSet = PackageSet {
    name: "clis",
    packages: &[
        "terraform=1.15.5",
        "opentofu=1.11.5",
        "terraform-provider-random=3.7.2",
        "terraform-provider-local=2.5.3",
        "terraform-provider-tls=4.1.0",
        "terraform-provider-time=0.13.1",
        "terraform-provider-null=3.2.4",
        "terraform-provider-restapi=3.0.0",
    ],
    with_dependencies: false,
};

const OLD_SDK: PackageSet = PackageSet {
    name: "old-sdk",
    packages: &[
        "terraform-provider-null=2.1.2",
        "terraform-provider-random=2.2.1",
        "terraform-provider-local=1.4.0",
        "terraform-provider-tls=2.2.0",
    ],
    with_dependencies: false,
};

const OTHERS: [PackageSet; 6] = [
    PackageSet {
        name: "hooks",
        packages: &["tflint=0.62.1", "gitea=1.25.5", "vault=2.0.1"],
        with_dependencies: false,
    },
    PackageSet {
        name: "legacy",
        packages: &["terraform=0.11.14", "terraform-provider-null=2.1.2"],
        with_dependencies: false,
    },
    PackageSet {
        name: "peers",
        packages: &[
            "conftest=0.68.0",
            "age=1.3.1",
            "oras=1.2.3",
            "grpcurl",
            "tini=0.19.0",
        ],
        with_dependencies: false,
    },
    PackageSet {
        name: "oldest",
        packages: &["terraform=1.5.7", "opentofu=1.9.1"],
        with_dependencies: false,
    },
    PackageSet {
        name: "kubernetes",
        packages: &["kubernetes-server=1.34.3", "etcd=3.4.16"],
        with_dependencies: false,
    },
    PackageSet {
        name: "servers",
        packages: &[
            "moto=5.1.22",
            "postgresql=18.6",
            "jsonschema",
            "pyyaml",
            "bcrypt",
            "bubblewrap",
            "gnupg",
        ],
        with_dependencies: true,
    },
];

pub const TERRAGRUNT: PackageSet = PackageSet {
    name: "terragrunt",
    packages: &["terragrunt=1.0.6"],
    with_dependencies: false,
};

const AWS: PackageSet = PackageSet {
    name: "aws",
    packages: &["terraform-provider-aws=6.46.0"],
    with_dependencies: false,
};

/// It runs any program while planning, which is how a stranger's module looks around.
const EXTERNAL: PackageSet = PackageSet {
    name: "external",
    packages: &["terraform-provider-external=2.3.5"],
    with_dependencies: false,
};

const LANGUAGES: PackageSet = PackageSet {
    name: "languages",
    packages: &["python=3.12", "pip", "nodejs=22"],
    with_dependencies: true,
};

pub const LINTERS: PackageSet = PackageSet {
    name: "linters",
    packages: &[
        "cargo-deny=0.19.0",
        "shellcheck=0.11.0",
        "ruff=0.16.9",
        "mypy=2.3.0",
        "biome=2.4.10",
        "typescript=5.9.3",
    ],
    with_dependencies: true,
};

fn dir() -> PathBuf {
    target_dir().join("tools")
}

/// Installs all that the tests use, and returns the directory that holds it.
pub fn install_all() -> Result<PathBuf> {
    link_mirror(&CLIS.install()?)?;
    add_to_mirror(&OLD_SDK.install()?)?;
    link_mirror(&AWS.install()?)?;
    link_mirror(&EXTERNAL.install()?)?;
    for set in OTHERS.iter().chain([&TERRAGRUNT]) {
        set.install()?;
    }
    Ok(dir())
}

/// Installs what a new Python and a new JavaScript project pin, and returns a `PATH` that has it.
pub fn install_toolchains() -> Result<OsString> {
    let bin = LANGUAGES.install()?.join("bin");
    let templates = root().join("sdk/templates");
    let path = env::join_paths(
        [bin.clone()]
            .into_iter()
            .chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())),
    )?;

    let requirements = templates.join("python/requirements.txt");
    let python = install_once("python", &fs::read_to_string(&requirements)?, |prefix| {
        stdout(
            Command::new(bin.join("python3"))
                .args(["-m", "venv"])
                .arg(prefix),
        )?;
        stdout(
            Command::new(prefix.join("bin/pip"))
                .args(["install", "-r"])
                .arg(&requirements),
        )
    })?;

    let js = install_once(
        "js",
        &fs::read_to_string(templates.join("js/package-lock.json"))?,
        |prefix| {
            fs::create_dir_all(prefix)?;
            for file in ["package.json", "package-lock.json"] {
                fs::copy(templates.join("js").join(file), prefix.join(file))?;
            }
            stdout(
                Command::new(bin.join("npm"))
                    .arg("ci")
                    .current_dir(prefix)
                    .env("PATH", &path),
            )
        },
    )?;

    Ok(env::join_paths(
        [python.join("bin"), js.join("node_modules/.bin")]
            .into_iter()
            .chain(env::split_paths(&path)),
    )?)
}

/// Installs zig and the cargo subcommand that uses it, and returns the directory of their programs.
pub fn install_zig() -> Result<PathBuf> {
    const PACKAGES: [&str; 2] = ["ziglang==0.15.2", "cargo-zigbuild==0.24.1"];
    let python = LANGUAGES.install()?.join("bin/python3");
    let prefix = install_once("zig", &PACKAGES.join(" "), |prefix| {
        stdout(Command::new(python).args(["-m", "venv"]).arg(prefix))?;
        stdout(
            Command::new(prefix.join("bin/pip"))
                .arg("install")
                .args(PACKAGES),
        )
    })?;
    Ok(prefix.join("bin"))
}

/// Builds libFuzzer, from the crate that carries its source, and returns the library.
pub fn install_libfuzzer() -> Result<PathBuf> {
    const MANIFEST: &str = "[package]\nname = \"carrier\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n\
                            [dependencies]\nlibfuzzer-sys = \"=0.4.13\"\n[workspace]\n";
    let prefix = install_once("libfuzzer", MANIFEST, |prefix| {
        fs::create_dir_all(prefix)?;
        fs::write(prefix.join("Cargo.toml"), MANIFEST)?;
        fs::write(prefix.join("lib.rs"), "")?;
        stdout(
            cargo()
                .args(["build", "--release", "--target-dir", "."])
                .current_dir(prefix),
        )?;
        let copy = "cp release/build/libfuzzer-sys-*/out/libfuzzer.a .";
        stdout(Command::new("sh").args(["-c", copy]).current_dir(prefix))
    })?;
    Ok(prefix.join("libfuzzer.a"))
}

/// Returns the program: the one on `PATH`, or Debian's, which is unpacked so that no service starts.
pub fn install_registry() -> Result<PathBuf> {
    const NAME: &str = "docker-registry";
    if is_on_path(NAME) {
        return Ok(NAME.into());
    }
    let prefix = install_once("registry", NAME, |prefix| {
        // With lists of its own, apt needs no privileges.
        fs::create_dir_all(prefix.join("lists/partial"))?;
        let options = ["Dir::State::Lists=lists", "Dir::Cache=."]
            .map(|option| option.replace('=', &format!("={}/", prefix.display())));
        let apt = |args: &[&str]| {
            stdout(
                Command::new("apt-get")
                    .args(options.iter().flat_map(|option| ["-o", option]))
                    .args(args)
                    .current_dir(prefix),
            )
        };
        apt(&["update"])?;
        apt(&["download", NAME])?;
        stdout(
            Command::new("sh")
                .args(["-c", "dpkg-deb --extract ./*.deb ."])
                .current_dir(prefix),
        )
    })?;
    Ok(prefix.join("usr/bin").join(NAME))
}

/// Calls `install` with a prefix that does not exist, unless that holds `wanted` already.
fn install_once(
    name: &str,
    wanted: &str,
    install: impl FnOnce(&Path) -> Result<String>,
) -> Result<PathBuf> {
    let prefix = dir().join(name);
    // A prefix holds its own path, so one that was moved is made again.
    let stamp = prefix.join(".installed");
    let wanted = format!("{} {wanted}", prefix.display());
    if !fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        eprintln!("installing {}", prefix.display());
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        install(&prefix)?;
        fs::write(stamp, wanted)?;
    }
    Ok(prefix)
}

impl PackageSet {
    /// Installs the packages unless they are there already, and returns the prefix.
    pub fn install(&self) -> Result<PathBuf> {
        install_once(self.name, &self.packages.join(" "), |prefix| {
            self.create(prefix)
        })
    }

    fn create(&self, prefix: &Path) -> Result<String> {
        let installer = ["micromamba", "mamba", "conda"]
            .into_iter()
            .find(|name| is_on_path(name));
        let mut create =
            Command::new(installer.context("none of micromamba, mamba and conda is on PATH")?);
        create
            .args([
                "create",
                "--yes",
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(prefix);
        stdout(
            create
                .args((!self.with_dependencies).then_some("--no-deps"))
                .args(self.packages),
        )
    }
}

/// Links each provider into the mirror under both registries. `hashicorp/random` means another host
/// in each CLI, and they follow a link only at the leaf.
fn link_mirror(prefix: &Path) -> Result<()> {
    let source = prefix.join("plugins/registry.terraform.io");
    let mirror = dir().join("mirror");
    let mut leaves = vec![source.clone()];
    for _ in ["namespace", "type", "version", "platform"] {
        let entries = leaves
            .iter()
            .map(fs::read_dir)
            .collect::<Result<Vec<_>, _>>()?;
        leaves = entries
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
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

/// Providers on the old SDK come as bare programs, such as `terraform-provider-null_v2.1.2_x4`.
fn add_to_mirror(prefix: &Path) -> Result<()> {
    let platform = if cfg!(target_arch = "aarch64") {
        "linux_arm64"
    } else {
        "linux_amd64"
    };
    for program in fs::read_dir(prefix.join("bin"))?.flatten() {
        let name = program.file_name().to_string_lossy().into_owned();
        let release = name
            .strip_prefix("terraform-provider-")
            .and_then(|rest| rest.strip_suffix("_x4"));
        let Some(release) = release.map(|release| release.replace("_v", "/")) else {
            continue;
        };
        let package = dir()
            .join("mirror/registry.terraform.io/hashicorp")
            .join(release)
            .join(platform);
        if !package.join(&name).exists() {
            fs::create_dir_all(&package)?;
            fs::hard_link(program.path(), package.join(name))?;
        }
    }
    Ok(())
}
