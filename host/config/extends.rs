//! A stack's file with those that it extends, and the name that they give the stack.

use std::path::Path;

use super::document::Document;
use super::part::Part;
use super::{BoundPolicy, FILE};
use crate::os::disk;
use crate::report::Result;
use crate::{Error, module};

const MAX_FILES: usize = 32;

/// Returns them all, the top-most first.
pub(super) fn chain(own: Document, dir: &Path, policy: Option<&BoundPolicy>) -> Result<Vec<Part>> {
    let (mut parts, mut seen) = (Vec::new(), vec![disk::locate(dir, FILE)]);
    let mut part = Part {
        document: own,
        dir: dir.to_owned(),
        name: None,
    };
    loop {
        policy
            .iter()
            .try_for_each(|policy| policy.check_size(&part.document))?;
        let written = part.document.read(|root| {
            root.members()?
                .iter()
                .find(|it| it.key == "extends")
                .map(|it| it.string().map(str::to_owned))
                .transpose()
        })?;
        let from = part.name.clone().unwrap_or_else(|| FILE.to_owned());
        let path = written.map(|it| disk::normalize(&part.dir, it));
        parts.insert(0, part);
        let Some(path) = path else { return Ok(parts) };
        let (name, above) = (disk::relative(dir, &path), path.parent().unwrap_or(&path));
        // Its paths are passed on as text, which would name another directory than was checked.
        if disk::resolve(above).to_str().is_none() {
            return Err(Error::invalid(format!(
                "{from} extends a file whose path is not UTF-8"
            )));
        }
        if let Some(policy) = policy {
            policy
                .inside(above)
                .and_then(|_| policy.check_size_of(&policy.inside(&path)?))
                .map_err(|it| it.at(&format!("`extends` in {from}")))?;
        }
        seen.push(disk::resolve(&path));
        if let Some(first) = seen[..seen.len() - 1]
            .iter()
            .position(|it| Some(it) == seen.last())
        {
            let cycle: Vec<_> = seen[first..]
                .iter()
                .map(|it| disk::relative(dir, it))
                .collect();
            return Err(Error::invalid(format!(
                "these files extend each other: {}",
                cycle.join(" -> ")
            )));
        } else if parts.len() == MAX_FILES {
            return Err(Error::invalid(format!(
                "`extends` leads through more than {MAX_FILES} files"
            )));
        }
        let text =
            disk::read_text(dir, &name).map_err(|it| it.at(&format!("`extends` in {from}")))?;
        part = Part {
            document: Document::written(&name, &text),
            dir: disk::resolve(above),
            name: Some(name),
        };
    }
}

/// What `{stack}` stands for; or if two stacks could get one name, and so one state, the remedy.
pub(super) fn stack_name(parts: &[Part], dir: &Path) -> Result<String, &'static str> {
    // Links to one file are one file.
    let file = disk::locate(
        dir,
        parts
            .first()
            .and_then(|it| it.name.as_deref())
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
