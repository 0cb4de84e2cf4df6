//! The files of a source that is a path: its module, and all that this refers to.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::listing::{Entry, Listing};
use super::source_files::{SourceFiles, require_module};
use crate::module::survey::{self, Use};
use crate::os::disk;
use crate::report::Result;
use crate::{Error, Stack, git};

/// `dir` is the module's directory. All of `package` is taken too, for the paths that only the CLI can tell.
pub(super) fn files(stack: &Stack, dir: &Path, package: Option<&Path>) -> Result<SourceFiles> {
    if dir == stack.dir {
        return Err(Error::invalid("the source is the stack's own directory")
            .with_help("leave `source` out"));
    }
    if let Some(policy) = stack.trust.policy() {
        policy.inside(dir)?;
    }
    require_module(dir, &disk::relative(&stack.dir, dir))?;

    let reached = reached_from(stack, dir);
    let top = common_ancestor(reached.iter().map(PathBuf::as_path).chain(package));
    let add = |listing: &mut Listing, path: &Path| {
        let place = path.strip_prefix(top).expect("the top is above all");
        listing.add_tree(stack, (path, place), &stack.dir, Entry::Copy)
    };

    let mut listing = Listing::default();
    listing.module_dir = dir
        .strip_prefix(top)
        .expect("the module is among what it reaches")
        .to_owned();
    for path in &reached {
        add(&mut listing, path)?;
    }
    // A package can be a whole repository, most of which says nothing of this module.
    let digest = listing.digest()?;
    if let Some(package) = package {
        add(&mut listing, package)?;
    }
    let secrets = stack.secrets.iter();
    let secret_files: Vec<_> = secrets
        .flat_map(|secret| secret.source_files(&stack.dir))
        .collect();
    for entry in listing.entries.values_mut() {
        if let Entry::Copy(path) = entry
            && secret_files.contains(path)
        {
            *entry = Entry::Link(path.clone());
        }
    }
    Ok(SourceFiles {
        listing: listing.into(),
        digest,
        pin: None,
        _kept: None,
    })
}

/// The module's directory, those of its local modules, and the paths in its repository that their code names.
fn reached_from(stack: &Stack, dir: &Path) -> BTreeSet<PathBuf> {
    let (modules, named) = (
        RefCell::new(BTreeSet::from([dir.to_owned()])),
        RefCell::new(Vec::new()),
    );
    let note = |used: Use<'_>| {
        let (Use::Code(path) | Use::File { path, .. }) = used else {
            return Ok(());
        };
        if let Some(policy) = stack.trust.policy() {
            policy.check_size_of(&policy.inside(path)?)?;
        }
        if matches!(used, Use::Code(_)) && path.is_dir() {
            modules.borrow_mut().insert(path.to_owned());
        } else {
            named.borrow_mut().push(path.to_owned());
        }
        Ok(())
    };
    // What stops the survey, the policy or the CLI will report from the copy.
    let mentioned =
        survey::survey(dir, stack.syntax(), Vec::new(), &note).map(|surveyed| surveyed.mentioned);

    let repository = stack.tenant_root().or_else(|| git::top(dir));
    let repository = repository.unwrap_or_else(|| common_ancestor([dir, &stack.dir].into_iter()));
    let mut reached = modules.into_inner();
    let named = named
        .into_inner()
        .into_iter()
        .chain(mentioned.unwrap_or_default());
    let outside: Vec<_> = named
        .filter(|path| {
            path.starts_with(repository)
                && path.exists()
                && !path.ancestors().any(|above| reached.contains(above))
        })
        .collect();
    reached.extend(outside);
    reached
}

fn common_ancestor<'a>(paths: impl Iterator<Item = &'a Path>) -> &'a Path {
    let root = Path::new("/");
    let shared = |one: &'a Path, other: &'a Path| {
        one.ancestors()
            .find(|above| other.starts_with(above))
            .unwrap_or(root)
    };
    paths.reduce(shared).unwrap_or(root)
}
