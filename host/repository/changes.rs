//! Which stacks a set of changed files bears on.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Repository, deleted};
use crate::config::ModuleSource;
use crate::control::graph;
use crate::module::survey::Use;
use crate::module::{self, Module};
use crate::os::disk;
use crate::sandbox::PathGlob;
use crate::secret::Source;
use crate::{Error, Flavor, Stack};

/// The changed files, indexed for quick look-ups.
struct Changed<'a> {
    /// In this order, all that lies below a directory follows it.
    files: BTreeSet<&'a Path>,
    /// The changed files, and the directories above each as far as the nearest stack.
    touched: HashSet<&'a Path>,
    /// The changed files, and all the directories above them.
    above: HashSet<&'a Path>,
    /// Whether any file matches a pattern, since many stacks may share one.
    matched: RefCell<HashMap<String, bool>>,
}

impl<'a> Changed<'a> {
    fn new(changed: &'a [PathBuf], stacks: &[Stack]) -> Self {
        let stack_dirs: HashSet<_> = stacks.iter().map(|stack| &*stack.dir).collect();
        // A file belongs to the nearest stack around it, and to no directory beyond that.
        let mut touched = HashSet::new();
        for file in changed {
            for path in file.ancestors() {
                if !touched.insert(path) || stack_dirs.contains(path) {
                    break;
                }
            }
        }

        let files = changed.iter().map(PathBuf::as_path);
        Self {
            above: files.clone().flat_map(Path::ancestors).collect(),
            files: files.collect(),
            touched,
            matched: RefCell::default(),
        }
    }

    fn has_match(&self, glob: &PathGlob) -> bool {
        let search = || {
            let from_base = self.files.range(glob.base.as_path()..);
            let mut below = from_base.take_while(|file| file.starts_with(&glob.base));
            below.any(|file| glob.matches(file))
        };
        let pattern = glob.written(Path::new("/"));
        *self
            .matched
            .borrow_mut()
            .entry(pattern)
            .or_insert_with(search)
    }
}

impl Repository {
    /// Keeps the stacks that one of the `changed` files bears on, and those that have inputs from
    /// them. Paths are absolute, or from the top directory, and a file need no longer exist.
    ///
    /// A stack's files are those in its directory and its local modules, those that its functions
    /// read, those that its configuration names or lets a step read, its version files and its
    /// policy. A stack is also kept if one of its paths or sources is computed.
    ///
    /// If the files show that a stack was deleted, [`run_all`](crate::Runtime::run_all) runs
    /// nothing until that is [excluded](Self::exclude) or [found
    /// empty](crate::Runtime::settle_deleted).
    pub fn retain_affected(&mut self, changed: &[PathBuf]) {
        let changed: Vec<_> = changed
            .iter()
            .map(|path| disk::normalize(&self.top, path))
            .collect();
        self.deleted = deleted::among(&changed, self);

        let changed = Changed::new(&changed, &self.stack_graph.stacks);
        let mut affected: Vec<_> = self
            .stack_graph
            .stacks
            .iter()
            .map(|stack| !changed.files.is_empty() && is_affected(stack, &changed))
            .collect();

        // Whatever has inputs from an affected stack is affected too.
        let dependants = graph::reversed(&self.stack_graph.needs);
        let mut pending: Vec<_> = (0..affected.len())
            .filter(|&index| affected[index])
            .collect();
        while let Some(index) = pending.pop() {
            for &dependant in &dependants[index] {
                if !affected[dependant] {
                    affected[dependant] = true;
                    pending.push(dependant);
                }
            }
        }

        self.retain(|index| affected[index]);
    }
}

/// The paths that the stack's configuration names, its module's directories and its version files.
/// `None` if the module in `dir` cannot be read.
fn own_paths(stack: &Stack, dir: &Path) -> Option<Vec<PathBuf>> {
    let mut code_bytes = 0;
    let mut paths = stack.named_files();
    for secret in &stack.secrets {
        if let Source::File(path) = &secret.source {
            paths.push(path.clone());
        }
    }
    // A command's word such as `..` is no file.
    paths.retain(|path| !path.is_dir());

    for flavor in Flavor::ALL
        .into_iter()
        .filter(|&flavor| stack.cli.is_none_or(|cli| cli == flavor))
    {
        stack.check_dir(dir, &mut code_bytes).ok()?;
        let module = Module::read(dir, flavor, &[]).ok()?;
        let evaluated = module.evaluated(dir, flavor, |module_dir| {
            stack.check_dir(module_dir, &mut code_bytes)
        });
        paths.extend(
            evaluated
                .dirs
                .into_iter()
                .chain(evaluated.link_targets)
                .chain(
                    dir.ancestors()
                        .map(|above| above.join(flavor.version_file())),
                ),
        );
        paths.extend(evaluated.template_endings.into_iter().map(PathBuf::from));
    }
    Some(paths)
}

/// Whether a changed file bears on the stack. It counts as affected if that cannot be told.
fn is_affected(stack: &Stack, changed: &Changed<'_>) -> bool {
    let source = match &stack.source {
        Some(ModuleSource::Local { dir, .. }) => Some(dir),
        _ => None,
    };
    source
        .into_iter()
        .chain([&stack.dir])
        .any(|dir| affects_module(stack, dir, changed))
}

/// As [`is_affected`], for the stack's own files or those of its source, whichever are in `dir`.
fn affects_module(stack: &Stack, dir: &Path, changed: &Changed<'_>) -> bool {
    let Some(paths) = own_paths(stack, dir) else {
        return true;
    };
    let Some(read) = paths_read(stack, dir) else {
        return true;
    };

    // What has changed may also be a link or a submodule on the way.
    let is_on_the_way =
        |path: &PathBuf| path.ancestors().any(|above| changed.files.contains(above));
    let mut readable = stack.steps.iter().flat_map(|step| &step.grants.read);
    paths
        .iter()
        .any(|path| changed.touched.contains(&**path) || is_on_the_way(path))
        || read
            .iter()
            .any(|path| changed.above.contains(&**path) || is_on_the_way(path))
        || readable.any(|glob| changed.has_match(glob))
}

/// The files and directories that the module's functions read, and that its strings seem to name.
/// `None` if a path or a module's source cannot be told.
fn paths_read(stack: &Stack, dir: &Path) -> Option<Vec<PathBuf>> {
    let paths = RefCell::new(Vec::new());
    let note = |used: Use<'_>| match used {
        Use::Code(path) => stack.check_given(path).inspect(|()| {
            // A module's directory counts only as far as the nearest stack, unless a link leads to
            // it.
            if disk::resolve(path) != path {
                paths.borrow_mut().push(path.to_owned());
            }
        }),
        Use::File { path, .. } => stack
            .check_given(path)
            .inspect(|()| paths.borrow_mut().push(path.to_owned())),
        Use::Module(source) if source.starts_with('/') || source.contains("file:") => {
            Err(Error::invalid("it may be here"))
        }
        Use::ComputedPath(_) | Use::Unknowable(_) | Use::TooMuch(_) => {
            Err(Error::invalid("it cannot be told"))
        }
        _ => Ok(()),
    };

    let surveyed = module::survey::survey(dir, stack.syntax(), Vec::new(), &note).ok()?;
    let written = paths.into_inner().into_iter().chain(surveyed.mentioned);
    Some(
        written
            .flat_map(|path| [disk::resolve(&path), path])
            .collect(),
    )
}
