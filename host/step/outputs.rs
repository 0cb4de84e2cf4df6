//! The root module's outputs, and the `outputs` steps that reshape them.

use std::collections::BTreeMap;
use std::fmt;

use super::generated::GeneratedFiles;
use super::set::Steps;
use crate::report::Result;
use crate::sandbox::{Assigned, Offered, OutputChanges};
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

    pub(crate) fn assigned(set: Assigned, secrets: &Secrets) -> (String, Self) {
        let sensitive = set.has_placeholder || secrets.are_in(set.value.node());
        (set.name, Self::new(set.value, sensitive))
    }

    /// With the type that a step may see.
    pub(crate) fn offer<'a>(&'a self, name: &'a str, secrets: &Secrets) -> (Offered<'a>, Json) {
        let sensitive = self.sensitive || secrets.are_in(self.value.node());
        (
            Offered {
                name,
                value: &self.value,
                sensitive,
            },
            Self {
                sensitive,
                ..self.clone()
            }
            .r#type(),
        )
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

/// With no `generated`, what the steps write is dropped.
pub(crate) async fn through_steps(
    from_state: StateOutputs,
    steps: &mut Steps,
    mut generated: Option<&mut GeneratedFiles>,
) -> Result<Outputs> {
    let reporter = steps.reporter.clone();
    let secrets = &reporter.secrets;
    from_state
        .values()
        .filter(|it| it.sensitive)
        .try_for_each(|it| secrets.add(it.value.node()))?;
    let mut outputs = Outputs::new();
    for (name, found) in from_state {
        let lost_its_mark = !found.sensitive && secrets.are_in(found.value.node());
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
                sensitive: found.sensitive || lost_its_mark,
                value: found.value,
                r#type: found.r#type,
            },
        );
    }

    let passed = call_steps(&mut outputs, steps, generated.as_deref_mut()).await;
    steps.write_recordings().await;
    passed?;
    generated
        .map(|it| it.remove_unclaimed(StepKind::Outputs))
        .transpose()?;
    Ok(outputs)
}

async fn call_steps(
    outputs: &mut Outputs,
    steps: &mut Steps,
    mut generated: Option<&mut GeneratedFiles>,
) -> Result<()> {
    for loaded in steps.of_kind(StepKind::Outputs) {
        let secrets = &steps.reporter.secrets;
        let so_far: Vec<_> = outputs
            .iter()
            .map(|(name, it)| it.offer(name, secrets))
            .collect();
        let done = steps.outputs(&loaded, &so_far).await?;
        if let Some(generated) = &mut generated {
            generated
                .commit(steps, &loaded.step.name, StepKind::Outputs, &done.files)
                .await?;
        }
        let OutputChanges { set, remove } = done.value;
        remove.iter().for_each(|name| drop(outputs.remove(name)));
        outputs.extend(
            set.into_iter()
                .map(|it| Output::assigned(it, &steps.reporter.secrets)),
        );
    }
    Ok(())
}
