//! What belongs in a working copy, and where each file comes from.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Bound;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::config::{FILE, ModuleSource};
use crate::module::{LOCK_FILE, Module, OVERRIDE_FILE, PROVIDERS_FILE};
use crate::os::{PRIVATE_DIR, disk};
use crate::report::Result;
use crate::terraform::ERRORED;
use crate::{Error, Stack};

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 2 << 30;

/// What marks a directory as a stack or a unit of its own.
const STACK_FILES: [&str; 2] = [FILE, "terragrunt.hcl"];

#[derive(Clone)]
pub(super) enum Entry {
    /// A copy of this file, which is never written to.
    Copy(PathBuf),
    /// A link with this target.
    Link(PathBuf),
}

/// Files by their path from the top of the copy. Directories follow from them.
#[derive(Clone, Default)]
pub(super) struct Listing {
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The root module's path from the top.
    pub module_dir: PathBuf,
    bytes: u64,
}

impl Listing {
    /// All of a package that was downloaded to `top`. Its links stay links, and none is followed.
    pub fn of_package(top: &Path) -> Result<Self> {
        let mut listing = Self::default();
        let mut pending = vec![PathBuf::new()];
        while let Some(dir) = pending.pop() {
            for name in names_in(&top.join(&dir))? {
                let (place, path) = (dir.join(&name), top.join(&dir).join(&name));
                let metadata = path
                    .symlink_metadata()
                    .map_err(|cause| Error::file("read", &path, cause))?;
                if let Ok(target) = path.read_link() {
                    listing.add(place, Entry::Link(target), 0)?;
                } else if metadata.is_dir() {
                    pending.push(place);
                } else if metadata.is_file() {
                    listing.add(place, Entry::Copy(path), metadata.len())?;
                }
            }
        }
        Ok(listing)
    }

    /// Adds the file or the directory at `path` as `place`, less the stacks and the `skipped` path within
    /// it. Links are followed, as far as the stack's policy allows. `entry` says what becomes of a file.
    pub fn add_tree(
        &mut self,
        stack: &Stack,
        (path, place): (&Path, &Path),
        skipped: &Path,
        entry: fn(PathBuf) -> Entry,
    ) -> Result<()> {
        // Each has the directories that led to it, to tell a link that loops.
        let mut pending = vec![(path.to_owned(), place.to_owned(), Vec::new())];
        let mut visited = 0;
        while let Some((path, place, mut above)) = pending.pop() {
            let path = match stack.trust.policy() {
                Some(policy) => policy.inside(&path)?,
                None => disk::resolve(&path),
            };
            let Ok(metadata) = path.metadata() else {
                continue;
            };
            visited += 1;
            if visited > 2 * MAX_FILES {
                return Err(too_large());
            }

            let is_apart = || {
                path == skipped
                    || above.contains(&path)
                    || STACK_FILES.iter().any(|name| path.join(name).exists())
            };
            if metadata.is_file() {
                let entry = entry(path);
                let bytes = if matches!(entry, Entry::Copy(_)) {
                    metadata.len()
                } else {
                    0
                };
                self.add(place, entry, bytes)?;
            } else if metadata.is_dir() && (above.is_empty() || !is_apart()) {
                above.push(path.clone());
                let names = names_in(&path)?.into_iter();
                pending
                    .extend(names.map(|name| (path.join(&name), place.join(&name), above.clone())));
            }
        }
        Ok(())
    }

    fn add(&mut self, place: PathBuf, entry: Entry, bytes: u64) -> Result<()> {
        if self.entries.insert(place, entry).is_none() {
            self.bytes += bytes;
        }
        if self.entries.len() > MAX_FILES || self.bytes > MAX_BYTES {
            return Err(too_large());
        }
        Ok(())
    }

    /// These files with the stack's own over the module's. Those are linked, so that no secret among
    /// them is copied. The lock file is a copy, since the CLI replaces it.
    pub fn under_files_of(&self, stack: &Stack) -> Result<Self> {
        let source = match &stack.source {
            Some(ModuleSource::Local { dir, .. }) => dir,
            _ => &stack.dir,
        };
        let mut own = Self::default();
        own.add_tree(stack, (&stack.dir, Path::new("")), source, Entry::Link)?;

        // A step would be shown the stack's file, and the CLI would load the source's.
        let mut names = self
            .entries
            .keys()
            .filter_map(|place| place.strip_prefix(&self.module_dir).ok());
        let is_left_out = |name: &&Path| {
            let path = stack.dir.join(name);
            !own.entries.contains_key(*name) && path.symlink_metadata().is_ok() && !path.is_dir()
        };
        if let Some(name) = names.find(is_left_out) {
            let problem = format!(
                "the stack's {} cannot lie over the source's, since it is a link to nothing or belongs to another stack",
                name.display()
            );
            return Err(Error::invalid(problem).with_help("rename or remove it"));
        }

        let mut all = self.clone();
        for (name, entry) in own.entries {
            let place = self.module_dir.join(&name);
            self.require_room(&place, &name)?;
            let entry = match entry {
                Entry::Link(path) if name == Path::new(LOCK_FILE) => Entry::Copy(path),
                entry => entry,
            };
            all.entries.insert(place, entry);
        }
        Ok(all)
    }

    /// Fails unless the stack's file `name` can go to `place`.
    fn require_room(&self, place: &Path, name: &Path) -> Result<()> {
        let mut following = self
            .entries
            .range::<Path, _>((Bound::Excluded(place), Bound::Unbounded));
        let blocking = place
            .ancestors()
            .skip(1)
            .find(|above| self.entries.contains_key(*above));
        let problem = if following
            .next()
            .is_some_and(|(next, _)| next.starts_with(place))
        {
            format!(
                "the stack has the file {}, where its source has a directory",
                name.display()
            )
        } else if let Some(file) = blocking {
            let name = file.strip_prefix(&self.module_dir).unwrap_or(file);
            format!(
                "the stack has the directory {}, where its source has a file or a link",
                name.display()
            )
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem).with_help("rename the stack's"))
    }

    /// A digest of each file's path and content, and of whether it can be run.
    pub fn digest(&self) -> Result<String> {
        let mut all = Sha256::new();
        for (place, entry) in &self.entries {
            let content = match entry {
                Entry::Copy(path) => {
                    fingerprint(path).map_err(|cause| Error::file("read", path, cause))?
                }
                Entry::Link(target) => format!("link {target:?}"),
            };
            all.update(format!("{place:?} {content}\n"));
        }
        Ok(disk::hex(&all.finalize()))
    }
}

/// Tells a file's content, and whether it can be run.
pub(super) fn fingerprint(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let can_run = file.metadata()?.permissions().mode() & 0o100 != 0;
    let (mut digest, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
    }
    Ok(format!("{can_run} {}", disk::hex(&digest.finalize())))
}

/// The names in `dir`, less those of state and of what git, the CLI, Terragrunt and tfbox keep for themselves.
/// Terragrunt would take a copy with its files for a unit.
fn names_in(dir: &Path) -> Result<Vec<PathBuf>> {
    const KEPT_APART: [&str; 11] = [
        "terragrunt.hcl",
        "terragrunt.stack.hcl",
        ".git",
        ".terraform",
        ".terragrunt-cache",
        ".terragrunt-stack",
        PRIVATE_DIR,
        FILE,
        OVERRIDE_FILE,
        PROVIDERS_FILE,
        ERRORED,
    ];
    let is_wanted = |name: &PathBuf| {
        let name = name.to_string_lossy();
        !KEPT_APART.contains(&&*name)
            && (Module::loads(&name)
                || !name
                    .trim_start_matches('.')
                    .starts_with("terraform.tfstate"))
    };
    let names = fs::read_dir(dir).and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.file_name().into()))
            .collect::<io::Result<Vec<_>>>()
    });
    let names = names.map_err(|cause| Error::file("read", dir, cause))?;
    Ok(names.into_iter().filter(is_wanted).collect())
}

fn too_large() -> Error {
    Error::invalid("the source, or the stack's directory, has more than 100,000 files or 2 GiB")
}
