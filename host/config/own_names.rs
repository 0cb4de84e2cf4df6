//! What a stack's own file names. A name in an extended file or in the policy serves many stacks, and
//! need not suit this one; one here that names nothing is a mistake.

use std::collections::BTreeSet;

use super::entry::{Entry, Problem, Table};
use super::secrets::DESTINATIONS;

#[derive(Debug, Clone, Default)]
pub(crate) struct OwnNames {
    /// Each variable that a secret goes to, with that secret.
    pub secret_variables: Vec<(String, String)>,
    /// Each variable that an input sets, with that input.
    pub input_variables: Vec<(String, String)>,
    pub steps: BTreeSet<String>,
}

impl OwnNames {
    /// Reads the names in `root`, which has been checked already.
    pub(super) fn read(root: &Table<'_>) -> Result<Self, Problem> {
        let mut names = Self::default();
        for secret in root.members_of("secrets")? {
            let to = secret
                .table(&["from", "to"])?
                .section("to", &DESTINATIONS)?;
            if let Some(variable) = to.get("var") {
                names
                    .secret_variables
                    .push((variable.string()?.to_owned(), secret.key.to_owned()));
            }
        }

        for input in root.members_of("inputs")? {
            for vars in input
                .members()?
                .iter()
                .filter(|member| member.key == "vars")
            {
                let variables = vars.members()?.into_iter();
                names.input_variables.extend(
                    variables.map(|variable| (variable.key.to_owned(), input.key.to_owned())),
                );
            }
        }

        for step in root.each("step", Entry::members)? {
            if let Some(name) = step.iter().find(|member| member.key == "name") {
                names.steps.insert(name.any_string()?);
            }
        }
        Ok(names)
    }
}
