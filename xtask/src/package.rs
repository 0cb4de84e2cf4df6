//! Checks the ways in which a stranger gets tfbox: its licences, each feature and platform, embedding, and both installs.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::paths::{root, target_dir};
use crate::process::{self, cargo, stdout};
use crate::{embed, platforms, tools};

const FEATURES: [&str; 5] = ["", "cli", "flux", "install", "providers"];
const MAX_PACKAGE_BYTES: u64 = 10_000_000;

/// Stands for a machine that has no WebAssembly target.
const RUSTC_WRAPPER: &str =
    "#!/bin/sh\ncase \"$*\" in *'--target wasm'* | *--target=wasm*) exit 1 ;; esac\nexec \"$@\"\n";

pub fn run() -> Result<()> {
    quick()?;
    for feature in FEATURES {
        process::run(cargo().args([
            "check",
            "--locked",
            "--no-default-features",
            "--features",
            feature,
        ]))?;
    }
    platforms::check(&[platforms::MACOS])?;
    platforms::check(&platforms::OTHER_LINUX)?;
    embed::run()?;
    install_and_use(
        &["--git", &format!("file://{}", root().display()), "tfbox"],
        root(),
    )
}

/// Checks the licences, and the install from the package.
pub fn quick() -> Result<()> {
    check_licences()?;
    check_package()
}

fn check_licences() -> Result<()> {
    let deny = tools::LINTERS.install()?.join("bin/cargo-deny");
    for workspace in [root().to_owned(), root().join("guests")] {
        let mut check = Command::new(&deny);
        check
            .args([
                "--locked",
                "--all-features",
                "check",
                "--hide-inclusion-graph",
                "--config",
            ])
            .arg(root().join("deny.toml"));
        process::run(
            check
                .args(["licenses", "bans", "sources"])
                .current_dir(workspace),
        )?;
    }
    Ok(())
}

fn check_package() -> Result<()> {
    process::run(cargo().args([
        "package",
        "--locked",
        "--no-verify",
        "--allow-dirty",
        "--quiet",
    ]))?;
    let version = stdout(cargo().args(["pkgid", "tfbox"]))?;
    let name = format!(
        "tfbox-{}",
        version.rsplit(['@', '#']).next().unwrap_or_default()
    );
    let package = target_dir().join(format!("package/{name}.crate"));
    let bytes = package.metadata()?.len();
    eprintln!("the package has {bytes} bytes");
    ensure!(bytes < MAX_PACKAGE_BYTES, "the package is too large");

    let scratch = tempfile::tempdir()?;
    // With the package's own fixed times, cargo would take an earlier build for this one.
    stdout(
        Command::new("tar")
            .arg("-xmzf")
            .arg(package)
            .current_dir(&scratch),
    )?;
    let unpacked = scratch.path().join(name);
    install_and_use(&["--path", &unpacked.to_string_lossy()], &unpacked)
}

/// Installs tfbox from `origin`, and tries it on the example in `source`. It uses the dev profile,
/// which shares the dependencies that are built already.
fn install_and_use(origin: &[&str], source: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let wrapper = scratch.path().join("wrapper");
    fs::write(&wrapper, RUSTC_WRAPPER)?;
    fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755))?;
    let mut install = cargo();
    install
        .args(["install", "--locked", "--debug", "--root"])
        .arg(scratch.path())
        .args(origin);
    process::run(install.current_dir(&scratch).env("RUSTC_WRAPPER", wrapper))?;

    for file in fs::read_dir(source.join("examples/hello"))?
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        if !file.file_name().to_string_lossy().contains(".tfstate") {
            fs::copy(file.path(), scratch.path().join(file.file_name()))?;
        }
    }

    let path = env::join_paths([
        scratch.path().join("bin"),
        tools::CLIS.install()?.join("bin"),
    ])?;
    let tfbox = |line: &str| {
        let mut command = Command::new("tfbox");
        command
            .args(line.split(' '))
            .current_dir(&scratch)
            .env_clear()
            .env("PATH", &path);
        stdout(
            command
                .env("HOME", scratch.path())
                .env("CHECKPOINT_DISABLE", "1")
                .env("TFBOX_OFFLINE", "1"),
        )
    };

    let printed = tfbox("apply --auto-approve")?;
    ensure!(
        printed.contains("Hello, world!"),
        "the example printed:\n{printed}"
    );

    for (language, file) in [("rust", "lib.rs"), ("python", "step.py"), ("js", "step.js")] {
        tfbox(&format!("step new {language} --lang {language}"))?;
        ensure!(
            scratch
                .path()
                .join(language)
                .join("src")
                .join(file)
                .is_file(),
            "a new {language} step has no source"
        );
    }
    Ok(())
}
