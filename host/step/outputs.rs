//! The root module's outputs, and the `outputs` steps that reshape them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::generated::GeneratedFiles;
use super::ready::ReadyStep;
use super::set::Steps;
use crate::config::StepSource;
use crate::control::Reporter;
use crate::report::Result;
use crate::sandbox::{Assigned, Offered, OutputChanges, list};
use crate::secret::Secrets;
use crate::terraform::StateOutputs;
use crate::value::type_of;
use crate::{Json, StepKind};

/// Outputs by name.
pub type Outputs = BTreeMap<String, Output>;

/// One output, as the last `outputs` step left it; or a value for a [`LoadedStep`](crate::LoadedStep).
#[derive(Clone)]
pub struct Output {
    value: Json,
    r#type: Json,
    sensitive: bool,
}

impl Output {
    /// Its type is worked out from the value.
    pub fn new(value: Json, sensitive: bool) -> Self {
        Self {
            r#type: type_of(value.node()),
            value,
            sensitive,
        }
    }

    /// The name and the output for a value that a step has set.
    pub(crate) fn assigned(set: Assigned, secrets: &Secrets) -> (String, Self) {
        let sensitive = set.has_placeholder || secrets.are_in(set.value.node());
        (set.name, Self::new(set.value, sensitive))
    }

    /// The output as it is offered to a step, with the type that the step may see.
    pub(crate) fn offer<'a>(&'a self, name: &'a str, secrets: &Secrets) -> (Offered<'a>, Json) {
        let sensitive = self.sensitive || secrets.are_in(self.value.node());
        let offered = Offered {
            name,
            value: &self.value,
            sensitive,
        };
        let shown = Self {
            sensitive,
            ..self.clone()
        };
        (offered, shown.r#type())
    }

    /// Whether the module marks it, or it holds a secret.
    pub fn is_sensitive(&self) -> bool {
        self.sensitive
    }

    /// The value, unless it is sensitive.
    pub fn value(&self) -> Option<&Json> {
        (!self.sensitive).then_some(&self.value)
    }

    /// The type, as in `terraform output -json`. That of a sensitive collection or object is
    /// `"dynamic"`, since its keys may be part of the secret.
    pub fn r#type(&self) -> Json {
        let is_hidden = self.sensitive && !self.r#type.node().is_string();
        if is_hidden {
            Json::string("dynamic")
        } else {
            self.r#type.clone()
        }
    }

    /// The value and its full type, even if it is sensitive.
    pub fn reveal(&self) -> (&Json, &Json) {
        (&self.value, &self.r#type)
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output")
            .field("value", &self.value())
            .field("sensitive", &self.sensitive)
            .finish()
    }
}

/// Takes the state's outputs through the `outputs` steps. With no `generated`, the files that the
/// steps write are dropped.
pub(crate) async fn through_steps(
    from_state: StateOutputs,
    steps: &mut Steps,
    mut generated: Option<&mut GeneratedFiles>,
) -> Result<Outputs> {
    let marked = from_state.iter().filter(|(_, stored)| stored.sensitive);
    let marked: BTreeSet<_> = marked.map(|(name, _)| name.clone()).collect();
    let mut outputs = mark_secrets(from_state, &steps.reporter)?;

    // The calls are recorded even if one of them has failed.
    let passed = call_steps(&mut outputs, marked, steps, generated.as_deref_mut()).await;
    steps.write_recordings().await;
    passed?;

    if let Some(generated) = generated {
        generated.remove_unclaimed(StepKind::Outputs)?;
    }
    Ok(outputs)
}

/// Learns the sensitive outputs as secrets, and marks any other output that holds a secret.
fn mark_secrets(from_state: StateOutputs, reporter: &Reporter) -> Result<Outputs> {
    let secrets = &reporter.secrets;
    for stored in from_state.values().filter(|stored| stored.sensitive) {
        secrets.add(stored.value.node())?;
    }

    let mut outputs = Outputs::new();
    for (name, stored) in from_state {
        let lost_its_mark = !stored.sensitive && secrets.are_in(stored.value.node());
        if lost_its_mark {
            let detail = "tfbox treats it as sensitive, but the plain CLI will print it until the module marks it so";
            reporter.warn(
                format!("the output `{name}` holds a secret"),
                detail.to_owned(),
            );
        }
        outputs.insert(
            name,
            Output {
                sensitive: stored.sensitive || lost_its_mark,
                value: stored.value,
                r#type: stored.r#type,
            },
        );
    }
    Ok(outputs)
}

/// `marked` has the outputs that the module calls sensitive.
async fn call_steps(
    outputs: &mut Outputs,
    mut marked: BTreeSet<String>,
    steps: &mut Steps,
    mut generated: Option<&mut GeneratedFiles>,
) -> Result<()> {
    for loaded in steps.of_kind(StepKind::Outputs) {
        let secrets = &steps.reporter.secrets;
        let so_far: Vec<_> = outputs
            .iter()
            .map(|(name, output)| output.offer(name, secrets))
            .collect();
        warn_of_withheld(&loaded, &so_far, &marked, &steps.reporter);
        let done = steps.outputs(&loaded, &so_far).await?;
        if let Some(generated) = &mut generated {
            generated
                .commit(steps, &loaded.step.name, StepKind::Outputs, &done.files)
                .await?;
        }

        let OutputChanges { set, remove } = done.value;
        for name in &remove {
            outputs.remove(name);
        }
        let with_placeholders = set.iter().filter(|assigned| assigned.has_placeholder);
        marked.extend(with_placeholders.map(|assigned| assigned.name.clone()));
        outputs.extend(
            set.into_iter()
                .map(|assigned| Output::assigned(assigned, &steps.reporter.secrets)),
        );
    }
    Ok(())
}

/// Names each output that an export leaves out though nobody has `marked` it, since its file would
/// otherwise just lack it.
fn warn_of_withheld(
    loaded: &ReadyStep,
    offered: &[(Offered<'_>, Json)],
    marked: &BTreeSet<String>,
    reporter: &Reporter,
) {
    let step = &loaded.step;
    // With `only`, an output is either not wanted, or its absence is an error.
    let exports_all = matches!(loaded.spec.source, StepSource::Builtin("export", _))
        && step.config.node().member("only").is_none();
    if !exports_all {
        return;
    }

    for (
        Offered {
            name, sensitive, ..
        },
        _,
    ) in offered
    {
        let is_granted = step.grants.sensitive.iter().any(|glob| glob.matches(name));
        if *sensitive && !marked.contains(*name) && !is_granted {
            reporter.warn(
                format!(
                    "step `{}` leaves out the output `{name}`, which holds a secret",
                    step.name
                ),
                format!(
                    "to export it all the same, add `sensitive = {}` to the step's `allow`",
                    list(&[name])
                ),
            );
        }
    }
}
