//! Stacks, with all those that their inputs lead to.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::config::Stack;
use crate::control::graph;
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::{Error, terraform};

const MAX_STACKS: usize = 10_000;
const MAX_TENANTS_BYTES: usize = 64 << 20;

/// Counts the stacks that are open at once. One large file can be extended by all of them.
#[derive(Default)]
pub(crate) struct StackBudget {
    stacks: usize,
    bytes: usize,
}

impl StackBudget {
    /// Counts a stack, which is `None` if it could not be opened.
    pub fn add(&mut self, stack: Option<&Stack>) -> Result<()> {
        self.stacks += 1;
        self.bytes += stack
            .filter(|stack| !stack.trust.is_full())
            .map_or(0, |stack| stack.config_bytes);
        if self.stacks > MAX_STACKS {
            return Err(Error::invalid("there are more than 10,000 stacks"));
        } else if self.bytes > MAX_TENANTS_BYTES {
            return Err(super::policy_denied(
                "stacks with more than 64 MiB of configuration in all",
            ));
        }
        Ok(())
    }
}

pub(crate) struct StackGraph {
    /// The stacks that the graph was made from come first.
    pub stacks: Vec<Stack>,
    /// For each stack, the indices of the stacks that it has inputs from.
    pub needs: Vec<Vec<usize>>,
    index: HashMap<PathBuf, usize>,
}

impl StackGraph {
    /// Opens every stack that the inputs of `stacks` lead to, and refuses a cycle. Messages have
    /// paths from `top`.
    pub fn open(stacks: Vec<Stack>, top: &Path) -> Result<Self> {
        let index = stacks
            .iter()
            .enumerate()
            .map(|(index, stack)| (stack.dir.clone(), index))
            .collect();
        let mut stack_graph = Self {
            stacks,
            needs: Vec::new(),
            index,
        };

        let mut tally = StackBudget::default();

        for stack in &stack_graph.stacks {
            tally.add(Some(stack))?;
        }

        // `stacks` grows as inputs lead to more, and `needs` catches up with it.
        while let Some(stack) = stack_graph.stacks.get(stack_graph.needs.len()).cloned() {
            let mut needs = Vec::new();
            for (input, dir) in stack
                .inputs
                .iter()
                .filter_map(|input| Some((input, input.stack()?)))
            {
                let place = format!("`inputs.{}` of {}", input.name, label(top, &stack.dir));
                needs.push(
                    stack_graph
                        .add(&stack, dir, &mut tally)
                        .map_err(|error| error.at(&place))?,
                );
            }
            needs.sort_unstable();
            needs.dedup();
            stack_graph.needs.push(needs);
        }

        match graph::cycle(&stack_graph.needs) {
            Some(cycle) => {
                let names: Vec<_> = cycle
                    .into_iter()
                    .map(|index| label(top, &stack_graph.stacks[index].dir))
                    .collect();
                Err(Error::invalid(format!(
                    "these stacks have inputs from each other: {}",
                    names.join(" -> ")
                )))
            }
            None => Ok(stack_graph),
        }
    }

    /// Refuses stacks that cannot run together in this environment. Call it before any of them runs.
    pub fn check_data_dirs(&self, environment: &Environment) -> Result<()> {
        let mut data_dirs = HashSet::new();
        for stack in self.stacks.iter().filter(|stack| stack.trust.is_full()) {
            // The CLI notes the backend there, so one stack would plan against another's state.
            if !data_dirs.insert(terraform::data_dir(environment, &stack.dir)) {
                return Err(
                    Error::invalid("TF_DATA_DIR gives several stacks the same directory")
                        .with_help("unset it, or make it a name such as `.terraform`"),
                );
            }
        }
        Ok(())
    }

    pub fn position(&self, dir: &Path) -> Option<usize> {
        self.index.get(dir).copied()
    }

    /// Returns the index of the stack in `dir`, which is opened if it is new.
    fn add(&mut self, reader: &Stack, dir: &Path, tally: &mut StackBudget) -> Result<usize> {
        if let Some(index) = self.position(dir) {
            return Ok(index);
        }
        self.stacks.push(reader.opener.open_beside(dir)?);
        tally.add(self.stacks.last())?;
        self.index.insert(dir.to_owned(), self.stacks.len() - 1);
        Ok(self.stacks.len() - 1)
    }
}

/// The path of `dir` from `top`, for people.
pub(crate) fn label(top: &Path, dir: &Path) -> String {
    let path = crate::printable(disk::relative(top, dir).trim_end_matches('/'));
    if path.is_empty() {
        ".".to_owned()
    } else {
        path.replace(['\n', '\t'], " ")
    }
}
