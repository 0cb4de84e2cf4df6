//! Downloads a CLI, verifies it, and puts it into the cache whole or not at all.

mod publisher;

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub(crate) use publisher::Publisher;
use publisher::failed;

use super::find::Program;
use super::installed;
use super::release::Release;
use crate::control::Reporter;
use crate::http::{self, signature};
use crate::os::{Lock, Scratch, disk};
use crate::program::VersionDemands;
use crate::report::Result;
use crate::{Error, ErrorKind, Event, Flavor};

const MAX_SUMS_BYTES: u64 = 1 << 20;
const MAX_ARCHIVE_BYTES: u64 = 512 << 20;
const MAX_PROGRAM_BYTES: u64 = 1 << 30;

/// How often the download's progress is reported.
const STRIDE_BYTES: u64 = 4 << 20;

impl Publisher {
    /// Installs a release that suits `wanted`. With `newest` it asks for a later release even if
    /// the cache has one that will do. The flag in the result says whether it was downloaded.
    pub async fn install(
        &self,
        wanted: &VersionDemands,
        newest: bool,
        reporter: &Reporter,
    ) -> Result<(Program, Release, bool)> {
        let name = self.flavor.name();
        let host = self.base.host_str().unwrap_or_default();
        let installed = reporter
            .control
            .unless_stopped(self.fetch(wanted, newest, reporter))
            .await?;
        installed.map_err(|error| match error.kind() {
            ErrorKind::Invalid => error,
            _ => error.reword(ErrorKind::Cli, |cause| {
                format!("cannot install {name} from {host}: {cause}")
            }),
        })
    }

    async fn fetch(
        &self,
        wanted: &VersionDemands,
        newest: bool,
        reporter: &Reporter,
    ) -> Result<(Program, Release, bool)> {
        let flavor = self.flavor;
        let dir = installed::dir(&self.host, self.flavor)?;
        disk::create_private_dir(&dir).map_err(|cause| Error::file("create", &dir, cause))?;
        // The lock comes first, since whoever held it before may have installed this very release.
        let lock = Lock::wait(dir.clone()).await?;
        if let Some((program, release)) = Program::installed(&self.host, wanted).filter(|_| !newest)
        {
            return Ok((program, release, false));
        }

        let release = self.newest_release(wanted).await?;
        let place = dir.join(release.to_string());
        let program = Program {
            flavor,
            path: place.join(flavor.name()),
        };
        if program.path.is_file() {
            return Ok((program, release, false));
        }

        let archive = self.download(&release, reporter).await?;
        let store = move || {
            let _lock = lock;
            Scratch::sweep(&dir);
            let scratch = Scratch::new_in(&dir)?;
            unpack(&archive, flavor, &scratch.path().join(flavor.name()))
                .map_err(|cause| failed(format!("its archive cannot be unpacked: {cause}")))?;
            fs::rename(scratch.path(), &place).map_err(|cause| Error::file("create", &place, cause))
        };
        disk::off_executor(store).await??;

        let cli = flavor.name().to_owned();
        let path = program.path.display().to_string();
        reporter.emit(Event::CliInstalled {
            cli,
            version: release.to_string(),
            path,
        });
        Ok((program, release, true))
    }

    /// The newest release that suits `wanted`. An exact demand needs no look at the index.
    async fn newest_release(&self, wanted: &VersionDemands) -> Result<Release> {
        let offered = match wanted.exact() {
            Some(exact) => vec![exact.clone()],
            None => self.releases().await?,
        };
        let newest = offered
            .into_iter()
            .filter(|release| wanted.prefers(release))
            .max();
        newest.ok_or_else(|| {
            let other = if self.flavor == Flavor::Tofu {
                "; for Terraform, write `cli = \"terraform\"` in tfbox.toml"
            } else {
                ""
            };
            Error::new(ErrorKind::Cli, format!("no release suits {wanted}")).with_help(format!(
                "tfbox needs 1.5 or later, and OpenTofu begins at 1.6{other}"
            ))
        })
    }

    /// Downloads and verifies an archive. The signature vouches for the checksums, and those vouch
    /// for the archive of this very release.
    async fn download(&self, release: &Release, reporter: &Reporter) -> Result<Vec<u8>> {
        let environment = &self.host.environment;
        let files = self.files(release);
        let sums = http::download(environment, &files.sums, MAX_SUMS_BYTES)
            .await
            .map_err(|error| error.at(&format!("version {release}")))?;

        // The first signature that can be downloaded decides.
        let mut verdict = Ok(false);
        for url in &files.signatures {
            verdict = http::download(environment, url, MAX_SUMS_BYTES)
                .await
                .map(|signed| signature::is_signed_by(&self.key, &signed, &sums));
            if verdict.is_ok() {
                break;
            }
        }
        if !verdict.map_err(|error| error.at("the signature"))? {
            let fingerprint = signature::fingerprint(&self.key).unwrap_or_default();
            return Err(failed(format!(
                "the checksums of {release} are not signed by the key {fingerprint}"
            )));
        }
        let sum = signature::listed_sum(&sums, &files.name)
            .ok_or_else(|| failed(format!("the checksums do not list {}", files.name)))?;

        let mut next = 0;
        let progress = |bytes: u64, total: Option<u64>| {
            if bytes >= next {
                next = bytes + STRIDE_BYTES;
                let cli = self.flavor.name().to_owned();
                let host = self.base.host_str().unwrap_or_default().to_owned();
                reporter.emit(Event::CliDownloading {
                    cli,
                    version: release.to_string(),
                    host,
                    bytes,
                    total,
                });
            }
        };
        let archive =
            http::download_with_progress(environment, &files.archive, MAX_ARCHIVE_BYTES, progress)
                .await?;
        if disk::digest(&archive) != sum {
            return Err(failed(format!(
                "{} does not match its checksum",
                files.name
            )));
        }
        Ok(archive)
    }
}

/// Takes nothing from the archive but the program's bytes.
fn unpack(archive: &[u8], flavor: Flavor, to: &Path) -> io::Result<()> {
    let write = |program: &mut dyn Read| {
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o700)
            .open(to)?;
        if io::copy(&mut program.take(MAX_PROGRAM_BYTES), &mut file)? == MAX_PROGRAM_BYTES {
            return Err(io::Error::other("it holds more than 1 GiB"));
        }
        file.sync_all()
    };

    if flavor == Flavor::Terraform {
        return write(&mut zip::ZipArchive::new(Cursor::new(archive))?.by_name(flavor.name())?);
    }
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(flavor.name()) {
            return write(&mut entry);
        }
    }
    Err(io::Error::other("the program is not in it"))
}
