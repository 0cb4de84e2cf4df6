//! Decides which source of a variable wins. [`Rank`] is the whole rule, and [`resolve`] applies it.

use std::collections::BTreeMap;

use super::Setting;

/// Where a variable's value comes from, lowest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// `TF_VAR_*`.
    Environment,
    /// `terraform.tfvars` and `*.auto.tfvars`.
    AutomaticFile,
    /// `var_files`, and then `[vars]`.
    Configuration,
    /// `[inputs]`.
    Input,
    /// The stack's `vars` steps.
    Step,
    /// A secret's `to.var`.
    Secret,
    /// The variables of a controller's resource.
    Controller,
    /// `-var` and `-var-file` in `TF_CLI_ARGS`.
    ExtraFlag,
    /// `--var-file`.
    VarFileFlag,
    /// `--var`.
    VarFlag,
    /// The variables files that a controller's resource names.
    ControllerFile,
    /// The policy's `vars` steps.
    Policy,
    /// The plan that is being applied.
    SavedPlan,
}

/// One source's value for one variable.
pub(crate) struct Assignment {
    pub name: String,
    pub rank: Rank,
    /// `None` for an expression, which only the CLI can evaluate.
    pub setting: Option<Setting>,
}

impl Rank {
    /// Whether the CLI reads this source by itself. tfbox passes a winner of any other rank in a
    /// file that overrides these, and passes nothing for a winner of this one.
    pub fn is_read_by_cli(self) -> bool {
        matches!(
            self,
            Self::Environment | Self::AutomaticFile | Self::ExtraFlag | Self::ControllerFile
        )
    }

    /// Whether the stack's own `vars` steps are shown this source. They do see a controller's
    /// variables, which are a resource's only settings.
    pub fn is_shown_to_steps(self) -> bool {
        !matches!(self, Self::Secret | Self::VarFileFlag | Self::VarFlag)
    }

    /// Whether tfbox passes this source over all that steps and inputs of the stack can set.
    pub fn overrides_steps(self) -> bool {
        self > Self::Step && !self.is_read_by_cli()
    }
}

/// The winner for each variable: its assignment of the highest rank, and within that the last.
pub(crate) fn resolve<'a>(
    assignments: impl IntoIterator<Item = &'a Assignment>,
) -> BTreeMap<&'a str, &'a Assignment> {
    let mut winners = BTreeMap::new();
    for assignment in assignments {
        let winner = winners
            .entry(assignment.name.as_str())
            .or_insert(assignment);
        if assignment.rank >= winner.rank {
            *winner = assignment;
        }
    }
    winners
}

#[cfg(test)]
mod tests {
    use super::Rank::*;
    use super::*;
    use crate::Json;

    fn assignment(name: &str, rank: Rank, value: &str) -> Assignment {
        let setting = Setting {
            value: Json::string(value),
            origin: String::new(),
            marked: false,
        };
        Assignment {
            name: name.to_owned(),
            rank,
            setting: Some(setting),
        }
    }

    #[test]
    fn the_higher_rank_wins_in_either_order() {
        let lowest_first = [
            Environment,
            AutomaticFile,
            Configuration,
            Input,
            Step,
            Secret,
            Controller,
            ExtraFlag,
            VarFileFlag,
            VarFlag,
            ControllerFile,
            Policy,
            SavedPlan,
        ];
        for (index, &lower) in lowest_first.iter().enumerate() {
            for &higher in &lowest_first[index + 1..] {
                let pair = [assignment("v", lower, ""), assignment("v", higher, "")];
                assert_eq!(resolve(&pair)["v"].rank, higher);
                assert_eq!(resolve(pair.iter().rev())["v"].rank, higher);
            }
        }
    }

    #[test]
    fn within_a_rank_the_last_wins_and_other_variables_stay() {
        let all = [
            assignment("a", Step, "first"),
            assignment("b", Input, "other"),
            assignment("a", Step, "last"),
        ];
        let values: Vec<_> = resolve(&all)
            .values()
            .map(|winner| winner.setting.as_ref().unwrap().value.to_text())
            .collect();
        assert_eq!(values, ["last", "other"]);
    }

    #[test]
    fn a_value_that_only_the_cli_knows_still_wins() {
        let expression = Assignment {
            name: "v".to_owned(),
            rank: ExtraFlag,
            setting: None,
        };
        let all = [expression, assignment("v", Configuration, "lower")];
        assert!(resolve(&all)["v"].setting.is_none());
    }
}
