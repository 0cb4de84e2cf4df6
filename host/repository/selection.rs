//! The stacks below a directory, and which of them are selected.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use crate::config::{Opener, StackGraph, discovery, label};
use crate::control::graph;
use crate::os::HostSettings;
use crate::report::Result;
use crate::sandbox::PathGlob;
use crate::{Error, StackBuilder};

/// Stacks with their dependencies, of which some are selected. At first all are.
#[derive(Clone)]
pub struct Repository {
    /// The top directory, with its links resolved.
    pub(super) top: PathBuf,
    pub(super) stack_graph: Arc<StackGraph>,
    /// Whether each stack of the graph is selected. A stack outside `top` never is.
    pub(super) selected: Vec<bool>,
    /// The stacks that a change has deleted, and whose state is not known to be empty.
    pub(super) deleted: Vec<Deleted>,
    pub(super) opener: Arc<Opener>,
}

/// A directory that has lost its configuration or its module.
#[derive(Clone)]
pub(super) struct Deleted {
    pub dir: PathBuf,
    /// Whether it had a module. A directory without one may have been a stack that generates its
    /// module, but more likely only held a configuration that others extend.
    pub had_module: bool,
}

impl Deleted {
    /// The error for this deletion. `problem` completes "the stack was deleted, and ...".
    pub fn error(&self, top: &Path, problem: &str) -> Error {
        let name = label(top, &self.dir);
        Error::invalid(format!("the stack {name} was deleted, and {problem}"))
            .with_help(format!("if it was renamed, give it its old place in the backend; if not, restore it and destroy it first; or to leave its resources as they are, add `--exclude {name}`"))
    }
}

/// One stack's place in the order.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// Its path from the top directory.
    pub stack: String,
    /// The stacks that it has inputs from, selected or not.
    pub needs: Vec<String>,
    /// Its level, from 1. A stack needs only stacks of lower levels.
    pub level: usize,
}

impl Repository {
    /// Finds each directory with a `tfbox.toml` and a module, at or below where `top` is, and opens
    /// it as `top` would be opened. It fails if any cannot be, or if their inputs form a cycle.
    pub fn open(top: StackBuilder) -> Result<Self> {
        let (opener, top) = top.into_opener()?;
        let stacks = discovery::stacks(&opener, &top)?;
        let discovered = stacks.len();
        let stack_graph = StackGraph::open(stacks, &top)?;

        // A plain directory counts too, if an input names it.
        let selected = stack_graph
            .stacks
            .iter()
            .enumerate()
            .map(|(index, stack)| index < discovered || stack.dir.starts_with(&top))
            .collect();
        Ok(Self {
            top,
            stack_graph: stack_graph.into(),
            selected,
            deleted: Vec::new(),
            opener,
        })
    }

    /// Refuses now what a runtime with the default settings would refuse before any stack runs. The
    /// command calls this before it asks git for anything.
    #[doc(hidden)]
    pub fn check_with_default_settings(&self) -> Result<()> {
        self.check_on(&HostSettings::of_process())
            .map_err(|(_, error)| error)
    }

    /// Makes the checks that need the host's settings. An error comes with the directory that it is about.
    pub(super) fn check_on(&self, host: &HostSettings) -> Result<(), (&Path, Error)> {
        for stack in &self.stack_graph.stacks {
            if let Err(error) = stack.dirs(host) {
                return Err((&stack.dir, error.at(&label(&self.top, &stack.dir))));
            }
        }
        self.stack_graph
            .check_data_dirs(&host.environment)
            .map_err(|error| (&*self.top, error))
    }

    /// The selected stacks, each after all that it needs.
    pub fn members(&self) -> Vec<Member> {
        let levels = graph::levels(&self.stack_graph.needs);
        let member = |index: usize| Member {
            stack: self.name(index),
            needs: self.stack_graph.needs[index]
                .iter()
                .map(|&need| self.name(need))
                .collect(),
            level: levels[index] + 1,
        };
        self.in_order().into_iter().map(member).collect()
    }

    /// Keeps the stacks at or below a path that one of `globs` matches.
    pub fn include(&mut self, globs: &[String]) -> Result<()> {
        if globs.is_empty() {
            Ok(())
        } else {
            self.retain_matching(globs, true)
        }
    }

    /// Drops the stacks at or below a path that one of `globs` matches. A stack that
    /// [was deleted](Self::retain_affected) can be named too.
    pub fn exclude(&mut self, globs: &[String]) -> Result<()> {
        self.retain_matching(globs, false)
    }

    /// A glob that matches nothing is an error: a misspelt one would leave out, or spare, nothing.
    fn retain_matching(&mut self, texts: &[String], keeps_matches: bool) -> Result<()> {
        let covers = |glob: &PathGlob, dir: &Path| dir.ancestors().any(|dir| glob.matches(dir));
        let mut globs = Vec::new();
        for text in texts {
            let unfit =
                |problem: &str| Error::invalid(format!("`{}` {problem}", crate::printable(text)));
            let glob = PathGlob::parse(&self.top, text.trim_end_matches('/'))
                .map_err(|cause| unfit(&format!("is not a valid pattern: {cause}")))?;
            let present = self.stack_graph.stacks.iter().map(|stack| &stack.dir);
            if !present
                .chain(self.deleted.iter().map(|deleted| &deleted.dir))
                .any(|dir| covers(&glob, dir))
            {
                return Err(unfit("matches no stack").with_help("`tfbox graph` lists them"));
            }
            globs.push(glob);
        }

        let is_kept = |dir: &Path| globs.iter().any(|glob| covers(glob, dir)) == keeps_matches;
        let stack_graph = self.stack_graph.clone();
        self.retain(|index| is_kept(&stack_graph.stacks[index].dir));
        self.deleted.retain(|deleted| is_kept(&deleted.dir));
        Ok(())
    }

    pub(super) fn retain(&mut self, keeps: impl Fn(usize) -> bool) {
        for (index, is_selected) in self.selected.iter_mut().enumerate() {
            *is_selected &= keeps(index);
        }
    }

    /// The indices of the selected stacks, each after all that it needs.
    pub(super) fn in_order(&self) -> Vec<usize> {
        let levels = graph::levels(&self.stack_graph.needs);
        let mut indices: Vec<_> = (0..self.selected.len())
            .filter(|&index| self.selected[index])
            .collect();
        indices.sort_by_key(|&index| (levels[index], &self.stack_graph.stacks[index].dir));
        indices
    }

    pub(super) fn name(&self, index: usize) -> String {
        label(&self.top, &self.stack_graph.stacks[index].dir)
    }
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repository")
            .field("top", &self.top)
            .finish_non_exhaustive()
    }
}
