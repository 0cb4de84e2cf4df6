//! Finds a provider where the CLI would, and downloads it if need be.

mod cli_config;
mod download;
mod package;

use std::path::{Path, PathBuf};

use cli_config::{CliConfig, Method};
use package::Package;

use super::{Launch, Source, failed};
use crate::module::{LOCK_FILE, LockFile};
use crate::os::{cache_dir, disk};
use crate::program::platform;
use crate::report::Result;
use crate::{Error, Event, Flavor};

/// Returns its program. A lock file in the stack's directory that has this version must have its hash.
pub(super) async fn find(launch: &Launch, source: &Source) -> Result<PathBuf> {
    let package = locate(launch, source).await?;
    launch.stack.check_given(LOCK_FILE)?;
    let lock_file = LockFile::read(&launch.stack.dir, Flavor::Terraform)?;
    let locked = lock_file
        .providers
        .get(&source.address)
        .filter(|it| it.version == source.version && !it.hashes.is_empty());
    let (hashes, name) = (locked.map(|it| it.hashes.clone()), source.to_string());
    let r#type = source
        .address
        .as_str()
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_owned();
    disk::off_executor(move || match hashes {
        Some(hashes) if !package.has_one_of(&hashes)? => Err(failed(format!(
            "{name} has none of the hashes in the stack's lock file"
        ))),
        _ => package.program(&r#type),
    })
    .await?
}

async fn locate(launch: &Launch, source: &Source) -> Result<Package> {
    let config = CliConfig::read(launch)?;
    let (address, version, platform) = (source.address.as_str(), &source.version, platform());
    let unpacked_in = |top: &Path| Package::at(top.join(address).join(version).join(&platform));
    // What one source gave is never taken for another's.
    let shelf = |origin: &str| {
        let home = cache_dir::open(cache_dir::PROVIDERS).map_err(|cause| {
            Error::system("keep providers", cause)
                .with_help("set TFBOX_CACHE_DIR to a directory of your own")
        })?;
        Ok::<_, Error>(
            home.join("direct")
                .join(&disk::digest(origin.as_bytes())[..16]),
        )
    };
    let mut tried = Vec::new();
    for method in config.methods_for(&source.address) {
        let origin = method.describe();
        let zip = match method {
            Method::Directory(top) => {
                if let Some(package) = unpacked_in(top) {
                    return Ok(package);
                }
                Some(top.join(address).join(download::file_name(source))).filter(|it| it.is_file())
            }
            Method::Mirror(_) | Method::Registry => None,
        };
        tried.push(origin.clone());
        if matches!(method, Method::Directory(_)) && zip.is_none() {
            continue;
        }
        let shelf = shelf(&origin)?;
        if let Some(package) = config
            .plugin_cache
            .iter()
            .chain([&shelf])
            .find_map(|it| unpacked_in(it))
        {
            return Ok(package);
        }
        launch.reporter.emit(Event::ProviderFetching {
            provider: source.to_string(),
        });
        let fetched = launch
            .reporter
            .control
            .unless_stopped(download::fetch(&config, method, source, zip))
            .await?;
        let context = |error: Error| {
            error.reword(crate::ErrorKind::Provider, |it| {
                format!("cannot get {source} from {origin}: {it}")
            })
        };
        if let Some((zip, hashes)) = fetched.map_err(context)? {
            let place = shelf.join(address).join(version).join(&platform);
            return disk::off_executor(move || Package::unpack(&zip, &hashes, place))
                .await?
                .map_err(context);
        }
    }
    let places = if tried.is_empty() {
        "no source in the CLI's configuration includes it".to_owned()
    } else {
        format!("it is not in {}", tried.join(", or "))
    };
    Err(failed(format!(
        "cannot find {source} for {platform}: {places}"
    )))
}
