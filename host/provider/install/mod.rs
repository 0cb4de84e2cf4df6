//! Finds a provider where the CLI would, and downloads it if need be.

mod download;
mod package;

use std::path::{Path, PathBuf};

use package::Package;

use super::{Launch, Source, failed};
use crate::module::{LOCK_FILE, LockFile};
use crate::os::{CachePart, HostSettings, disk};
use crate::plugin::Description;
use crate::program::platform;
use crate::report::Result;
use crate::terraform::cli_config::{CliConfig, Method};
use crate::terraform::relay;
use crate::{Error, Event, Flavor};

/// Returns the path of the provider's program, and its description if that can come from the cache.
/// If the stack's lock file has this version, the package must have one of its hashes.
pub(super) async fn find(
    launch: &Launch,
    source: &Source,
) -> Result<(PathBuf, Option<Description>)> {
    let package = locate(launch, source).await?;

    launch.stack.check_given(LOCK_FILE)?;
    let lock_file = LockFile::read(&launch.stack.dir, Flavor::Terraform)?;
    let locked = lock_file
        .providers
        .get(&source.address)
        .filter(|locked| locked.version == source.version && !locked.hashes.is_empty());
    let hashes = locked.map(|locked| locked.hashes.clone());

    let name = source.to_string();
    let host = launch.host.clone();
    let verified = disk::off_executor(move || match hashes {
        Some(hashes) if !package.has_one_of(&host, &hashes)? => Err(failed(format!(
            "{name} has none of the hashes in the stack's lock file"
        ))),
        _ => package.hashed(&host),
    })
    .await??;

    let r#type = source.address.r#type();
    let program = verified
        .program(r#type)
        .and_then(|path| path.canonicalize().ok());
    let program = program.ok_or_else(|| {
        failed(format!(
            "{} has no executable terraform-provider-{type}",
            verified.dir.display()
        ))
    })?;
    if relay::hindrance(&launch.host, &launch.environment.resolved(), None).is_some() {
        return Ok((program, None));
    }
    let confinement = launch.allowance(&verified.dir, None);
    confinement
        .iter()
        .try_for_each(|allowance| allowance.check(&launch.host))?;
    let control = &launch.reporter.control;
    let described = relay::describe(
        &launch.host,
        &verified,
        &source.address,
        confinement.as_ref(),
        control,
    );
    let description = described.await?.map(|(_, description)| description);
    Ok((program, description.filter(Description::holds_anywhere)))
}

/// Tries each installation method in turn, and downloads the package unless it is unpacked already.
async fn locate(launch: &Launch, source: &Source) -> Result<Package> {
    // The host's own configuration counts, even under a policy.
    let stack = &launch.stack;
    let config = CliConfig::read(
        &launch.host.environment,
        stack.cli,
        stack.trust.is_full().then_some(&stack.dir),
    )?;
    for name in &config.unknown_methods {
        let summary =
            format!("`{name}` in the CLI's configuration is not used for single resources");
        launch.reporter.warn(summary, None);
    }
    let address = source.address.as_str();
    let version = &source.version;
    let platform = platform();
    let release_dir = |top: &Path| top.join(address).join(version).join(&platform);
    let unpacked_in = |top: &Path| Package::at(release_dir(top));

    let mut tried = Vec::new();
    for method in config.methods_for(&source.address) {
        let origin = method.describe();
        let zip = match method {
            Method::Directory(top) => {
                if let Some(package) = unpacked_in(top) {
                    return Ok(package);
                }
                Some(top.join(address).join(download::file_name(source)))
                    .filter(|file| file.is_file())
            }
            Method::Mirror(_) | Method::Registry => None,
        };
        tried.push(origin.clone());
        if matches!(method, Method::Directory(_)) && zip.is_none() {
            continue;
        }

        let cache = cache_for(&launch.host, &origin)?;
        let cached = config
            .plugin_cache
            .as_deref()
            .and_then(unpacked_in)
            .or_else(|| unpacked_in(&cache));
        if let Some(package) = cached {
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
            error.reword(crate::ErrorKind::Provider, |message| {
                format!("cannot get {source} from {origin}: {message}")
            })
        };
        if let Some((zip, hashes)) = fetched.map_err(context)? {
            let place = release_dir(&cache);
            let host = launch.host.clone();
            return disk::off_executor(move || Package::unpack(&host, &zip, &hashes, place))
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

/// The directory for the packages from `origin`. Each origin has its own, so that what one gave is
/// never taken for another's.
fn cache_for(host: &HostSettings, origin: &str) -> Result<PathBuf> {
    let providers = host.open_cache(CachePart::Providers).map_err(|cause| {
        Error::system("keep providers", cause)
            .with_help("set TFBOX_CACHE_DIR to a directory of your own")
    })?;
    Ok(providers
        .join("direct")
        .join(&disk::digest(origin.as_bytes())[..16]))
}
