//! Has the CLI download a source's package, and keeps it in the cache under a digest of its files.
//!
//! As the CLI does with modules, a checkout stays with what it has fetched until `--upgrade`. So one
//! with no pin of its own fetches anew, and never gets where a branch once was.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listing::Listing;
use super::place;
use super::source_files::{SourceFiles, require_module};
use crate::config::{Pin, RemoteModule, StackDirs, without_credentials};
use crate::control::Reporter;
use crate::os::{CachePart, HostSettings, Scratch, disk};
use crate::report::Result;
use crate::run::CliSelector;
use crate::run::prepare::environment;
use crate::run::retry::Attempts;
use crate::runtime::fetch_secret;
use crate::terraform::{Cli, ScratchCli};
use crate::{Error, ErrorKind, Runtime, Stack};

const PIN: &str = "source.json";

/// Which fetch of a package will do.
pub(super) struct Wanted<'a> {
    /// What a saved plan was made from. Nothing else will.
    pub planned: Option<&'a Pin>,
    /// What the stack's last run had.
    pub last: Option<Pin>,
}

#[derive(Clone)]
struct Package {
    top: PathBuf,
    listing: Arc<Listing>,
    pin: Pin,
    kept: Option<Arc<Scratch>>,
}

pub(super) fn last_pin(dirs: &StackDirs) -> Option<Pin> {
    serde_json::from_slice(&disk::read(&dirs.private.join(PIN), 1 << 20).ok()?).ok()
}

pub(super) fn remember(dirs: &StackDirs, pin: &Pin) -> Result<()> {
    if last_pin(dirs).as_ref() == Some(pin) {
        return Ok(());
    }
    let json = serde_json::to_vec(pin).expect("the CLI has named its directory in JSON");
    disk::save_private(&dirs.private.join(PIN), &json)
}

pub(super) async fn files(
    runtime: &Runtime,
    stack: &Stack,
    remote: &RemoteModule,
    wanted: Wanted<'_>,
    reporter: &Reporter,
) -> Result<SourceFiles> {
    let address = remote.package_digest();
    let shown = shown(remote);
    let pinned = wanted
        .planned
        .cloned()
        .or(wanted.last)
        .filter(|pin| pin.address == address);
    let cached = match pinned {
        Some(pin) => {
            let (host, question) = (runtime.host.clone(), format!("{pin:?}"));
            reporter
                .memo
                .once(
                    &question,
                    disk::off_executor(move || from_cache(&host, pin)),
                )
                .await?
        }
        None => None,
    };
    let package = match cached {
        Some(package) => package,
        None => {
            let fetching = async {
                match download(runtime, stack, remote, reporter).await {
                    Err(error) if *error.kind() == ErrorKind::Stopped => Err(error),
                    ended => Ok(reporter.clean(ended)),
                }
            };
            let fetched: Result<Package> = reporter.memo.once(&address, fetching).await?;
            fetched.map_err(|error| error.at(&format!("cannot fetch the source {shown}")))?
        }
    };

    if wanted
        .planned
        .is_some_and(|planned| *planned != package.pin)
    {
        let message = format!("the source {shown} is not what it was when the plan was made");
        return Err(Error::new(ErrorKind::PlanFile, message).with_help("plan again"));
    }
    let mut listing = Listing::clone(&package.listing);
    listing.module_dir = find_module(&package.top, &package.pin.base.join(&remote.subdir), &shown)?;
    Ok(SourceFiles {
        digest: disk::digest(
            format!("{} {:?}", package.pin.content, listing.module_dir).as_bytes(),
        ),
        listing: listing.into(),
        pin: Some(package.pin),
        _kept: package.kept,
    })
}

/// The address for messages. Of its query it has only the revision, since the rest may be a credential.
fn shown(remote: &RemoteModule) -> String {
    let (path, query) = remote
        .address
        .split_once('?')
        .unwrap_or((&remote.address, ""));
    let revision = query.split('&').find_map(|pair| pair.strip_prefix("ref="));
    match revision.or(remote.version.as_deref()) {
        Some(revision) => format!("{} at {revision}", without_credentials(path)),
        None => without_credentials(path),
    }
}

/// Returns the path from `top` of the module at `subdir`, with its links and each `*` resolved.
fn find_module(top: &Path, subdir: &Path, shown: &str) -> Result<PathBuf> {
    let mut dir = top.to_owned();
    for part in subdir {
        dir = if part == "*" {
            let entries = dir.read_dir().into_iter().flatten().flatten();
            let mut dirs: Vec<_> = entries
                .map(|entry| entry.path())
                .filter(|path| path.is_dir())
                .collect();
            let only = dirs.pop().filter(|_| dirs.is_empty());
            only.ok_or_else(|| {
                Error::invalid(format!(
                    "in the source {shown}, `*` does not match exactly one directory"
                ))
            })?
        } else {
            dir.join(part)
        };
        dir = disk::resolve(&dir);
        if !dir.starts_with(top) {
            return Err(Error::invalid(format!(
                "the source {shown} is a link that leaves its package"
            )));
        }
    }
    require_module(&dir, shown)?;
    Ok(dir.strip_prefix(top).unwrap_or(&dir).to_owned())
}

/// Returns `None` unless the cache has the package, whole and unchanged.
fn from_cache(host: &HostSettings, pin: Pin) -> Option<Package> {
    let is_digest =
        pin.content.len() == 64 && pin.content.bytes().all(|byte| byte.is_ascii_hexdigit());
    let top = host
        .open_cache(CachePart::Sources)
        .ok()
        .filter(|_| is_digest)?
        .join(&pin.content);
    let listing = Listing::of_package(&top).ok()?;
    (listing.digest().ok()? == pin.content).then(|| Package {
        top,
        listing: listing.into(),
        pin,
        kept: None,
    })
}

async fn download(
    runtime: &Runtime,
    stack: &Stack,
    remote: &RemoteModule,
    reporter: &Reporter,
) -> Result<Package> {
    learn_credentials(&remote.package, reporter)?;
    let mut attempts = Attempts::new(stack, reporter);
    let (downloaded, scratch) = loop {
        let scratch = Arc::new(Scratch::new_in(&runtime.host.temp_dir)?);
        let cli = cli_in(&scratch, runtime, stack, reporter).await?;
        match cli
            .download_package(&remote.package, remote.version.as_deref())
            .await
        {
            Ok(downloaded) => break (downloaded, scratch),
            Err(error) => attempts.wait_after(error).await?,
        }
    };

    let (host, address) = (runtime.host.clone(), remote.package_digest());
    disk::off_executor(move || {
        let listing = Listing::of_package(&downloaded.top)?;
        let pin = Pin {
            address,
            content: listing.digest()?,
            base: downloaded.base,
        };
        Ok(to_cache(&host, &listing, &pin).unwrap_or_else(|| Package {
            top: downloaded.top,
            listing: listing.into(),
            pin,
            kept: Some(scratch),
        }))
    })
    .await?
}

/// Copies a package into the cache, where it appears whole or not at all.
fn to_cache(host: &HostSettings, listing: &Listing, pin: &Pin) -> Option<Package> {
    from_cache(host, pin.clone()).or_else(|| {
        let cache = host.open_cache(CachePart::Sources).ok()?;
        Scratch::sweep(&cache);
        let staging = Scratch::new_in(&cache).ok()?;
        let (staged, top) = (staging.path().join("new"), cache.join(&pin.content));
        place::fill(listing, &staged).ok()?;
        // What is there now is another process's whole copy, or a damaged one.
        if fs::rename(&staged, &top).is_err() && from_cache(host, pin.clone()).is_none() {
            fs::rename(&top, staging.path().join("damaged"))
                .and_then(|()| fs::rename(&staged, &top))
                .ok()?;
        }
        from_cache(host, pin.clone())
    })
}

/// Makes the password in an address, and the credentials in its query, secrets: the CLI's errors quote it.
fn learn_credentials(address: &str, reporter: &Reporter) -> Result<()> {
    let url = address.split_once("::").map_or(address, |(_, url)| url);
    let Ok(url) = reqwest::Url::parse(url) else {
        return Ok(());
    };
    let is_secret = |name: &str| {
        name == "sshkey"
            || name.to_lowercase().contains("sig")
            || crate::secret::is_credential_name(name)
    };
    let pairs = url
        .query()
        .unwrap_or_default()
        .split('&')
        .filter_map(|pair| pair.split_once('='));
    let in_query = pairs
        .filter(|(name, _)| is_secret(name))
        .map(|(_, value)| value);
    let login = url
        .password()
        .or(Some(url.username()).filter(|_| url.scheme().starts_with("http")));
    login
        .into_iter()
        .chain(in_query)
        .filter(|text| !text.is_empty())
        .try_for_each(|text| reporter.secrets.add_text(text))
}

/// A CLI that works in `scratch`, with the stack's environment and, under a policy, its confinement.
async fn cli_in(
    scratch: &Arc<Scratch>,
    runtime: &Runtime,
    stack: &Stack,
    reporter: &Reporter,
) -> Result<Cli> {
    let host = &runtime.host;
    let (program, _) = CliSelector::for_stack(host, stack)
        .await?
        .program(reporter)
        .await?;
    // A registry's token, or a store's key, reaches the CLI that way.
    let mut secrets = BTreeMap::new();
    for secret in stack
        .secrets
        .iter()
        .filter(|secret| secret.cli_variable().is_some())
    {
        secrets.insert(
            secret.name.clone(),
            fetch_secret(host, stack, secret, reporter).await?,
        );
    }

    let policy = stack.trust.module_policy();
    Cli::in_scratch(ScratchCli {
        host,
        environment: environment::download_environment(host, stack, scratch.path(), &secrets)?,
        allowance: policy
            .and_then(|policy| policy.allowance(host, scratch.path(), Some(&program.path))),
        limits: stack.trust.cli_limits(),
        program,
        version: None,
        scratch: scratch.clone(),
        reporter: reporter.clone(),
        activity: runtime.activity.subscribe(),
    })
}
