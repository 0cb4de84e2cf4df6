//! Which stacks a set of changed files bears on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Repository;
use crate::secret::Source;
use crate::terraform::{Flavor, Module};
use crate::{Stack, disk, graph};

impl Repository {
    /// Keeps the stacks that one of the `changed` files bears on, and those that have inputs from them.
    /// Paths are absolute, or from the top directory, and a file need no longer exist.
    ///
    /// A stack's files are those in its directory and its local modules, those that its configuration
    /// names or lets a step read, its version files and its policy.
    pub fn retain_affected(&mut self, changed: &[PathBuf]) {
        let changed: Vec<_> = changed.iter().map(|it| disk::normalize(&self.top, it)).collect();
        let stack_dirs: HashSet<_> = self.web.stacks.iter().map(|it| &*it.dir).collect();
        // A file belongs to the nearest stack around it, and to no directory beyond that.
        let mut touched = HashSet::new();
        for file in &changed {
            for path in file.ancestors() {
                if !touched.insert(path) || stack_dirs.contains(path) {
                    break;
                }
            }
        }
        let mut affected: Vec<_> =
            self.web.stacks.iter().map(|it| is_affected(it, &changed, &touched)).collect();
        let (dependants, mut pending) = (
            graph::reversed(&self.web.needs),
            Vec::from_iter((0..affected.len()).filter(|&it| affected[it])),
        );
        while let Some(index) = pending.pop() {
            pending.extend(
                dependants[index].iter().filter(|&&it| !std::mem::replace(&mut affected[it], true)),
            );
        }
        self.retain(|index| affected[index]);
    }
}

fn is_affected(stack: &Stack, changed: &[PathBuf], touched: &HashSet<&Path>) -> bool {
    let (dir, mut code_bytes) = (&stack.dir, 0);
    let mut paths = stack.named_files();
    paths.extend(stack.secrets.iter().filter_map(|it| {
        if let Source::File(path) = &it.source { Some(path.clone()) } else { None }
    }));
    // A command's word such as `..` is no file.
    paths.retain(|it| !it.is_dir());
    for flavor in Flavor::ALL.into_iter().filter(|&it| stack.cli.is_none_or(|cli| cli == it)) {
        let Ok(module) =
            stack.check_dir(dir, &mut code_bytes).and_then(|()| Module::read(dir, flavor, &[]))
        else {
            return true;
        };
        let evaluated = module.evaluated(dir, flavor, |it| stack.check_dir(it, &mut code_bytes));
        paths.extend(
            evaluated
                .dirs
                .into_iter()
                .chain(evaluated.link_targets)
                .chain(dir.ancestors().map(|it| it.join(flavor.version_file()))),
        );
        paths.extend(evaluated.template_endings.into_iter().map(PathBuf::from));
    }
    let mut readable = stack.steps.iter().flat_map(|it| &it.grants.read);
    paths.iter().any(|it| touched.contains(&**it))
        || readable.any(|glob| changed.iter().any(|it| glob.matches(it)))
}
