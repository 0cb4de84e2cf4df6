//! `builtin:rego`: conftest-style policies. It finds what conftest would, or else it fails.
//!
//! regorus parses each file (`parse`), `lower` and `schedule` turn the rules into a small `tree`,
//! and `evaluate` runs that on the `input`. The evaluator is tfbox's own because a step is not
//! shown all of a plan: a `value` can be hidden, and a verdict that depends on one must be an
//! error.

mod builtins;
mod data;
mod evaluate;
mod formats;
mod input;
mod lower;
mod outcome;
mod parse;
mod reach;
mod schedule;
#[path = "../../../host/literal/source.rs"]
mod source;
#[path = "../../go-template/src/strconv.rs"]
mod strconv;
#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;
mod tree;
mod value;
mod verdicts;

use evaluate::{Evaluator, Trace};
use input::{Envelope, Input};
use outcome::Miss;
use serde::Deserialize;
use tfbox_sdk::{Context, Finding, Plan, Result, Review, Values, log};

/// The step's `config` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Files, and directories of them.
    policy: Vec<String>,
    /// The packages whose rules count; by default all.
    namespaces: Option<Vec<String>>,
    /// The key of `input` that holds the plan; by default `input` is the plan.
    envelope: Option<Envelope>,
    /// JSON and YAML files for `data`.
    #[serde(default)]
    data_files: Vec<String>,
    #[serde(default)]
    data: Values,
}

/// The step.
pub struct Step;

impl Review for Step {
    type Config = Config;

    fn run(config: Config, _: &Context, plan: Plan<'_>) -> Result<Vec<Finding>> {
        let policies = parse::load(&config.policy)?;
        let program = lower::compile(&policies)?;
        let verdicts = verdicts::find(&program, &policies, config.namespaces.as_deref())?;
        let data = data::load(&config.data_files, &config.data)?;

        let mut input = Input::read(plan)?;
        for (file, keys) in reach::input_keys(&program, verdicts.iter().map(|it| it.rule)) {
            reach::check_file(file, &keys, config.envelope)?;
            input.fetch_named(|section| keys.contains(&Some(section.into())))?;
        }

        loop {
            let trace = Trace::default();
            let plan = config
                .envelope
                .map_or_else(|| input.plan(), |it| it.wrap(input.plan()));
            let evaluator = Evaluator::new(&program, plan, data.clone(), &trace);
            let findings =
                outcome::all(verdicts.iter().map(|it| it.evaluate(&program, &evaluator)));

            // A policy can also come to a section without naming it, as a walk does.
            if let Err(Miss::Doubt(cause) | Miss::Error(cause)) = &findings
                && input.fetch_for(cause)?
            {
                continue;
            }
            for line in trace.printed.borrow().iter() {
                log::info(line);
            }
            return match findings {
                Ok(findings) => {
                    Ok(reach::check_run(&trace, config.envelope).map(|()| findings.concat())?)
                }
                Err(Miss::Doubt(cause) | Miss::Error(cause)) => Err(cause.to_string().into()),
                Err(Miss::Undefined) => Err("a rule has no result".into()),
            };
        }
    }
}

tfbox_sdk::export!(Step: Review);
