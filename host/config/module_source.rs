//! `source`: where a stack's root module comes from, if not from its own directory.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::entry::{Entry, Problem};
use crate::module::is_local;
use crate::os::{Scratch, disk};

#[derive(Debug, Clone)]
pub(crate) enum ModuleSource {
    Local {
        /// The module's directory, resolved.
        dir: PathBuf,
        /// The directory before `//`, all of which the module may use.
        package: Option<PathBuf>,
    },
    Remote(RemoteModule),
}

/// A module in a package that the CLI can download.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RemoteModule {
    /// The whole address, as it would stand in a `module` block.
    pub address: String,
    /// That address less the directory within the package.
    pub package: String,
    /// The constraint on a registry's version.
    pub version: Option<String>,
    /// The module's path in the package. A part may be `*`, if only one directory matches.
    pub subdir: PathBuf,
}

/// What one fetch of a package has brought.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    /// A digest of the package's address and version.
    pub address: String,
    /// A digest of its files.
    pub content: String,
    /// The directory in it that a registry has named as the module.
    pub base: PathBuf,
}

/// A source's files with the stack's own over them, laid out for the CLI.
#[derive(Debug)]
pub(crate) struct WorkingCopy {
    /// The top of the copy, which has the module and all that it refers to.
    pub root: PathBuf,
    pub module_dir: PathBuf,
    /// A digest of the source's files.
    pub digest: String,
    /// `None` for a local source.
    pub pin: Option<Pin>,
    /// The temporary directory that it is in, unless it lasts.
    pub _scratch: Option<Arc<Scratch>>,
}

impl ModuleSource {
    /// `dir` is the directory of the file that has the entry.
    pub(super) fn read(entry: &Entry<'_>, dir: &Path) -> Result<Self, Problem> {
        Self::parse(entry.string()?.trim(), dir).map_err(|problem| entry.problem(problem))
    }

    fn parse(text: &str, dir: &Path) -> Result<Self, &'static str> {
        if text.starts_with("file:") {
            return Err("names a directory here, so write it as a path");
        }
        if !is_local(text) && !text.starts_with('/') && text != ".." && text != "." {
            return RemoteModule::parse(text).map(Self::Remote);
        }

        Ok(match text.split_once("//") {
            Some((package, subdir)) => Self::Local {
                dir: disk::locate(&disk::locate(dir, package), inside_package(subdir)?),
                package: Some(disk::locate(dir, package)),
            },
            None => Self::Local {
                dir: disk::locate(dir, text),
                package: None,
            },
        })
    }
}

impl RemoteModule {
    fn parse(text: &str) -> Result<Self, &'static str> {
        // Terragrunt writes a registry's address as a URL, with an empty host for the default one.
        let text = text
            .strip_prefix("tfr://")
            .map_or(text, |rest| rest.trim_start_matches('/'));
        let (path, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        let after_scheme = path.find("://").map_or(0, |at| at + "://".len());
        let (package, subdir) = path.split_at(
            path[after_scheme..]
                .find("//")
                .map_or(path.len(), |at| after_scheme + at),
        );

        let is_url = after_scheme > 0 || path.contains("::") || path.contains('@');
        if !is_url && package.split('/').count() < 3 {
            return Err("is neither an address nor a path that begins with `./` or `../`");
        }
        let version = query.strip_prefix("?version=").filter(|_| !is_url);
        let query = if version.is_some() { "" } else { query };
        Ok(Self {
            address: format!("{path}{query}"),
            package: format!("{package}{query}"),
            version: version.map(str::to_owned),
            subdir: inside_package(subdir)?,
        })
    }

    /// Tells its package from any other.
    pub fn package_digest(&self) -> String {
        disk::digest(format!("{:?}", (&self.package, &self.version)).as_bytes())
    }
}

/// Returns `subdir` as a path from the top of a package, with no `.` or `..`.
fn inside_package(subdir: &str) -> Result<PathBuf, &'static str> {
    let mut path = PathBuf::new();
    for part in Path::new(subdir).components() {
        match part {
            Component::Normal(name) => path.push(name),
            Component::ParentDir if !path.pop() => {
                return Err("has a path after `//` that leaves the package");
            }
            _ => {}
        }
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_split_into_its_package_and_its_directory() {
        for (text, package, version, subdir) in [
            (
                "git::https://h/m.git//a/./b?ref=v1//x",
                "git::https://h/m.git?ref=v1//x",
                None,
                "a/b",
            ),
            (
                "git::file:///srv/m//a/../b",
                "git::file:///srv/m",
                None,
                "b",
            ),
            ("git@h:o/m.git//.?ref=v1", "git@h:o/m.git?ref=v1", None, ""),
            ("github.com/o/m?ref=v1", "github.com/o/m?ref=v1", None, ""),
            (
                "https://h/m.zip//*?version=3",
                "https://h/m.zip?version=3",
                None,
                "*",
            ),
            (
                "o/vpc/aws//modules/a?version=~> 5.0",
                "o/vpc/aws",
                Some("~> 5.0"),
                "modules/a",
            ),
            (
                "tfr:///o/vpc/aws?version=5.1.0",
                "o/vpc/aws",
                Some("5.1.0"),
                "",
            ),
            (
                "tfr://h.test/o/vpc/aws?version=5.1.0",
                "h.test/o/vpc/aws",
                Some("5.1.0"),
                "",
            ),
        ] {
            let remote = RemoteModule::parse(text).unwrap();
            let parts = (
                &*remote.package,
                remote.version.as_deref(),
                remote.subdir.to_str().unwrap(),
            );
            assert_eq!(parts, (package, version, subdir), "{text}");
        }
        for wrong in [
            "modules/app",
            "git::https://h/m.git//a/../..",
            "../m//../x",
            "file:///srv/m",
        ] {
            assert!(
                ModuleSource::parse(wrong, Path::new("/")).is_err(),
                "{wrong}"
            );
        }
    }
}
