//! Translates each kind of step to and from the WIT.
//!
//! As in the component model, to lift is to convert from the WIT's types, and to lower is to
//! convert to them.

use serde::de::DeserializeOwned;

use crate::bindings::tfbox::step::types;
use crate::bindings::{backend, files, notify, outputs, review, vars};
use crate::{
    Backend, Context, CurrentBackend, Files, Finding, Input, Inputs, Notify, Outputs, Placeholder,
    Plan, Result, Review, Severity, Values, Vars, inputs, log,
};

impl<T: Vars> vars::wit::Guest for T {
    fn run(
        call: types::Call,
        variables: Vec<types::Variable>,
    ) -> Result<Vec<types::Assignment>, String> {
        enter(call, |config, context| {
            <T as Vars>::run(config, context, &lift_variables(variables)?).map(lower)
        })
    }
}

impl<T: Backend> backend::wit::Guest for T {
    fn run(
        call: types::Call,
        current: backend::wit::Current,
    ) -> Result<Option<backend::wit::Choice>, String> {
        enter(call, |config, context| {
            let settings = lift(
                current
                    .settings
                    .into_iter()
                    .map(|setting| (setting.name, setting.value, false)),
            )?;
            let so_far = CurrentBackend {
                r#type: current.type_,
                settings,
            };

            let choice = <T as Backend>::run(config, context, &so_far)?;
            Ok(choice.map(|choice| backend::wit::Choice {
                type_: choice.r#type,
                settings: lower(choice.settings),
            }))
        })
    }
}

impl<T: Files> files::wit::Guest for T {
    fn run(call: types::Call, variables: Vec<types::Variable>) -> Result<(), String> {
        enter(call, |config, context| {
            <T as Files>::run(config, context, &lift_variables(variables)?)
        })
    }
}

impl<T: Review> review::wit::Guest for T {
    fn run(call: types::Call, plan: String) -> Result<Vec<review::wit::Finding>, String> {
        let findings = enter(call, |config, context| {
            <T as Review>::run(config, context, Plan::new(&plan))
        })?;
        Ok(findings.into_iter().map(lower_finding).collect())
    }
}

impl<T: Outputs> outputs::wit::Guest for T {
    fn run(
        call: types::Call,
        outputs: Vec<outputs::wit::Output>,
    ) -> Result<outputs::wit::Changes, String> {
        enter(call, |config, context| {
            let types = outputs
                .iter()
                .map(|output| Ok((output.name.clone(), serde_json::from_str(&output.type_)?)));
            let types = types.collect::<Result<_>>()?;
            let given = lift(
                outputs
                    .into_iter()
                    .map(|output| (output.name, output.value, output.sensitive)),
            )?;

            let changes = <T as Outputs>::run(config, context, &Inputs { types, ..given })?;
            Ok(outputs::wit::Changes {
                set: lower(changes.set),
                remove: changes.remove,
            })
        })
    }
}

impl<T: Notify> notify::wit::Guest for T {
    fn run(call: types::Call, notice: String) -> Result<(), String> {
        enter(call, |config, context| {
            <T as Notify>::run(config, context, &serde_json::from_str(&notice)?)
        })
    }
}

/// Runs `step` with the call's parsed config and context, and turns its error into text.
fn enter<Config: DeserializeOwned, T>(
    call: types::Call,
    step: impl FnOnce(Config, &Context) -> Result<T>,
) -> Result<T, String> {
    // A panic cannot return. The host takes a last warning that begins so for the crash's cause.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        log::warn(&format!(
            "panicked at {place}: {}",
            panic.payload_as_str().unwrap_or_default()
        ));
    }));

    let context = serde_json::from_str(&call.context).map_err(|error| error.to_string())?;
    let config = inputs::typed(
        "config",
        &mut serde_json::Deserializer::from_str(&call.config),
    )?;
    step(config, &context).map_err(|error| error.to_string())
}

/// Makes inputs from entries that are each a name, a value and whether that is sensitive.
fn lift(given: impl Iterator<Item = (String, Option<String>, bool)>) -> Result<Inputs> {
    let lift_one = |(name, value, sensitive): (String, Option<String>, bool)| {
        let input = match value {
            None => Input::Withheld,
            Some(json) if sensitive => Input::Secret(Placeholder(serde_json::from_str(&json)?)),
            Some(json) => Input::Plain(serde_json::from_str(&json)?),
        };
        Ok((name, input))
    };
    Ok(Inputs {
        entries: given.map(lift_one).collect::<Result<_>>()?,
        ..Inputs::new()
    })
}

fn lift_variables(variables: Vec<types::Variable>) -> Result<Inputs> {
    lift(
        variables
            .into_iter()
            .map(|variable| (variable.name, variable.value, variable.sensitive)),
    )
}

fn lower_finding(finding: Finding) -> review::wit::Finding {
    let severity = match finding.severity {
        Severity::Deny => review::wit::Severity::Deny,
        Severity::Warn => review::wit::Severity::Warn,
        Severity::Note => review::wit::Severity::Note,
    };
    review::wit::Finding {
        severity,
        message: finding.message,
        address: finding.address,
    }
}

fn lower(values: Values) -> Vec<types::Assignment> {
    let lower_one = |(name, value): (String, crate::Value)| types::Assignment {
        name,
        value: value.to_string(),
    };
    values.into_iter().map(lower_one).collect()
}
