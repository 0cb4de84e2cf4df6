//! A stack's file with those that it extends, and the name that they give the stack.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::document::Document;
use super::part::Part;
use super::{BoundPolicy, FILE};
use crate::os::disk;
use crate::report::Result;
use crate::{Error, module};

const MAX_FILES: usize = 32;

/// Follows `extends` from the stack's `own` file. Returns every file once, each after all that it
/// extends, and otherwise in the order of the lists.
pub(super) fn chain(own: Document, dir: &Path, policy: Option<&BoundPolicy>) -> Result<Vec<Part>> {
    let mut walk = Walk {
        dir,
        policy,
        parts: Vec::new(),
        trail: vec![disk::locate(dir, FILE)],
        seen: HashSet::new(),
    };
    walk.add(Part {
        document: own,
        dir: dir.to_owned(),
        name: None,
    })?;
    Ok(walk.parts)
}

struct Walk<'a> {
    /// The stack's directory, from which messages have their paths.
    dir: &'a Path,
    policy: Option<&'a BoundPolicy>,
    parts: Vec<Part>,
    /// The files that lead from the stack's own to the present one, resolved.
    trail: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
}

impl Walk<'_> {
    fn add(&mut self, part: Part) -> Result<()> {
        if let Some(policy) = self.policy {
            policy.check_size(&part.document)?;
        }
        let place = format!("`extends` in {}", part.name.as_deref().unwrap_or(FILE));
        for written in extended_paths(&part.document)? {
            let path = disk::normalize(&part.dir, written);
            self.admit(&path).map_err(|error| error.at(&place))?;

            let resolved = disk::resolve(&path);
            self.trail.push(resolved.clone());
            check_no_cycle(&self.trail, self.dir)?;
            if self.seen.insert(resolved) {
                if self.seen.len() == MAX_FILES {
                    return Err(Error::invalid(format!(
                        "`extends` leads through more than {MAX_FILES} files"
                    )));
                }
                self.add(self.read(&path).map_err(|error| error.at(&place))?)?;
            }
            self.trail.pop();
        }
        self.parts.push(part);
        Ok(())
    }

    fn admit(&self, path: &Path) -> Result<()> {
        let above = path.parent().unwrap_or(path);
        // The extended file's paths are passed on as text, which would name another directory than
        // the one that was checked.
        if disk::resolve(above).to_str().is_none() {
            return Err(Error::invalid("it leads to a file whose path is not UTF-8"));
        }
        if let Some(policy) = self.policy {
            policy.inside(above)?;
            policy.check_size_of(&policy.inside(path)?)?;
        }
        Ok(())
    }

    fn read(&self, path: &Path) -> Result<Part> {
        let name = disk::relative(self.dir, path);
        Ok(Part {
            document: Document::written(&name, &disk::read_text(self.dir, &name)?),
            dir: disk::resolve(path.parent().unwrap_or(path)),
            name: Some(name),
        })
    }
}

/// The paths in the document's `extends`, as they are written.
fn extended_paths(document: &Document) -> Result<Vec<String>> {
    document.read(|root| {
        match root
            .members()?
            .iter()
            .find(|member| member.key == "extends")
        {
            Some(list) if list.items().is_ok() => list.strings(),
            Some(one) => Ok(vec![one.string()?.to_owned()]),
            None => Ok(Vec::new()),
        }
    })
}

/// Fails if the last of the files `seen` is also an earlier one. Messages have paths from `dir`.
fn check_no_cycle(seen: &[PathBuf], dir: &Path) -> Result<()> {
    let earlier = &seen[..seen.len() - 1];
    let Some(first) = earlier.iter().position(|file| Some(file) == seen.last()) else {
        return Ok(());
    };
    let cycle: Vec<_> = seen[first..]
        .iter()
        .map(|file| disk::relative(dir, file))
        .collect();
    Err(Error::invalid(format!(
        "these files extend each other: {}",
        cycle.join(" -> ")
    )))
}

/// The directory of the top-most file, which is one that extends no other. Of several such files
/// above the stack the highest counts, so that the order of a list changes no name.
fn top(parts: &[Part], dir: &Path) -> Option<PathBuf> {
    let extends_none =
        |part: &&Part| extended_paths(&part.document).is_ok_and(|paths| paths.is_empty());
    // Links to one file are one file.
    let files = parts
        .iter()
        .filter(extends_none)
        .map(|part| disk::locate(dir, part.name.as_deref().unwrap_or(FILE)));
    let dirs = files.filter_map(|file| file.parent().map(Path::to_owned));
    dirs.filter(|top| dir.starts_with(top)).min()
}

/// Returns what `{stack}` stands for. If two stacks could get one name, and so share a state, the
/// error is the remedy.
pub(super) fn stack_name(parts: &[Part], dir: &Path) -> Result<String, &'static str> {
    let top = &top(parts, dir).ok_or("it is the path from the top-most extended file, so have that file extend one above the stack")?;
    let below = dir.strip_prefix(top).expect("the top is above the stack");
    let own = top.file_name().unwrap_or_default();
    let name = if below.as_os_str().is_empty() {
        own
    } else {
        below.as_os_str()
    };

    let is_stack =
        |dir: &Path| dir.join(FILE).exists() && (module::has_module(dir) || has_source(dir));
    if name == own && is_stack(top) && is_stack(&top.join(own)) {
        return Err("the stack at the top and one below it have the same name, so rename one");
    }
    name.to_str()
        .map(str::to_owned)
        .ok_or("the stack's path is not UTF-8, so rename it")
}

/// Whether the file in `dir` itself names a `source`.
fn has_source(dir: &Path) -> bool {
    let is_named = |text: String| {
        Document::written(FILE, &text)
            .read(|root| Ok(root.members()?.iter().any(|member| member.key == "source")))
    };
    disk::read_text(dir, FILE)
        .and_then(is_named)
        .unwrap_or(false)
}
