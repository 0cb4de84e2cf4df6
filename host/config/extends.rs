//! A stack's file with those that it extends, and the name that they give the stack.

use std::path::{Path, PathBuf};

use super::document::Document;
use super::part::Part;
use super::{BoundPolicy, FILE};
use crate::os::disk;
use crate::report::Result;
use crate::{Error, module};

const MAX_FILES: usize = 32;

/// Follows `extends` from the stack's `own` file. Returns every file, the top-most first.
pub(super) fn chain(own: Document, dir: &Path, policy: Option<&BoundPolicy>) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut seen = vec![disk::locate(dir, FILE)];
    let mut part = Part {
        document: own,
        dir: dir.to_owned(),
        name: None,
    };
    loop {
        if let Some(policy) = policy {
            policy.check_size(&part.document)?;
        }
        let written = extended_path(&part.document)?;
        let from = part.name.clone().unwrap_or_else(|| FILE.to_owned());
        let path = written.map(|written| disk::normalize(&part.dir, written));
        parts.insert(0, part);
        let Some(path) = path else { return Ok(parts) };

        let name = disk::relative(dir, &path);
        let above = path.parent().unwrap_or(&path);
        // The extended file's paths are passed on as text, which would name another directory than
        // the one that was checked.
        if disk::resolve(above).to_str().is_none() {
            return Err(Error::invalid(format!(
                "{from} extends a file whose path is not UTF-8"
            )));
        }
        if let Some(policy) = policy {
            policy
                .inside(above)
                .and_then(|_| policy.check_size_of(&policy.inside(&path)?))
                .map_err(|error| error.at(&format!("`extends` in {from}")))?;
        }

        seen.push(disk::resolve(&path));
        check_no_cycle(&seen, dir)?;
        if parts.len() == MAX_FILES {
            return Err(Error::invalid(format!(
                "`extends` leads through more than {MAX_FILES} files"
            )));
        }

        let text = disk::read_text(dir, &name)
            .map_err(|error| error.at(&format!("`extends` in {from}")))?;
        part = Part {
            document: Document::written(&name, &text),
            dir: disk::resolve(above),
            name: Some(name),
        };
    }
}

/// The value of the document's `extends`, as it is written.
fn extended_path(document: &Document) -> Result<Option<String>> {
    document.read(|root| {
        match root
            .members()?
            .iter()
            .find(|member| member.key == "extends")
        {
            Some(extends) => Ok(Some(extends.string()?.to_owned())),
            None => Ok(None),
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

/// Returns what `{stack}` stands for. If two stacks could get one name, and so share a state, the
/// error is the remedy.
pub(super) fn stack_name(parts: &[Part], dir: &Path) -> Result<String, &'static str> {
    // Links to one file are one file.
    let file = disk::locate(
        dir,
        parts
            .first()
            .and_then(|top_most| top_most.name.as_deref())
            .unwrap_or(FILE),
    );
    let top = file.parent().unwrap_or(dir);
    let below = dir.strip_prefix(top).map_err(|_| "it is the path from the top-most extended file, so have that file extend one above the stack")?;
    let own = top.file_name().unwrap_or_default();
    let name = if below.as_os_str().is_empty() {
        own
    } else {
        below.as_os_str()
    };

    let is_stack = |dir: &Path| dir.join(FILE).exists() && module::has_module(dir);
    if name == own && is_stack(top) && is_stack(&top.join(own)) {
        return Err("the stack at the top and one below it have the same name, so rename one");
    }
    name.to_str()
        .map(str::to_owned)
        .ok_or("the stack's path is not UTF-8, so rename it")
}
