//! The files besides its own configuration that the CLI may evaluate for a module: templates, and
//! whatever links lead to. Local child modules count; those that `init` fetches cannot be seen yet.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::files::is_local;
use super::flavor::Flavor;
use super::model::{Module, Piece};
use crate::os::disk;
use crate::report::Result;

/// Each path is looked up on the disk. With more than this many, any file is taken for a template.
const MAX_PATHS: usize = 10_000;

#[derive(Debug, Default)]
pub(crate) struct EvaluatedFiles {
    /// How the resolved path of each template ends. An empty ending could be any file's.
    pub template_endings: BTreeSet<String>,
    /// Where the links among configuration and variables files lead, even if nothing is there yet.
    pub link_targets: Vec<PathBuf>,
    /// The directories of the module and its children.
    pub dirs: Vec<PathBuf>,
    /// Each `required_version` in those modules, with its file.
    pub required_versions: Vec<(PathBuf, String)>,
    /// The versions that their `language` blocks ask for, each with its file.
    pub compatible_versions: Vec<(PathBuf, String)>,
    /// Whether any of those modules has a `language` block or, if they were read for OpenTofu, a `.tofu` file.
    pub needs_opentofu: bool,
    /// How many templates and calls have been met, to compare with `MAX_PATHS`.
    paths: usize,
}

impl Module {
    /// `root` is this module's directory, and a child's is read only if `admit` lets it be.
    pub fn evaluated(
        &self,
        root: &Path,
        flavor: Flavor,
        mut admit: impl FnMut(&Path) -> Result<()>,
    ) -> EvaluatedFiles {
        let mut evaluated = EvaluatedFiles::default();
        let mut pending = evaluated.add(self, root, root);
        let mut seen = HashSet::from([root.to_owned()]);
        while let Some(dir) = pending.pop() {
            if !seen.insert(dir.clone()) {
                continue;
            }
            match admit(&dir).and_then(|()| Self::read(&dir, flavor, &[])) {
                Ok(child) => pending.extend(evaluated.add(&child, &dir, root)),
                // If the child is wrong, the policy or the CLI will report it.
                Err(_) => {
                    evaluated.template_endings.insert(String::new());
                }
            }
        }
        evaluated
    }
}

impl EvaluatedFiles {
    /// Adds the files in `stack_dir` that would lie over those of the working copy in `module_dir`, for
    /// that is where steps write. The directories become those that steps know.
    pub fn add_overlying(&mut self, module_dir: &Path, stack_dir: &Path) {
        let overlying = |path: &Path| {
            let path = stack_dir.join(path.strip_prefix(module_dir).ok()?);
            Some(link_chain(path.clone()).chain([path]))
        };
        let templates = self
            .template_endings
            .iter()
            .filter_map(|ending| overlying(Path::new(ending)));
        let templates: Vec<_> = templates
            .flatten()
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        self.template_endings.extend(templates);
        let targets: Vec<_> = self
            .link_targets
            .iter()
            .filter_map(|path| overlying(path))
            .flatten()
            .collect();
        self.link_targets.extend(targets);

        for dir in std::mem::take(&mut self.dirs) {
            let dir = disk::normalize(stack_dir, disk::relative(module_dir, &dir));
            self.add_links(&dir);
            self.dirs.push(dir);
        }
    }

    fn add_links(&mut self, dir: &Path) {
        if let Ok(entries) = dir.read_dir() {
            for entry in entries.flatten() {
                if [".tf", ".tofu", ".hcl"]
                    .iter()
                    .any(|part| entry.file_name().to_string_lossy().contains(part))
                {
                    self.link_targets.extend(link_chain(entry.path()));
                }
            }
        }
    }

    /// Takes in one module, and returns the directories of its local children.
    fn add(&mut self, module: &Module, dir: &Path, root: &Path) -> Vec<PathBuf> {
        self.add_links(dir);
        self.dirs.push(dir.to_owned());
        self.needs_opentofu |=
            module.tofu_file().is_some() || !module.compatible_versions.is_empty();
        let located = |(file, text): &(String, String)| (dir.join(file), text.clone());
        self.required_versions
            .extend(module.required_versions.iter().map(located));
        self.compatible_versions
            .extend(module.compatible_versions.iter().map(located));

        self.paths += module.templates.len() + module.calls.len();
        if self.paths > MAX_PATHS {
            self.template_endings.insert(String::new());
            return Vec::new();
        }
        self.template_endings
            .extend(module.templates.iter().map(|path| ending(path, dir, root)));
        if module.calls.iter().any(|(_, source)| source.is_none()) {
            self.template_endings.insert(String::new());
        }

        let local = module
            .calls
            .iter()
            .filter_map(|(_, source)| source.as_ref())
            .filter(|source| is_local(source));
        local.map(|source| disk::locate(dir, source)).collect()
    }
}

/// How a template's resolved path ends: the whole path if it is known, or else the known end of
/// its file name.
fn ending(path: &[Piece], dir: &Path, root: &Path) -> String {
    let known = path
        .rsplit(|piece| *piece == Piece::Unknown)
        .next()
        .unwrap_or_default();
    let module_dirs = known
        .iter()
        .filter(|piece| **piece == Piece::ModuleDir)
        .count();
    if module_dirs > 1 {
        return String::new();
    }

    let text: String = known
        .iter()
        .map(|piece| {
            if let Piece::Text(text) = piece {
                text.into()
            } else {
                dir.to_string_lossy()
            }
        })
        .collect();
    if known.len() == path.len() && !text.starts_with('~') {
        let path = disk::locate(root, text);
        return link_chain(path.clone())
            .last()
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned();
    }
    text.rsplit('/').next().unwrap_or_default().to_owned()
}

/// Each path that the link at `path` leads to in turn. There is none if it is no link.
fn link_chain(path: PathBuf) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(disk::locate(link.parent()?, link.read_link().ok()?));
    std::iter::successors(Some(path), follow)
        .skip(1)
        .take(disk::MAX_LINKS)
}
